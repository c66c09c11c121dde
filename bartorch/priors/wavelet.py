"""The ℓ¹ norm of wavelet coefficients."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, final

from bartorch._backends import static, traced
from bartorch._checks import as_axes, flag, integer, nonnegative, one_of, split_axes
from bartorch._ops.shrink import Shrink
from bartorch._ops.wavelet import FAMILIES, WaveletShrink, level_count, transform_pair
from bartorch._typing import Array, Axes, AxesLike, Scalar, Shape
from bartorch.linop import Identity
from bartorch.priors.base import Regularizer
from bartorch.priors.functions import GroupNorm
from bartorch.priors.philox import uniform_shifts
from bartorch.priors.plan import Function, Penalty
from bartorch.priors.shifts import shift_at


def wavelet_family(value: Any, owner: str, name: str) -> str:
    return one_of(value, FAMILIES, owner, name)


@final
class WaveletBasis:
    """A term's transform and shifts for one image shape. `seed` is None for no shifts."""

    def __init__(self, shape: Shape, axes: Axes, family: str, seed: int | None) -> None:
        #: The axes that are split; without any, the transform is the identity.
        self.axes = tuple(sorted(axis for axis in axes if shape[axis] > 1 and 0 not in shape))
        lengths = tuple(shape[axis] for axis in self.axes)
        self.analysis, self.synthesis = transform_pair(family, self.axes, lengths)
        self.shifts = seed is not None and bool(self.axes)
        self.no_shift = (0,) * len(self.axes)
        taps = len(self.analysis.bank.low)
        ranges = tuple(2 ** (level_count(length, taps) + 1) + 1 for length in lengths)
        self._table = None if seed is None else uniform_shifts(seed, ranges)

    def shift(self, iteration: int | Array) -> tuple[int, ...] | Array:
        return self.no_shift if self._table is None else shift_at(self._table, iteration)

    def analyse(self, x: Array, shift: tuple[int, ...] | Array) -> Array:
        return self.analysis(x, shift) if self.axes else x

    def synthesize(self, coefficients: Array, shift: tuple[int, ...] | Array) -> Array:
        return self.synthesis(coefficients, shift) if self.axes else coefficients


@final
class WaveletNorm(Function):
    """The sum of the 2-norms, over `joint_axes`, of the coefficients in a basis with axes."""

    def __init__(self, basis: WaveletBasis, joint_axes: Axes) -> None:
        self._basis = basis
        self._norm = GroupNorm(joint_axes)
        self._shrink = WaveletShrink(
            basis.analysis, Shrink(self._norm.coupled_axes), basis.synthesis
        )

    @property
    def coupled_axes(self) -> Axes:
        return self._basis.axes + self._norm.coupled_axes

    @property
    def shifts(self) -> bool:
        return self._basis.shifts

    def prox(self, v: Array, t: Scalar, iteration: int | Array) -> Array:
        return self._shrink(v, t, self._basis.shift(iteration))

    def value(self, v: Array, weight: Scalar) -> Array:
        return self._norm.value(self._basis.analyse(v, self._basis.no_shift), weight)


@final
@dataclass(frozen=True)
class Wavelet(Regularizer):
    """weight·Σ|Wx|, where W is the wavelet transform over `axes` (BART's `-R W`).

    The prox is `iwt(soft_thresh(t, fwt(x)))`, the coarse band included. That is the exact prox only
    where W is orthogonal: for `"haar"` with even lengths at every level.

    Args:
        axes: The axes to transform.
        weight: A number, or an array over the batch axes.
        joint_axes: Other axes, over which coefficients are thresholded by their 2-norm.
        family: `"haar"`, `"dau2"` or `"cdf44"`.
        randshift: Whether each call rolls the image by a new shift (cycle spinning).
        seed: Picks the sequence of shifts; 1 gives BART's.
    """

    axes: AxesLike = static(as_axes)
    weight: Scalar = traced(nonnegative)
    joint_axes: AxesLike = static(as_axes, default=())
    _: KW_ONLY
    family: str = static(wavelet_family, default="dau2")
    randshift: bool = static(flag, default=True)
    seed: int = static(integer, default=1)

    def penalties(self, shape: Shape) -> tuple[Penalty, ...]:
        axes, joint = split_axes(self.axes, self.joint_axes, shape, "Wavelet")
        basis = WaveletBasis(shape, axes, self.family, self.seed if self.randshift else None)
        function = WaveletNorm(basis, joint) if basis.axes else GroupNorm(joint)
        return (Penalty(function, Identity(shape)),)
