"""What ADMM and PRIDU share: any terms, as penalties gⱼ(GⱼX) on the image and auxiliaries X.

Each penalty has a variable z that stands for GX, a multiplier p in the subdifferential of g at z,
and a weight ρ that ties z to GX.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, final

from bartorch._backends import Value, backend_of, static, traced
from bartorch._checks import integer, optional
from bartorch._ops.vector import combine, ratio
from bartorch._typing import Array, Scalar, Shape
from bartorch.linop import LinearOperator
from bartorch.optim.base import Solver, State
from bartorch.optim.problem import Problem, as_terms, as_tolerance, squared_norm
from bartorch.optim.scalars import (
    carried,
    choose,
    clip,
    constant,
    epsilon,
    hypot,
    larger,
    length,
    read,
    root,
)
from bartorch.priors import Function, Regularizer

Unknowns = tuple[Array, ...]  # the image, and then the terms' auxiliary variables

DEFAULT_TOL = 3e-4
_ROUND_LIMIT = 1000
_FIXED_ROUNDS = 100
# The stiffness ρ‖G‖²/‖A‖² at the start, and for a denoiser throughout.
_FIRST_STIFFNESS = 0.3
_DENOISER_STIFFNESS = 0.5
_BALANCE_RANGE = (1e-4, 1e3)


@final
@dataclass(frozen=True, kw_only=True)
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
    #: GᴴG, if G is one block.
    gram: LinearOperator | None
    #: ‖A‖²/‖G‖², at which ρ makes the penalty as stiff as the data term.
    parity: Scalar

    def forward(self, unknowns: Unknowns) -> Array:
        parts = [block(unknowns[slot]) for slot, block in zip(self.slots, self.blocks, strict=True)]
        return parts[0] if len(parts) == 1 else combine(*((1.0, part) for part in parts))

    def adjoint(self, v: Array) -> list[Array]:
        """Gᴴv, for each slot."""
        return [block.adjoint(v) for block in self.blocks]

    def normal(self, unknowns: Unknowns) -> list[Array]:
        """GᴴGX, for each slot."""
        if self.gram is None:
            return self.adjoint(self.forward(unknowns))
        return [self.gram(unknowns[self.slots[0]])]

    def first_rho(self) -> Scalar:
        return self.parity * (_FIRST_STIFFNESS if self.adapts else _DENOISER_STIFFNESS)

    def balanced(self, rho: Scalar, p: Array, z: Array, gain: float) -> Scalar:
        """ρ, moved half way on a log scale to the stiffness gain·(‖p‖/‖z‖/parity)^⅔.

        ρ = ‖p‖/‖z‖ weighs the two halves of a round's error alike, and would suit exact rounds.
        Inexact ones do better nearer to parity.
        """
        if not self.adapts:
            return rho
        low, high = _BALANCE_RANGE
        pull, hold = length(p), self.parity * length(z)
        balance = choose(pull > high * hold, high, larger(ratio(pull, hold), low))
        change = clip(gain * self.parity * balance ** (2 / 3) / rho, 0.25, 4.0)
        return rho * choose((pull + hold > 0) & (change > 0), change**0.5, 1.0)  # never NaN


class Splitting(NamedTuple):
    """What a splitting solver works out at the start."""

    splits: tuple[Split, ...]
    lipschitz: Scalar  # ‖AᴴA‖
    size: Scalar  # see `Problem.size`; it sets the rounding error
    data_size: Scalar  # ‖Aᴴy‖ unless that is 0, which `tol` is relative to

    def gather(
        self, on_image: tuple[Scalar, Array], parts: Iterable[tuple[Scalar, list[Array]]]
    ) -> Unknowns:
        """For each unknown, the sum of `on_image` and the splits' parts, each times its factor."""
        backend, summands = backend_of(on_image[1]), {0: [on_image]}
        is_real = not backend.is_complex(on_image[1])
        for split, (factor, arrays) in zip(self.splits, parts, strict=True):
            for slot, array in zip(split.slots, arrays, strict=True):
                if is_real and backend.is_complex(array):  # a real image stays real under an FFT
                    array = backend.xp.real(array)
                summands.setdefault(slot, []).append((factor, array))
        return tuple(combine(*summands[slot]) for slot in range(len(summands)))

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
    tol: Scalar = traced(as_tolerance, default=DEFAULT_TOL)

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

    def _weights(self, state: State, own: Sequence[Scalar], given: Scalar | None) -> list[Scalar]:
        """Each penalty's ρ for this round: the caller's, if there is one."""
        return [read(rho if given is None else carried(given, state.x)) for rho in own]

    def _settled(self, state: State, rho: Scalar) -> Scalar:
        """An adjusted ρ, without its derivative if the caller is after the minimiser.

        That does not depend on ρ. The error left at `tol` does, and steeply at a small weight.
        """
        return constant(rho) if self._must_converge(state.x.shape) else rho

    def _relaxation(self, state: State, factor: float) -> float:
        """Over-relaxation helps with a true prox, but amplifies one that varies or is none."""
        return factor if self._stops_early(state.x.shape) else 1.0

    def _penalties(self, shape: Shape) -> Iterator[tuple[Regularizer, int, Function]]:
        for term in self.regularizers:
            for index, penalty in enumerate(term.build(shape).penalties):
                yield term, index, penalty.function

    def _split(self, problem: Problem, descent: Array) -> tuple[Splitting, Unknowns]:
        """The splitting, and the unknowns at the start, where the data term has this descent."""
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
                gram = blocks[0].gram() if len(blocks) == 1 else None
                splits.append(
                    Split(
                        term=number,
                        penalty=index,
                        adapts=adapts,
                        slots=slots,
                        blocks=blocks,
                        norms=norms,
                        gram=gram,
                        parity=parity,
                    )
                )
        size, data_size = problem.size(descent), constant(length(problem.rhs))
        data_size = choose(data_size == 0, size, data_size)
        return Splitting(tuple(splits), lipschitz, size, data_size), tuple(unknowns)

    def _prox(self, state: State, split: Split, v: Array, rho: Scalar) -> Array:
        return self.regularizers[split.term].penalty_prox(
            split.penalty, v, 1 / rho, image_shape=state.x.shape, iteration=state.iteration
        )

    def _has_converged(
        self, state: State, data_force: Array, imbalance: Iterable[Array], gaps: Iterable[Array]
    ) -> bool | Array:
        """Whether the forces on the unknowns cancel and each z is GX, to within `tol`."""
        if not self._stops_early(state.x.shape):
            return False
        setup = state.setup
        errors = [length(force) for force in imbalance]
        for split, gap in zip(setup.splits, gaps, strict=True):
            errors.append(root(split.parity) * root(setup.lipschitz) * length(gap))
        # Weak terms pull little against the data, and take a finer balance to be felt in full.
        fineness = clip(200 * length(data_force) / setup.data_size, 0.03, 1.0)
        rounding = 4 * epsilon(state.x) * setup.size
        return hypot(errors) <= larger(self.tol * fineness * setup.data_size, rounding)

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
