"""IST and FISTA: a gradient step on the data term, then the prox."""

from dataclasses import dataclass
from typing import ClassVar, final

from bartorch._backends import static, traced
from bartorch._checks import integer, optional, positive
from bartorch._ops.vector import combine
from bartorch._typing import Array, Scalar
from bartorch.linop import LinearOperator
from bartorch.optim.base import Solver, State
from bartorch.optim.problem import Problem, Terms, as_terms
from bartorch.optim.scalars import length, read, root
from bartorch.priors import Regularizer

_SAFE_FRACTION = 0.95


@dataclass(frozen=True, init=False)
class _ProximalGradient(Solver):
    regularizers: tuple[Regularizer, ...] = traced(as_terms)
    maxiter: int = static(integer, default=30)
    step_size: Scalar | None = traced(optional(positive), argument="step", default=None)
    #: The step·‖AᴴA‖ beyond which the rounds are unstable.
    _stable_step: ClassVar[float]

    def __init__(
        self, regularizers: Terms = None, *, maxiter: int = 30, step: Scalar | None = None
    ) -> None:
        self._assign(regularizers=regularizers, maxiter=maxiter, step_size=step)
        if len(self.regularizers) > 1:
            raise ValueError(
                f"{type(self).__name__} takes one term, but got {len(self.regularizers)}; "
                "use ADMM or PRIDU (optim.admm, optim.pridu)"
            )

    def _start(self, problem: Problem) -> State:
        for term in self.regularizers:
            if not term.transform_is_identity(problem.A.ishape):
                raise ValueError(
                    f"{type(self).__name__} cannot take {term!r}, whose prox acts on a transform "
                    "of the image; use ADMM or PRIDU (optim.admm, optim.pridu)"
                )
        step = (
            _SAFE_FRACTION / problem.lipschitz() if self.step_size is None else read(self.step_size)
        )
        return State(problem, setup=step, x=self._prox(problem.start, step, 0))

    def _descend(self, state: State, point: Array) -> Array:
        problem = state.problem
        step = state.setup if self.step_size is None else read(self.step_size)
        moved = combine((1.0, point), (step, problem.rhs), (-step, problem.gram(point)))
        return self._prox(moved, step, state.iteration + 1)

    def _prox(self, x: Array, step: Scalar, iteration: int | Array) -> Array:
        for term in self.regularizers:
            x = term.attached().prox(x, step, image_shape=x.shape, iteration=iteration)
        return x

    def _objective(self, state: State) -> Array:
        return sum((term(state.x) for term in self.regularizers), state.problem.value(state.x))

    def _overshoots(self, state: State, move: Array) -> bool | Array:
        if self.step_size is None:
            return False
        return root(state.setup / self._stable_step) * length(state.problem.A(move)) > length(move)


@final
class IST(_ProximalGradient):
    """Iterative soft thresholding: x ← prox(x + step·Aᴴ(y − Ax)), `maxiter` times, as in BART.

    It takes at most one term, whose transform is the identity. `step=None` is 0.95/‖AᴴA‖.
    """

    _stable_step = 2.0

    def _advance(self, state: State) -> State:
        return state._replace(x=self._descend(state, state.x))


@final
class FISTA(_ProximalGradient):
    """IST with Nesterov's momentum, as in BART. It takes the same terms and settings."""

    _stable_step = 4 / 3

    def _start(self, problem: Problem) -> State:
        state = super()._start(problem)
        return state._replace(memory=(state.x, 1.0))

    def _advance(self, state: State) -> State:
        previous, theta = state.memory
        next_theta = (1 + (1 + 4 * theta**2) ** 0.5) / 2
        momentum = (theta - 1) / next_theta
        ahead = combine((1 + momentum, state.x), (-momentum, previous))
        return state._replace(x=self._descend(state, ahead), memory=(state.x, next_theta))


def ist(
    y: Array,
    A: LinearOperator,
    regularizers: Terms = None,
    *,
    x0: Array | None = None,
    maxiter: int = 30,
    step: Scalar | None = None,
) -> Array:
    """Minimises ½‖Ax − y‖² plus one term by `IST`."""
    return IST(regularizers, maxiter=maxiter, step=step)(y, A, x0)


def fista(
    y: Array,
    A: LinearOperator,
    regularizers: Terms = None,
    *,
    x0: Array | None = None,
    maxiter: int = 30,
    step: Scalar | None = None,
) -> Array:
    """Minimises ½‖Ax − y‖² plus one term by `FISTA`."""
    return FISTA(regularizers, maxiter=maxiter, step=step)(y, A, x0)
