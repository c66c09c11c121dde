"""Terms on the image's own values."""

from dataclasses import dataclass
from typing import final

from bartorch._backends import static, traced
from bartorch._checks import as_axes, nonnegative, normalize_axes
from bartorch._typing import AxesLike, Scalar, Shape
from bartorch.linop import Identity
from bartorch.priors.base import Regularizer
from bartorch.priors.functions import GroupNorm, NonNegativity, SquaredNorm
from bartorch.priors.plan import Penalty


@final
@dataclass(frozen=True)
class L1(Regularizer):
    """weight·Σ|x|, or with `joint_axes` the sum of the 2-norms over them (BART's `-R I`)."""

    weight: Scalar = traced(nonnegative)
    joint_axes: AxesLike = static(as_axes, default=())

    def penalties(self, shape: Shape) -> tuple[Penalty, ...]:
        joint = normalize_axes(self.joint_axes, shape, "L1", "joint_axes")
        return (Penalty(GroupNorm(joint), Identity(shape)),)


@final
@dataclass(frozen=True)
class L2(Regularizer):
    """weight·½‖x‖², Tikhonov's term (BART's `-R Q`)."""

    weight: Scalar = traced(nonnegative)

    def penalties(self, shape: Shape) -> tuple[Penalty, ...]:
        return (Penalty(SquaredNorm(), Identity(shape)),)


@final
@dataclass(frozen=True)
class NonNegative(Regularizer):
    """The constraint that no real or imaginary part is negative (BART's `-R S`)."""

    def penalties(self, shape: Shape) -> tuple[Penalty, ...]:
        return (Penalty(NonNegativity(), Identity(shape)),)
