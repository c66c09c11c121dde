import numpy as np
import pytest

from bartorch import optim, priors

from support import assert_close
from support.problems import sense, small_scan

both = pytest.mark.parametrize("solver", [optim.ist, optim.fista])


@both
def test_a_loop_written_around_prox_equals_the_solver(backend, solver, rng):
    y, *model = small_scan(rng)
    A, term = sense(*model), priors.Wavelet((-2, -1), 0.05)
    x = previous = np.zeros(A.ishape, y.dtype)
    theta = 1
    for _ in range(5):
        p, next_theta = term.prox(x, 0.95), (1 + np.sqrt(1 + 4 * theta**2)) / 2
        x = p + (solver is optim.fista) * (theta - 1) / next_theta * (p - previous)
        x, previous, theta = x + 0.95 * A.adjoint(y - A(x)), p, next_theta

    image = backend.run(lambda y, *model: solver(y, sense(*model), term, maxiter=5), y, *model)

    assert_close(image, term.prox(x, 0.95), 1e-10)


@both
@pytest.mark.parametrize(
    "terms",
    [
        priors.TotalVariation((-2, -1), 0.1),
        priors.FourierL1((-2, -1), 0.1),
        priors.Laplace((-2, -1), 0.1),
        priors.TotalGeneralizedVariation((-2, -1), 0.1),
        [priors.L1(0.1), priors.L2(0.1)],
    ],
    ids=repr,
)
def test_terms_with_no_prox_on_the_image_are_sent_to_the_solvers_that_take_them(solver, terms, rng):
    y, *model = small_scan(rng)
    with pytest.raises(ValueError, match="ADMM or PRIDU"):
        solver(y, sense(*model), terms)
