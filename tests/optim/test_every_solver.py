"""What holds for all solvers."""

import dataclasses
import gc
import pickle
import tracemalloc
import warnings

import numpy as np
import pytest

from bartorch import linop, optim, priors

from support import assert_close
from support.problems import Pull, from_matrix, main_backends, sense, small_scan

PROXIMAL = [optim.IST, optim.FISTA, optim.ADMM, optim.PRIDU]
SPLITTING = PROXIMAL[2:]
WAVELET = priors.Wavelet((-2, -1), 0.05)
SOLVERS = [
    optim.CG(0.1, maxiter=4),
    optim.IST(WAVELET, maxiter=4),
    optim.FISTA(WAVELET, maxiter=4),
    optim.NIHT(priors.ImageNIHT((-2, -1), 60), maxiter=4),
    optim.ADMM([WAVELET, priors.TotalVariation((-2, -1), 0.05)], maxiter=4),
    optim.PRIDU([WAVELET, priors.TotalVariation((-2, -1), 0.05)], maxiter=4),
]
each_solver = pytest.mark.parametrize("solver", SOLVERS, ids=lambda solver: type(solver).__name__)


@pytest.mark.parametrize("solver", PROXIMAL)
@main_backends
def test_the_data_term_has_its_factor_of_one_half(backend, solver):
    solve = backend.compile(
        lambda y: solver(priors.L1(1.0)).solve(y, linop.Identity((2,)), history=True)
    )
    solution = solve(backend.asarray([3, -0.5]))
    assert_close(backend.to_numpy(solution.x), [2, 0], 1e-3)
    assert_close(backend.to_numpy(solution.history)[int(solution.iterations) - 1], 2.625, 1e-3)


@each_solver
def test_a_loop_over_step_equals_the_solver(backend, solver, rng):
    def by_hand(y, *model):
        state = solver.init(y, sense(*model))
        for _ in range(solver.maxiter):
            state = solver.step(state)
        return solver.output(state)

    y, *model = small_scan(rng, dtype=np.complex64)
    image = backend.run(by_hand, y, *model)

    assert image.dtype == np.complex64
    assert_close(image, solver(y, sense(*model)), 1e-4)


@pytest.mark.parametrize("solver", PROXIMAL)
def test_a_round_takes_the_step_of_the_solver_that_runs_it(solver, rng):
    (y, *model), name = small_scan(rng), "rho" if solver is optim.ADMM else "step"
    starter, runner = (solver(priors.L1(0.1), maxiter=2, **{name: value}) for value in (0.1, 0.4))
    state = runner.step(runner.step(starter.init(y, sense(*model))))
    assert_close(state.x, runner(y, sense(*model)), 1e-12)


@pytest.mark.parametrize("solver", SPLITTING)
def test_a_start_that_fits_the_data_is_not_mistaken_for_the_minimiser(solver):
    y = np.array([3, -0.5])
    assert_close(solver(priors.L1(1.0))(y, linop.Identity((2,)), x0=y), [2, 0], 1e-3)


@pytest.mark.parametrize("solver", PROXIMAL)
@main_backends
def test_a_users_own_term_works(backend, solver):
    image = backend.run(lambda y: solver(Pull(3.0))(y, linop.Identity((2,))), [5.0, -3.0])
    assert_close(image, [2, 0], 1e-3)


@pytest.mark.parametrize("solver", PROXIMAL)
def test_no_terms_give_the_least_squares_image(solver):
    y, A = np.array([1.0, 2, 6]), from_matrix(np.array([[1.0, 0], [0, 1], [1, 1]]))
    assert_close(solver(maxiter=200)(y, A), [2, 3], 1e-3)


@each_solver
def test_zero_data_give_a_zero_image(solver, rng):
    y, *model = small_scan(rng)
    assert not solver(0 * y, sense(*model)).any()


@each_solver
def test_a_start_is_used_and_left_unchanged(solver, rng):
    y, *model = small_scan(rng)
    A = sense(*model)
    x0 = solver._with(maxiter=30)(y, A)
    x0.flags.writeable = False
    once = solver._with(maxiter=1)
    assert np.linalg.norm(once(y, A, x0) - x0) < 0.7 * np.linalg.norm(once(y, A) - x0)


@each_solver
def test_a_solver_is_a_value(solver):
    assert pickle.loads(pickle.dumps(solver)) == solver
    assert eval(repr(solver), {**vars(optim), **vars(priors)}) == solver


@pytest.mark.parametrize("solver", [optim.CG(), *(s(priors.L1(0.1)) for s in PROXIMAL)], ids=repr)
def test_an_empty_batch_gives_an_empty_image(solver):
    assert solver(np.zeros((0, 3)), linop.Identity((0, 3))).shape == (0, 3)


@pytest.mark.parametrize("solver", PROXIMAL)
def test_memory_does_not_grow_with_the_rounds(solver):
    y, prior = np.ones((64, 64), np.complex64), priors.ImplicitPrior(np.tanh, spatial=2)

    def peak(rounds):
        gc.collect()
        tracemalloc.start()
        solver(prior, maxiter=rounds)(y, linop.Identity(y.shape))
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    # The first few hundred rounds refill Python's free lists, which a collection empties.
    assert peak(1000) + y.nbytes > peak(2000)


@pytest.mark.parametrize("solver", SPLITTING)
@pytest.mark.parametrize(
    "term", [WAVELET, priors.ImplicitPrior(lambda x: x / 2)], ids=["shifts", "denoiser"]
)
def test_a_term_with_no_minimiser_gets_fixed_rounds_and_no_warning(solver, term, rng):
    y, *model = small_scan(rng)
    with warnings.catch_warnings(action="error"):
        solution = solver(term).solve(y, sense(*model))
    assert (solution.iterations, solution.converged) == (100, False)


