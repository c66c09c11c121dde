"""Linear operators: forward models, and the transforms of terms."""

from bartorch.linop.base import LinearOperator
from bartorch.linop.basic import FFT, Diagonal, Identity
from bartorch.linop.blocks import BlockRow
from bartorch.linop.cartesian import CartesianSense

__all__ = ["FFT", "BlockRow", "CartesianSense", "Diagonal", "Identity", "LinearOperator"]
