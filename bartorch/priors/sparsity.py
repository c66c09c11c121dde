"""Constraints on the number of coefficients, for normalised iterative hard thresholding."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, final

from bartorch._backends import backend_of, static
from bartorch._checks import as_axes, flag, integer, split_axes
from bartorch._ops.largest import KeepLargest
from bartorch._ops.vector import norm
from bartorch._typing import Array, Axes, AxesLike, Scalar, Shape
from bartorch.linop import Identity
from bartorch.priors.base import Regularizer
from bartorch.priors.plan import Function, Penalty
from bartorch.priors.wavelet import WaveletBasis, wavelet_family


def _percentage(value: Any, owner: str, name: str) -> int:
    if integer(value, owner, name) > 100:
        raise ValueError(f"{owner}: {name}={value} is a percentage, and must be at most 100")
    return int(value)


def _some_axes(value: Any, owner: str, name: str) -> Axes:
    if axes := as_axes(value, owner, name):
        return axes
    raise ValueError(f"{owner}: {name}=() is empty; name the axes of one image")


@final
@dataclass(frozen=True)
class Sparsity(Function):
    """0 where each item has at most `percentage` of its groups nonzero, and ∞ elsewhere."""

    axes: Axes
    joint_axes: Axes
    percentage: int

    @property
    def is_sparsity_constraint(self) -> bool:
        return True

    def prox(self, v: Array, t: Scalar, iteration: int | Array) -> Array:
        return self.restrict(v, v, iteration)

    def restrict(self, v: Array, to: Array, iteration: int | Array) -> Array:
        count = self.percentage * math.prod(v.shape[axis] for axis in self.axes) // 100
        return KeepLargest(self.axes, self.joint_axes, count)(v, backend_of(to).stop_gradient(to))

    def value(self, v: Array, weight: Scalar) -> Array:
        backend = backend_of(v)
        xp, fixed = backend.xp, backend.stop_gradient(v)
        size, excess = norm(fixed), norm(fixed - self.prox(fixed, 0.0, 0))
        # A transform leaves rounding errors where the coefficients should be zero.
        return xp.where(excess > 32 * xp.finfo(size.dtype).eps * size, math.inf, 0 * excess)


@final
class WaveletSparsity(Function):
    """`Sparsity` of the coefficients in a wavelet basis."""

    def __init__(self, basis: WaveletBasis, sparsity: Sparsity) -> None:
        self._basis = basis
        self._sparsity = sparsity

    @property
    def shifts(self) -> bool:
        return self._basis.shifts

    @property
    def is_sparsity_constraint(self) -> bool:
        return True

    def prox(self, v: Array, t: Scalar, iteration: int | Array) -> Array:
        return self.restrict(v, v, iteration)

    def restrict(self, v: Array, to: Array, iteration: int | Array) -> Array:
        shift = self._basis.shift(iteration)
        values = self._basis.analyse(v, shift)
        ranked = values if to is v else self._basis.analyse(to, shift)
        return self._basis.synthesize(self._sparsity.restrict(values, ranked, iteration), shift)

    def value(self, v: Array, weight: Scalar) -> Array:
        return self._sparsity.value(self._basis.analyse(v, self._basis.no_shift), weight)


@final
@dataclass(frozen=True)
class ImageNIHT(Regularizer):
    """The constraint that at most `count` percent of the voxels are nonzero (BART's `-R N`).

    Of the n voxels along `axes`, the prox keeps the ⌊count·n/100⌋ with the largest modulus, or
    2-norm over `joint_axes`, and zeroes the others. Of equal ones the first in C order stay. It
    ignores the step, and treats each item along the remaining axes alone.
    """

    axes: AxesLike = static(_some_axes)
    count: int = static(_percentage)
    joint_axes: AxesLike = static(as_axes, default=())

    def penalties(self, shape: Shape) -> tuple[Penalty, ...]:
        axes, joint = split_axes(self.axes, self.joint_axes, shape, "ImageNIHT")
        return (Penalty(Sparsity(axes, joint, self.count), Identity(shape)),)


@final
@dataclass(frozen=True)
class WaveletNIHT(Regularizer):
    """`ImageNIHT` of the wavelet coefficients over `axes` (BART's `-R H`).

    The prox takes an image: it applies `fwt`, keeps the largest `count` percent of the
    coefficients, and applies `iwt`. That is a projection only where the transform is orthogonal.
    `family`, `randshift` and `seed` are those of `Wavelet`.
    """

    axes: AxesLike = static(_some_axes)
    count: int = static(_percentage)
    joint_axes: AxesLike = static(as_axes, default=())
    _: KW_ONLY
    family: str = static(wavelet_family, default="dau2")
    randshift: bool = static(flag, default=True)
    seed: int = static(integer, default=1)

    def penalties(self, shape: Shape) -> tuple[Penalty, ...]:
        axes, joint = split_axes(self.axes, self.joint_axes, shape, "WaveletNIHT")
        basis = WaveletBasis(shape, axes, self.family, self.seed if self.randshift else None)
        return (
            Penalty(WaveletSparsity(basis, Sparsity(axes, joint, self.count)), Identity(shape)),
        )
