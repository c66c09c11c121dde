"""Total variation, and the terms that build on it with auxiliary variables.

D is `linop.Gradient` and E is `linop.SymmetrizedGradient`. |·| sums the 2-norms over the joint
axes and the component axis; for E, as in BART, over the second of its two component axes only.
"""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, final

from bartorch._backends import static, traced
from bartorch._checks import as_axes, nonnegative, normalize_axes, optional, split_axes
from bartorch._typing import AxesLike, Scalar, Shape
from bartorch.linop import BlockRow, Gradient, Identity, SymmetrizedGradient
from bartorch.linop.differences import as_factors, require_scale_per_axis
from bartorch.priors.base import Regularizer
from bartorch.priors.functions import GroupNorm
from bartorch.priors.plan import Penalty

_ALPHA = (1.0, math.sqrt(3))


def _pair(values: Any, owner: str, name: str) -> tuple[float, ...]:
    factors = as_factors(values, owner, name)
    if len(factors) != 2:
        raise ValueError(f"{owner}: {name}={values!r} must be two numbers")
    return factors


@dataclass(frozen=True)
class _Variation(Regularizer):
    axes: AxesLike = static(as_axes)
    weight: Scalar = traced(nonnegative)
    joint_axes: AxesLike = static(as_axes, default=())

    def __post_init__(self) -> None:
        super().__post_init__()
        axes = as_axes(self.axes, self._name, "axes")
        for name in ("tvscales", "tvscales2"):
            require_scale_per_axis(axes, getattr(self, name, None), self._name, name)

    def _norm(self, shape: Shape) -> GroupNorm:
        _, joint = split_axes(self.axes, self.joint_axes, shape, self._name)
        return GroupNorm((-len(shape) - 1, *joint))

    def _derivatives(self, shape: Shape, scales: Any) -> tuple[Gradient, SymmetrizedGradient]:
        axes = normalize_axes(self.axes, shape, self._name, "axes")
        return Gradient(shape, axes, scales), SymmetrizedGradient(shape, axes, scales)


@final
@dataclass(frozen=True)
class TotalVariation(_Variation):
    """weight·Σ‖Dx‖₂: isotropic total variation, with periodic forward differences (BART's `-R T`).

    The norm is over the differences along all `axes`, and over `joint_axes`. `tvscales` multiply
    the differences, in the order of `axes`. `prox` acts on Dx, of shape `(len(axes), *shape)`.
    """

    _: KW_ONLY
    tvscales: Sequence[float] | None = static(optional(as_factors), default=None)

    def penalties(self, shape: Shape) -> tuple[Penalty, ...]:
        first, _ = self._derivatives(shape, self.tvscales)
        return (Penalty(self._norm(shape), first),)


@final
@dataclass(frozen=True)
class TotalGeneralizedVariation(_Variation):
    """weight·min over u of α₁|Dx + u| + α₂|Eu|: second-order TGV (BART's `-R G`).

    D takes differences as in `TotalVariation`, and (Eu)[j, i] = s_j·(d_j u[i] + d_i u[j])/2, with
    s the `tvscales`. |·| sums 2-norms over `joint_axes` and the components; for E, over i alone.
    """

    _: KW_ONLY
    alpha: Sequence[float] = static(_pair, default=_ALPHA)
    tvscales: Sequence[float] | None = static(optional(as_factors), default=None)

    def penalties(self, shape: Shape) -> tuple[Penalty, ...]:
        norm, (first, second) = self._norm(shape), self._derivatives(shape, self.tvscales)
        unknowns = (shape, first.oshape)
        return (
            Penalty(norm, BlockRow((first, Identity(first.oshape)), unknowns), self.alpha[0]),
            Penalty(norm, BlockRow((None, second), unknowns), self.alpha[1]),
        )


@final
@dataclass(frozen=True)
class InfimalConvolutionTV(_Variation):
    """weight·min over z of γ₁|D(x + z)| + γ₂|D′z| (BART's `-R C`).

    It splits the image into two parts, each with its own total variation: D has `tvscales` and D′
    `tvscales2`. With equal scales it is `TotalVariation` at weight·min(γ₁, γ₂).
    """

    _: KW_ONLY
    gamma: Sequence[float] = static(_pair, default=(1.0, 1.0))
    tvscales: Sequence[float] | None = static(optional(as_factors), default=None)
    tvscales2: Sequence[float] | None = static(optional(as_factors), default=None)

    def penalties(self, shape: Shape) -> tuple[Penalty, ...]:
        norm, unknowns = self._norm(shape), (shape, shape)
        first, _ = self._derivatives(shape, self.tvscales)
        other_first, _ = self._derivatives(shape, self.tvscales2)
        return (
            Penalty(norm, BlockRow((first, first), unknowns), self.gamma[0]),
            Penalty(norm, BlockRow((None, other_first), unknowns), self.gamma[1]),
        )


@final
@dataclass(frozen=True)
class InfimalConvolutionTGV(_Variation):
    """weight·min over z, u, w of γ₁(α₁|D(x + z) + u| + α₂|Eu|) + γ₂(α₁|D′z + w| + α₂|E′w|).

    This is `InfimalConvolutionTV` with `TotalGeneralizedVariation` on both parts (BART's `-R V`).
    D and E have `tvscales`, and D′ and E′ have `tvscales2`.
    """

    _: KW_ONLY
    alpha: Sequence[float] = static(_pair, default=_ALPHA)
    gamma: Sequence[float] = static(_pair, default=(1.0, 1.0))
    tvscales: Sequence[float] | None = static(optional(as_factors), default=None)
    tvscales2: Sequence[float] | None = static(optional(as_factors), default=None)

    def penalties(self, shape: Shape) -> tuple[Penalty, ...]:
        first, second = self._derivatives(shape, self.tvscales)
        other_first, other_second = self._derivatives(shape, self.tvscales2)
        norm, same = self._norm(shape), Identity(first.oshape)
        unknowns = (shape, shape, first.oshape, first.oshape)
        rows = (
            (first, first, same, None),
            (None, None, second, None),
            (None, other_first, None, same),
            (None, None, None, other_second),
        )
        factors = (gamma * alpha for gamma in self.gamma for alpha in self.alpha)
        return tuple(
            Penalty(norm, BlockRow(row, unknowns), factor)
            for row, factor in zip(rows, factors, strict=True)
        )
