"""The regularization terms λ·g(Gx)."""

from bartorch.priors.base import Regularizer
from bartorch.priors.plan import Function, Penalty, Plan
from bartorch.priors.pointwise import L1, L2, NonNegative

__all__ = [
    "L1",
    "L2",
    "Function",
    "NonNegative",
    "Penalty",
    "Plan",
    "Regularizer",
]
