"""The regularization terms λ·g(Gx)."""

from bartorch._backends import static
from bartorch.priors.base import Regularizer
from bartorch.priors.fourier import FourierL1
from bartorch.priors.imaginary import ImaginaryL1, ImaginaryL2
from bartorch.priors.implicit import ImplicitPrior
from bartorch.priors.laplace import Laplace
from bartorch.priors.lowrank import LocallyLowRank
from bartorch.priors.notation import from_bart
from bartorch.priors.plan import Function, Penalty, Plan
from bartorch.priors.pointwise import L1, L2, NonNegative
from bartorch.priors.sparsity import ImageNIHT, WaveletNIHT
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
    "FourierL1",
    "Function",
    "ImageNIHT",
    "ImaginaryL1",
    "ImaginaryL2",
    "ImplicitPrior",
    "InfimalConvolutionTGV",
    "InfimalConvolutionTV",
    "Laplace",
    "LocallyLowRank",
    "NonNegative",
    "Penalty",
    "Plan",
    "Regularizer",
    "TotalGeneralizedVariation",
    "TotalVariation",
    "Wavelet",
    "WaveletNIHT",
    "from_bart",
    "static",
]
