"""Linear operators: forward models, and the transforms of terms."""

from bartorch.linop.adapters import aslinearoperator
from bartorch.linop.adjoint_check import dot_test
from bartorch.linop.base import LinearOperator
from bartorch.linop.basic import FFT, Diagonal, Identity, MultiplySum
from bartorch.linop.blocks import BlockRow
from bartorch.linop.cartesian import CartesianSense
from bartorch.linop.differences import Gradient, SymmetrizedGradient
from bartorch.linop.noncartesian import NoncartesianSense

__all__ = [
    "FFT",
    "BlockRow",
    "CartesianSense",
    "Diagonal",
    "Gradient",
    "Identity",
    "LinearOperator",
    "MultiplySum",
    "NoncartesianSense",
    "SymmetrizedGradient",
    "aslinearoperator",
    "dot_test",
]
