"""How an array is cut into matrices and put together again, in array-API operations."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bartorch._backends import backend_of, namespace
from bartorch._ops.arrays import align
from bartorch._ops.axis import cut, pad_zeros, resized, roll
from bartorch._typing import Array, Axes, Shape

Shift = tuple[int, ...] | Array
#: Takes stacks of matrices, shaped (*batch, blocks, rows, columns), and gives one more.
MatrixFunction = Callable[..., Array]


@dataclass(frozen=True)
class Tiling:
    """Blocks of `edges` along `axes`, whose voxels are rows and whose `joint_axes` are columns.

    Axes are negative and ascending, and no edge is longer than its axis. Each of `axes` is extended
    periodically to a multiple of its edge. The blocks then tile the extended array after a shift,
    or, if `overlapping`, are all the windows that fit in it, and the shift is ignored.
    """

    axes: Axes
    edges: tuple[int, ...]
    joint_axes: Axes
    overlapping: bool

    @property
    def layout(self) -> tuple[Axes, tuple[int, ...], Axes, bool]:
        """The arguments that give another primitive the same blocks."""
        return self.axes, self.edges, self.joint_axes, self.overlapping

    def extended_lengths(self, shape: Shape) -> tuple[int, ...]:
        return tuple(-(-shape[axis] // edge) * edge for axis, edge in self._pairs())

    def offset_counts(self, shape: Shape) -> tuple[int, ...]:
        """How many ways there are to place the grid along each axis; one, for a single block."""
        pairs = zip(self.extended_lengths(shape), self.edges, strict=True)
        return tuple(edge if length > edge else 1 for length, edge in pairs)

    def matrix_shape(self, shape: Shape) -> tuple[int, int]:
        return math.prod(self.edges), math.prod(shape[axis] for axis in self.joint_axes)

    def block_count(self, shape: Shape) -> int:
        """The number of blocks in one batch item."""
        pairs = zip(self.extended_lengths(shape), self.edges, strict=True)
        return math.prod(n - edge + 1 if self.overlapping else n // edge for n, edge in pairs)

    def batch_axes(self, ndim: int) -> Axes:
        return tuple(a for a in range(-ndim, 0) if a not in self.axes + self.joint_axes)

    def extend(self, x: Array) -> Array:
        for axis, missing in self._shortfalls(x.shape):
            x = namespace(x).concat([x, cut(x, axis, 0, missing)], axis=axis)
        return x

    def fold(self, x: Array, shape: Shape) -> Array:
        """The adjoint of extending an array of `shape`."""
        for axis, missing in self._shortfalls(shape):
            head = cut(x, axis, 0, missing) + cut(x, axis, shape[axis])
            x = namespace(x).concat([head, cut(x, axis, missing, shape[axis])], axis=axis)
        return x

    def crop(self, x: Array, shape: Shape) -> Array:
        for axis, _ in self._shortfalls(shape):
            x = cut(x, axis, 0, shape[axis])
        return x

    def pad(self, x: Array) -> Array:
        """The adjoint of cropping."""
        for axis, missing in self._shortfalls(x.shape):
            x = pad_zeros(x, axis, 0, missing)
        return x

    def coverage(self, extended: Array) -> Array:
        """The number of overlapping blocks that hold each voxel of an extended array."""
        backend = backend_of(extended)
        counts = backend.scalar(1.0, extended)
        for axis, edge in self._pairs():
            length = extended.shape[axis]
            along = np.convolve(np.ones(length - edge + 1, np.float32), np.ones(edge, np.float32))
            counts = counts * backend.from_numpy(along.reshape(-1, *(1,) * (-1 - axis)), extended)
        return counts

    def per_item(self, t: Array, x: Array) -> Array:
        """A threshold operand of `x`, shaped (*batch, 1, 1) to go with its singular values."""
        shape = align(t, x).shape if t.ndim else (1,) * x.ndim
        return namespace(x).reshape(t, (*(shape[a] for a in self.batch_axes(x.ndim)), 1, 1))

    def average(self, function: MatrixFunction, arrays: Sequence[Array], shift: Shift) -> Array:
        """For each voxel, the mean of `function` over the blocks that hold it."""
        if 0 in arrays[0].shape:
            return namespace(arrays[0]).zeros_like(arrays[0])
        extended = [self.extend(x) for x in arrays]
        if self.overlapping:
            mean = self._over_all_grids(function, extended) / self.coverage(extended[0])
        else:
            mean = self._over_grid(function, extended, shift)
        return self.crop(mean, arrays[0].shape)

    def _over_all_grids(self, function: MatrixFunction, extended: Sequence[Array]) -> Array:
        first = extended[0]
        backend = backend_of(first)
        xp, device = backend.xp, backend.device(first)
        counts = self.offset_counts(first.shape)

        # One grid at a time, which keeps the memory and the compiled program small.
        def add_grid(carry: tuple[Array, Array]) -> tuple[Array, Array]:
            index, total = carry
            offsets = [index // math.prod(counts[:k]) % count for k, count in enumerate(counts)]
            part = self._over_grid(function, extended, -xp.stack(offsets))
            for (axis, edge), offset in zip(self._pairs(), offsets, strict=True):
                length = first.shape[axis]
                place = xp.reshape(xp.arange(length, device=device), (-1, *(1,) * (-1 - axis)))
                wraps = (offset > 0) & ((place < offset) | (place >= length - edge + offset))
                part = xp.where(wraps, xp.zeros_like(part), part)
            return index + 1, total + part

        start = xp.zeros((), dtype=xp.int32, device=device), xp.zeros_like(first)
        return backend.loop(add_grid, start, math.prod(counts))[1]

    def _over_grid(self, function: MatrixFunction, arrays: Sequence[Array], shift: Shift) -> Array:
        xp, shape = namespace(arrays[0]), tuple(arrays[0].shape)
        split, names = shape, [("whole", axis) for axis in range(-len(shape), 0)]
        for axis, edge in self._pairs():  # ascending, so that later axes keep their index
            split = resized(split, axis, shape[axis] // edge, edge)
            place = names.index(("whole", axis))
            names[place : place + 1] = ("block", axis), ("voxel", axis)
        batch = self.batch_axes(len(shape))
        roles = {"block": self.axes, "voxel": self.axes, "whole": self.joint_axes}
        order = [names.index(("whole", axis)) for axis in batch]
        order += [names.index((role, axis)) for role, axes in roles.items() for axis in axes]

        def as_matrices(x: Array) -> Array:
            x = xp.permute_dims(xp.reshape(roll(x, shift, self.axes), split), tuple(order))
            return xp.reshape(x, (*(shape[a] for a in batch), -1, *self.matrix_shape(shape)))

        result = xp.reshape(function(*map(as_matrices, arrays)), tuple(split[a] for a in order))
        result = xp.permute_dims(result, tuple(map(order.index, range(len(order)))))
        return roll(xp.reshape(result, shape), shift, self.axes, back=True)

    def _pairs(self) -> list[tuple[int, int]]:
        return list(zip(self.axes, self.edges, strict=True))

    def _shortfalls(self, shape: Shape) -> list[tuple[int, int]]:
        """The axes that need extending, and by how much."""
        return [(axis, -shape[axis] % edge) for axis, edge in self._pairs() if shape[axis] % edge]
