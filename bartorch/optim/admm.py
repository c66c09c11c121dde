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
from bartorch.optim.splitting import DEFAULT_TOL, SplittingSolver, Unknowns

_RELAXATION = 1.5
_RHO_GAIN = 1.5
_CG_STEPS = 2


class _Search(NamedTuple):
    """Conjugate gradients between two steps."""

    unknowns: Unknowns
    descent: Array
    residual: Unknowns
    direction: Unknowns
    energy: Scalar  # of the previous residual, or 0 to start afresh


class _Memory(NamedTuple):
    auxiliary: Unknowns
    descent: Array  # Aᴴ(y − Ax), kept up to date so that a round need not compute it
    z: tuple[Array, ...]
    gap: tuple[Array, ...]  # GX − z
    p: tuple[Array, ...]
    rho: tuple[Scalar, ...]


@final
@dataclass(frozen=True, init=False)
class ADMM(SplittingSolver):
    """Minimises ½‖Ax − y‖² plus any terms, as penalties gⱼ(Gⱼx). A round is

    1. `cg_maxiter` steps of conjugate gradients, from the current x, on
       (AᴴA + Σ ρⱼGⱼᴴGⱼ)x = Aᴴy + Σ Gⱼᴴ(ρⱼzⱼ − pⱼ). Each applies AᴴA once, and nothing else does.
    2. For each penalty, v = α·Gx + (1 − α)·z + p/ρ, z ← prox(v, 1/ρ) and p ← ρ·(v − z).

    `rho=None` gives each penalty its own ρ, which follows the solve. The rounds stop at `tol`, or
    after `maxiter`; None is 1000, with a warning if they do not suffice. With a shifting term or a
    denoiser all `maxiter` rounds run, None is 100, and α is 1 rather than 1.5.
    """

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
        z = tuple(split.forward((x, *auxiliary)) for split in setup.splits)
        zeros = tuple(map(namespace(x).zeros_like, z))
        rho = tuple(carried(split.first_rho(), x) for split in setup.splits)
        return State(problem, setup, x, _Memory(tuple(auxiliary), descent, z, zeros, zeros, rho))

    def _advance(self, state: State) -> State:
        setup, memory, alpha = state.setup, state.memory, self._relaxation(state, _RELAXATION)
        rhos = self._weights(state, memory.rho, self.rho)
        forces = (
            (-1.0, split.adjoint(combine((1.0, p), (rho, gap))))
            for split, p, rho, gap in zip(setup.splits, memory.p, rhos, memory.gap, strict=True)
        )
        residual = setup.gather((1.0, memory.descent), forces)
        # This judges the previous round, and before the first no term has had its say.
        converged = self._has_converged(state, memory.descent, residual, memory.gap)
        unknowns, descent, *_ = _minimise(state, rhos, residual, self.cg_maxiter)
        zs, gaps, ps, next_rhos = [], [], [], []
        for split, z, p, rho in zip(setup.splits, memory.z, memory.p, rhos, strict=True):
            transformed = split.forward(unknowns)
            v = combine((alpha, transformed), (1 - alpha, z), (1 / rho, p))
            zs.append(z := self._prox(state, split, v, rho))
            gaps.append(combine((1.0, transformed), (-1.0, z)))
            ps.append(p := combine((rho, v), (-rho, z)))
            if self.rho is None:
                rho = self._settled(state, split.balanced(rho, p, z, _RHO_GAIN))
            next_rhos.append(rho)
        return state._replace(
            x=unknowns[0],
            memory=_Memory(
                unknowns[1:], descent, tuple(zs), tuple(gaps), tuple(ps), tuple(next_rhos)
            ),
            converged=converged & (state.iteration > 0),
        )


def _minimise(state: State, rhos: list[Scalar], residual: Unknowns, count: int) -> _Search:
    """`count` steps on a round's linear system, preconditioned by a safe step for each unknown."""
    setup, memory = state.setup, state.memory
    steps, unit = setup.safe_steps(1.0, rhos), 1 / setup.size
    noise = (32 * epsilon(state.x)) ** 2 * steps[0]

    def improve(search: _Search) -> _Search:
        energy = sum(t * dot(r, r, unit) for t, r in zip(steps, search.residual, strict=True))
        # Coefficients fitted to rounding error would make a derivative grow without bound, so from
        # there on this is gradient descent with the safe steps.
        is_clear = energy > noise
        beta = ratio(energy, choose(is_clear, read(search.energy), 0.0))
        direction = tuple(
            combine((t, r), (beta, d))
            for t, r, d in zip(steps, search.residual, search.direction, strict=True)
        )
        on_data = state.problem.gram(direction[0])
        on_terms = zip(rhos, (split.normal(direction) for split in setup.splits), strict=True)
        image = setup.gather((1.0, on_data), on_terms)
        curvature = sum(dot(d, m, unit) for d, m in zip(direction, image, strict=True))
        stride = choose(is_clear, ratio(energy, choose(is_clear, curvature, 0.0)), 1.0)
        return _Search(
            _moved(search.unknowns, stride, direction),
            combine((1.0, search.descent), (-stride, on_data)),
            _moved(search.residual, -stride, image),
            direction,
            choose(is_clear, energy, 0.0),
        )

    unknowns = (state.x, *memory.auxiliary)
    first = _Search(unknowns, memory.descent, residual, residual, carried(0.0, state.x))
    return backend_of(state.x).loop(improve, first, count)


def _moved(unknowns: Unknowns, stride: Scalar, direction: Unknowns) -> Unknowns:
    return tuple(combine((1.0, x), (stride, d)) for x, d in zip(unknowns, direction, strict=True))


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
