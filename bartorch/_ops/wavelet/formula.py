"""The wavelet transforms in array-API operations.

A level over k axes has 2ᵏ bands, numbered in binary with high = 1 and the last axis least
significant. Band 0 is replaced by its own transform. Each band is flattened over the k axes, and
they are joined along the last of these; the others get length 1.
"""

import math
from collections.abc import Sequence

from bartorch._backends import backend_of, namespace
from bartorch._ops.axis import cut, interleave, pad_zeros, resized
from bartorch._ops.wavelet.filters import (
    SHORTEST_SPLIT,
    FilterBank,
    band_length,
    coarse_count,
    coefficient_count,
)
from bartorch._typing import Array, Axes, Shape


def analyse(x: Array, axes: Axes, bank: FilterBank) -> Array:
    bands = [x]
    for axis in axes:
        bands = [half for band in bands for half in _split(band, axis, bank)]
    if going_on := _going_on(bands[0].shape, axes):
        bands[0] = analyse(bands[0], going_on, bank)
    return namespace(x).concat([_flatten(band, axes) for band in bands], axis=axes[-1])


def synthesize(coefficients: Array, axes: Axes, lengths: Shape, bank: FilterBank) -> Array:
    taps = len(bank.low)
    band_lengths = [band_length(length, taps) for length in lengths]
    band_shape = with_lengths(coefficients.shape, axes, band_lengths)
    coarse_size, size = coarse_count(band_lengths, taps), math.prod(band_lengths)

    coarse = cut(coefficients, axes[-1], 0, coarse_size)
    if going_on := _going_on(band_shape, axes):
        coarse = _unflatten(coarse, axes, transformed_shape(band_shape, going_on, taps))
        bands = [synthesize(coarse, going_on, tuple(band_shape[a] for a in going_on), bank)]
    else:
        bands = [_unflatten(coarse, axes, band_shape)]
    for start in range(coarse_size, coefficients.shape[axes[-1]], size):
        bands.append(_unflatten(cut(coefficients, axes[-1], start, start + size), axes, band_shape))

    for axis, length in zip(axes[::-1], lengths[::-1], strict=True):
        pairs = zip(bands[::2], bands[1::2], strict=True)
        bands = [_merge(low, high, axis, length, bank) for low, high in pairs]
    return bands[0]


def transformed_shape(shape: Shape, axes: Axes, taps: int) -> Shape:
    count = coefficient_count([shape[axis] for axis in axes], taps)
    return with_lengths(shape, axes, (*(1,) * (len(axes) - 1), count))


def with_lengths(shape: Shape, axes: Axes, lengths: Sequence[int]) -> Shape:
    for axis, length in zip(axes, lengths, strict=True):
        shape = resized(shape, axis, length)
    return shape


def _going_on(band_shape: Shape, axes: Axes) -> Axes:
    return tuple(axis for axis in axes if band_shape[axis] >= SHORTEST_SPLIT)


def _split(x: Array, axis: int, bank: FilterBank) -> tuple[Array, Array]:
    """The low and the high band: Σₘ filter[m]·x[2j + 1 − m]."""
    backend, length, taps = backend_of(x), x.shape[axis], len(bank.low)
    xp, stop = backend.xp, 2 * band_length(length, taps)
    if bank.mirrored:
        phase = xp.arange(2 - taps, stop, device=backend.device(x)) % (2 * length)
        x = xp.take(x, xp.minimum(phase, 2 * length - 1 - phase), axis=axis)
    else:
        x = pad_zeros(x, axis, taps - 2, stop - length)
    windows = [cut(x, axis, start, start + stop - 1, 2) for start in reversed(range(taps))]
    return _weighted_sum(bank.low, windows), _weighted_sum(bank.high, windows)


def _merge(low: Array, high: Array, axis: int, length: int, bank: FilterBank) -> Array:
    """Σⱼ band[j]·filter[i + taps − 2 − 2j] over both bands."""
    overlap = len(bank.low) // 2 - 1
    if bank.mirrored:
        low, high = (pad_zeros(band, axis, overlap, overlap) for band in (low, high))
    pairs = low.shape[axis] - overlap
    windows = [
        cut(band, axis, start, start + pairs)
        for band in (low, high)
        for start in reversed(range(overlap + 1))
    ]
    even, odd = (_weighted_sum(bank.low[p::2] + bank.high[p::2], windows) for p in (0, 1))
    x = interleave(even, odd, axis)
    return _fold(x, axis, -2 * overlap, length) if bank.mirrored else cut(x, axis, 0, length)


def _fold(x: Array, axis: int, start: int, length: int) -> Array:
    """The adjoint of mirroring, for samples at the positions from `start` on."""
    xp, period = namespace(x), 2 * length
    x = pad_zeros(x, axis, start % period, -(start + x.shape[axis]) % period)
    periods = xp.reshape(x, resized(x.shape, axis, x.shape[axis] // period, period))
    x = xp.sum(periods, axis=axis - 1)
    return cut(x, axis, 0, length) + xp.flip(cut(x, axis, length), axis=axis)


def _weighted_sum(weights: Sequence[float], arrays: Sequence[Array]) -> Array:
    first, *others = (weight * x for weight, x in zip(weights, arrays, strict=True))
    return sum(others, first)


def _flatten(band: Array, axes: Axes) -> Array:
    xp, size = namespace(band), math.prod(band.shape[axis] for axis in axes)
    shape = with_lengths(band.shape, axes, (*(1,) * (len(axes) - 1), size))
    return xp.reshape(xp.permute_dims(band, _gathered(band.ndim, axes)), shape)


def _unflatten(flat: Array, axes: Axes, shape: Shape) -> Array:
    xp, order = namespace(flat), _gathered(flat.ndim, axes)
    gathered = xp.reshape(flat, tuple(shape[axis] for axis in order))
    return xp.permute_dims(gathered, tuple(order.index(axis) for axis in range(flat.ndim)))


def _gathered(ndim: int, axes: Axes) -> Axes:
    """The order of all axes in which `axes` have moved up to the last of them."""
    last = ndim + axes[-1]
    return tuple(sorted(range(ndim), key=lambda axis: last if axis - ndim in axes else axis))
