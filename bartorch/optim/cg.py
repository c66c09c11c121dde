"""Conjugate gradients on the normal equations."""

from dataclasses import KW_ONLY, dataclass
from typing import final

from bartorch._backends import backend_of, namespace, static, traced
from bartorch._checks import integer, nonnegative, threshold_for
from bartorch._ops.arrays import real_product
from bartorch._ops.guard import variation
from bartorch._ops.noise import unit_noise
from bartorch._ops.vector import combine, ratio
from bartorch._typing import Array, Scalar, Shape
from bartorch.linop import LinearOperator
from bartorch.optim.base import Solver, State
from bartorch.optim.problem import Problem
from bartorch.optim.scalars import carried, choose, constant, dot, epsilon, length, read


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

    def _system(self, problem: Problem, x: Array) -> Array:
        """(AᴴA + lambda_)x."""
        return combine((1.0, problem.gram(x)), self._weighted(x))

    def _start(self, problem: Problem) -> State:
        x = problem.start
        residual = combine((1.0, problem.first_descent()), self._weighted(-x))
        return _begin(problem, x, residual, problem.size(residual))

    def _advance(self, state: State) -> State:
        residual, direction, energy = state.memory
        energy, noise = read(energy), _noise_energy(residual)
        image = self._system(state.problem, direction)
        curvature = choose(energy > noise, dot(direction, image, 1.0), 0.0)
        # A quotient's derivative squares the divisor, which has the size of A squared already.
        gain = ratio(1.0, constant(curvature))
        step = ratio(energy, gain * curvature) * gain
        residual = combine((1.0, residual), (-step, image))
        next_energy = dot(residual, residual, 1.0)
        beta = ratio(next_energy, choose(energy > noise, energy, 0.0))
        return state._replace(
            x=combine((1.0, state.x), (step * state.setup, direction)),
            memory=(residual, combine((1.0, residual), (beta, direction)), next_energy),
            converged=next_energy <= noise,
        )

    def output(self, state: State) -> Array:
        """The image, which has the minimiser's derivative once the solve has converged.

        Rounds end early on data that reach few of the system's eigenvalues, and their derivative
        knows nothing of the others. What it lacks is the solution for the residual's derivative,
        which up to `maxiter` more rounds carry along on noise, since that reaches them all.
        """
        backend, problem, residual = backend_of(state.x), state.problem, state.memory[0]
        unfinished = state.memory[2] > _noise_energy(residual)
        if backend.is_plain(residual) or backend.verdict(unfinished):
            return state.x
        response = self._system(problem, unit_noise(residual.shape, residual))
        gain = constant(length(response))
        probe = combine((ratio(1.0, gain), response))
        # The noise is faint, so that its own derivative in A is lost in the image's rounding error.
        # Zero data have no unit to be faint in, and take that of an image of norm 1.
        is_zero = (length(problem.rhs) == 0) & (gain > 0)
        faint = epsilon(residual) * choose(is_zero, carried(gain, residual), 1.0)
        moved = combine((1.0, probe), (1 / faint, variation(residual)))
        second = _begin(problem, backend.xp.zeros_like(residual), moved, 1.0)
        solved = backend.loop(
            lambda current: self._advance(second.resumed(current)).without_constants(),
            second._replace(converged=unfinished).without_constants(),
            self.maxiter,
            lambda current: current.converged,
        )
        return combine((1.0, state.x), (faint * state.setup, variation(solved.x)))

    def _objective(self, state: State) -> Array:
        x = state.x
        penalty = namespace(x).sum(real_product(x, combine(self._weighted(x)))) / 2
        return state.problem.value(x) + penalty


def _noise_energy(residual: Array) -> float:
    return (4 * epsilon(residual)) ** 2


def _begin(problem: Problem, x: Array, residual: Array, unit: Scalar) -> State:
    """The residual is kept in this unit, so that data and operators of any size stay in range."""
    residual = combine((1 / unit, residual))
    return State(problem, unit, x, (residual, residual, carried(dot(residual, residual, 1.0), x)))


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
