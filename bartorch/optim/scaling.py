"""BART's estimate of an image's brightness, which frees weights from the units of the data.

The rule looks at a box whose size depends on the data. Here the box is a mask over arrays of fixed
shape, so that the estimate can be traced, batched and differentiated, and stays on the device.
"""

import math
from functools import reduce

import numpy as np

from bartorch._backends import backend_of, namespace
from bartorch._checks import as_complex, as_floating, integer, require_finite
from bartorch._ops.arrays import group_norm, real_product, times, unit_scale
from bartorch._typing import Array
from bartorch.linop import LinearOperator
from bartorch.optim.problem import checked_data

_LARGEST_EDGE = 32


def data_scaling(
    y: Array, *, spatial_ndim: int | None = None, A: LinearOperator | None = None
) -> Array:
    """The number that `pics` divides the data by, as a 0-d array. Pass one of the two keywords.

    It is the brightness of an image: the 90th percentile q of its moduli if max − q < 2·(q −
    median), and else their maximum. Data that are all 0 give 1.

    - With `A`, the image is Aᴴy.
    - With `spatial_ndim`, `y` is Cartesian k-space, `(*frames, coils, *space)`, and the image is
      the root sum of squares over coils from the fully sampled centre of the first frame, at most
      32 samples wide. If that centre is empty, it is the root sum of squares from all of `y`.
    """
    if (spatial_ndim is None) == (A is None):
        raise ValueError(
            "data_scaling: pass either spatial_ndim=, for Cartesian k-space, or A=, for any "
            "operator, but not both"
        )
    if A is not None:
        y = checked_data(y, A, "data_scaling")
        return backend_of(y).compile(_from_adjoint)(y, A)
    ndim = integer(spatial_ndim, "data_scaling", "spatial_ndim", minimum=1)
    y = as_floating(y, "data_scaling", "y")
    if y.ndim <= ndim:
        raise ValueError(
            f"data_scaling: y has shape {tuple(y.shape)}, but spatial_ndim={ndim} needs a coil "
            f"axis and {ndim} spatial ones; for a single coil pass y[None]"
        )
    require_finite(y, "data_scaling", "y")
    return cartesian_scaling(y, ndim, None)


def cartesian_scaling(y: Array, spatial_ndim: int, A: LinearOperator | None) -> Array:
    """The scale from the centre of valid k-space, or from Aᴴy if that is empty."""
    backend = backend_of(y)
    if 0 in y.shape:
        return backend.scalar(1.0, y)
    first_frame = y[(0,) * (y.ndim - spatial_ndim - 1) + (...,)]
    if backend.is_plain(y) and backend.is_on_host(y):
        # NumPy is done with this little work long before a compiler would be.
        scale = _from_centre(backend.to_numpy(first_frame))
        if scale > 0:
            return backend.scalar(float(scale), y)
    return backend.compile(_from_centre_or_adjoint)(first_frame, y, A)


def _from_centre_or_adjoint(first_frame: Array, y: Array, A: LinearOperator | None) -> Array:
    backend, space = backend_of(y), tuple(range(1 - first_frame.ndim, 0))

    def fall_back(_: Array) -> Array:
        if A is not None:
            return _from_adjoint(y, A)
        coils = backend.fft(as_complex(y), space, inverse=True)
        return _from_image(group_norm(coils, (-first_frame.ndim,)))

    # A loop of at most one round is a branch that every backend can trace.
    return backend.loop(fall_back, _from_centre(first_frame), 1, lambda scale: scale > 0)


def _from_adjoint(y: Array, A: LinearOperator) -> Array:
    return _from_image(A.adjoint(y))


def _from_image(image: Array) -> Array:
    backend, size = backend_of(image), math.prod(image.shape)
    if size == 0:
        return backend.scalar(1.0, image)
    scale = _brightness(backend.xp.abs(image), backend.from_numpy(np.array(size), image))
    return backend.xp.where(scale == 0, 1.0, scale)


