import numpy as np
import pytest
import torch

from bartorch import linop, optim
from bartorch.priors import L1, L2, Wavelet

from support import assert_close, random_array
from support.cases import SOLVERS, proxes, reconstruct, reweighted, small_scan
from support.derivatives import assert_derivatives_match_numpy
from support.terms import SHAPE, SPACE, terms

ARGUMENTS = pytest.mark.parametrize("argument", range(3), ids=["input", "step", "weight"])
NO_BACKWARD_PASS = r"no backward pass.*differentiable\(\).*detach\(\)"


@pytest.mark.parametrize("term", terms())
def test_every_term_refuses_a_gradient_by_default(fast_framework, term, rng):
    gradient = fast_framework.grad(lambda x: proxes(term, x).real.sum())
    with pytest.raises(ValueError, match=NO_BACKWARD_PASS):
        fast_framework.run(gradient, random_array(rng, SHAPE))


@ARGUMENTS
def test_both_modes_are_refused_in_each_argument_even_under_vmap(framework, argument):
    arrays = [np.ones((2, 3)), np.full(2, 0.5), np.full(2, 0.5)]

    def moved(value, *others):
        arguments = [*others[:argument], value, *others[argument + 1 :]]
        return framework.vmap(lambda x, step, weight: L1(weight).prox(x, step))(*arguments).sum()

    def forward_mode(value, *others):
        return framework.jvp(lambda v: moved(v, *others), (value,), (value,))

    for derivative in (framework.grad(moved), forward_mode):
        with pytest.raises(ValueError, match=NO_BACKWARD_PASS):
            framework.run(derivative, arrays[argument], *arrays)


def test_a_prox_of_constants_is_no_obstacle_to_a_gradient(framework):
    gradient = framework.grad(lambda a, x: (a * L1(1.0).prox(x)).sum())
    assert_close(framework.run(gradient, np.ones(2), np.array([3.0, -0.5])), [2, 0])


@ARGUMENTS
def test_a_detached_prox_is_a_constant(framework, argument):
    def loss(x, step, weight):
        return (L1(weight).detach().prox(x, step) * x * step * weight).sum()

    # The prox gives 4, and is a factor like any other.
    assert framework.run(framework.grad(loss, argument), 10.0, 2.0, 3.0) == [24, 120, 80][argument]


@pytest.mark.parametrize("solve", [optim.ist, optim.fista])
def test_a_solver_that_ends_on_the_prox_refuses_a_detached_term(fast_framework, solve):
    gradient = fast_framework.grad(lambda y: solve(y, linop.Identity((2,)), L1(1.0).detach()).sum())
    with pytest.raises(ValueError, match="IST and FISTA end on the prox"):
        fast_framework.run(gradient, np.array([3.0, -0.5]))


@pytest.mark.parametrize("solve", [optim.admm, optim.pridu])
def test_a_term_learns_beside_a_detached_one(fast_framework, solve):
    def loss(weight, y):
        both = [L2(weight).differentiable(), L1(0.1).detach()]
        return solve(y, linop.Identity((2,)), both, maxiter=4).sum()

    # More weight pulls a positive image towards 0.
    assert fast_framework.run(fast_framework.grad(loss), 0.5, np.array([3.0, 2.0])) < 0


@pytest.mark.parametrize("term", terms())
def test_every_terms_derivatives_match_finite_differences(fast_framework, term, rng):
    def function(x, step, weight):
        return proxes(reweighted(term, weight).differentiable(), x, step)

    weight = np.float64(getattr(term, "weight", 1))
    arrays = [random_array(rng, SHAPE, np.complex128), np.float64(0.9), weight]
    assert_derivatives_match_numpy(fast_framework, function, arrays, rng)


@pytest.mark.parametrize("term", terms())
def test_derivatives_are_finite_at_zeros_and_in_flat_regions(term):
    for level in (0, 2):
        x = torch.full(SHAPE, level, dtype=torch.complex64, requires_grad=True)
        weight = torch.tensor(0.3, requires_grad=True)
        proxes(reweighted(term, weight).differentiable(), x).real.sum().backward()
        assert x.grad.isfinite().all()
        assert not hasattr(term, "weight") or weight.grad.isfinite()


@pytest.mark.parametrize("name", SOLVERS)
def test_a_solves_derivatives_match_finite_differences(fast_framework, name, rng):
    y, maps, pattern = small_scan(rng)

    def function(y, maps, weight):
        own = pattern if isinstance(y, np.ndarray) else fast_framework.asarray(pattern)
        return reconstruct(SOLVERS[name](weight), y, maps, own)

    assert_derivatives_match_numpy(fast_framework, function, [y, maps, np.float64(0.2)], rng)


def test_second_derivatives_match_finite_differences(fast_framework, rng):
    x, v = (random_array(rng, (6, 8), np.complex128) for _ in range(2))
    term = Wavelet(SPACE, 0.4).differentiable()
    gradient = fast_framework.grad(lambda u: (term.prox(u, iteration=1).real ** 3).sum())

    def both(x, v):
        difference = (gradient(x + 1e-6 * v) - gradient(x - 1e-6 * v)) / 2e-6
        return fast_framework.jvp(gradient, (x,), (v,)), difference

    exact, expected = fast_framework.compile(both)(*map(fast_framework.asarray, (x, v)))
    assert_close(fast_framework.to_numpy(exact), fast_framework.to_numpy(expected), 1e-6)


def test_a_transformed_call_never_draws_a_shift(framework):
    term = Wavelet(-1, 0.1).differentiable()
    for function in (framework.grad(lambda x: term.prox(x).sum()), framework.vmap(term.prox)):
        with pytest.raises(ValueError, match=r"iteration=k.*randshift=False"):
            framework.run(function, np.ones((2, 8)))
