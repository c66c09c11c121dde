"""The driver that runs any solver, on any backend."""

import math
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from inspect import currentframe
from typing import Any, NamedTuple

from tqdm import tqdm

from bartorch._backends import Value, backend_of, namespace, uncompiled
from bartorch._backends.value import arrays_in
from bartorch._checks import require_same_library, restore_precision
from bartorch._ops.vector import combine, norm
from bartorch._typing import Array, Shape
from bartorch.linop import LinearOperator
from bartorch.optim.problem import Problem, checked_data

# The rounds that a sound solve may spend on long strides away from the data.
_SETTLING_ROUNDS = 15
# The most values, of data, operator and image, for which a start is one compiled program. That
# saves milliseconds, but a larger start could hold up Ctrl-C for seconds in its power iteration.
_BRIEF_START = 2**17


class DivergenceError(ArithmeticError):
    """A solve ran away instead of approaching a minimiser."""


class ConvergenceWarning(UserWarning):
    """A solve that was left to stop by itself ran out of rounds first."""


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

    def without_constants(self) -> "State":
        """The state without its problem and setup, which need not go round a loop."""
        return State(None, None, *self[2:])  # type: ignore[arg-type]

    def resumed(self, later: "State") -> "State":
        """`later`, with this state's problem and setup."""
        return State(*self[:2], *later[2:])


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

    A subclass defines `_start`, `_advance` and `_objective`.
    """

    maxiter: Any

    @uncompiled
    def init(self, y: Array, A: LinearOperator, x0: Array | None = None) -> State:
        """The state before the first round."""
        return self._start(Problem.pose(self._checked(y, A, x0), A, x0, type(self).__name__))

    @uncompiled
    def step(self, state: State) -> State:
        """The state one round later."""
        return self._advance(state)._replace(iteration=state.iteration + 1)

    def output(self, state: State) -> Array:
        """The image that a state stands for."""
        return state.x

    def objective(self, state: State) -> Array:
        """½‖Ax − y‖² plus the terms."""
        return self._objective(state)

    def __call__(self, y: Array, A: LinearOperator, x0: Array | None = None) -> Array:
        """The image that minimises ½‖Ax − y‖² plus the terms, from `x0` or zeros."""
        return self.solve(y, A, x0).x

    @uncompiled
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
        run = _run_with_history if history else _run
        if not backend.is_concrete(data):
            return self._conclude(backend.compile(run)(self, data, A, x0), y)
        with backend.interruptible():
            if not progress:
                return self._conclude(run(self, data, A, x0), y)
            with tqdm(total=self._rounds(A.ishape), desc=type(self).__name__, leave=False) as bar:
                return self._conclude(run(self, data, A, x0, bar.update), y)

    def _start(self, problem: Problem) -> State:
        raise NotImplementedError

    def _advance(self, state: State) -> State:
        raise NotImplementedError

    def _objective(self, state: State) -> Array:
        raise NotImplementedError

    def _rounds(self, shape: Shape) -> int:
        """The most rounds that a solve for an image of this shape runs."""
        return self.maxiter

    def _stops_early(self, shape: Shape) -> bool:
        """Whether `_advance` ever sets `converged`."""
        return False

    def _must_converge(self, shape: Shape) -> bool:
        """Whether the caller counts on `converged`, not having chosen a number of rounds."""
        return False

    def _overshoots(self, state: State, move: Array) -> bool | Array:
        """Whether the caller's step is too long for the problem's curvature along `move`."""
        return False

    def _checked(self, y: Array, A: LinearOperator, x0: Array | None) -> Array:
        owner = type(self).__name__
        y = checked_data(y, A, owner)
        for name, argument in (("A", A), ("x0", x0), ("a weight or step", self)):
            for array in arrays_in(argument):
                require_same_library(array, y, owner, name)
        return y

    def _conclude(self, solution: Solution, y: Array) -> Solution:
        """Gives an eager solve's status as Python values, and raises if it diverged."""
        backend = backend_of(solution.x)
        if not backend.is_concrete(solution.diverged):
            return solution._replace(x=restore_precision(solution.x, y))
        rounds = int(solution.iterations)
        if solution.diverged:
            raise DivergenceError(
                f"{type(self).__name__} diverged within {rounds} rounds. Leave the step at None, "
                "which is safe, and check that A.adjoint is the adjoint of A (linop.dot_test)"
            )
        if not solution.converged and self._must_converge(solution.x.shape):
            warnings.warn(
                f"{type(self).__name__} had not converged after {rounds} rounds. Set maxiter, "
                "either higher or to accept that many, or loosen tol",
                ConvergenceWarning,
                stacklevel=_callers_level(),
            )
        history = None if solution.history is None else solution.history[:rounds]
        x = restore_precision(solution.x, y)
        return Solution(x, rounds, bool(solution.converged), False, history)


