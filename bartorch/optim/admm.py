"""The alternating direction method of multipliers."""

from dataclasses import dataclass
from typing import NamedTuple, final

from bartorch._backends import backend_of, namespace, static, traced
from bartorch._checks import optional, positive
from bartorch._ops.vector import combine, ratio
from bartorch._typing import Array, Scalar
from bartorch.linop import LinearOperator
from bartorch.optim.base import State
from bartorch.optim.problem import Problem, Terms, at_least_one
from bartorch.optim.scalars import carried, choose, dot, epsilon, read
from bartorch.optim.splitting import DEFAULT_TOL, Splitting, SplittingSolver, Unknowns

_RELAXATION = 1.6
_BALANCE = 1.0
_CG_STEPS = 2


class _Memory(NamedTuple):
    auxiliary: Unknowns
    descent: Array  # Aᴴ(y − Ax), kept up to date so that a round need not compute it
    residual: Unknowns  # of the next round's linear system
    z: tuple[Array, ...]
    p: tuple[Array, ...]
    rho: tuple[Scalar, ...]


@final
@dataclass(frozen=True, init=False)
class ADMM(SplittingSolver):
    """Minimises ½‖Ax − y‖² plus any terms."""

    rho: Scalar | None = traced(optional(positive), default=None)
    cg_maxiter: int = static(at_least_one, default=_CG_STEPS)

    def __init__(
        self,
        regularizers: Terms = None,
        *,
        maxiter: int | None = None,
        tol: Scalar = DEFAULT_TOL,
        rho: Scalar | None = None,
        cg_maxiter: int = _CG_STEPS,
    ) -> None:
        self._assign(
            regularizers=regularizers, maxiter=maxiter, tol=tol, rho=rho, cg_maxiter=cg_maxiter
        )

    def _start(self, problem: Problem) -> State:
        descent = problem.first_descent()
        setup, (x, *auxiliary) = self._split(problem, descent)
        zeros = namespace(x).zeros_like
        z = tuple(split.forward((x, *auxiliary)) for split in setup.splits)
        rho = (split.first_rho() if self.rho is None else self.rho for split in setup.splits)
        memory = _Memory(
            tuple(auxiliary),
            descent,
            (descent, *auxiliary),
            z,
            tuple(map(zeros, z)),
            tuple(carried(value, x) for value in rho),
        )
        return State(problem, setup, x, memory)

    def _advance(self, state: State) -> State:
        setup, memory = state.setup, state.memory
        rhos = tuple(map(read, memory.rho))
        unknowns, descent = self._minimise(state, rhos)
        zs, ps, next_rhos, gaps, forces = [], [], [], [], []
        for split, z, p, rho in zip(setup.splits, memory.z, memory.p, rhos, strict=True):
            transformed = split.forward(unknowns)
            v = combine((_RELAXATION, transformed), (1 - _RELAXATION, z), (1 / rho, p))
            z = self._prox(state, split, v, rho)
            p = combine((rho, v), (-rho, z))
            if self.rho is None:
                rho = split.balanced(rho, p, z, _BALANCE)
            gap = combine((1.0, transformed), (-1.0, z))
            zs.append(z)
            ps.append(p)
            next_rhos.append(rho)
            gaps.append(gap)
            forces.append((-1.0, combine((1.0, p), (rho, gap))))
        residual = tuple(combine(*terms) for terms in setup.gather([(1.0, descent)], forces))
        return state._replace(
            x=unknowns[0],
            memory=_Memory(unknowns[1:], descent, residual, tuple(zs), tuple(ps), tuple(next_rhos)),
            converged=self._has_converged(state, residual, gaps),
        )

    def _minimise(self, state: State, rhos: tuple[Scalar, ...]) -> tuple[Unknowns, Array]:
        """Conjugate gradients on AᴴA + Σ ρⱼGⱼᴴGⱼ, from the current unknowns."""
        setup: Splitting = state.setup
        steps = setup.safe_steps(1.0, rhos)
        unit = ratio(1.0, setup.size)
        noise = (100 * epsilon(state.x)) ** 2 * steps[0]

        def step(carry):
            unknowns, descent, residual, direction, last = carry
            energy = sum(t * dot(r, r, unit) for t, r in zip(steps, residual, strict=True))
            clear = energy > noise
            beta = choose(clear, ratio(energy, read(last)), 0.0)
            direction = tuple(
                combine((t, r), (beta, d))
                for t, r, d in zip(steps, residual, direction, strict=True)
            )
            normal = state.problem.gram(direction[0])
            parts = [(rho, s.forward(direction)) for rho, s in zip(rhos, setup.splits, strict=True)]
            image = [combine(*terms) for terms in setup.gather([(1.0, normal)], parts)]
            curvature = sum(dot(d, m, unit) for d, m in zip(direction, image, strict=True))
            alpha = choose(clear, ratio(energy, curvature), 1.0)
            return (
                tuple(
                    combine((1.0, x), (alpha, d)) for x, d in zip(unknowns, direction, strict=True)
                ),
                combine((1.0, descent), (-alpha, normal)),
                tuple(combine((1.0, r), (-alpha, m)) for r, m in zip(residual, image, strict=True)),
                direction,
                choose(clear, energy, 0.0),
            )

        memory = state.memory
        carry = (
            (state.x, *memory.auxiliary),
            memory.descent,
            memory.residual,
            memory.residual,
            carried(0.0, state.x),
        )
        return backend_of(state.x).loop(step, carry, self.cg_maxiter)[:2]


def admm(
    y: Array,
    A: LinearOperator,
    regularizers: Terms = None,
    *,
    x0: Array | None = None,
    maxiter: int | None = None,
    tol: Scalar = DEFAULT_TOL,
    rho: Scalar | None = None,
    cg_maxiter: int = _CG_STEPS,
) -> Array:
    """Minimises ½‖Ax − y‖² plus any terms by `ADMM`."""
    return ADMM(regularizers, maxiter=maxiter, tol=tol, rho=rho, cg_maxiter=cg_maxiter)(y, A, x0)
