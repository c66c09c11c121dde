"""The regularization terms λ·g(Gx)."""

from bartorch.priors.base import Regularizer
from bartorch.priors.implicit import ImplicitPrior
from bartorch.priors.plan import Function, Penalty, Plan
from bartorch.priors.pointwise import L1, L2, NonNegative
from bartorch.priors.variation import (
    InfimalConvolutionTGV,
    InfimalConvolutionTV,
    TotalGeneralizedVariation,
    TotalVariation,
)
from bartorch.priors.wavelet import Wavelet

__all__ = [
    "L1",
    "L2",
    "Function",
    "ImplicitPrior",
    "InfimalConvolutionTGV",
    "InfimalConvolutionTV",
    "NonNegative",
    "Penalty",
    "Plan",
    "Regularizer",
    "TotalGeneralizedVariation",
    "TotalVariation",
    "Wavelet",
]
