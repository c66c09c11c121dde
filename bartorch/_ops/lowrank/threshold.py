"""The soft threshold of each block's singular values, and its derivatives.

The threshold t is real and constant within a batch item. The shift has one entry per tiled axis.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

from bartorch._backends import Partial, Primitive, namespace
from bartorch._ops.arrays import align, real_product, sum_to
from bartorch._ops.lowrank import spectral
from bartorch._ops.lowrank.tiling import Shift, Tiling
from bartorch._typing import Array, Namespace, Scalar

_SMALL_WORK = 2**18
_MOST_COLUMNS = 128
_FEWEST_BLOCKS = 4


@dataclass(frozen=True)
class _OverBlocks(Tiling, Primitive):
    def kernel_suits(self, x: Array, /, *_: Any, **__: Any) -> bool:
        # The kernel gives each block a SIMD lane. LAPACK is better for a few large ones.
        columns, rows = sorted(self.matrix_shape(x.shape))
        if rows * columns**2 <= _SMALL_WORK:
            return True
        items = math.prod(x.shape[axis] for axis in self.batch_axes(x.ndim))
        return columns <= _MOST_COLUMNS and items * self.block_count(x.shape) >= _FEWEST_BLOCKS


@dataclass(frozen=True)
class BlockShrink(_OverBlocks):
    """(x, t, shift) ↦ x with each singular value σ of each block replaced by max(σ − t, 0)."""

    kernel = "block_shrink"

    def formula(self, xp: Namespace, x: Array, t: Array, shift: Shift) -> Array:
        return self.average(partial(spectral.shrink, t=self.per_item(t, x)), [x], shift)

    def partial(self, index: int, x: Array, t: Array, shift: Shift) -> Partial:
        tiling = self.axes, self.edges, self.joint_axes, self.overlapping
        if index == 0:
            return BlockShrinkTangent(*tiling).at(x, t, shift)
        slope = BlockShrinkSlope(*tiling)
        return Partial(
            push=lambda dt: slope(x, t, shift) * align(dt, x),
            pull=lambda v: sum_to(real_product(slope(x, t, shift), v), t.shape),
        )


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


def nuclear_norm(tiling: Tiling, x: Array, weight: Scalar) -> Array:
    """weight·Σσ over the unshifted blocks; if they overlap, the mean of that over the grids."""
    xp = namespace(x)
    if 0 in x.shape:
        return xp.sum(xp.abs(x))

    def shares(a: Array) -> Array:
        share = spectral.nuclear_norm(a) / math.prod(a.shape[-2:])
        return xp.broadcast_to(xp.astype(share, a.dtype), a.shape)

    grids = math.prod(tiling.offset_counts(x.shape)) if tiling.overlapping else 1
    total = tiling.total(shares, [tiling.extend(x)], (0,) * len(tiling.axes))
    return xp.sum(weight * xp.real(total)) / grids
