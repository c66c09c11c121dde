"""Mistakes of BART's and of other libraries, each as a small input with its right answer.

Those that concern one term or function alone are among its own tests.
"""

from functools import partial

import jax
import numpy as np
import pytest
import scipy.signal

import bartorch
from bartorch import apps, io, linop, optim, priors
from bartorch._backends import namespace

from support import assert_close, random_array
from support.backends import only_on
from support.problems import main_backends
from support.recordings import FOLDER
from support.terms import SPACE

EDGE = np.repeat(np.float32([0, 1]), 32)
#: The minimiser for `EDGE` under periodic TV of weight 4: two jumps, each shared by 32 samples.
LOWERED_EDGE = np.repeat([0.25, 0.75], 32)


def fully_sampled_pics(backend, image, terms, **options):
    """`pics` where A is unitary, so that it minimises ½‖x − image‖² plus the terms."""
    kspace = bartorch.fft(image, range(image.ndim))[None]
    pics = partial(apps.pics, regularizers=terms, **{"scaling": 1.0, **options})
    ones = np.ones(image.shape, np.float32)
    return backend.run(lambda k, maps, mask: pics(k, maps, pattern=mask), kspace, ones[None], ones)


@pytest.mark.parametrize("family", ["haar", "dau2", "cdf44"])
@pytest.mark.parametrize("shape", [(2, 9), (3, 4)], ids=str)
def test_a_wavelet_shift_may_be_as_long_as_a_short_axis(backend, family, shape, rng):
    term, x = priors.Wavelet(SPACE, 0.0, family=family), random_array(rng, shape)
    prox = backend.compile(lambda x, k: term.prox(x, iteration=k))
    for k in range(12):
        assert_close(backend.to_numpy(prox(backend.asarray(x), backend.asarray(k))), x)


@main_backends
def test_a_fourier_term_alone_acts_on_the_spectrum(backend, rng):
    x = random_array(rng, (4, 9))
    spectrum = np.fft.fft2(x, norm="ortho")
    shrunk = spectrum * np.maximum(1 - 0.1 * np.sqrt(x.size) / abs(spectrum), 0)

    image = fully_sampled_pics(backend, x, priors.FourierL1(SPACE, 0.1))

    assert_close(image, np.fft.ifft2(shrunk, norm="ortho"), 2e-3)


@main_backends
def test_a_laplace_term_alone_acts_on_the_laplacian(backend):
    def laplacian(x):
        return scipy.signal.convolve2d(x, [[-1, -2, -1], [-2, 12, -2], [-1, -2, -1]], "same")

    # The weight is too small to change a sign, so the term's gradient is that at the data.
    x = np.float32([[1, -1, 1, -1], [-1, 1, -1, 1], [1, -1, 1, -1]])
    image = fully_sampled_pics(backend, x, priors.Laplace(SPACE, 0.02))
    assert_close(image, x - 0.02 * laplacian(np.sign(laplacian(x))), 2e-3)


@main_backends
@pytest.mark.parametrize(
    ("first", "expected"),
    [
        (priors.Wavelet(SPACE, 0.4, family="haar", randshift=False), 0.9 / 1.5),
        (priors.L2(0.5), 0.5),
    ],
    ids=["wavelet", "quadratic"],
)
def test_a_quadratic_term_may_follow_another(backend, first, expected):
    image = fully_sampled_pics(backend, np.ones((32, 32), np.float32), [first, priors.L2(0.5)])
    assert_close(image, np.full((32, 32), expected), 2e-3)


@main_backends
def test_ictv_takes_spatial_axes_alone_and_a_last_scale_of_zero(backend):
    term = priors.InfimalConvolutionTV(SPACE, 4.0, gamma=(1, 2), tvscales=(1, 0), tvscales2=(1, 0))
    heights = np.float32([1, 2])

    image = backend.run(lambda y: apps.denoise(y, term), EDGE[:, None] * heights)

    assert_close(image, EDGE[:, None] * heights + (LOWERED_EDGE - EDGE)[:, None], 1e-2)


@main_backends
@pytest.mark.parametrize(("solver", "unit"), [("admm", 1.0), ("pridu", 1.0), ("pridu", 1000.0)])
def test_a_splitting_solver_in_pics_reaches_the_minimiser_in_any_units(backend, solver, unit):
    term = priors.TotalVariation(0, 4 * unit)
    image = fully_sampled_pics(backend, unit * EDGE, term, solver=solver)
    assert np.abs(image / unit - LOWERED_EDGE).max() < 0.002


@main_backends
def test_niht_runs_in_pics_and_keeps_the_largest_values(backend, rng):
    x = rng.permutation(np.arange(1, 65, dtype=np.float32)).reshape(8, 8)
    image = fully_sampled_pics(backend, x, priors.ImageNIHT(SPACE, 50))
    assert_close(image, np.where(x > 32, x, 0))


def test_niht_counts_in_each_item(backend, rng):
    kept = backend.run(priors.from_bart("N:3:0:50").prox, random_array(rng, (4, 20, 20)))
    assert np.count_nonzero(kept, axis=SPACE).tolist() == [200] * 4


@main_backends
def test_niht_takes_the_step_of_an_exact_line_search(backend):
    def solve(y, gains):
        return optim.niht(y, linop.Diagonal(gains, (2,)), priors.ImageNIHT(0, 50), maxiter=1)

    assert_close(backend.run(solve, [6.0, 1.0], [3.0, 1.0]), [2, 0])


@main_backends
@pytest.mark.parametrize("unit", [1e-25, 1e20])
def test_pics_does_not_square_its_data_in_single_precision(backend, unit):
    # The scale of a flat image is its height.
    x = np.full((8, 8), unit, np.float32)
    assert_close(fully_sampled_pics(backend, x, priors.L1(0.25), scaling=None), 0.75 * x, 1e-3)


@only_on("backend", "torch", "jit")
def test_the_default_step_suits_doubled_maps(backend):
    kspace, maps = io.brain_scan()
    # With x = u/2 the term at twice the weight is the recording's, and so is each step.
    pics = partial(apps.pics, regularizers=priors.Wavelet(SPACE, 0.01))
    image = backend.run(pics, kspace, 2 * maps)
    assert_close(2 * image, np.load(FOLDER / "brain_r8_wavelet.npy"), 1e-4)


def test_one_term_gives_the_same_gradient_twice(framework):
    term = priors.L1(1.0).differentiable()
    gradient = framework.grad(lambda x: (term.prox(x) ** 2).sum())
    for _ in range(2):
        assert_close(framework.run(gradient, [3.0, -0.5]), [4, 0])


def test_a_compiled_plug_and_play_solve_needs_no_more_memory_for_more_rounds():
    y = jax.numpy.ones((64, 64))

    def memory(rounds):
        solver = optim.FISTA(priors.ImplicitPrior(jax.numpy.tanh), maxiter=rounds)
        program = jax.jit(lambda y: solver(y, linop.Identity(y.shape))).lower(y).compile()
        return program.memory_analysis().temp_size_in_bytes

    assert memory(1000) < memory(10) + y.nbytes


def test_a_transposed_array_is_written_in_its_own_order(backend, tmp_path):
    x = np.arange(6, dtype=np.complex64).reshape(2, 1, 3)
    stored = backend.asarray(x.T.copy())

    io.write_cfl(tmp_path / "x", namespace(stored).permute_dims(stored, (2, 1, 0)))

    assert (tmp_path / "x.hdr").read_text() == "# Dimensions\n3 1 2\n"
    np.testing.assert_array_equal(io.read_cfl(tmp_path / "x"), x, strict=True)
