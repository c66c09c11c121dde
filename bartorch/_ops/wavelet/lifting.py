"""The CDF 9/7 transform by lifting, which keeps the shape."""

from dataclasses import dataclass

from bartorch._backends import Primitive, namespace
from bartorch._ops.axis import cut, interleave, pad_zeros
from bartorch._typing import Array, Axes, Namespace

#: The weights of the neighbours, for odd, even, odd and even samples in turn.
_STEPS = (-1.586134342, -0.05298011854, 0.8829110762, 0.4435068522)
_GAIN = 1.149604398
#: Another level follows while every axis is longer than this.
_LAST_LEVEL = 32


@dataclass(frozen=True)
class Lifting(Primitive):
    """x ↦ its coefficients over `axes`, each of length 2 or more, with the low ones first."""

    kernel = "wavelet_lifting"

    axes: Axes
    inverse: bool = False

    def formula(self, xp: Namespace, x: Array) -> Array:
        deeper = all(x.shape[axis] > _LAST_LEVEL for axis in self.axes)
        if self.inverse:
            x = self._on_corner(x, self.axes) if deeper else x
            for axis in self.axes:
                x = _unlift(x, axis)
            return x
        for axis in self.axes:
            x = _lift(x, axis)
        return self._on_corner(x, self.axes) if deeper else x

    def _on_corner(self, x: Array, axes: Axes) -> Array:
        """`x` with its leading half along each of `axes` transformed."""
        xp = namespace(x)
        if not axes:
            return self.formula(xp, x)
        half = (x.shape[axes[0]] + 1) // 2
        corner = self._on_corner(cut(x, axes[0], 0, half), axes[1:])
        return xp.concat([corner, cut(x, axes[0], half)], axis=axes[0])


def _lift(x: Array, axis: int) -> Array:
    halves = [cut(x, axis, 0, None, 2), cut(x, axis, 1, None, 2)]
    for step, weight in enumerate(_STEPS):
        _add_neighbours(halves, 1 - step % 2, weight, axis)
    return namespace(x).concat([halves[0] * _GAIN, halves[1] / _GAIN], axis=axis)


def _unlift(x: Array, axis: int) -> Array:
    length = x.shape[axis]
    halves = [cut(x, axis, 0, (length + 1) // 2) / _GAIN, cut(x, axis, (length + 1) // 2) * _GAIN]
    for step, weight in enumerate(reversed(_STEPS)):
        _add_neighbours(halves, step % 2, -weight, axis)
    padded = pad_zeros(halves[1], axis, 0, length % 2)
    return cut(interleave(halves[0], padded, axis), axis, 0, length)


def _add_neighbours(halves: list[Array], parity: int, weight: float, axis: int) -> None:
    """One lifting step. An even length wraps around, and an odd one mirrors."""
    xp, others = namespace(halves[0]), halves[1 - parity]
    first, last = cut(others, axis, 0, 1), cut(others, axis, -1)
    if halves[0].shape == halves[1].shape:
        others = xp.concat([others, first] if parity else [last, others], axis=axis)
    elif not parity:
        others = xp.concat([first, others, last], axis=axis)
    halves[parity] = halves[parity] + weight * (cut(others, axis, 0, -1) + cut(others, axis, 1))
