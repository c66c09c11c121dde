"""The driver that runs any solver, on any backend."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from tqdm import tqdm

from bartorch._backends import Value, backend_of, namespace
from bartorch._backends.value import arrays_in
from bartorch._checks import require_same_library, restore_precision
from bartorch._ops.vector import combine, norm
from bartorch._typing import Array
from bartorch.linop import LinearOperator
from bartorch.optim.problem import Problem, checked_data


class DivergenceError(ArithmeticError):
    """A solve ran away instead of approaching a minimiser."""


class State(NamedTuple):
    """A solve between two rounds."""

    problem: Problem
    #: What the solver worked out at the start and keeps, such as its step.
    setup: Any
    #: The current image.
    x: Array
    #: The solver's other variables.
    memory: Any = ()
    iteration: int | Array = 0
    converged: bool | Array = False


class Solution(NamedTuple):
    """A solve's image and how it went. Under a trace, all of these are arrays."""

    x: Array
    #: The number of rounds run.
    iterations: int | Array
    #: Whether the solver's stopping rule was met; never, for a solver that has none.
    converged: bool | Array
    #: Whether the solve ran away, and `x` is NaN. An eager solve raises instead.
    diverged: bool | Array
    #: On request, the objective after each round. Under a trace, rounds not run give NaN.
    history: Array | None


class Solver(Value):
    """Immutable settings with pure `init`, `step` and `output`, which you may loop yourself.

    A subclass defines `_start`, `_advance` and `_penalty`.
    """

    maxiter: int
    #: Whether `_advance` ever sets `converged`.
    _stops_early = False

    def init(self, y: Array, A: LinearOperator, x0: Array | None = None) -> State:
        """The state before the first round."""
        return self._start(Problem.pose(self._checked(y, A, x0), A, x0, type(self).__name__))

    def step(self, state: State) -> State:
        """The state one round later."""
        return self._advance(state)._replace(iteration=state.iteration + 1)

    def output(self, state: State) -> Array:
        """The image that a state stands for."""
        return state.x

    def objective(self, state: State) -> Array:
        """½‖Ax − y‖² plus the terms."""
        return state.problem.misfit(state.x) ** 2 / 2 + self._penalty(state)

    def __call__(self, y: Array, A: LinearOperator, x0: Array | None = None) -> Array:
        """The image that minimises ½‖Ax − y‖² plus the terms, from `x0` or zeros."""
        return self.solve(y, A, x0).x

    def solve(
        self,
        y: Array,
        A: LinearOperator,
        x0: Array | None = None,
        *,
        history: bool = False,
        progress: bool = False,
    ) -> Solution:
        """Like a call, but with the solve's status; `progress` shows a bar on standard error."""
        data = self._checked(y, A, x0)
        backend = backend_of(data)
        run = backend.compile(_run_with_history if history else _run)
        if progress and backend.is_concrete(data):
            with tqdm(total=self.maxiter, desc=type(self).__name__, leave=False) as bar:
                return self._conclude(run(self, data, A, x0, bar.update), y)
        return self._conclude(run(self, data, A, x0), y)

    def _start(self, problem: Problem) -> State:
        raise NotImplementedError

    def _advance(self, state: State) -> State:
        raise NotImplementedError

    def _penalty(self, state: State) -> Array | float:
        raise NotImplementedError

    def _checked(self, y: Array, A: LinearOperator, x0: Array | None) -> Array:
        owner = type(self).__name__
        y = checked_data(y, A, owner)
        for name, argument in (("A", A), ("x0", x0), ("a weight or step", self)):
            for array in arrays_in(argument):
                require_same_library(array, y, owner, name)
        return y

    def _conclude(self, solution: Solution, y: Array) -> Solution:
        """Gives an eager solve's status as Python values, and raises if it diverged."""
        solution = solution._replace(x=restore_precision(solution.x, y))
        if not backend_of(solution.x).is_concrete(solution.diverged):
            return solution
        rounds = int(solution.iterations)
        if solution.diverged:
            raise DivergenceError(
                f"{type(self).__name__} diverged within {rounds} rounds. Leave the step at None, "
                "which is safe, and check that A.adjoint is the adjoint of A (linop.dot_test)"
            )
        history = None if solution.history is None else solution.history[:rounds]
        return Solution(solution.x, rounds, bool(solution.converged), False, history)


class _Carry(NamedTuple):
    state: State  # without its constant parts, which need not go round the loop
    previous: Array
    history: Array | None


def _run(
    solver: Solver,
    y: Array,
    A: LinearOperator,
    x0: Array | None,
    on_round: Callable[[], object] | None = None,
    *,
    record: bool = False,
) -> Solution:
    backend, xp = backend_of(y), namespace(y)
    first = solver._start(Problem.pose(y, A, x0, type(solver).__name__))
    rounds = xp.arange(solver.maxiter, device=backend.device(y)) if record else None

    def without_constants(state: State) -> State:
        return State(None, None, *state[2:])  # type: ignore[arg-type]

    def advance(carry: _Carry) -> _Carry:
        state = solver.step(State(*first[:2], *carry.state[2:]))
        history = carry.history
        if history is not None:
            history = xp.where(rounds == carry.state.iteration, solver.objective(state), history)
        if on_round is not None:
            backend.notify(on_round)
        return _Carry(without_constants(state), carry.state.x, history)

    blank = (
        None
        if rounds is None
        else xp.full_like(rounds, math.nan, dtype=backend.real_dtypes[first.x.dtype])
    )
    with backend.quiet():
        last, previous, history = backend.loop(
            advance,
            _Carry(without_constants(first), first.x, blank),
            solver.maxiter,
            (lambda carry: carry.state.converged) if solver._stops_early else None,
        )
        diverged = _has_diverged(first, last.x, previous)
    x = xp.where(diverged, xp.full_like(last.x, math.nan), last.x)
    return Solution(x, last.iteration, last.converged, diverged, history)


def _run_with_history(*arguments: Any) -> Solution:
    return _run(*arguments, record=True)


def _has_diverged(first: State, x: Array, previous: Array) -> Array:
    """Whether `x` is not finite, or fits the data far worse than at the start and is still moving.

    A constraint can force a poor fit on a sound solve, but that solve comes to rest.
    """
    xp, problem = namespace(x), first.problem
    misfit = problem.misfit(x)
    worse = misfit > 2 * xp.maximum(norm(problem.y), problem.misfit(first.x))
    moving = norm(combine((1.0, x), (-1.0, previous))) > 0.5 * norm(x)
    return ~xp.isfinite(misfit) | (worse & moving)
