"""What ADMM and PRIDU share: any terms, as penalties gⱼ(GⱼX) on the image and auxiliaries X.

Each penalty has a variable z that stands for GX, a multiplier p in the subdifferential of g at z,
and a weight ρ that ties z to GX.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, final

from bartorch._backends import Value, backend_of, static, traced
from bartorch._checks import integer, nonnegative, optional
from bartorch._ops.vector import combine, ratio
from bartorch._typing import Array, Scalar, Shape
from bartorch.linop import LinearOperator
from bartorch.optim.base import Solver, State
from bartorch.optim.problem import Problem, as_terms, squared_norm
from bartorch.optim.scalars import choose, clip, constant, epsilon, hypot, larger, length, root
from bartorch.priors import Function, Regularizer

Unknowns = tuple[Array, ...]  # the image, and then the terms' auxiliary variables

DEFAULT_TOL = 1e-4
_ROUND_LIMIT = 1000
_FIXED_ROUNDS = 100
# Values of ρ‖G‖²/‖A‖²: where it starts, its range, and where it stays for a denoiser.
_FIRST_STIFFNESS = 0.3
_STIFFNESS_RANGE = (1e-3, 1e3)
_DENOISER_STIFFNESS = 0.5


@final
@dataclass(frozen=True)
class Split(Value):
    """One penalty of a solver's terms, with the place of its transform among the unknowns."""

    term: int = static()
    penalty: int = static()
    #: Whether ρ is free to change. A denoiser ignores its step, so that ρ is its weight.
    adapts: bool = static()
    #: The unknowns that G reads, G's block for each, and a bound on each block's norm.
    slots: tuple[int, ...] = static()
    blocks: tuple[LinearOperator, ...]
    norms: tuple[Scalar, ...]
    #: ‖A‖²/‖G‖², at which ρ makes the penalty as stiff as the data term.
    parity: Scalar

    def forward(self, unknowns: Unknowns) -> Array:
        parts = [block(unknowns[slot]) for slot, block in zip(self.slots, self.blocks, strict=True)]
        return parts[0] if len(parts) == 1 else combine(*((1.0, part) for part in parts))

    def first_rho(self) -> Scalar:
        return self.parity * (_FIRST_STIFFNESS if self.adapts else _DENOISER_STIFFNESS)

    def balanced(self, rho: Scalar, p: Array, z: Array, gain: float) -> Scalar:
        """ρ, moved half way on a log scale to where ρ·z is `gain` times as long as p."""
        if not self.adapts:
            return rho
        low, high = _STIFFNESS_RANGE
        pull, hold = gain * length(p), rho * length(z)
        change = choose(pull > 4 * hold, 4.0, ratio(pull, hold))
        change = choose(pull + hold == 0, 1.0, larger(change, 0.25))
        return clip(rho * root(change), low * self.parity, high * self.parity)


class Splitting(NamedTuple):
    """What a splitting solver works out at the start."""

    splits: tuple[Split, ...]
    lipschitz: Scalar  # ‖AᴴA‖
    size: Scalar  # of the data term's gradient, which residuals are measured against

    def gather(
        self, on_image: Iterable[tuple[Scalar, Array]], parts: Iterable[tuple[Scalar, Array]]
    ) -> list[list[tuple[Scalar, Array]]]:
        """For each unknown, the summands of `on_image` + Σ aⱼ·Gⱼᴴvⱼ, from the parts (aⱼ, vⱼ)."""
        summands = {0: list(on_image)}
        backend = backend_of(summands[0][0][1])
        is_real = not backend.is_complex(summands[0][0][1])
        for split, (factor, v) in zip(self.splits, parts, strict=True):
            for slot, block in zip(split.slots, split.blocks, strict=True):
                back = block.adjoint(v)
                if is_real and backend.is_complex(back):  # a real image stays real under an FFT
                    back = backend.xp.real(back)
                summands.setdefault(slot, []).append((factor, back))
        return [summands[slot] for slot in range(len(summands))]

    def safe_steps(self, on_data: Scalar, rhos: Sequence[Scalar]) -> tuple[Scalar, ...]:
        """A step for each unknown, whose inverses together bound on_data·AᴴA + Σ ρⱼGⱼᴴGⱼ."""
        bounds = {0: on_data * self.lipschitz}
        for split, rho in zip(self.splits, rhos, strict=True):
            for slot, norm in zip(split.slots, split.norms, strict=True):
                bounds[slot] = bounds.get(slot, 0.0) + rho * norm * sum(split.norms)
        return tuple(1 / bounds[slot] for slot in range(len(bounds)))


