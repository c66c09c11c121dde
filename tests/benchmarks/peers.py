"""The headline work in other libraries, as a user who cares for speed would write it."""

import math

import jax.numpy as jnp
import pywt
import sigpy
import torch

from bartorch._ops.wavelet import level_count
from benchmarks.catalogue import LOW_RANK_WEIGHT
from benchmarks.work import WEIGHT


def peers_of(work):
    """(peer, the library whose arrays it takes, function) for a piece of headline work."""
    axes = (-3, -2, -1) if work.shape == (128, 128, 128) else (-2, -1)
    if work.name.startswith("Wavelet"):
        return [("PyWavelets", "NumPy", lambda x: _wavelet(x, axes))]
    if work.name.startswith("Low rank"):
        return [("plain torch", "torch", _low_rank)]
    if work.name == "TV":
        return [("plain JAX", "JAX", lambda x: _total_variation(x, axes))]
    if work.name != "L1":
        return [("plain JAX", "JAX", lambda x: _shrink(x, 0))]
    prox = sigpy.prox.L1Reg(work.shape, WEIGHT)
    return [("plain JAX", "JAX", _shrink), ("SigPy", "NumPy", lambda x: prox(1.0, x))]


def _wavelet(x, axes):
    levels = level_count(x.shape[-1], taps=4)
    coarse, *details = pywt.wavedecn(x, "db2", "symmetric", levels, axes)
    shrunk = [{key: pywt.threshold(d[key], WEIGHT) for key in d} for d in details]
    return pywt.waverecn([pywt.threshold(coarse, WEIGHT), *shrunk], "db2", "symmetric", axes)


def _low_rank(x):
    frames, height, width = x.shape
    tiles = x.reshape(frames, height // 8, 8, width // 8, 8).permute(1, 3, 0, 2, 4)
    blocks = tiles.reshape(-1, frames, 64)
    t = LOW_RANK_WEIGHT * (8 + frames**0.5 + math.log(len(blocks) * frames) ** 0.5)
    squares, vectors = torch.linalg.eigh(blocks @ blocks.mH)
    factors = (1 - t * squares.clamp(min=1e-30).rsqrt()).clamp(min=0)
    shrunk = ((vectors * factors[:, None]) @ vectors.mH) @ blocks
    return shrunk.reshape(tiles.shape).permute(2, 0, 3, 1, 4).reshape(x.shape)


def _shrink(x, axis=()):
    norm = jnp.sqrt(jnp.sum(x.real**2 + x.imag**2, axis, keepdims=True))
    return x * jnp.maximum(1 - WEIGHT / jnp.maximum(norm, 1e-30), 0)


def _total_variation(x, axes):
    shrunk = _shrink(jnp.stack([jnp.roll(x, -1, axis) - x for axis in axes]), 0)
    return sum(jnp.roll(v, 1, axis) - v for v, axis in zip(shrunk, axes, strict=True))
