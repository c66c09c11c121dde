"""Soft and hard thresholds over groups.

A group is the elements that differ only along `joint_axes`; r is its 2-norm and u = x/r. The
threshold t is real, and constant within a group. A negative one, which only a traced or device
array can bring this far, gives NaN.
"""

import math
from dataclasses import dataclass, replace

from bartorch._backends import Partial, Primitive
from bartorch._ops.arrays import (
    align,
    group_norm,
    real_product,
    sum_over,
    sum_to,
    times,
    where_else_one,
)
from bartorch._typing import Array, Axes, Namespace


@dataclass(frozen=True)
class _OverGroups(Primitive):
    joint_axes: Axes = ()

    def _compare(self, xp: Namespace, x: Array, t: Array) -> tuple[Array, Array, Array]:
        """Which groups survive (a NaN does), their norm (1 for the others), and t."""
        t = xp.where(align(t, x) >= 0, align(t, x), math.nan)
        norm = group_norm(x, self.joint_axes)
        survives = ~(norm <= t)
        return survives, where_else_one(survives, xp.broadcast_to(norm, survives.shape)), t


@dataclass(frozen=True)
class Shrink(_OverGroups):
    """(x, t) ↦ x·max(1 − t/r, 0)."""

    kernel = "shrink"

    def formula(self, xp: Namespace, x: Array, t: Array) -> Array:
        survives, norm, t = self._compare(xp, x, t)
        return times(x, xp.where(survives, 1 - t / norm, 0.0))

    def partial(self, index: int, x: Array, t: Array) -> Partial:
        if index == 0:
            return ShrinkTangent(self.joint_axes).at(x, t)
        slope = ShrinkSlope(self.joint_axes)
        return Partial(
            push=lambda dt: slope(x, t) * align(dt, x),
            pull=lambda v: sum_to(real_product(slope(x, t), v), t.shape),
        )


@dataclass(frozen=True)
class ShrinkTangent(_OverGroups):
    """(v, x, t) ↦ the derivative of `Shrink` in x, applied to v. It is self-adjoint."""

    at_conjugate: bool = False

    kernel = "shrink_tangent"

    def formula(self, xp: Namespace, v: Array, x: Array, t: Array) -> Array:
        survives, norm, t = self._compare(xp, x, t)
        unit = times(xp.conj(x) if self.at_conjugate else x, 1 / norm)
        across = v - unit * sum_over(real_product(unit, v), self.joint_axes)
        # At t = 0 the threshold is the identity, at the origin too.
        return xp.where(survives | (t == 0), v - across * (t / norm), xp.zeros_like(v))

    def partial(self, index: int, v: Array, x: Array, t: Array) -> Partial | None:
        return self.at(x, t) if index == 0 else None

    def at(self, x: Array, t: Array) -> Partial:
        return Partial(lambda v: self(v, x, t), lambda v: self(v, x, t))

    def conjugated(self) -> Primitive:
        return replace(self, at_conjugate=not self.at_conjugate)

    def full_operands(self) -> int:
        return 2


@dataclass(frozen=True)
class ShrinkSlope(_OverGroups):
    """(x, t) ↦ the derivative of `Shrink` in t: −u where r > t, else 0."""

    kernel = "shrink_slope"

    def formula(self, xp: Namespace, x: Array, t: Array) -> Array:
        survives, norm, t = self._compare(xp, x, t)
        return xp.where(survives, -times(x, 1 / norm), xp.zeros_like(x))


@dataclass(frozen=True)
class HardThreshold(_OverGroups):
    """(x, t) ↦ x where r > t, else 0."""

    kernel = "hard_threshold"

    def formula(self, xp: Namespace, x: Array, t: Array) -> Array:
        survives, _, t = self._compare(xp, x, t)
        return times(x, xp.where(survives, xp.where(xp.isnan(t), t, 1.0), 0.0))