@pytest.mark.parametrize(
    ("solver", "settings", "rho"),
    [(optim.ADMM, {}, 0.5), (optim.PRIDU, {}, 0.5), (optim.ADMM, {"rho": 2.0}, 2.0)],
)
def test_rho_is_the_weight_of_a_denoiser(solver, settings, rho):
    # Halving is the prox at 1/ρ of ρ·½‖x‖².
    prior, y = priors.ImplicitPrior(lambda x: x / 2), np.array([1.0, -2.0])
    assert_close(solver(prior, **settings)(y, linop.Identity((2,))), y / (1 + rho))


@pytest.mark.parametrize("solver", SPLITTING)
def test_only_a_solve_left_to_stop_by_itself_warns_when_it_has_not(solver):
    y, term = np.repeat([0.0, 1.0], 2000), priors.TotalVariation(0, 250.0)
    with pytest.warns(optim.ConvergenceWarning, match="1000 rounds") as caught:
        solver(term)(y, linop.Identity(y.shape))
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        assert not solver(term, maxiter=3).solve(y, linop.Identity(y.shape)).converged


UNSTABLE = [
    optim.IST(priors.L1(0.01), step=2.1),
    optim.FISTA(priors.L1(0.01), step=1.45),
    optim.FISTA(priors.L1(0.01), step=1e6),
    optim.FISTA(priors.NonNegative(), step=3.0),
    optim.PRIDU(priors.TotalVariation(0, 4.0), step=0.95, maxiter=100),
]


@pytest.mark.parametrize("solver", UNSTABLE, ids=repr)
@main_backends
def test_a_step_that_is_too_long_never_gives_an_image(backend, solver):
    solve = backend.compile(lambda y: solver.solve(y, linop.Identity((64,))))
    y = backend.asarray(np.repeat(np.float32([0, 1]), 32))
    if backend.name == "jit":
        solution = solve(y)
        assert solution.diverged
        assert np.isnan(solution.x).all()
    else:
        with pytest.raises(optim.DivergenceError, match="step"):
            solve(y)


@pytest.mark.parametrize("solver", PROXIMAL)
def test_a_term_that_gives_nan_is_a_divergence(solver):
    class Broken(priors.Regularizer):
        def prox(self, x, gamma=1.0, **_):
            return priors.L1(1.0).prox(x, gamma) * np.nan

    with pytest.raises(optim.DivergenceError):
        solver(Broken(), maxiter=5)(np.ones(3), linop.Identity((3,)))


@pytest.mark.parametrize("solver", PROXIMAL)
def test_a_term_that_forces_a_poor_fit_is_no_divergence(solver):
    for rounds in range(25):
        assert np.isfinite(solver(Pull(100.0), maxiter=rounds)([0.01], linop.Identity((1,))))


@pytest.mark.parametrize("solver", [optim.IST, optim.FISTA, optim.PRIDU])
def test_a_wrong_adjoint_is_a_divergence(solver):
    A = linop.LinearOperator.from_callbacks((2,), (2,), lambda x: x, lambda y: -y)
    with pytest.raises(optim.DivergenceError, match="adjoint"):
        solver(priors.L1(0.01), maxiter=30)(np.ones(2), A)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: optim.ADMM(rho=0), ValueError, "ADMM: rho=0"),
        (lambda: optim.ADMM(cg_maxiter=0), ValueError, "ADMM: cg_maxiter=0"),
        (lambda: optim.ADMM(tol=-1), ValueError, "ADMM: tol=-1"),
        (lambda: optim.ADMM(tol=np.ones(2)), TypeError, "ADMM: tol"),
        (lambda: optim.PRIDU(step=np.nan), ValueError, "PRIDU: step=nan"),
        (lambda: optim.PRIDU(maxiter=1.5), TypeError, "PRIDU: maxiter=1.5"),
        (lambda: optim.PRIDU("T:3:0:1"), TypeError, "from_bart"),
        (lambda: optim.CG(-1), ValueError, "CG: lambda_=-1"),
        (lambda: optim.cg(np.ones(2), np.eye(2)), TypeError, "A must be a LinearOperator"),
        (lambda: optim.cg(np.ones(3), linop.Identity((2,))), ValueError, "y has shape"),
        (lambda: optim.cg([1, np.nan], linop.Identity((2,))), ValueError, "y holds NaN"),
        (lambda: optim.cg([1], linop.Identity((1,)), x0=np.ones(2)), ValueError, "x0 has shape"),
        (
            lambda: optim.cg([1], linop.Identity((1,)), x0=np.array([np.inf])),
            ValueError,
            "x0 holds NaN",
        ),
    ],
)
def test_bad_arguments_are_refused_by_name(call, error, message):
    with pytest.raises(error, match=message):
        call()


@dataclasses.dataclass(frozen=True)
class Ridge(optim.Solver):
    """Gradient descent on a problem of its own making, with (AᴴA + 1) for AᴴA."""

    maxiter: int = 30

    def _start(self, problem):
        problem = problem._replace(gram=problem.gram + linop.Identity(problem.A.ishape))
        return optim.State(problem, 0.4, problem.start)

    def _advance(self, state):
        return state._replace(x=state.x + state.setup * state.problem.descent(state.x))


def test_a_users_solver_keeps_the_problem_that_its_start_poses(backend):
    x = backend.run(lambda y: Ridge()(y, linop.Identity((2,))), np.array([1.0, 3.0]))
    assert_close(x, np.array([0.5, 1.5]))
