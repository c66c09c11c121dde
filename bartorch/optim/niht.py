"""Normalised iterative hard thresholding, after Blumensath and Davies."""

from dataclasses import dataclass
from typing import NamedTuple, final

from bartorch._backends import backend_of, static, traced
from bartorch._checks import integer
from bartorch._ops.vector import combine, ratio
from bartorch._typing import Array, Scalar
from bartorch.linop import LinearOperator
from bartorch.optim.base import Solver, State
from bartorch.optim.problem import Problem, Terms, as_terms
from bartorch.optim.scalars import carried, choose, dot, epsilon, length, read
from bartorch.priors import Regularizer

_MOST_HALVINGS = 10


class _Trial(NamedTuple):
    """A step's outcome, and the step to try next if it was not `accepted`."""

    step: Scalar
    accepted: bool | Array
    x: Array
    descent: Array  # Aᴴ(y − Ax)
    unthresholded: Array  # whose largest coefficients are the support of x


@final
@dataclass(frozen=True, init=False)
class NIHT(Solver):
    """Minimises ½‖Ax − y‖² under one sparsity constraint, `ImageNIHT` or `WaveletNIHT`.

    A round is x ← prox(x + μ·g) with g = Aᴴ(y − Ax). The step is μ = ‖s‖²/‖As‖², where s is g on
    the support of x, and is halved until μ·‖AΔ‖² ≤ ‖Δ‖² for the move Δ that it gives.
    """

    regularizers: tuple[Regularizer, ...] = traced(as_terms)
    maxiter: int = static(integer, default=30)

    def __init__(self, regularizers: Terms, *, maxiter: int = 30) -> None:
        self._assign(regularizers=regularizers, maxiter=maxiter)

    def _start(self, problem: Problem) -> State:
        if not is_sparsity_constraint(self.regularizers, problem.start.shape):
            raise ValueError(
                f"NIHT takes one sparsity constraint, ImageNIHT or WaveletNIHT, but got "
                f"{list(self.regularizers)}; use ADMM or PRIDU (optim.admm, optim.pridu)"
            )
        descent = problem.first_descent()
        step = _line_search(problem, descent)
        unthresholded = combine((1.0, problem.start), (step, descent))
        x = self._threshold(problem.start, 0)
        descent = descent if problem.x0 is None else problem.descent(x)
        return State(problem, None, x, (descent, unthresholded))

    def _advance(self, state: State) -> State:
        problem, (descent, unthresholded) = state.problem, state.memory
        function = self.regularizers[0].build(state.x.shape).penalties[0].function
        on_support = function.restrict(descent, unthresholded, state.iteration)
        # Where x is the best image on its support, only a change of support can improve on it.
        exhausted = length(on_support) <= 100 * epsilon(descent) * length(problem.rhs)
        along = combine((1.0, on_support), (choose(exhausted, carried(1.0, descent), 0.0), descent))

        def attempt(trial: _Trial) -> _Trial:
            step = read(trial.step)
            moved = combine((1.0, state.x), (step, descent))
            x = self._threshold(moved, state.iteration)
            move = combine((1.0, x), (-1.0, state.x))
            change, unit = problem.gram(move), ratio(1.0, length(move))
            accepted = step * dot(move, change, unit) <= 1.001
            return _Trial(step / 2, accepted, x, combine((1.0, descent), (-1.0, change)), moved)

        step = carried(_line_search(problem, along), descent)
        trial = backend_of(descent).loop(
            attempt,
            _Trial(step, False, state.x, descent, unthresholded),
            1 + _MOST_HALVINGS,
            lambda trial: trial.accepted,
        )
        return state._replace(x=trial.x, memory=(trial.descent, trial.unthresholded))

    def _threshold(self, x: Array, iteration: int | Array) -> Array:
        return self.regularizers[0].attached().prox(x, iteration=iteration)

    def _objective(self, state: State) -> Array:
        return state.problem.value(state.x)


def is_sparsity_constraint(terms: tuple[Regularizer, ...], shape: tuple[int, ...]) -> bool:
    """Whether the terms are one sparsity constraint on the image."""
    plans = [term.build(shape) for term in terms]
    alone = len(plans) == 1 and plans[0].is_identity
    return alone and plans[0].penalties[0].function.is_sparsity_constraint


def _line_search(problem: Problem, direction: Array) -> Scalar:
    """‖d‖²/‖Ad‖², or 0 if Ad is 0."""
    unit = combine((ratio(1.0, length(direction)), direction))
    return ratio(1.0, dot(unit, problem.gram(unit), 1.0))


def niht(
    y: Array,
    A: LinearOperator,
    regularizers: Terms,
    *,
    x0: Array | None = None,
    maxiter: int = 30,
) -> Array:
    """Minimises ½‖Ax − y‖² under one sparsity constraint by `NIHT`."""
    return NIHT(regularizers, maxiter=maxiter)(y, A, x0)
