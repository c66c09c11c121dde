"""The soft threshold of each block's singular values, and its derivatives.

The threshold t is real and constant within a batch item. The shift has one entry per tiled axis.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

from bartorch._backends import Partial, Primitive, namespace
from bartorch._ops.arrays import align, sum_to
from bartorch._ops.lowrank import spectral
from bartorch._ops.lowrank.tiling import Shift, Tiling
from bartorch._ops.vector import Inner
from bartorch._typing import Array, Namespace, Scalar

# The kernel gives each block a SIMD lane, so a few large blocks are better left to LAPACK.
_MOST_ROWS = 2**16
_MOST_COLUMNS = 128
_FEWEST_BLOCKS = 4
#: rows·columns² up to which the kernel is quicker than the formula even for one block.
_SMALL_WORK = 2**18


@dataclass(frozen=True)
class _OverBlocks(Tiling, Primitive):
    def kernel_suits(self, x: Array, /, *_: Any, **__: Any) -> bool:
        columns, rows = sorted(self.matrix_shape(x.shape))
        if rows > _MOST_ROWS or columns > _MOST_COLUMNS:
            return False
        items = math.prod(x.shape[axis] for axis in self.batch_axes(x.ndim))
        return (
            rows * columns**2 <= _SMALL_WORK or items * self.block_count(x.shape) >= _FEWEST_BLOCKS
        )


@dataclass(frozen=True)
class BlockShrink(_OverBlocks):
    """(x, t, shift) ↦ x with each singular value σ of each block replaced by max(σ − t, 0)."""

    kernel = "block_shrink"

    def formula(self, xp: Namespace, x: Array, t: Array, shift: Shift) -> Array:
        return self.average(partial(spectral.shrink, t=self.per_item(t, x)), [x], shift)

    def partial(self, index: int, x: Array, t: Array, shift: Shift) -> Partial:
        if index == 0:
            return BlockShrinkTangent(*self.layout).at(x, t, shift)
        slope = BlockShrinkSlope(*self.layout)

        def pull(v: Array) -> Array:
            products = Inner(x.ndim - t.ndim)(slope(x, t, shift), v, 1.0)
            return sum_to(namespace(x).real(products), t.shape)

        return Partial(lambda dt: slope(x, t, shift) * align(dt, x), pull)


@dataclass(frozen=True)
class BlockShrinkTangent(_OverBlocks):
    """(v, x, t, shift) ↦ the derivative of `BlockShrink` in x, applied to v."""

    kernel = "block_shrink_tangent"

    def formula(self, xp: Namespace, v: Array, x: Array, t: Array, shift: Shift) -> Array:
        return self.average(partial(spectral.shrink_tangent, t=self.per_item(t, x)), [v, x], shift)

    def partial(self, index: int, v: Array, x: Array, t: Array, shift: Shift) -> Partial | None:
        return self.at(x, t, shift) if index == 0 else None

    def full_operands(self) -> int:
        return 2

    def at(self, x: Array, t: Scalar, shift: Shift) -> Partial:
        # Each block's derivative is self-adjoint, but extending, averaging and cropping are not.
        def pull(v: Array) -> Array:
            padded, extended = self.pad(v), self.extend(x)
            if not self.overlapping:
                return self.fold(self(padded, extended, t, shift), x.shape)
            coverage = self.coverage(padded)
            return self.fold(self(padded / coverage, extended, t, shift) * coverage, x.shape)

        return Partial(lambda v: self(v, x, t, shift), pull)


@dataclass(frozen=True)
class BlockShrinkSlope(_OverBlocks):
    """(x, t, shift) ↦ the derivative of `BlockShrink` in t."""

    kernel = "block_shrink_slope"

    def formula(self, xp: Namespace, x: Array, t: Array, shift: Shift) -> Array:
        return self.average(partial(spectral.shrink_slope, t=self.per_item(t, x)), [x], shift)
