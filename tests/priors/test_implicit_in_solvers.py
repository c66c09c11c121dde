import weakref
from functools import partial

import jax
import numpy as np
import pytest
import torch

from bartorch import linop, optim
from bartorch.priors import ImplicitPrior, NonNegative

from support import assert_close, random_array
from support.denoisers import TorchCnn, cnn_parameters, jax_cnn, torch_cnn

SOLVERS = [optim.ist, optim.fista, optim.admm, optim.pridu]


@pytest.mark.parametrize("solve", SOLVERS)
def test_a_projection_as_denoiser_gives_the_constrained_minimiser(solve):
    y, A = np.array([3.0, -2.0, 0.5]), linop.Diagonal(np.array([1.0, 1.0, 0.5]), (3,))
    term = ImplicitPrior(lambda x, bound: np.clip(x, -bound, bound), 1.5)
    assert_close(solve(y, A, term, maxiter=300), [1.5, -1.5, 1], 1e-6)


@pytest.mark.parametrize("solve", [optim.admm, optim.pridu])
def test_a_splitting_solver_denoises_a_transform_beside_other_terms(solve):
    # The constraints are |2x| ≤ 3, |4x| ≤ 3 and |x| ≤ 3 in turn, and x ≥ 0.
    G = linop.Diagonal(np.array([2.0, 4.0, 1.0]), (3,))
    both = [ImplicitPrior(lambda v: np.clip(v, -3, 3), transform=G), NonNegative()]
    result = solve(np.array([5.0, 5.0, -1.0]), linop.Identity((3,)), both, maxiter=1000)
    assert_close(result, [1.5, 0.75, 0], 1e-6)


def test_fista_refuses_a_transform():
    term = ImplicitPrior(np.tanh, transform=linop.FFT((4,), -1))
    with pytest.raises(ValueError, match="ADMM or PRIDU"):
        optim.fista(np.ones(4), linop.Identity((4,)), term)


def test_a_network_and_its_schedule_have_exact_gradients_in_both_frameworks(rng):
    y, A = random_array(rng, (6, 5), np.complex128), linop.FFT((6, 5), -1)
    start = [*cnn_parameters(channels=2), np.array([0.5, 0.2])]
    moves = [random_array(rng, x.shape, np.float64) for x in start]

    def loss(y, term):
        return (abs(optim.admm(y, A, term, maxiter=3)) ** 2).sum()

    def torch_loss(*arrays):
        term = ImplicitPrior(partial(torch_cnn, arrays[:2]), arrays[2], spatial=2, channels=2)
        return loss(torch.tensor(y), term)

    def moved(h):
        return torch_loss(*(torch.tensor(x + h * m) for x, m in zip(start, moves, strict=True)))

    from_torch = torch.func.grad(torch_loss, (0, 1, 2))(*map(torch.tensor, start))
    term = ImplicitPrior(jax.tree_util.Partial(jax_cnn, start[:2]), start[2], spatial=2, channels=2)
    from_jax = jax.tree.leaves(jax.jit(jax.grad(loss, 1))(y, term))

    for gradients in (from_torch, from_jax):
        slope = sum(np.vdot(g.tolist(), move) for g, move in zip(gradients, moves, strict=True))
        assert slope == pytest.approx(float(moved(1e-6) - moved(-1e-6)) / 2e-6, rel=1e-6)


@pytest.mark.parametrize("parts", ["separate", "magnitude"])
def test_the_gradient_at_an_all_zero_start_is_finite(fast_framework, parts):
    term = ImplicitPrior(lambda planes: planes / 2 + 1, spatial=2, parts=parts)
    gradient = fast_framework.grad(lambda x: term.prox(x).real.sum())
    assert np.isfinite(fast_framework.run(gradient, np.zeros((3, 4), np.complex64))).all()


def test_a_detached_network_learns_nothing_and_fista_refuses_it():
    term = ImplicitPrior(TorchCnn(cnn_parameters()), 0.1, spatial=2).detach()
    y = torch.ones(4, 4, dtype=torch.float64)
    assert not optim.admm(y, linop.Identity((4, 4)), term, maxiter=2).requires_grad
    with pytest.raises(ValueError, match="IST and FISTA end on the prox"):
        optim.fista(y, linop.Identity((4, 4)), term)


def test_no_tensor_outlives_its_round_without_gradients():
    network, seen, alive = TorchCnn(cnn_parameters()), [], []

    def denoiser(x, sigma):
        alive.append(sum(reference() is not None for reference in seen))
        result = network(x, sigma)
        seen.extend(map(weakref.ref, (x, result)))
        return result

    y, term = torch.ones(4, 4, dtype=torch.float64), ImplicitPrior(denoiser, 0.1, spatial=2)
    with torch.no_grad():
        optim.fista(y, linop.Identity((4, 4)), term, maxiter=50)
    assert max(alive) == max(alive[:10])
