import numpy as np
import pytest
import sigpy

from bartorch import priors
from bartorch.interop.sigpy import adapt, split

from support.inverse_problem import FOURIER, SHAPE, SPUN, TV, WAVELET, assert_near


def solver(problem, **options):
    A = sigpy.linop.Multiply(SHAPE, problem.gains) * sigpy.linop.FFT(SHAPE)
    return sigpy.app.LinearLeastSquares(A, problem.y, show_pbar=False, **options)


def test_the_gradient_method_finds_our_minimiser(problem):
    found = solver(problem, proxg=adapt(WAVELET, SHAPE), alpha=0.9).run()
    assert_near(found, problem.minimiser(WAVELET), 1e-5)


@pytest.mark.parametrize("term", [TV, FOURIER, WAVELET], ids=repr)
@pytest.mark.parametrize(("name", "rounds"), [("ADMM", 120), ("PrimalDualHybridGradient", 500)])
def test_a_splitting_solver_finds_our_minimiser(problem, term, steps, name, rounds):
    proxg, G = split(term, SHAPE)
    rho, tau, sigma = steps
    app = solver(
        problem, proxg=proxg, G=G, solver=name, rho=rho, tau=tau, sigma=sigma, max_iter=rounds
    )
    assert_near(app.run(), problem.minimiser(term))


def test_each_adapter_spins_through_the_shifts_from_the_first(problem):
    for _ in range(2):
        app = solver(problem, proxg=adapt(SPUN, SHAPE), alpha=1.0, accelerate=False, max_iter=5)
        assert_near(app.run(), problem.ist(SPUN, 5), 1e-10)


def test_the_objective_includes_the_term(problem):
    proxg, G = split(TV, SHAPE)
    app = solver(problem, proxg=proxg, G=G, g=proxg.value, max_iter=3)
    x = app.run()
    misfit = np.linalg.norm(problem.A(x) - problem.y) ** 2 / 2
    assert app.objective() == pytest.approx(misfit + TV(x))


def test_a_preconditioned_step_applies_voxel_by_voxel():
    found = adapt(priors.L1(0.5), (3,))(np.array([1.0, 2.0, 8.0]), np.full(3, 3.0))
    np.testing.assert_allclose(found, [2.5, 2, 0])
