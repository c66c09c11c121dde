import jax.numpy as jnp
import numpy as np
import pytest
from scico import linop, loss, optimize
from scico.optimize.admm import LinearSubproblemSolver

from bartorch import priors
from bartorch.interop.scico import adapt, split

from support.inverse_problem import FOURIER, SHAPE, SPUN, TV, WAVELET, assert_near


def misfit(problem):
    def forward(x):
        return problem.gains * jnp.fft.fftshift(jnp.fft.fft2(jnp.fft.ifftshift(x), norm="ortho"))

    A = linop.LinearOperator(SHAPE, eval_fn=forward, input_dtype=np.complex128, jit=True)
    return loss.SquaredL2Loss(jnp.asarray(problem.y), A)


def fista(problem, term):
    start = jnp.asarray(problem.start)
    return optimize.AcceleratedPGM(misfit(problem), adapt(term, SHAPE), 1.1, start, maxiter=100)


def test_compiled_fista_finds_our_minimiser(problem):
    assert_near(fista(problem, WAVELET).solve(), problem.minimiser(WAVELET), 1e-5)


@pytest.mark.parametrize("term", [TV, FOURIER], ids=repr)
def test_admm_finds_our_minimiser(problem, term, steps):
    g, C = split(term, SHAPE, np.complex128)
    inner = LinearSubproblemSolver(cg_kwargs={"tol": 1e-6, "maxiter": 10})
    start = jnp.asarray(problem.start)
    rho, _, _ = steps
    solver = optimize.ADMM(
        misfit(problem), [g], [C], [rho], x0=start, subproblem_solver=inner, maxiter=120
    )
    assert_near(solver.solve(), problem.minimiser(term))


def test_a_compiled_solver_refuses_to_freeze_the_shift(problem):
    with pytest.raises(ValueError, match=r"scico.adapt: Wavelet .*randshift=False"):
        fista(problem, SPUN).solve()


def test_eager_calls_spin_through_the_shifts(problem):
    g = adapt(SPUN, SHAPE)
    for k in range(3):
        found = g.prox(jnp.asarray(problem.y), 2.0, v0=None)
        assert_near(found, SPUN.prox(problem.y, 2.0, iteration=k), 1e-12)


def test_the_gradient_follows_scicos_convention(problem):
    found = adapt(priors.L2(0.3), SHAPE).grad(jnp.asarray(problem.y))
    assert_near(found, 0.3 * problem.y, 1e-12)
