"""Conjugate gradients on the normal equations."""

from dataclasses import KW_ONLY, dataclass
from typing import final

from bartorch._backends import namespace, static, traced
from bartorch._checks import integer, nonnegative, threshold_for
from bartorch._ops.arrays import real_product
from bartorch._ops.vector import combine, ratio
from bartorch._typing import Array, Scalar, Shape
from bartorch.linop import LinearOperator
from bartorch.optim.base import Solver, State
from bartorch.optim.problem import Problem
from bartorch.optim.scalars import carried, choose, dot, epsilon, read


@final
@dataclass(frozen=True)
class CG(Solver):
    """Solves (AᴴA + lambda_)x = Aᴴy by conjugate gradients, as in BART.

    It stops before `maxiter` only once the residual is rounding error, which further steps would
    amplify if the system is singular.
    """

    lambda_: Scalar = traced(nonnegative, default=0.0)
    _: KW_ONLY
    maxiter: int = static(integer, default=30)

    def _stops_early(self, shape: Shape) -> bool:
        return True

    def _weighted(self, x: Array) -> tuple[Scalar, Array]:
        """lambda_·x, as a summand."""
        weight = threshold_for(self.lambda_, x, (), "CG", "lambda_")
        return (1.0, weight * x) if getattr(weight, "ndim", 0) else (weight, x)

    def _start(self, problem: Problem) -> State:
        x = problem.start
        residual = combine((1.0, problem.first_descent()), self._weighted(-x))
        # Inner products are taken in this unit, so that data of any size keep them in range.
        unit = 1 / problem.size(residual)
        energy = carried(dot(residual, residual, unit), x)
        return State(problem, unit, x, (residual, residual, energy))

    def _advance(self, state: State) -> State:
        residual, direction, energy = state.memory
        unit, energy, noise = state.setup, read(energy), (4 * epsilon(residual)) ** 2
        image = combine((1.0, state.problem.gram(direction)), self._weighted(direction))
        curvature = choose(energy > noise, dot(direction, image, unit), 0.0)
        step = ratio(energy, curvature)
        residual = combine((1.0, residual), (-step, image))
        next_energy = dot(residual, residual, unit)
        beta = ratio(next_energy, choose(energy > noise, energy, 0.0))
        return state._replace(
            x=combine((1.0, state.x), (step, direction)),
            memory=(residual, combine((1.0, residual), (beta, direction)), next_energy),
            converged=next_energy <= noise,
        )

    def _objective(self, state: State) -> Array:
        x = state.x
        penalty = namespace(x).sum(real_product(x, combine(self._weighted(x)))) / 2
        return state.problem.value(x) + penalty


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
