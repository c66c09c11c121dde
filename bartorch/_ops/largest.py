"""The top-k threshold."""

import math
from dataclasses import dataclass

from bartorch._backends import Primitive
from bartorch._ops.arrays import group_norm
from bartorch._ops.linear import Linear
from bartorch._typing import Array, Axes, Namespace


@dataclass(frozen=True)
class KeepLargest(Linear):
    """(v, x) ↦ v on the `count` groups of x with the largest norms along `axes`, and 0 elsewhere.

    Groups span `joint_axes`. Of equal ones the first in C order stay, and so does any with a NaN.
    """

    axes: Axes
    joint_axes: Axes
    count: int

    kernel = "keep_largest"

    def formula(self, xp: Namespace, v: Array, x: Array) -> Array:
        norm = group_norm(x, self.joint_axes)
        stays = xp.isnan(norm)
        if self.count > 0:
            stays = stays | self._is_largest(xp, xp.where(stays, math.inf, norm))
        return xp.where(stays, v, xp.zeros_like(v))

    def adjoint(self) -> Primitive:
        return self

    def full_operands(self) -> int:
        return 2

    def _is_largest(self, xp: Namespace, norm: Array) -> Array:
        axes, last = tuple(sorted(self.axes)), tuple(range(-len(self.axes), 0))
        moved = xp.moveaxis(norm, axes, last)
        n = math.prod(norm.shape[axis] for axis in axes)
        items = xp.reshape(moved, (*moved.shape[: -len(axes)], n))
        cut = xp.sort(items, axis=-1, stable=False)[..., n - self.count, None]
        above, ties = items > cut, items == cut
        room = self.count - xp.count_nonzero(above, axis=-1, keepdims=True)
        stays = above | (ties & (xp.cumulative_sum(xp.astype(ties, room.dtype), axis=-1) <= room))
        return xp.moveaxis(xp.reshape(stays, moved.shape), last, axes)
