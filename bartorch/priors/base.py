"""What all terms share: plans, argument checks, the shift counter and the gradient policy."""

from collections.abc import Hashable
from functools import lru_cache
from typing import Any, Literal, Self, cast

from bartorch._backends import (
    Value,
    backend_of,
    cached_property,
    is_array,
    is_transforming,
    opaque,
    uncompiled,
)
from bartorch._backends.value import Items, assemble
from bartorch._checks import (
    as_floating,
    as_shape,
    integer,
    nonnegative,
    one_of,
    require_same_library,
    require_shape,
    restore_precision,
    threshold_for,
)
from bartorch._ops.guard import refuse_gradient
from bartorch._typing import Array, Scalar, Shape
from bartorch.linop import Identity, LinearOperator
from bartorch.priors.plan import Function, Penalty, Plan

_Policy = Literal["refused", "exact", "detached"]


class Regularizer(Value):
    """A term weight·g(Gx) of a reconstruction's objective.

    A subclass defines `penalties`, and has a `weight` if it needs one. A term on the image itself
    may override `prox` instead, and then looks after its own weight and gradients.
    """

    _gradient: _Policy = "refused"
    #: What changes from call to call, and the settings that stop it, for error messages.
    _varies, _steady = "draws a new shift", "randshift=False"

    def penalties(self, shape: Shape) -> tuple[Penalty, ...]:
        """The term's penalties for an image of `shape`. Here `self.weight` is always 1."""
        return (Penalty(Function(), Identity(shape)),)

    @uncompiled
    def build(self, shape: Shape) -> Plan:
        """The term's plan for an image shape. Terms that differ only in weight share it."""
        return self._plan(as_shape(shape, self._name, "shape"))

    @opaque
    def prox(
        self,
        x: Array,
        gamma: Scalar = 1.0,
        *,
        image_shape: Shape | None = None,
        iteration: int | Array | None = None,
    ) -> Array:
        """argmin ½‖v − x‖² + gamma·weight·g(v), for `x` in the range of G.

        `image_shape` is required where G changes the shape. `iteration` picks the shift of a
        cycle-spun term; an eager call without it takes the term's next one.
        """
        v = as_floating(x, self._name, "x")
        penalty = self._penalty_on(v, image_shape, "prox")
        return restore_precision(self._prox(penalty, v, gamma, iteration), x)

    def penalty_prox(
        self, index: int, v: Array, gamma: Scalar, *, image_shape: Shape, iteration: int | Array
    ) -> Array:
        """The prox of one of the plan's penalties, which is how a splitting solver takes a term."""
        plan = self.build(image_shape)
        if plan.is_simple:
            return self.prox(v, gamma, image_shape=image_shape, iteration=iteration)
        moved = self._prox(plan.penalties[index], as_floating(v, self._name, "v"), gamma, iteration)
        return restore_precision(moved, v)

    @opaque
    def __call__(self, x: Array) -> Array:
        """The value weight·g(Gx) of an image, unshifted, as a 0-d array."""
        image = as_floating(x, self._name, "x")
        return self.penalty_value(0, self.transform(image.shape)(image), image_shape=image.shape)

    def penalty_value(self, index: int, v: Array, *, image_shape: Shape) -> Array:
        """The weighted value of one of the plan's penalties, at `v` in its transform's range."""
        penalty, v = self.build(image_shape).penalties[index], as_floating(v, self._name, "v")
        return penalty.function.value(v, self._weight_for(penalty, v))

    @uncompiled
    def transform(self, shape: Shape) -> LinearOperator:
        """G, for an image of `shape`."""
        transform = self._only_penalty(as_shape(shape, self._name, "shape")).transform
        assert isinstance(transform, LinearOperator)
        return transform

    def transform_is_identity(self, shape: Shape) -> bool:
        """Whether `prox` acts on the image itself, as IST and FISTA need."""
        return self.build(shape).is_identity

    def prox_shape(self, shape: Shape) -> Shape:
        """The shape of Gx, on which `prox` acts."""
        return self.transform(shape).oshape

    @opaque
    def apply_transform(
        self,
        x: Array,
        image_shape: Shape | None = None,
        mode: Literal["forward", "adjoint", "normal"] = "forward",
    ) -> Array:
        """Gx, Gᴴx or GᴴGx. The adjoint needs `image_shape` where G changes the shape."""
        one_of(mode, ("forward", "adjoint", "normal"), self._name, "mode")
        v = as_floating(x, self._name, "x")
        if mode == "adjoint":
            return self._penalty_on(v, image_shape, "the adjoint").transform.adjoint(x)
        if image_shape is not None:
            require_shape(v, as_shape(image_shape, self._name, "image_shape"), self._name, "x")
        transform = self.transform(v.shape)
        return transform(x) if mode == "forward" else transform.normal(x)

    def settles(self, shape: Shape) -> bool:
        """Whether the prox is the same at every call, so that a solve can converge."""
        return not any(penalty.function.shifts for penalty in self.build(shape).penalties)

    def differentiable(self) -> Self:
        """This term, with the exact derivative of its prox in the input, step and weight."""
        return self._with_policy("exact")

    def detach(self) -> Self:
        """This term, with a prox that is a constant to gradients. For ADMM and PRIDU."""
        return self._with_policy("detached")

    def attached(self) -> Self:
        """This term without `detach()`, for a solver whose whole gradient it would zero."""
        return self._with_policy("refused") if self._gradient == "detached" else self

    def rewind(self) -> None:
        """Restarts the shifts that calls without `iteration` take."""
        self._calls()[0] = 0

    def to_bart(self, ndim: int) -> str:
        """The `-R` string of this term on an image of `ndim` axes, as `from_bart` reads it.

        Keyword options, such as `family`, are not part of it: BART takes them from other flags.
        """
        from bartorch.priors.notation import to_bart  # which imports every term

        return to_bart(self, ndim)

    def __repr__(self) -> str:
        suffix = {"exact": ".differentiable()", "detached": ".detach()"}
        return Value.__repr__(self) + suffix.get(vars(self).get("_gradient", ""), "")

    def _with_policy(self, policy: _Policy) -> Self:
        term = self._with(_gradient=policy)
        if policy == type(self)._gradient:
            del vars(term)["_gradient"]  # so that it equals a term that was made this way
        return term

    def _calls(self) -> list[int]:
        """The index of the next call, in a list that copies of the term can share."""
        return vars(self).setdefault("_memo_calls", [0])

    @property
    def _name(self) -> str:
        return type(self).__name__

    @cached_property
    def _memo_settings(self) -> Items | None:
        """All that the plan depends on; None if that is more than hashable settings."""
        data, settings = self._parts()
        try:
            hash(settings)
        except TypeError:
            return None
        if any(name != "weight" for name, _ in data):
            return None
        return tuple(item for item in settings if item[0] != "_gradient")

    def _plan(self, shape: Shape) -> Plan:
        if self._memo_settings is None:
            return _unweighted_plan(self, shape)
        return _shared_plan(cast(Hashable, type(self)), self._memo_settings, shape)

    def _only_penalty(self, shape: Shape) -> Penalty:
        plan = self._plan(shape)
        if not plan.is_simple:
            raise ValueError(
                f"{self._name} has several penalties or auxiliary variables, and so no single "
                "prox, transform or value. Pass it to optim.admm, optim.pridu or apps.denoise, or "
                "take its penalties from build(shape)"
            )
        return plan.penalties[0]

    def _penalty_on(self, v: Array, image_shape: Any, action: str) -> Penalty:
        """The term's one penalty, for the image whose transform `v` is."""
        found = tuple(v.shape)
        shape = found if image_shape is None else as_shape(image_shape, self._name, "image_shape")
        penalty = self._only_penalty(shape)
        expected = penalty.transform.oshape
        if expected == found:
            return penalty
        if image_shape is None:
            raise ValueError(
                f"{self._name}: {action} acts on Gx, which is not shaped like the image, so it "
                "needs image_shape=. Get Gx from apply_transform(image); for an image in and an "
                "image out, use apps.denoise(image, term)"
            )
        raise ValueError(
            f"{self._name}: x has shape {found}, but {action} acts on Gx, which has shape "
            f"{expected} for image_shape={shape}"
        )

    def _weight_for(self, penalty: Penalty, v: Array) -> Scalar:
        weight = self._operand(getattr(self, "weight", 1.0), "weight", penalty, v)
        return weight if penalty.factor == 1 else weight * penalty.factor

    def _operand(self, value: Scalar, name: str, penalty: Penalty, v: Array) -> Scalar:
        value = nonnegative(value, self._name, name)
        if isinstance(value, float):
            return value
        return threshold_for(value, v, penalty.function.coupled_axes, self._name, name)

    def _prox(self, penalty: Penalty, v: Array, gamma: Scalar, iteration: Any) -> Array:
        backend = backend_of(v)
        t = self._weight_for(penalty, v) * self._operand(gamma, "gamma", penalty, v)
        plain = backend.is_plain(v) and (isinstance(t, float) or backend.is_plain(t))
        if not plain:
            v, t = self._under_gradient_policy(v), self._under_gradient_policy(t)
        moved = penalty.function.prox(v, t, self._index(iteration, penalty, v, plain))
        # Data other than the weight reach the prox through the plan.
        return self._under_gradient_policy(moved) if self._memo_settings is None else moved

    def _under_gradient_policy(self, x: Scalar) -> Scalar:
        if self._gradient == "exact" or isinstance(x, float):
            return x
        if self._gradient == "detached":
            return backend_of(x).stop_gradient(x)
        return refuse_gradient(
            x,
            f"{self._name}.prox has no backward pass, but its input, step or weight is being "
            "differentiated. Use term.differentiable() for the exact derivative, or term.detach() "
            "to hold the term constant in ADMM or PRIDU. IST and FISTA end on the prox, where "
            "detach() would zero the whole gradient, so they refuse it",
        )

    def _index(self, iteration: Any, penalty: Penalty, v: Array, plain: bool) -> int | Array:
        """Which of the term's shifts a call takes."""
        if iteration is None:
            return self._next_index(plain) if penalty.function.shifts else 0
        if not is_array(iteration):
            return integer(iteration, self._name, "iteration")
        backend = backend_of(iteration)
        if iteration.ndim or not backend.xp.isdtype(iteration.dtype, "integral"):
            raise TypeError(
                f"{self._name}: iteration must be one integer, but is a {iteration.dtype} array of "
                f"shape {tuple(iteration.shape)}"
            )
        if backend.is_on_host(iteration):
            return integer(int(iteration), self._name, "iteration")
        require_same_library(iteration, v, self._name, "iteration")
        return iteration

    def _next_index(self, plain: bool) -> int:
        if not plain or is_transforming():
            raise ValueError(
                f"{self._name}.prox {self._varies} at each call, which a traced, compiled or "
                "differentiated call cannot do. Pass iteration=k, which may be traced, or make the "
                f"term with {self._steady}"
            )
        calls = self._calls()
        calls[0] += 1
        return calls[0] - 1


@lru_cache(maxsize=256)
def _shared_plan(cls: Any, settings: Items, shape: Shape) -> Plan:
    return _unweighted_plan(assemble(cls, settings), shape)


def _unweighted_plan(term: Regularizer, shape: Shape) -> Plan:
    """The weight multiplies all penalties later, so it must not enter them here too."""
    return Plan(tuple(term._with(weight=1.0).penalties(shape)))
