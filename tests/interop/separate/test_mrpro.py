import pytest
import torch
from mrpro.algorithms.optimizers import pdhg, pgd
from mrpro.operators import FastFourierOp, LinearOperatorMatrix
from mrpro.operators.functionals import L2NormSquared

from bartorch import priors
from bartorch.interop.mrpro import adapt, split

from support.inverse_problem import FOURIER, SHAPE, SPUN, TV, WAVELET, assert_near

FULL = (1, 1, 1, *SHAPE)  # MRpro's (other, coils, z, y, x)


def parts(problem):
    A = torch.tensor(problem.gains) * FastFourierOp(dim=(-2, -1))
    misfit = 0.5 * L2NormSquared(target=torch.tensor(problem.y).reshape(FULL))
    return misfit, A, torch.zeros(FULL, dtype=torch.complex128)


def test_fista_finds_our_minimiser(problem):
    misfit, A, start = parts(problem)
    (found,) = pgd(misfit @ A, adapt(WAVELET, FULL), start, stepsize=0.9, max_iterations=100)
    assert_near(found, problem.minimiser(WAVELET), 1e-5)


@pytest.mark.parametrize("term", [TV, FOURIER], ids=repr)
def test_pdhg_finds_our_minimiser(problem, term, steps):
    misfit, A, start = parts(problem)
    g, G = split(term, FULL)
    K = LinearOperatorMatrix([[A], [G]])
    _, tau, sigma = steps
    (found,) = pdhg(misfit | g, None, K, (start,), 500, primal_stepsize=tau, dual_stepsize=sigma)
    assert_near(found, problem.minimiser(term))


def test_calls_spin_through_the_shifts(problem):
    g = adapt(SPUN, SHAPE)
    for k in range(3):
        (found,) = g.prox(torch.tensor(problem.y), 2.0)
        assert_near(found, SPUN.prox(problem.y, 2.0, iteration=k), 1e-12)


def test_the_value_at_the_transform_is_the_terms(problem):
    g, G = split(TV, SHAPE)
    assert (g @ G)(torch.tensor(problem.y))[0].item() == pytest.approx(TV(problem.y))


def test_the_weight_trains_as_a_parameter_of_the_functional():
    g = adapt(priors.L1(torch.nn.Parameter(torch.tensor(0.5))).differentiable(), (3,))
    g.prox(torch.tensor([3.0, 2.0, 0.1]), 2.0)[0].sum().backward()
    assert [weight.grad.item() for weight in g.parameters()] == [-4]