def _brightness(moduli: Array, count: Array) -> Array:
    """The rule of `data_scaling`, for the `count` smallest of `moduli`."""
    xp = namespace(moduli)
    ordered = xp.sort(xp.reshape(moduli, (-1,)), stable=False)
    nine_tenths = count - (count + 9) // 10  # rounded down, without overflow
    picked = xp.take(ordered, xp.stack([count // 2, nine_tenths, count - 1]))
    median, upper, peak = picked[0], picked[1], picked[2]
    return xp.where(peak - upper < 2 * (upper - median), upper, peak)


def _from_centre(kspace: Array) -> Array:
    """The scale from the centre of one frame, `(coils, *space)`; 0 if nothing is there."""
    xp, space = namespace(kspace), kspace.shape[1:]
    # All of the readout, the last axis, is kept: the echo may lie anywhere along it.
    window = [*map(_centred, space[:-1]), slice(0, space[-1])]
    slab = as_complex(kspace[(slice(None), *window)])
    gain = xp.reshape(unit_scale(slab, tuple(range(slab.ndim))), ())
    slab = times(slab, gain)
    edges = _sampled_box(xp.any(slab != 0, axis=0))

    for axis in range(-len(space), -1):
        slab = _extract(slab, axis, (slab.shape[axis] - edges[axis]) // 2, edges[axis])
    box = _extract(slab, -1, _echo_position(slab, edges[-1]), edges[-1])

    inside = []
    for axis in range(-len(space), 0):
        box = _inverse_dft(box, axis, edges[axis], space[axis])
        inside.append(_indices(box, axis) < edges[axis])
    moduli = group_norm(box, (0,)) / math.sqrt(math.prod(space))
    moduli = xp.where(reduce(xp.logical_and, inside), moduli, math.inf)
    return _brightness(moduli, xp.prod(edges)) / gain


def _centred(length: int) -> slice:
    edge = min(length, _LARGEST_EDGE)
    return slice((length - edge) // 2, (length - edge) // 2 + edge)


def _indices(x: Array, axis: int, count: int | None = None) -> Array:
    """0, 1, … along a negative axis of `x`."""
    backend = backend_of(x)
    values = backend.xp.arange(count or x.shape[axis], device=backend.device(x))
    return backend.xp.reshape(values, (-1,) + (1,) * (-1 - axis))


def _sampled_box(sampled: Array) -> Array:
    """The edges of a centred box that grows along each axis in turn, the last one first.

    An axis stops for good when it would take in a hole. So the first hole to be reached stops one
    axis, which puts some holes out of reach; the first of the others stops the next, and so on.
    """
    backend, ndim = backend_of(sampled), sampled.ndim
    xp, never = backend.xp, (_LARGEST_EDGE + 1) * ndim
    holes = ~sampled[..., _centred(sampled.shape[-1])]
    # Along each axis, the edge that first takes in each index. Edge e is tried at e·ndim + turn.
    needed: Array = np.ix_(*(_first_edges(length) for length in sampled.shape))
    turns = np.arange(ndim)[::-1]
    arrival = reduce(np.maximum, (e * ndim + turn for e, turn in zip(needed, turns, strict=True)))
    arrival, turns, *needed = (backend.from_numpy(x, holes) for x in (arrival, turns, *needed))

    def stop_an_axis(edges: Array) -> Array:
        reached = reduce(xp.logical_and, (e <= edges[axis] for axis, e in enumerate(needed)), holes)
        first = xp.min(xp.where(reached, arrival, never))
        stopped = xp.where((first < never) & (first % ndim == turns), first // ndim - 1, edges)
        return xp.where(first < 2 * ndim, 1, stopped)  # a hole at the very centre stops them all

    return backend.loop(stop_an_axis, backend.from_numpy(np.array(holes.shape), holes), ndim)


def _first_edges(length: int) -> np.ndarray:
    """For each index of the centred window of an axis, the shortest centred range that holds it."""
    position = np.arange(length)[_centred(length)]
    return np.maximum(length - 2 * position - 1, 2 * position + 2 - length)


def _extract(x: Array, axis: int, start: Array, edge: Array) -> Array:
    """`edge` samples from `start` along an axis, followed by zeros up to the largest edge."""
    xp, length = namespace(x), x.shape[axis]
    offsets = _indices(x, axis, min(length, _LARGEST_EDGE))
    taken = xp.take(x, xp.reshape((start + offsets) % length, (-1,)), axis=axis)
    return xp.where(offsets < edge, taken, xp.zeros_like(taken))


def _echo_position(slab: Array, edge: Array) -> Array:
    """Where along the last axis `edge` samples in a row first hold the most energy."""
    xp, length = namespace(slab), slab.shape[-1]
    energy = xp.sum(real_product(slab, slab), axis=tuple(range(slab.ndim - 1)))
    starts, offsets = _indices(slab, -1), _indices(slab, -2, min(length, _LARGEST_EDGE))
    windows = xp.take(energy, xp.reshape((starts + offsets) % length, (-1,)))
    totals = xp.sum(xp.where(offsets < edge, xp.reshape(windows, (-1, length)), 0.0), axis=0)
    return xp.argmax(xp.where(starts + edge <= length, totals, -1.0))


def _inverse_dft(x: Array, axis: int, edge: Array, full_length: int) -> Array:
    """The unscaled inverse DFT of the first `edge` samples, up to a phase at each position.

    It is Bluestein's: a convolution with a chirp, whose array sizes do not depend on `edge`.
    """
    backend, length = backend_of(x), x.shape[axis]
    xp, real = backend.xp, backend.real_dtypes[x.dtype]
    head = (..., slice(length)) + (slice(None),) * (-1 - axis)
    lags = (_indices(x, axis, 2 * length) + length) % (2 * length) - length
    angle = xp.astype(lags * lags % (2 * edge), real) * (math.pi / xp.astype(edge, real))
    cos, sin = xp.cos(angle), xp.sin(angle)

    # BART centres its FFT by this modulation, which is still on the data that it looks at.
    ramp = np.exp(-2j * np.pi * np.arange(length) * (full_length // 2) / full_length)
    ramp = xp.astype(backend.from_numpy(ramp.reshape((-1,) + (1,) * (-1 - axis)), x), x.dtype)
    chirped = x * (ramp * backend.make_complex(cos, sin)[head])
    spectrum = xp.fft.fft(chirped, n=2 * length, axis=axis)
    spectrum = spectrum * xp.fft.fft(backend.make_complex(cos, -sin), axis=axis)
    return xp.fft.ifft(spectrum, axis=axis)[head]
