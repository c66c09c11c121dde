"""Wavelet transforms, and the threshold fused between them."""

from bartorch._ops.wavelet.filters import FAMILIES, level_count
from bartorch._ops.wavelet.lifting import Lifting
from bartorch._ops.wavelet.transform import Analysis, Synthesis, WaveletShrink, transform_pair

__all__ = [
    "FAMILIES",
    "Analysis",
    "Lifting",
    "Synthesis",
    "WaveletShrink",
    "level_count",
    "transform_pair",
]
