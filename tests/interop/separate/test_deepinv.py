import deepinv
import numpy as np
import pytest
import torch

from bartorch import priors
from bartorch.interop.deepinv import adapt

from support.inverse_problem import FOURIER, SHAPE, SPUN, WAVELET, assert_near


def channels(*images):
    return torch.tensor(np.array([[x.real, x.imag] for x in images]))


def solve(problem, method, prior, **options):
    physics = deepinv.physics.MRI(mask=torch.tensor(problem.gains))
    solver = method(data_fidelity=deepinv.optim.L2(), prior=prior, **options)
    x = solver(channels(problem.y), physics, init=(channels(problem.start),) * 2)
    return torch.complex(x[0, 0], x[0, 1])


@pytest.mark.parametrize("method", [deepinv.optim.FISTA, deepinv.optim.ADMM])
def test_a_solver_finds_our_minimiser(problem, method):
    found = solve(problem, method, adapt(WAVELET, SHAPE), stepsize=0.9, max_iter=100)
    assert_near(found, problem.minimiser(WAVELET), 1e-5)


def test_lambda_multiplies_the_weight(problem):
    prior = adapt(priors.L1(0.02), SHAPE)
    found = solve(problem, deepinv.optim.PGD, prior, stepsize=1.0, lambda_reg=3.0, max_iter=5)
    assert_near(found, problem.ist(priors.L1(0.06), 5), 1e-6)


def test_a_solve_spins_through_the_shifts(problem):
    found = solve(problem, deepinv.optim.PGD, adapt(SPUN, SHAPE), stepsize=1.0, max_iter=5)
    assert_near(found, problem.ist(SPUN, 5), 1e-6)


def test_the_images_of_a_batch_share_a_shift_and_nothing_else(rng):
    term = priors.LocallyLowRank((1, 2), 0.5, block=4)
    images = rng.standard_normal((2, 3, 8, 8)) + 1j * rng.standard_normal((2, 3, 8, 8))
    prior, steps = adapt(term, (3, 8, 8)), (0.5, 2.0)
    for k in range(2):
        found = prior.prox(channels(*images), gamma=torch.tensor(steps).reshape(2, 1, 1, 1, 1))
        expected = (term.prox(x, t, iteration=k) for x, t in zip(images, steps, strict=True))
        torch.testing.assert_close(found, channels(*expected))
    np.testing.assert_allclose(prior(channels(*images)), [term(x) for x in images])


@pytest.mark.parametrize("shape", [(2, 5), (2, 1, 5)])
def test_real_images_stay_real(shape):
    found = adapt(priors.L1(0.5), (5,)).prox(torch.full(shape, 3.0), gamma=2.0)
    torch.testing.assert_close(found, torch.full(shape, 2.0))


def test_an_unfolded_solver_trains_the_weight(problem):
    weight = torch.nn.Parameter(torch.tensor(0.05, dtype=torch.float64))
    prior = adapt(priors.L1(weight).differentiable(), SHAPE)
    unfolded = {"unfold": True, "trainable_params": ["stepsize"]}
    found = solve(problem, deepinv.optim.PGD, prior, stepsize=1.0, max_iter=3, **unfolded)
    found.real.sum().backward()

    above, below = (problem.ist(priors.L1(0.05 + h), 3).real.sum() for h in (1e-7, -1e-7))
    assert [p.grad.item() for p in prior.parameters()] == pytest.approx([(above - below) / 2e-7])


def test_a_term_with_a_transform_is_refused():
    with pytest.raises(ValueError, match=r"FourierL1 acts on a transform Gx.*admm"):
        adapt(FOURIER, SHAPE)


def test_other_channels_are_refused():
    with pytest.raises(ValueError, match=r"\(1, 3, 16, 16\) is no batch of images"):
        adapt(WAVELET, SHAPE).prox(torch.zeros(1, 3, *SHAPE))


def test_a_step_for_each_voxel_is_refused():
    with pytest.raises(ValueError, match=r"gamma has shape \(1, 2\)"):
        adapt(priors.L1(1.0), (2,)).prox(torch.zeros(2, 2), gamma=torch.ones(1, 2))
