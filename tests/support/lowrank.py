"""The block singular-value threshold by its definition, one block at a time."""

import itertools
import math

import numpy as np


def shrink_matrix(a, t):
    u, values, vh = np.linalg.svd(a.astype(np.complex128), full_matrices=False)
    return (u * np.maximum(values - t, 0)) @ vh


def shrink_blocks(x, t, edges, shift=None, overlapping=False):
    """For `x` shaped (columns, *space), with one edge and shift for each axis of space."""
    axes = tuple(range(1, x.ndim))
    shift = np.zeros(len(edges), int) if shift is None else np.asarray(shift)
    padding = [(0, 0)] + [(0, -n % edge) for n, edge in zip(x.shape[1:], edges, strict=True)]
    rolled = np.roll(np.pad(x, padding, mode="wrap"), shift, axes)
    total, count = np.zeros(rolled.shape, np.complex128), np.zeros(rolled.shape)
    starts = [
        range(0, n - edge + 1, 1 if overlapping else edge)
        for n, edge in zip(rolled.shape[1:], edges, strict=True)
    ]
    for corner in itertools.product(*starts):
        window = (slice(None), *(slice(c, c + e) for c, e in zip(corner, edges, strict=True)))
        block = rolled[window]
        total[window] += shrink_matrix(block.reshape(len(x), -1), t).reshape(block.shape)
        count[window] += 1
    return np.roll(total / count, -shift, axes)[tuple(map(slice, x.shape))]


def noise_level(rows, columns, blocks):
    """The factor by which the term multiplies its weight."""
    return math.sqrt(rows) + math.sqrt(columns) + math.sqrt(math.log(blocks * min(rows, columns)))
