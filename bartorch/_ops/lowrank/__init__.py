"""Thresholds on the singular values of the blocks of an array."""

from bartorch._ops.lowrank.threshold import BlockShrink, nuclear_norm
from bartorch._ops.lowrank.tiling import Tiling

__all__ = ["BlockShrink", "Tiling", "nuclear_norm"]
