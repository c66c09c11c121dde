import numpy as np
import pytest

from bartorch import linop, optim

from support import assert_close, random_array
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
