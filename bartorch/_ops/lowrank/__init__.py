"""Functions of the singular values of the blocks of an array."""

from bartorch._ops.lowrank.norm import NuclearNorm
from bartorch._ops.lowrank.threshold import BlockShrink

__all__ = ["BlockShrink", "NuclearNorm"]
