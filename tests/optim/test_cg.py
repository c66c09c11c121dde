import numpy as np
import pytest

from bartorch import linop, optim

from support import assert_close, random_array
from support.derivatives import assert_derivatives_match_numpy
from support.problems import dense, sense, small_scan


def test_cg_solves_the_regularized_normal_equations_at_any_scale(backend, rng):
    y, *model = small_scan(rng, dtype=np.complex64)
    matrix = dense(sense(*model))
    expected = np.linalg.solve(
        matrix.conj().T @ matrix + 0.1 * np.eye(48), y.ravel() @ matrix.conj()
    )
    solve = backend.compile(lambda y, *model: optim.cg(y, sense(*model), 0.1, maxiter=200))

    for scale in (1, 1e-20, 1e20):
        image = backend.to_numpy(solve(*map(backend.asarray, (y * scale, *model))))
        assert_close(image.ravel(), scale * expected)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("shape", [(6, 8), (13, 17), (61, 46)])
def test_a_singular_system_stays_solved(dtype, shape, rng):
    pattern = rng.choice([0, 0, 0.1, 0.5, 1], shape)
    A = sense(np.ones((1, *shape), dtype), pattern)
    y = random_array(rng, A.oshape, dtype)
    expected = A.adjoint(y / np.where(pattern, pattern, 1) ** 2)

    solution = optim.CG(maxiter=500).solve(y, A)

    assert solution.converged
    assert_close(solution.x, expected, 1e-4)


def test_steps_after_convergence_change_nothing(backend):
    def by_hand(y):
        solver = optim.CG(1.0)
        state = solver.init(y, linop.Identity((3,)))
        for _ in range(4):
            state = solver.step(state)
        return state.x

    assert_close(backend.run(by_hand, np.float32([2, 4, 7])), [1, 2, 3.5])


def test_each_batch_item_may_have_its_own_weight(backend):
    def solve(y, weight):
        return optim.cg(y, linop.Identity((2, 2)), weight)

    assert_close(backend.run(solve, np.full((2, 2), 4.0), [[1.0], [3.0]]), [[2, 2], [1, 1]])


@pytest.mark.parametrize("gain", [1e-12, 1e10])
def test_an_operator_may_be_of_any_size(backend, gain):
    diagonal = np.float32([gain, 2 * gain])
    assert_close(backend.run(lambda d: optim.cg(d, linop.Diagonal(d, (2,))), diagonal), [1, 1])


@pytest.mark.parametrize("gain", [1e-12, 1e10])
@pytest.mark.parametrize("image", [0, 1])
def test_an_operator_of_any_size_has_its_inverse_for_a_gradient(fast_framework, gain, image):
    def total(y, diagonal):
        return optim.cg(y, linop.Diagonal(diagonal, (2,))).sum()

    diagonal = np.float32([gain, 2 * gain])
    slopes = fast_framework.run(fast_framework.grad(total), image * diagonal, diagonal)
    assert_close(slopes, 1 / diagonal)


def masked_scan(rng):
    """One coil and a mask, for which CG needs a single round however it is weighted."""
    pattern = (rng.random((6, 8)) < 0.5).astype(float)
    return pattern * random_array(rng, (1, 6, 8), np.complex128), pattern


def ridge(y, weights):
    return optim.cg(y, linop.Identity((2,)), weights)


# Each converges at once, before its rounds have met most of the system's eigenvalues.
EARLY_STOPS = {
    "equal weights": lambda rng: (ridge, np.array([1.0, 2.0]), np.ones(2)),
    "zero data": lambda rng: (ridge, np.zeros(2), np.array([1.0, 30.0])),
    "equal gains": lambda rng: (
        lambda y, gains: optim.cg(y, linop.Diagonal(gains, (2,))),
        np.array([1.0, 2.0]),
        np.ones(2),
    ),
    "started at the minimiser": lambda rng: (
        lambda y, weight, x0: optim.cg(y, linop.Identity((2,)), weight, x0=x0),
        np.array([1.0, 2.0]),
        np.array(1.0),
        np.array([0.5, 1.0]),
    ),
    "a mask": lambda rng: (
        lambda y, pattern, maps: optim.cg(y, sense(maps, pattern), 0.01),
        *masked_scan(rng),
        np.ones((1, 6, 8), complex),
    ),
}


@pytest.mark.parametrize("case", EARLY_STOPS.values(), ids=EARLY_STOPS)
def test_an_early_stop_has_the_minimisers_derivative(fast_framework, case, rng):
    solve, *point = case(rng)
    assert_derivatives_match_numpy(fast_framework, solve, point, rng, step=1e-5, rtol=1e-5)


def test_a_singular_system_has_the_derivative_of_its_nearest_solution(fast_framework, rng):
    y, pattern = masked_scan(rng)

    def solve(y, x0):
        beside = np.asarray if isinstance(y, np.ndarray) else fast_framework.asarray
        return optim.cg(y, sense(beside(np.ones((1, 6, 8), complex)), beside(pattern)), x0=x0)

    point = (y, random_array(rng, (6, 8), np.complex128))
    assert_derivatives_match_numpy(fast_framework, solve, point, rng)


def test_an_early_stop_has_the_minimisers_derivative_for_each_item_of_a_batch(fast_framework):
    data, weights = np.float32([[1, 2], [1, 2], [0, 0]]), np.float32([[1, 1], [1, 3], [1, 3]])

    def total(weights, data):
        return fast_framework.vmap(ridge)(data, weights)[:, 0].sum()

    slopes = fast_framework.run(fast_framework.grad(total), weights, data)
    assert_close(slopes, [[-0.25, 0], [-0.25, 0], [0, 0]])


def test_a_converged_solve_has_the_minimisers_second_derivative(fast_framework):
    def first(weights, y):
        return ridge(y, weights)[0]

    def slope(weights, y):
        return fast_framework.grad(first)(weights, y)[0]

    curvature = fast_framework.run(fast_framework.grad(slope), [1.0, 3.0], [1.0, 2.0])
    assert_close(curvature, [0.25, 0], 1e-6)  # of 1/(1 + w)
