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
from bartorch.optim.splitting import DEFAULT_TOL, Splitting, SplittingSolver, Unknowns

_RELAXATION = 1.7
_SIGMA_GAIN = 1.0
_DATA_GAIN = 0.3


class _Memory(NamedTuple):
    auxiliary: Unknowns
    ahead: Unknowns  # extrapolated past the current ones
    data_force: Array  # Aᴴ times the data term's multiplier
    p: tuple[Array, ...]
    sigma: tuple[Scalar, ...]


@final
@dataclass(frozen=True, init=False)
class PRIDU(SplittingSolver):
    """Minimises ½‖Ax − y‖² plus any terms, as penalties gⱼ(Gⱼx), with one AᴴA in each round:

    1. d ← d + α·σ₀/(1 + σ₀)·(Aᴴ(Ax̄ − y) − d).
    2. For each penalty, p ← p + α·σ·(Gx̄ − prox(Gx̄ + p/σ, 1/σ)).
    3. With f = d + Σ Gⱼᴴpⱼ, x̄ ← x − 2τ·f and x ← x − α·τ·f.

    `step=None` gives each penalty its own σ, which follows the solve, and the longest safe τ. A
    `step` sets τ and every σ to √step, which needs step·‖AᴴA + Σ GⱼᴴGⱼ‖ ≤ 1. The rounds stop as
    those of `ADMM` do. α is 1.7, or 1 with a shifting term or a denoiser.
    """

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
        sigma = tuple(carried(split.first_rho(), x) for split in setup.splits)
        memory = _Memory(unknowns[1:], unknowns, zeros(x), p, sigma)
        return State(problem, setup, x, memory)

    def _advance(self, state: State) -> State:
        problem, setup, memory = state.problem, state.setup, state.memory
        alpha = self._relaxation(state, _RELAXATION)
        given = None if self.step_size is None else root(read(carried(self.step_size, state.x)))
        sigmas = self._weights(state, memory.sigma, given)
        on_data = _data_step(setup, sigmas) if given is None else given
        normal = problem.gram(memory.ahead[0])
        lag = combine((1.0, normal), (-1.0, problem.rhs), (-1.0, memory.data_force))
        data_force = combine((1.0, memory.data_force), (alpha * on_data / (1 + on_data), lag))
        ps, next_sigmas, gaps, parts = [], [], [], []
        for split, p, sigma in zip(setup.splits, memory.p, sigmas, strict=True):
            transformed = split.forward(memory.ahead)
            z = self._prox(state, split, combine((1.0, transformed), (1 / sigma, p)), sigma)
            gaps.append(gap := combine((1.0, transformed), (-1.0, z)))
            ps.append(p := combine((1.0, p), (alpha * sigma, gap)))
            if self.step_size is None:
                sigma = self._settled(state, split.balanced(sigma, p, z, _SIGMA_GAIN))
            next_sigmas.append(sigma)
            parts.append((1.0, split.adjoint(p)))
        forces = setup.gather((1.0, data_force), parts)
        steps = (on_data,) * len(forces)
        if self.step_size is None:
            steps = setup.safe_steps(_data_step(setup, next_sigmas), next_sigmas)
        moves = list(zip((state.x, *memory.auxiliary), steps, forces, strict=True))
        x, *auxiliary = (combine((1.0, x), (-alpha * tau, force)) for x, tau, force in moves)
        ahead = tuple(combine((1.0, x), (-2 * tau, force)) for x, tau, force in moves)
        return state._replace(
            x=x,
            memory=_Memory(tuple(auxiliary), ahead, data_force, tuple(ps), tuple(next_sigmas)),
            converged=self._has_converged(state, data_force, (*forces, lag), gaps),
        )

    def _overshoots(self, state: State, move: Array) -> bool | Array:
        if self.step_size is None:
            return False
        images = [state.problem.A(move)]
        images += [split.blocks[0](move) for split in state.setup.splits if split.slots[0] == 0]
        return root(self.step_size) * hypot(map(length, images)) > length(move)


def _data_step(setup: Splitting, sigmas: list[Scalar]) -> Scalar:
    """σ₀. Like momentum, a small one lets a weakly regularized solve take long steps."""
    pairs = zip(sigmas, setup.splits, strict=True)
    return _DATA_GAIN * root(sum((sigma / split.parity for sigma, split in pairs), 0.01))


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
