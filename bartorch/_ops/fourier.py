"""The centred FFT, on each library's own."""

import numpy as np

from bartorch._backends import backend_of
from bartorch._checks import as_complex, complex_dtype
from bartorch._typing import Array, Axes, Shape


def centred_fft(x: Array, axes: Axes, *, inverse: bool = False) -> Array:
    """The unitary FFT with the origin of both domains at index n // 2."""
    backend = backend_of(x)
    fft, x = backend.xp.fft, as_complex(x)
    if not axes or 0 in x.shape:
        return backend.xp.astype(x, x.dtype, copy=True)
    spectrum = backend.fft(fft.ifftshift(x, axes=axes), axes, inverse=inverse, reuse=True)
    return fft.fftshift(spectrum, axes=axes)


def centring_phases(space: Shape, like: Array) -> tuple[Array, Array]:
    """The arrays by which to multiply before and after a plain FFT, to centre it."""
    grid = np.ix_(*map(np.arange, space))
    centred = [(index, n // 2, n) for index, n in zip(grid, space, strict=True)]
    before = separable_phase([j * c % n / n for j, c, n in centred], like)
    return before, separable_phase([(k - c) * c % n / n for k, c, n in centred], like)


def separable_phase(turns: list[np.ndarray], like: Array) -> Array:
    """exp(2πi Σ turns), for turns that broadcast. Only these small factors leave the host."""
    backend = backend_of(like)
    dtype = np.complex64 if complex_dtype(like) == backend.xp.complex64 else np.complex128
    first, *others = (
        backend.from_numpy(np.exp(2j * np.pi * along).astype(dtype), like) for along in turns
    )
    for factor in others:
        first = first * factor
    return first
