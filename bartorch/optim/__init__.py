"""Solvers for ½‖Ax − y‖² + Σ terms."""

from bartorch.optim.admm import ADMM, admm
from bartorch.optim.base import ConvergenceWarning, DivergenceError, Solution, Solver, State
from bartorch.optim.cg import CG, cg
from bartorch.optim.choice import choose_solver
from bartorch.optim.niht import NIHT, niht
from bartorch.optim.pridu import PRIDU, pridu
from bartorch.optim.proximal_gradient import FISTA, IST, fista, ist
from bartorch.optim.scaling import data_scaling

__all__ = [
    "ADMM",
    "CG",
    "FISTA",
    "IST",
    "NIHT",
    "PRIDU",
    "ConvergenceWarning",
    "DivergenceError",
    "Solution",
    "Solver",
    "State",
    "admm",
    "cg",
    "choose_solver",
    "data_scaling",
    "fista",
    "ist",
    "niht",
    "pridu",
]
