"""The functions g that several terms are made of."""

import math
from dataclasses import dataclass
from typing import final

from bartorch._backends import backend_of, namespace
from bartorch._ops.arrays import group_norm, real_product, times
from bartorch._ops.clamp import ClampNegative
from bartorch._ops.shrink import Shrink, ShrinkSlope
from bartorch._ops.vector import combine, inner
from bartorch._typing import Array, Axes, Scalar
from bartorch.priors.plan import Function

_clamp_negative = ClampNegative()


@final
class GroupNorm(Function):
    """The sum of the 2-norms over `joint_axes` (negative); without any, of the moduli."""

    def __init__(self, joint_axes: Axes) -> None:
        self._shrink = Shrink(tuple(sorted(joint_axes)))

    def __repr__(self) -> str:
        return f"GroupNorm({self.coupled_axes})"

    @property
    def coupled_axes(self) -> Axes:
        return self._shrink.joint_axes

    def prox(self, v: Array, t: Scalar, iteration: int | Array) -> Array:
        return self._shrink(v, t)

    def value(self, v: Array, weight: Scalar) -> Array:
        backend = backend_of(v)
        if isinstance(weight, float) and backend.is_on_host(v) and backend.is_plain(v):
            # A group's norm is its product with its direction, which takes only kernels.
            return -weight * inner(ShrinkSlope(self.coupled_axes)(v, 0.0), v)
        return backend.xp.sum(weight * group_norm(v, self.coupled_axes))


@final
@dataclass(frozen=True)
class SquaredNorm(Function):
    """½‖v‖²."""

    is_squared_norm = True

    def prox(self, v: Array, t: Scalar, iteration: int | Array) -> Array:
        factor = 1 / (1 + t)
        return times(v, factor) if getattr(factor, "ndim", 0) else combine((factor, v))

    def value(self, v: Array, weight: Scalar) -> Array:
        if isinstance(weight, float):
            return inner(v, v, math.sqrt(weight / 2))
        return namespace(v).sum(weight * real_product(v, v)) / 2


@final
@dataclass(frozen=True)
class NonNegativity(Function):
    """0 where no real or imaginary part is negative, and ∞ elsewhere."""

    is_constraint = True

    def prox(self, v: Array, t: Scalar, iteration: int | Array) -> Array:
        return _clamp_negative(v)

    def value(self, v: Array, weight: Scalar) -> Array:
        backend = backend_of(v)
        xp, fixed = backend.xp, backend.stop_gradient(v)
        violation = xp.sum(xp.abs(fixed - _clamp_negative(fixed)))
        return xp.where(violation > 0, math.inf, violation)
