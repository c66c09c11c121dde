"""Terms that push an image towards being real."""

from dataclasses import dataclass
from typing import final

from bartorch._backends import static, traced
from bartorch._checks import as_axes, nonnegative, normalize_axes
from bartorch._ops.imaginary import ZeroRealPart
from bartorch._typing import Array, AxesLike, Scalar, Shape
from bartorch.linop import LinearOperator
from bartorch.priors.base import Regularizer
from bartorch.priors.functions import GroupNorm, SquaredNorm
from bartorch.priors.plan import Penalty

_zero_real_part = ZeroRealPart()


@final
@dataclass(frozen=True)
class ImaginaryPart(LinearOperator):
    """x ↦ i·Im x, a projection that is linear over the reals."""

    shape: Shape = static()

    @property
    def ishape(self) -> Shape:
        return self.shape

    def _forward(self, x: Array) -> Array:
        return _zero_real_part(x)

    _adjoint = _forward

    def gram(self) -> LinearOperator:
        return self

    def norm_bound(self) -> Scalar:
        return 1.0


@final
@dataclass(frozen=True)
class ImaginaryL1(Regularizer):
    """weight·Σ|Im x|, or with `joint_axes` the sum of the 2-norms over them (BART's `-R R1`).

    `prox` acts on i·Im x.
    """

    weight: Scalar = traced(nonnegative)
    joint_axes: AxesLike = static(as_axes, default=())

    def penalties(self, shape: Shape) -> tuple[Penalty, ...]:
        joint = normalize_axes(self.joint_axes, shape, "ImaginaryL1", "joint_axes")
        return (Penalty(GroupNorm(joint), ImaginaryPart(shape)),)


@final
@dataclass(frozen=True)
class ImaginaryL2(Regularizer):
    """weight·½‖Im x‖² (BART's `-R R2`).

    `prox` acts on i·Im x. A sum of squares is the same however it is grouped, so `joint_axes`,
    which BART's string carries, has no effect.
    """

    weight: Scalar = traced(nonnegative)
    joint_axes: AxesLike = static(as_axes, default=())

    def penalties(self, shape: Shape) -> tuple[Penalty, ...]:
        normalize_axes(self.joint_axes, shape, "ImaginaryL2", "joint_axes")
        return (Penalty(SquaredNorm(), ImaginaryPart(shape)),)
