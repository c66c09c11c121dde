"""Sums of periodic differences: the gradient, the symmetrised gradient and their adjoints."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from bartorch._backends import cached_property
from bartorch._ops.arrays import times
from bartorch._ops.linear import Linear
from bartorch._typing import Array, Axes, Namespace, Shape


class Difference(NamedTuple):
    """Adds factor·(x[source, r + step] − x[source, r]) to out[target, r], r moving along `axis`.

    Subtracting first makes the result exactly 0 where x is flat.
    """

    target: int
    source: int
    axis: int
    step: int
    factor: float


@dataclass(frozen=True)
class DifferenceSum(Linear):
    """Maps `(..., *sources, *image)` to `(..., *targets, *image)`, for an image of `ndim` axes.

    A difference counts its source and its target in C order.
    """

    ndim: int
    sources: Shape
    targets: Shape
    differences: tuple[Difference, ...]

    kernel = "difference_sum"

    def formula(self, xp: Namespace, x: Array) -> Array:
        batch, image = self._split(x.shape)
        stacked = xp.reshape(x, (*batch, math.prod(self.sources), *image))
        planes = xp.unstack(stacked, axis=len(batch))
        parts: list[list[Array]] = [[] for _ in range(math.prod(self.targets))]
        for target, source, axis, step, factor in self.differences:
            change = xp.roll(planes[source], -step, axis=axis) - planes[source]
            parts[target].append(change if factor == 1 else times(change, factor))
        sums = [sum(others, first) for first, *others in parts]
        return xp.reshape(xp.stack(sums, axis=len(batch)), self.output_shape(x))

    def output_shape(self, x: Array) -> Shape:
        batch, image = self._split(x.shape)
        return (*batch, *self.targets, *image)

    def adjoint(self) -> "DifferenceSum":
        return self._transposed

    @cached_property
    def settings(self) -> tuple[float, ...]:
        axes = sorted({d.axis for d in self.differences})
        packed: list[float] = [self.ndim, math.prod(self.sources), math.prod(self.targets)]
        packed += (len(axes), *axes, len(self.differences))
        for difference in self.differences:
            packed += difference._replace(axis=axes.index(difference.axis))
        return tuple(map(float, packed))

    @cached_property
    def _transposed(self) -> "DifferenceSum":
        backward = (
            d._replace(target=d.source, source=d.target, step=-d.step) for d in self.differences
        )
        return replace(
            self, sources=self.targets, targets=self.sources, differences=tuple(backward)
        )

    def _split(self, shape: Shape) -> tuple[Shape, Shape]:
        """The batch axes and the image axes of an input."""
        return tuple(shape[: -self.ndim - len(self.sources)]), tuple(shape[-self.ndim :])


@lru_cache(maxsize=256)
def gradient(ndim: int, axes: Axes, scales: tuple[float, ...]) -> DifferenceSum:
    """(Dx)[c] = s_c·d_c x, where d_c is the forward difference along `axes[c]`."""
    differences = (Difference(c, 0, axis, 1, scales[c]) for c, axis in enumerate(axes))
    return DifferenceSum(ndim, (), (len(axes),), tuple(differences))


@lru_cache(maxsize=256)
def gradient_gram(ndim: int, axes: Axes, scales: tuple[float, ...]) -> DifferenceSum:
    """DᴴD."""
    differences = (
        Difference(0, 0, axis, step, -(scale**2))
        for axis, scale in zip(axes, scales, strict=True)
        for step in (1, -1)
    )
    return DifferenceSum(ndim, (), (), tuple(differences))


@lru_cache(maxsize=256)
def symmetrized_gradient(ndim: int, axes: Axes, scales: tuple[float, ...]) -> DifferenceSum:
    """(Eu)[j, i] = s_j·(d_j u[i] + d_i u[j])/2."""
    count = len(axes)
    differences = (
        Difference(j * count + i, source, axes[along], 1, scales[j] / (1 if i == j else 2))
        for j in range(count)
        for i in range(count)
        for source, along in ([(i, i)] if i == j else [(i, j), (j, i)])
    )
    return DifferenceSum(ndim, (count,), (count, count), tuple(differences))
