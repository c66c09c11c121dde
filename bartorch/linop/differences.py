"""Periodic finite differences, the transforms of total variation and its relatives."""

import math
import numbers
from dataclasses import dataclass
from typing import Any, final

from bartorch._backends import cached_property, static
from bartorch._checks import as_axes, as_shape, normalize_axes, optional
from bartorch._ops.differences import DifferenceSum, gradient, gradient_gram, symmetrized_gradient
from bartorch._typing import Array, Axes, Scalar, Shape
from bartorch.linop.base import LinearOperator


def as_factors(values: Any, owner: str, name: str) -> tuple[float, ...]:
    """A sequence of fixed, finite numbers that are at least 0."""
    try:
        factors = (values,) if isinstance(values, numbers.Real) else tuple(values)
    except TypeError:
        factors = (values,)
    if not all(isinstance(factor, numbers.Real) for factor in factors):
        raise TypeError(
            f"{owner}: {name}={values!r} must be a sequence of real numbers; it is a setting, "
            "which cannot be traced or learned"
        )
    if not all(0 <= float(factor) < math.inf for factor in factors):
        raise ValueError(f"{owner}: {name}={values!r} must be finite and at least 0")
    return tuple(map(float, factors))


def require_scale_per_axis(axes: Axes, scales: Any, owner: str, name: str) -> None:
    if not axes:
        raise ValueError(f"{owner}: axes=() is empty; name the axes to take differences along")
    if scales is not None and len(scales) != len(axes):
        raise ValueError(f"{owner}: {name}={scales} must have one entry for each of axes={axes}")


@dataclass(frozen=True)
class _Differences(LinearOperator):
    shape: Shape = static(as_shape)
    axes: Axes = static(as_axes)
    scales: tuple[float, ...] | None = static(optional(as_factors), default=None)

    def __post_init__(self) -> None:
        super().__post_init__()
        owner = type(self).__name__
        vars(self)["axes"] = normalize_axes(self.axes, self.shape, owner, "axes")
        require_scale_per_axis(self.axes, self.scales, owner, "scales")

    def _differences(self, ndim: int, axes: Axes, scales: tuple[float, ...]) -> DifferenceSum:
        raise NotImplementedError

    @cached_property
    def _memo_sum(self) -> DifferenceSum:
        components = sorted(zip(self.axes, self._scales, strict=True), reverse=True)
        return self._differences(len(self.shape), *zip(*components, strict=True))

    @property
    def _scales(self) -> tuple[float, ...]:
        return self.scales or (1.0,) * len(self.axes)

    @property
    def ishape(self) -> Shape:
        return (*self._memo_sum.sources, *self.shape)

    @property
    def oshape(self) -> Shape:
        return (*self._memo_sum.targets, *self.shape)

    def _forward(self, x: Array) -> Array:
        return self._memo_sum(x)

    def _adjoint(self, y: Array) -> Array:
        return self._memo_sum.adjoint()(y)


@final
@dataclass(frozen=True)
class Gradient(_Differences):
    """(Dx)[c] = s_c·(roll(x, −1, axis_c) − x), of shape `(len(axes), *shape)`.

    Component 0 goes with the last of the chosen axes in `shape`, however they are listed, as in
    BART. The `scales` s follow the order of `axes`.
    """

    _differences = staticmethod(gradient)

    def gram(self) -> LinearOperator:
        return self._memo_gram

    @cached_property
    def _memo_gram(self) -> LinearOperator:
        return _GradientGram(self.shape, self.axes, self.scales)

    def norm_bound(self) -> Scalar:
        return _gradient_norm(self.shape, self.axes, self._scales)


@final
@dataclass(frozen=True)
class SymmetrizedGradient(_Differences):
    """(Eu)[j, i] = s_j·(d_j u[i] + d_i u[j])/2, for u in the range of `Gradient(shape, axes)`."""

    _differences = staticmethod(symmetrized_gradient)

    def norm_bound(self) -> Scalar:
        scaled = _gradient_norm(self.shape, self.axes, self._scales)
        plain = _gradient_norm(self.shape, self.axes, (1.0,) * len(self.axes))
        return (scaled + max(self._scales) * plain) / 2


@final
@dataclass(frozen=True)
class _GradientGram(_Differences):
    _differences = staticmethod(gradient_gram)

    def norm_bound(self) -> Scalar:
        return _gradient_norm(self.shape, self.axes, self._scales) ** 2


def _gradient_norm(shape: Shape, axes: Axes, scales: tuple[float, ...]) -> float:
    """‖D‖, which is its gain at the frequency nearest to Nyquist's."""
    gains = (2 * math.sin(math.pi * (shape[axis] // 2) / max(shape[axis], 1)) for axis in axes)
    return math.hypot(*(scale * gain for scale, gain in zip(scales, gains, strict=True)))
