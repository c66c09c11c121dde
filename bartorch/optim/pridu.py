"""The primal-dual method of Chambolle and Pock."""

from dataclasses import dataclass
from typing import NamedTuple, final

from bartorch._backends import namespace, traced
from bartorch._checks import optional, positive
from bartorch._ops.vector import combine
from bartorch._typing import Array, Scalar
from bartorch.linop import LinearOperator
from bartorch.optim.base import State
from bartorch.optim.problem import Problem, Terms
from bartorch.optim.scalars import carried, hypot, length, read, root
from bartorch.optim.splitting import DEFAULT_TOL, SplittingSolver, Unknowns

_BALANCE = 1.0
_DATA = 0.3


class _Memory(NamedTuple):
    auxiliary: Unknowns
    ahead: Unknowns  # extrapolated past the current ones
    data_force: Array  # Aᴴ times the data term's multiplier
    p: tuple[Array, ...]
    sigma: tuple[Scalar, ...]


@final
@dataclass(frozen=True, init=False)
class PRIDU(SplittingSolver):
    """Minimises ½‖Ax − y‖² plus any terms."""

    step_size: Scalar | None = traced(optional(positive), argument="step", default=None)

    def __init__(
        self,
        regularizers: Terms = None,
        *,
        maxiter: int | None = None,
        tol: Scalar = DEFAULT_TOL,
        step: Scalar | None = None,
    ) -> None:
        self._assign(regularizers=regularizers, maxiter=maxiter, tol=tol, step_size=step)

    def _start(self, problem: Problem) -> State:
        setup, unknowns = self._split(problem, problem.first_descent())
        x, zeros = unknowns[0], namespace(problem.start).zeros_like
        p = tuple(zeros(split.forward(unknowns)) for split in setup.splits)
        sigma = (
            split.first_rho() if self.step_size is None else root(self.step_size)
            for split in setup.splits
        )
        memory = _Memory(unknowns[1:], unknowns, zeros(x), p, tuple(carried(s, x) for s in sigma))
        return State(problem, setup, x, memory)

    def _steps(self, state: State, sigmas: tuple[Scalar, ...]) -> tuple[Scalar, tuple[Scalar, ...]]:
        """The dual step of the data term, and the primal step of each unknown."""
        if self.step_size is not None:
            return root(self.step_size), (root(self.step_size),) * len(state.memory.ahead)
        stiffness = sum(
            (s / split.parity for s, split in zip(sigmas, state.setup.splits, strict=True)), 0.01
        )
        on_data = _DATA * root(stiffness)
        return on_data, state.setup.safe_steps(on_data, sigmas)

    def _advance(self, state: State) -> State:
        problem, setup, memory = state.problem, state.setup, state.memory
        sigmas = tuple(map(read, memory.sigma))
        on_data, steps = self._steps(state, sigmas)
        share, normal = on_data / (1 + on_data), problem.gram(memory.ahead[0])
        data_force = combine((1 - share, memory.data_force), (share, normal), (-share, problem.rhs))
        ps, next_sigmas, gaps = [], [], []
        for split, p, sigma in zip(setup.splits, memory.p, sigmas, strict=True):
            transformed = split.forward(memory.ahead)
            v = combine((1.0, transformed), (1 / sigma, p))
            z = self._prox(state, split, v, sigma)
            p = combine((sigma, v), (-sigma, z))
            ps.append(p)
            next_sigmas.append(
                split.balanced(sigma, p, z, _BALANCE) if self.step_size is None else sigma
            )
            gaps.append(combine((1.0, transformed), (-1.0, z)))
        forces = [combine(*t) for t in setup.gather([(1.0, data_force)], [(1.0, p) for p in ps])]
        moves = list(zip((state.x, *memory.auxiliary), steps, forces, strict=True))
        x, *auxiliary = (combine((1.0, x), (-step, force)) for x, step, force in moves)
        ahead = tuple(combine((1.0, x), (-2 * step, force)) for x, step, force in moves)
        lag = combine((1.0, normal), (-1.0, problem.rhs), (-1.0, data_force))
        return state._replace(
            x=x,
            memory=_Memory(tuple(auxiliary), ahead, data_force, tuple(ps), tuple(next_sigmas)),
            converged=self._has_converged(state, [*forces, lag], gaps),
        )

    def _overshoots(self, state: State, move: Array) -> bool | Array:
        if self.step_size is None:
            return False
        images = [state.problem.A(move)]
        images += [split.blocks[0](move) for split in state.setup.splits if split.slots[0] == 0]
        return root(self.step_size) * hypot(map(length, images)) > length(move)


def pridu(
    y: Array,
    A: LinearOperator,
    regularizers: Terms = None,
    *,
    x0: Array | None = None,
    maxiter: int | None = None,
    tol: Scalar = DEFAULT_TOL,
    step: Scalar | None = None,
) -> Array:
    """Minimises ½‖Ax − y‖² plus any terms by `PRIDU`."""
    return PRIDU(regularizers, maxiter=maxiter, tol=tol, step=step)(y, A, x0)
