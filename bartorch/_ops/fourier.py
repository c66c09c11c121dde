"""The centred FFT, on each library's own."""

from bartorch._backends import backend_of
from bartorch._checks import as_complex
from bartorch._typing import Array, Axes


def centred_fft(x: Array, axes: Axes, *, inverse: bool = False) -> Array:
    """The unitary FFT with the origin of both domains at index n // 2."""
    backend = backend_of(x)
    fft, x = backend.xp.fft, as_complex(x)
    if not axes or 0 in x.shape:
        return backend.xp.astype(x, x.dtype, copy=True)
    spectrum = backend.fft(fft.ifftshift(x, axes=axes), axes, inverse=inverse, reuse=True)
    return fft.fftshift(spectrum, axes=axes)
