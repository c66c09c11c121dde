from functools import partial

import jax
import numpy as np
import pytest
import torch
from skimage.restoration import denoise_tv_chambolle

from bartorch import linop, optim
from bartorch.priors import ImplicitPrior

from support import assert_close, random_array
from support.denoisers import TorchCnn, cnn_parameters, jax_cnn


def total_variation(planes, sigma):
    assert type(sigma) is float
    return np.stack([denoise_tv_chambolle(plane[0], sigma) for plane in planes])[:, None]


DENOISERS = {
    "numpy": total_variation,
    "torch": TorchCnn(cnn_parameters()),
    "jax": partial(jax_cnn, cnn_parameters()),
}


@pytest.mark.parametrize("library", DENOISERS)
def test_a_denoiser_of_any_library_runs_in_a_solve_of_any_other(backend, library, rng):
    y, mask = random_array(rng, (9, 8), np.complex128), rng.random((9, 8)) + 0.2
    levels = [0.3, 0.2, 0.1]
    denoiser = DENOISERS[library]
    if backend.name in ("jax", "jit") and library == "jax":
        levels = backend.asarray(levels)
    term = ImplicitPrior(denoiser, levels, spatial=2, backend=library)

    def by_hand(x, sigma):
        peak = abs(x).max() or 1
        planes = np.stack([x.real, x.imag])[:, None] / peak
        clean = denoiser(torch.tensor(planes) if library == "torch" else planes, sigma)
        real, imag = np.array(clean.tolist())[:, 0]
        return peak * (real + 1j * imag)

    expected = by_hand(np.zeros_like(y), 0.3)
    for sigma in (0.2, 0.1, 0.1):
        expected = by_hand(expected + 0.5 * mask * (y - mask * expected), sigma)

    def solve(y, mask):
        return optim.ist(y, linop.Diagonal(mask, y.shape), term, maxiter=3, step=0.5)

    assert_close(backend.run(solve, y, mask), expected, 1e-10)


def test_a_foreign_denoiser_sees_one_item_of_a_mapped_batch_at_a_time(framework, rng):
    x, levels = random_array(rng, (4, 2, 5), np.float64), np.array([[1.0, 2, 3], [4, 5, 6]])

    def denoiser(v, sigma, step):
        assert (v.shape, type(v), type(step)) == ((1, 4, 5), np.ndarray, int)
        return (v - v.mean()) * sigma + step

    def prox(v, sigma):
        return ImplicitPrior(denoiser, sigma, step=True, backend="numpy").prox(v, iteration=7)

    mapped = framework.vmap(framework.vmap(prox, (None, 0)), (1, 0))
    centred = np.moveaxis(x - x.mean((0, 2), keepdims=True), 1, 0)
    assert_close(framework.run(mapped, x, levels), centred[:, None] * levels[..., None, None] + 7)


def test_a_foreign_denoiser_may_write_to_its_input(backend):
    def double(x):
        x *= 2
        return x

    x = backend.asarray(np.ones(3))
    term = ImplicitPrior(double, backend="numpy" if backend.name == "torch" else "torch")
    assert_close(backend.to_numpy(backend.compile(term.prox)(x)), np.full(3, 2))
    assert_close(backend.to_numpy(x), np.ones(3))


@pytest.mark.parametrize("argument", [0, 1], ids=["input", "sigma"])
def test_a_gradient_across_libraries_is_refused_unless_detached(framework, argument):
    def loss(x, sigma, policy):
        term = ImplicitPrior(np.multiply, sigma, backend="numpy")
        return (policy(term).prox(x) + x * sigma).sum()

    def gradient(policy):
        return framework.run(framework.grad(partial(loss, policy=policy), argument), [1.0, 2], 3.0)

    with pytest.raises(ValueError, match=r"no backward pass.*backend='numpy'"):
        gradient(lambda term: term)
    assert np.all(gradient(ImplicitPrior.detach) == 3)


def test_a_denoiser_of_an_unnamed_library_points_to_backend():
    term = ImplicitPrior(lambda x: np.tanh(np.asarray(x)))
    with pytest.raises(TypeError, match="backend="):
        term.prox(torch.ones(3))
    with pytest.raises(jax.errors.TracerArrayConversionError, match="backend="):
        jax.jit(term.prox)(np.ones(3))
