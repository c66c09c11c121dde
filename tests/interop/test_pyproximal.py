import numpy as np
import pylops
import pyproximal
import pytest
from pyproximal.optimization.primal import ProximalGradient
from pyproximal.optimization.primaldual import PrimalDual

from bartorch import priors
from bartorch.interop.pyproximal import adapt, split

from support.inverse_problem import FOURIER, SHAPE, SPUN, TV, WAVELET, assert_near


def model(problem):
    fourier = pylops.signalprocessing.FFT2D(SHAPE, ifftshift_before=True, fftshift_after=True)
    return pylops.MatrixMult(problem.gains.reshape(-1, 1) * fourier.todense(), dtype=complex)


def descend(problem, term, **options):
    misfit = pyproximal.L2(model(problem), problem.y.ravel())
    return ProximalGradient(misfit, adapt(term, SHAPE), problem.start.ravel(), **options)


def test_fista_finds_our_minimiser(problem):
    found = descend(problem, WAVELET, tau=0.9, niter=100, acceleration="fista")
    assert_near(found, problem.minimiser(WAVELET), 1e-5)


@pytest.mark.parametrize("term", [TV, FOURIER], ids=repr)
def test_the_primal_dual_solver_finds_our_minimiser(problem, term, steps):
    proxg, G = split(term, SHAPE, complex)
    K = pylops.VStack([model(problem), G])
    parts = [pyproximal.L2(b=problem.y.ravel()), proxg]
    stacked = pyproximal.VStack(parts, nn=[problem.y.size, G.shape[0]])
    nothing = pyproximal.L2(sigma=0.0)
    _, tau, mu = steps
    found = PrimalDual(nothing, stacked, K, problem.start.ravel(), tau=tau, mu=mu, niter=500)
    assert_near(found, problem.minimiser(term))


def test_a_solve_spins_through_the_shifts(problem):
    assert_near(descend(problem, SPUN, tau=1.0, niter=5), problem.ist(SPUN, 5), 1e-10)


def test_a_denoiser_serves_although_it_has_no_value(problem):
    term = priors.ImplicitPrior(lambda x, sigma: x / (1 + sigma), [0.5, 0.2, 0.1])
    assert_near(descend(problem, term, tau=1.0, niter=4), problem.ist(term, 4), 1e-10)


def test_the_value_at_the_transform_is_the_terms(problem):
    proxg, G = split(TV, SHAPE, complex)
    assert proxg(G @ problem.y.ravel()) == pytest.approx(TV(problem.y))


def test_a_vector_of_steps_applies_voxel_by_voxel():
    found = adapt(priors.L1(0.5), (2, 2)).prox(np.full(4, 3.0), np.array([1.0, 2.0, 4.0, 8.0]))
    np.testing.assert_allclose(found, [2.5, 2, 1, 0])


def test_an_image_is_not_taken_for_its_gradient(problem):
    with pytest.raises(ValueError, match=r"pyproximal.split: x .*\(256,\)"):
        split(TV, SHAPE)[0].prox(problem.y.ravel(), 1.0)
