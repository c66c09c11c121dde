"""Conjugate gradients on the normal equations."""

from dataclasses import KW_ONLY, dataclass
from typing import final

from bartorch._backends import static, traced
from bartorch._checks import integer, nonnegative
from bartorch._ops.vector import combine, inner, ratio
from bartorch._typing import Array, Scalar
from bartorch.linop import LinearOperator
from bartorch.optim.base import Solver, State
from bartorch.optim.problem import Problem


@final
@dataclass(frozen=True)
class CG(Solver):
    """Solves (AᴴA + lambda_)x = Aᴴy."""

    lambda_: Scalar = traced(nonnegative, default=0.0)
    _: KW_ONLY
    maxiter: int = static(integer, default=30)

    def _apply(self, problem: Problem, x: Array) -> Array:
        return combine((1.0, problem.gram(x)), (self.lambda_, x))

    def _start(self, problem: Problem) -> State:
        residual = combine((1.0, problem.rhs), (-1.0, self._apply(problem, problem.start)))
        return State(problem, None, problem.start, (residual, residual, inner(residual, residual)))

    def _advance(self, state: State) -> State:
        residual, direction, energy = state.memory
        image = self._apply(state.problem, direction)
        length = ratio(energy, inner(direction, image))
        x = combine((1.0, state.x), (length, direction))
        residual = combine((1.0, residual), (-length, image))
        next_energy = inner(residual, residual)
        direction = combine((1.0, residual), (ratio(next_energy, energy), direction))
        return state._replace(x=x, memory=(residual, direction, next_energy))

    def _penalty(self, state: State) -> Array | float:
        return self.lambda_ * inner(state.x, state.x) / 2


def cg(
    y: Array,
    A: LinearOperator,
    lambda_: Scalar = 0.0,
    *,
    x0: Array | None = None,
    maxiter: int = 30,
) -> Array:
    """Minimises ½‖Ax − y‖² + lambda_·½‖x‖² by `CG`."""
    return CG(lambda_, maxiter=maxiter)(y, A, x0)
