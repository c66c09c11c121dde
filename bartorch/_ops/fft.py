"""The uncentred FFT, with a kernel for arrays that have many lines along each axis."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

from bartorch._backends import Primitive, backend_of
from bartorch._ops.arrays import times
from bartorch._ops.linear import Linear
from bartorch._typing import Array, Axes, Namespace, Shape

# The kernel gives each lane of a vector a line, and has no shortcut for large prime factors.
_FEWEST_LINES = 8
_LONGEST_LINE = 4096
_LARGEST_PRIME = 257


@dataclass(frozen=True)
class Fourier(Linear):
    """`gain` times the unitary FFT over `axes` of a complex array, or times its inverse."""

    axes: Axes
    inverse: bool
    gain: float

    kernel = "fft"
    commutes_with_conj = False

    def formula(self, xp: Namespace, x: Array) -> Array:
        spectrum = backend_of(x).fft(x, self.axes, inverse=self.inverse)
        return spectrum if self.gain == 1 else times(spectrum, self.gain)

    def adjoint(self) -> Primitive:
        return replace(self, inverse=not self.inverse)

    def kernel_suits(self, x: Array) -> bool:
        return _suits(tuple(x.shape), self.axes)


@lru_cache(maxsize=256)
def _suits(shape: Shape, axes: Axes) -> bool:
    longest = min(_LONGEST_LINE, math.prod(shape) // _FEWEST_LINES)
    return bool(axes) and all(0 < shape[a] <= longest and _is_smooth(shape[a]) for a in axes)


def _is_smooth(length: int) -> bool:
    for factor in range(2, _LARGEST_PRIME + 1):
        while length % factor == 0:
            length //= factor
    return length == 1
