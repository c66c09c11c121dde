"""The ℓ¹ norm of the Laplacian."""

from dataclasses import dataclass
from typing import Any, final

from bartorch._backends import cached_property, static, traced
from bartorch._checks import as_axes, nonnegative, split_axes
from bartorch._ops.laplace import LaplaceStencil
from bartorch._typing import Array, Axes, AxesLike, Scalar, Shape
from bartorch.linop import LinearOperator
from bartorch.priors.base import Regularizer
from bartorch.priors.functions import GroupNorm
from bartorch.priors.plan import Penalty


def _two_axes(value: Any, owner: str, name: str) -> Axes:
    axes = as_axes(value, owner, name)
    if len(axes) != 2:
        raise ValueError(f"{owner}: {name}={axes} must be exactly two axes, for a 3 × 3 stencil")
    return axes


@final
@dataclass(frozen=True)
class Laplacian(LinearOperator):
    """The 3 × 3 stencil of `Laplace` over two `axes`."""

    shape: Shape = static()
    axes: Axes = static()

    @property
    def ishape(self) -> Shape:
        return self.shape

    @cached_property
    def _memo_stencil(self) -> LaplaceStencil:
        return LaplaceStencil(tuple(sorted(self.axes)))

    def _forward(self, x: Array) -> Array:
        return self._memo_stencil(x)

    _adjoint = _forward

    def norm_bound(self) -> Scalar:
        return 16.0


@final
@dataclass(frozen=True)
class Laplace(Regularizer):
    """weight·Σ|Lx|, or with `joint_axes` the sum of the 2-norms over them (BART's `-R P`).

    L convolves two `axes` with [[−1, −2, −1], [−2, 12, −2], [−1, −2, −1]], taking the image to be
    zero outside. `prox` acts on Lx.
    """

    axes: AxesLike = static(_two_axes)
    weight: Scalar = traced(nonnegative)
    joint_axes: AxesLike = static(as_axes, default=())

    def penalties(self, shape: Shape) -> tuple[Penalty, ...]:
        axes, joint = split_axes(self.axes, self.joint_axes, shape, "Laplace")
        return (Penalty(GroupNorm(joint), Laplacian(shape, axes)),)
