"""Solvers for ½‖Ax − y‖² + Σ terms."""

from bartorch.optim.base import DivergenceError, Solution, Solver, State
from bartorch.optim.cg import CG, cg
from bartorch.optim.proximal_gradient import FISTA, IST, fista, ist
from bartorch.optim.scaling import data_scaling

__all__ = [
    "CG",
    "FISTA",
    "IST",
    "DivergenceError",
    "Solution",
    "Solver",
    "State",
    "cg",
    "data_scaling",
    "fista",
    "ist",
]
