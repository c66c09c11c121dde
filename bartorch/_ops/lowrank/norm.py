"""The sum of the singular values of all blocks."""

import math
from dataclasses import dataclass

from bartorch._backends import Partial, Primitive, namespace
from bartorch._ops.arrays import real_product, sum_over
from bartorch._ops.lowrank.threshold import BlockShrinkSlope
from bartorch._ops.lowrank.tiling import Tiling
from bartorch._typing import Array, Namespace, Shape


@dataclass(frozen=True)
class NuclearNorm(Tiling, Primitive):
    """x ↦ Σσ for each batch item, unshifted; if blocks overlap, the mean of that over the grids.

    For a block A = U·diag(σ)·Vᴴ it is Re⟨UVᴴ, A⟩, and UVᴴ is its gradient. Where A is singular, UVᴴ
    leaves out the null space, which gives the subgradient of least norm.
    """

    def formula(self, xp: Namespace, x: Array) -> Array:
        return self._product(self._gradient(x), x)

    def output_shape(self, x: Array) -> Shape:
        batch = self.batch_axes(x.ndim)
        return tuple(x.shape[axis] if axis in batch else 1 for axis in range(-x.ndim, 0))

    def partial(self, index: int, x: Array) -> Partial:
        return Partial(
            push=lambda dx: self._product(self._gradient(x), dx),
            pull=lambda v: self._gradient(x) * namespace(v).real(v),
        )

    def _gradient(self, x: Array) -> Array:
        if 0 in x.shape:
            return x
        gradient = -BlockShrinkSlope(*self.layout)(self.extend(x), 0.0, (0,) * len(self.axes))
        if self.overlapping:
            gradient = gradient * (self.coverage(gradient) / math.prod(self.offset_counts(x.shape)))
        return self.fold(gradient, x.shape)

    def _product(self, gradient: Array, x: Array) -> Array:
        total = sum_over(real_product(gradient, x), self.axes + self.joint_axes)
        return namespace(x).astype(total, x.dtype)