@dataclass(frozen=True, init=False)
class SplittingSolver(Solver):
    """A solver held to the minimiser. Its memory starts with the auxiliary variables."""

    regularizers: tuple[Regularizer, ...] = traced(as_terms)
    maxiter: int | None = static(optional(integer), default=None)
    tol: Scalar = traced(nonnegative, default=DEFAULT_TOL)

    def output(self, state: State) -> Array:
        """The image, moved onto any constraints, which the rounds meet only in the limit."""
        x = state.x
        for term, index, function in self._penalties(x.shape):
            if function.is_constraint and term.transform_is_identity(x.shape):
                met = term.penalty_prox(index, x, 1.0, image_shape=x.shape, iteration=0)
                # A detached prox is a constant, and would hide the rounds from a gradient.
                x = met if term.attached() is term else met + (x - constant(x))
        return x

    def _rounds(self, shape: Shape) -> int:
        if self.maxiter is not None:
            return self.maxiter
        return _ROUND_LIMIT if self._stops_early(shape) else _FIXED_ROUNDS

    def _stops_early(self, shape: Shape) -> bool:
        return all(term.settles(shape) for term in self.regularizers)

    def _must_converge(self, shape: Shape) -> bool:
        return self.maxiter is None and self._stops_early(shape)

    def _penalties(self, shape: Shape) -> Iterator[tuple[Regularizer, int, Function]]:
        for term in self.regularizers:
            for index, penalty in enumerate(term.build(shape).penalties):
                yield term, index, penalty.function

    def _split(self, problem: Problem, gradient: Array) -> tuple[Splitting, Unknowns]:
        """The splitting, and the unknowns at the start, where the data term has this gradient."""
        x, lipschitz = problem.start, problem.lipschitz()
        backend, unknowns, splits = backend_of(x), [x], []
        for number, term in enumerate(self.regularizers):
            plan = term.build(x.shape)
            places = (0, *range(len(unknowns), len(unknowns) + len(plan.auxiliary_shapes)))
            unknowns += [
                backend.xp.zeros(shape, dtype=x.dtype, device=backend.device(x))
                for shape in plan.auxiliary_shapes
            ]
            for index, penalty in enumerate(plan.penalties):
                pairs = zip(places, penalty.blocks, strict=False)
                slots, blocks = zip(*(pair for pair in pairs if pair[1] is not None), strict=True)
                norms = tuple(root(squared_norm(block, x)) for block in blocks)
                function = penalty.function
                adapts = function.uses_step and (function.shifts or term.settles(x.shape))
                parity = lipschitz / sum(norm * norm for norm in norms)
                splits.append(Split(number, index, adapts, slots, blocks, norms, parity))
        size = constant(larger(length(problem.rhs), length(gradient)))
        return Splitting(tuple(splits), lipschitz, size), tuple(unknowns)

    def _prox(self, state: State, split: Split, v: Array, rho: Scalar) -> Array:
        return self.regularizers[split.term].penalty_prox(
            split.penalty, v, 1 / rho, image_shape=state.x.shape, iteration=state.iteration
        )

    def _has_converged(
        self, state: State, imbalance: Iterable[Array], gaps: Iterable[Array]
    ) -> bool | Array:
        """Whether the forces on the unknowns cancel and each z is Gx, to within `tol`."""
        if not self._stops_early(state.x.shape):
            return False
        setup = state.setup
        errors = [length(force) for force in imbalance]
        for split, gap in zip(setup.splits, gaps, strict=True):
            errors.append(root(split.parity) * root(setup.lipschitz) * length(gap))
        return hypot(errors) <= larger(self.tol, 4 * epsilon(state.x)) * setup.size

    def _objective(self, state: State) -> Array:
        x = self.output(state)
        unknowns = (x, *state.memory[0])
        values = (
            self.regularizers[split.term].penalty_value(
                split.penalty, split.forward(unknowns), image_shape=x.shape
            )
            for split in state.setup.splits
        )
        return sum(values, state.problem.value(x))