def _callers_level() -> int:
    """The `stacklevel` of the first frame outside this package, however the solve was reached."""
    modules = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(currentframe())
    )
    return next((n for n, name in enumerate(modules) if not name.startswith("bartorch.")), 1)


class _Carry(NamedTuple):
    state: State  # without its constants
    trail: tuple[Array, Array]  # the images one and two rounds earlier
    history: Array | None


@dataclass(frozen=True)
class _Round(Value):
    """A round with all that it reads, so that one compiled program serves every like solve."""

    solver: Solver
    first: State

    def __call__(self, carry: _Carry) -> _Carry:
        state, history = self.solver.step(self.first.resumed(carry.state)), carry.history
        if history is not None:
            backend = backend_of(history)
            rounds = backend.xp.arange(history.shape[0], device=backend.device(history))
            value = self.solver.objective(state)
            history = backend.xp.where(rounds == carry.state.iteration, value, history)
        return _Carry(state.without_constants(), (carry.state.x, carry.trail[0]), history)


def _run(
    solver: Solver,
    y: Array,
    A: LinearOperator,
    x0: Array | None,
    report: Callable[[int], object] | None = None,
    *,
    record: bool = False,
) -> Solution:
    """A solve in stages. Unless it is traced as a whole, Ctrl-C can get between them."""
    backend, limit, history = backend_of(y), solver._rounds(A.ishape), None
    with backend.quiet():
        first = _first_state(solver, y, A, x0)
        if record:
            real = backend.real_dtypes[first.x.dtype]
            history = backend.xp.full((limit,), math.nan, dtype=real, device=backend.device(y))
        step = _Round(solver, first)
        carry = _Carry(first.without_constants(), (first.x, first.x), history)
        finished = _has_converged if solver._stops_early(A.ishape) else None
        return backend.compile(_finish)(step, backend.loop(step, carry, limit, finished, report))


def _run_with_history(*arguments: Any) -> Solution:
    return _run(*arguments, record=True)


def _first_state(solver: Solver, y: Array, A: LinearOperator, x0: Array | None) -> State:
    backend = backend_of(y)
    problem = backend.compile(_pose)(solver, y, A, x0)._replace(y=y, A=A)
    shapes = (A.ishape, *(array.shape for array in arrays_in((y, A))))
    if sum(map(math.prod, shapes)) > _BRIEF_START:
        return solver._start(problem)
    first = backend.compile(_brief_start)(solver, problem)
    return first._replace(problem=first.problem or problem)


# These two leave out what they were given, which a compiled program would return as copies.


def _pose(solver: Solver, y: Array, A: LinearOperator, x0: Array | None) -> Any:
    return Problem.pose(y, A, x0, type(solver).__name__)._replace(y=None, A=None)  # type: ignore[arg-type]


def _brief_start(solver: Solver, problem: Problem) -> Any:
    first = solver._start(problem)
    return first._replace(problem=None) if first.problem is problem else first  # type: ignore[arg-type]


def _has_converged(carry: _Carry) -> bool | Array:
    return carry.state.converged


def _finish(step: _Round, carry: _Carry) -> Solution:
    last, xp = step.first.resumed(carry.state), namespace(carry.state.x)
    diverged = _has_diverged(step.solver, last, *carry.trail)
    x = step.solver.output(last)
    x = xp.where(diverged, xp.full_like(x, math.nan), x)
    return Solution(x, last.iteration, last.converged & ~diverged, diverged, carry.history)


def _has_diverged(solver: Solver, state: State, previous: Array, before: Array) -> Array:
    """Whether the image is not finite, or still takes long strides that have an ill cause.

    The cause is either a step too long to be stable, or a fit far worse than at the start. A
    constraint can force a poor fit on a sound solve, but that solve soon comes to rest.
    """
    xp, problem = namespace(state.x), state.problem
    move = combine((1.0, state.x), (-1.0, previous))
    size, stride = norm(state.x), norm(move)
    restless = (stride > 0.01 * size) & (
        stride > 0.99 * norm(combine((1.0, previous), (-1.0, before)))
    )
    broken = ~xp.isfinite(size)
    if backend_of(size).is_on_host(restless) and not restless:
        return broken
    start = norm(problem.y)
    if problem.x0 is not None:
        start = xp.maximum(start, problem.misfit(problem.x0))
    worse = problem.misfit(state.x) > 2 * start
    overshoots = solver._overshoots(state, move)
    unstable = overshoots & (worse | (state.iteration > 2))
    return broken | (restless & (unstable | (worse & (state.iteration >= _SETTLING_ROUNDS))))
