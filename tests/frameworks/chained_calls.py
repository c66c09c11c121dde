"""Chains unblocked calls on the given number of cores, which is where a callback can deadlock."""

import os
import sys

if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])

import jax
import numpy as np

import bartorch
from bartorch.priors import ImplicitPrior, Wavelet

wavelet = Wavelet((-2, -1), 0.01).differentiable()
denoiser = ImplicitPrior(lambda planes: np.clip(planes, -0.9, 0.9), spatial=2, backend="numpy")


def step(x, iteration):
    return denoiser.prox(wavelet.prox(bartorch.fft(x, (-2, -1)), iteration=iteration))


expected = np.random.default_rng(0).standard_normal((256, 256)).astype(np.complex64)
result, compiled = expected, jax.jit(step)
for k in range(20):
    result = compiled(result, k)
for k in range(20):
    expected = step(expected, k)
assert np.linalg.norm(result - expected) < 1e-4 * np.linalg.norm(expected)
bartorch.show_config()
