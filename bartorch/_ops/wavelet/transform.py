"""The wavelet primitives. Each takes a shift last: one roll of the signal for each axis."""

from dataclasses import dataclass
from functools import lru_cache

from bartorch._backends import Partial, Primitive, cached_property
from bartorch._ops.axis import roll
from bartorch._ops.linear import Linear
from bartorch._ops.shrink import Shrink
from bartorch._ops.wavelet import formula
from bartorch._ops.wavelet.filters import FAMILIES, FilterBank
from bartorch._typing import Array, Axes, Namespace, Shape


@dataclass(frozen=True)
class _Transform(Linear):
    axes: Axes  # ascending, and at least one
    lengths: Shape  # of the signal along them, each at least 2
    bank: FilterBank

    @cached_property
    def settings(self) -> tuple[float, ...]:
        lists = (self.axes, self.lengths, self.bank.low, self.bank.high)
        return (*(float(n) for ns in lists for n in (len(ns), *ns)), float(self.bank.mirrored))


@dataclass(frozen=True)
class Analysis(_Transform):
    """(x, shift) ↦ the coefficients of the rolled x."""

    kernel = "wavelet_analysis"

    def formula(self, xp: Namespace, x: Array, shift: Array) -> Array:
        return formula.analyse(roll(x, shift, self.axes), self.axes, self.bank)

    def output_shape(self, x: Array, shift: Array) -> Shape:
        return self.shape_for(x.shape)

    def shape_for(self, shape: Shape) -> Shape:
        return formula.transformed_shape(shape, self.axes, len(self.bank.low))

    def adjoint(self) -> Primitive:
        return Synthesis(self.axes, self.lengths, self.bank.reversed())


@dataclass(frozen=True)
class Synthesis(_Transform):
    """(coefficients, shift) ↦ their signal, rolled back. It inverts an analysis from the left."""

    kernel = "wavelet_synthesis"

    def formula(self, xp: Namespace, coefficients: Array, shift: Array) -> Array:
        signal = formula.synthesize(coefficients, self.axes, self.lengths, self.bank)
        return roll(signal, shift, self.axes, back=True)

    def output_shape(self, coefficients: Array, shift: Array) -> Shape:
        return formula.with_lengths(coefficients.shape, self.axes, self.lengths)

    def adjoint(self) -> Primitive:
        return Analysis(self.axes, self.lengths, self.bank.reversed())


@dataclass(frozen=True)
class WaveletShrink(Primitive):
    """(x, t, shift) ↦ the synthesis of the soft-thresholded analysis."""

    kernel = "wavelet_shrink"

    analysis: Analysis
    shrink: Shrink
    synthesis: Synthesis

    def formula(self, xp: Namespace, x: Array, t: Array, shift: Array) -> Array:
        return self.synthesis(self.shrink(self.analysis(x, shift), t), shift)

    def partial(self, index: int, x: Array, t: Array, shift: Array) -> Partial:
        def inner() -> Partial:
            return self.shrink.partial(index, self.analysis(x, shift), t)

        def push(tangent: Array) -> Array:
            entering = self.analysis(tangent, shift) if index == 0 else tangent
            return self.synthesis(inner().push(entering), shift)

        def pull(cotangent: Array) -> Array:
            leaving = inner().pull(self.synthesis.adjoint()(cotangent, shift))
            return self.analysis.adjoint()(leaving, shift) if index == 0 else leaving

        return Partial(push, pull)

    @cached_property
    def settings(self) -> tuple[float, ...]:
        return self.analysis.settings + self.shrink.settings + self.synthesis.settings


@lru_cache(maxsize=256)
def transform_pair(family: str, axes: Axes, lengths: Shape) -> tuple[Analysis, Synthesis]:
    analysis_bank, synthesis_bank = FAMILIES[family]
    return Analysis(axes, lengths, analysis_bank), Synthesis(axes, lengths, synthesis_bank)
