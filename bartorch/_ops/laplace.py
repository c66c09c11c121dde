"""BART's 3 × 3 Laplace stencil."""

from dataclasses import dataclass

from bartorch._backends import Primitive
from bartorch._ops.arrays import times
from bartorch._ops.axis import cut, pad_zeros
from bartorch._ops.linear import Linear
from bartorch._typing import Array, Axes, Namespace


@dataclass(frozen=True)
class LaplaceStencil(Linear):
    """16·x minus x smoothed by (1, 2, 1) along each of two `axes`, with zeros outside."""

    axes: Axes

    kernel = "laplace"

    def formula(self, xp: Namespace, x: Array) -> Array:
        down, across = self.axes
        return times(x, 16.0) - _smooth(_smooth(x, across), down)

    def adjoint(self) -> Primitive:
        return self


def _smooth(x: Array, axis: int) -> Array:
    n, padded = x.shape[axis], pad_zeros(x, axis, 1, 1)
    return (cut(padded, axis, 0, n) + cut(padded, axis, 2, n + 2)) + (x + x)
