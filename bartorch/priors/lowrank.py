"""The locally low-rank term."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from types import EllipsisType
from typing import Any, final

import numpy as np

from bartorch._backends import namespace, static, traced
from bartorch._checks import as_axes, flag, integer, nonnegative, split_axes
from bartorch._ops.lowrank import BlockShrink, NuclearNorm
from bartorch._typing import Array, Axes, AxesLike, Scalar, Shape
from bartorch.linop import Identity
from bartorch.priors.base import Regularizer
from bartorch.priors.lowrank_shifts import shift_table
from bartorch.priors.plan import Function, Penalty
from bartorch.priors.shifts import shift_at

Block = int | None | Sequence[int | None]


def _some_axes(axes: Any, owner: str, name: str) -> Axes:
    if listed := as_axes(axes, owner, name):
        return listed
    raise ValueError(f"{owner}: {name}={axes!r} names no axis; give those that the blocks tile")


def _column_axes(axes: Any, owner: str, name: str) -> Axes | EllipsisType | None:
    return axes if axes is None or axes is ... else as_axes(axes, owner, name)


def _edges(block: Any, owner: str, name: str) -> Block:
    def edge(value: Any) -> int | None:
        return None if value is None else integer(value, owner, name, minimum=1)

    return tuple(map(edge, block)) if np.iterable(block) else edge(block)


@final
@dataclass(frozen=True)
class LocallyLowRank(Regularizer):
    """weight·c·Σσ, summed over the singular values σ of all blocks (BART's `-R L`).

    Blocks tile `axes`, which are extended periodically to whole blocks. A block is a matrix with
    a row for each of its M voxels and a column for each of the N elements of `joint_axes`. With K
    blocks in a batch item, c = √M + √N + √ln(K·min(M, N)), about the largest singular value that
    noise of unit variance gives any of them.

    - `joint_axes`: the columns. All other axes are batch axes. `...` means every axis that is not
      tiled. Left out, it is the one such axis longer than 1; with several, it must be given.
    - `block`: one edge, or one for each of `axes`. `None`, like an edge longer than the axis, means
      the whole axis, so `block=None` is the global low-rank term.
    - `randshift`: whether each call shifts the grid, by amounts that `seed` and `iteration` fix.
    - `overlapping`: threshold the block at every position, without shifts, and give each voxel the
      mean over those that hold it. The value is then the mean over the positions of the grid.
    """

    axes: AxesLike = static(_some_axes)
    weight: Scalar = traced(nonnegative)
    joint_axes: AxesLike | EllipsisType | None = static(_column_axes, default=None)
    _: KW_ONLY
    block: Block = static(_edges, default=8)
    randshift: bool = static(flag, default=True)
    overlapping: bool = static(flag, default=False)
    seed: int = static(integer, default=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        axes = as_axes(self.axes, self._name, "axes")
        if isinstance(self.block, tuple) and len(self.block) != len(axes):
            raise ValueError(
                f"{self._name}: block={self.block} does not match axes={axes}; give one edge for "
                "all of them, or one for each"
            )

    def penalties(self, shape: Shape) -> tuple[Penalty, ...]:
        given = () if self.joint_axes is None or self.joint_axes is ... else self.joint_axes
        axes, joint = split_axes(self.axes, given, shape, self._name)
        others = tuple(axis for axis in range(-len(shape), 0) if axis not in axes)
        if self.joint_axes is ...:
            joint = others
        elif self.joint_axes is None:
            joint = self._only_long_axis(others, shape)

        wanted: tuple[Any, ...] = (
            self.block if isinstance(self.block, tuple) else (self.block,) * len(axes)
        )
        edges = {
            axis: max(1, min(edge or shape[axis], shape[axis]))
            for axis, edge in sorted(zip(axes, wanted, strict=True))
        }
        shrink = BlockShrink(
            tuple(edges), tuple(edges.values()), tuple(sorted(joint)), self.overlapping
        )
        seed = self.seed if self.randshift and not self.overlapping else None
        rows, columns = shrink.matrix_shape(shape)
        singular_values = max(1, shrink.block_count(shape) * min(rows, columns))
        factor = math.sqrt(rows) + math.sqrt(columns) + math.sqrt(math.log(singular_values))
        return (Penalty(BlockNuclearNorm(shrink, shape, seed), Identity(shape), factor),)

    def _only_long_axis(self, others: Axes, shape: Shape) -> Axes:
        long = tuple(axis for axis in others if shape[axis] > 1)
        if len(long) > 1:
            raise ValueError(
                f"{self._name}: shape {shape} has several axes besides axes={self.axes}, so "
                f"joint_axes must say which of {long} are the columns of a block; the rest are "
                "batch axes. joint_axes=... takes them all, as BART does"
            )
        return long


@final
class BlockNuclearNorm(Function):
    """The sum of the blocks' singular values. With a seed, the prox shifts the grid."""

    def __init__(self, shrink: BlockShrink, shape: Shape, seed: int | None) -> None:
        self._shrink = shrink
        self._no_shift = (0,) * len(shrink.axes)
        self._table = None
        counts = shrink.offset_counts(shape)
        if seed is not None and max(counts) > 1:
            # A batch axis is not counted, so that an item shifts as it would alone.
            batch = [axis for axis in shrink.batch_axes(len(shape)) if shape[axis] > 1]
            dimensions = tuple(-1 - a - sum(b > a for b in batch) for a in shrink.axes)
            self._table = shift_table(seed, dimensions, counts)

    @property
    def coupled_axes(self) -> Axes:
        return self._shrink.axes + self._shrink.joint_axes

    @property
    def shifts(self) -> bool:
        return self._table is not None

    def prox(self, v: Array, t: Scalar, iteration: int | Array) -> Array:
        shift = self._no_shift if self._table is None else shift_at(self._table, iteration)
        return self._shrink(v, t, shift)

    def value(self, v: Array, weight: Scalar) -> Array:
        xp = namespace(v)
        return xp.sum(weight * xp.real(NuclearNorm(*self._shrink.layout)(v)))
