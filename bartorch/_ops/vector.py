"""The vector arithmetic of solvers, one pass over memory for each operation."""

from dataclasses import dataclass
from functools import cache

from bartorch._backends import Partial, Primitive, backend_of, namespace
from bartorch._checks import beside
from bartorch._ops.arrays import align, group_norm, real_product, sum_to, times, where_else_one
from bartorch._typing import Array, Namespace, Scalar, Shape

_MOST_TERMS = 4


@dataclass(frozen=True)
class Combine(Primitive):
    """(x₁, …, xₙ, a₁, …, aₙ) ↦ Σ aᵢ·xᵢ, with one real aᵢ for each batch item."""

    count: int

    kernel = "combine"

    def conjugated(self) -> Primitive:
        return self

    def formula(self, xp: Namespace, *operands: Array) -> Array:
        pairs = zip(operands[: self.count], operands[self.count :], strict=True)
        first, *others = (x * align(a, x) for x, a in pairs)
        return sum(others, first)

    def partial(self, index: int, *operands: Array) -> Partial:
        if index < self.count:
            factor = operands[self.count + index]
            return Partial(lambda v: Combine(1)(v, factor), lambda v: Combine(1)(v, factor))
        x, shape = operands[index - self.count], operands[index].shape
        return Partial(
            push=lambda da: x * align(da, x),
            pull=lambda v: sum_to(namespace(v).real(Inner(x.ndim - len(shape))(x, v, 1.0)), shape),
        )

    def full_operands(self) -> int:
        return self.count


@dataclass(frozen=True)
class _Reduction(Primitive):
    """A real sum over the last `ndim` axes, in the first operand's dtype, even a complex one."""

    ndim: int

    def output_shape(self, x: Array, *_: Array) -> Shape:
        return tuple(x.shape[: x.ndim - self.ndim])

    def _axes(self) -> tuple[int, ...]:
        return tuple(range(-self.ndim, 0))

    def _slope(self, along: Array, scale: Scalar) -> Partial:
        """The map v ↦ Re⟨scale·along, scale·v⟩."""

        def pull(v: Array) -> Array:
            return Combine(1)(Combine(1)(along, scale), namespace(v).real(v) * _spread(scale, v))

        return Partial(lambda v: Inner(self.ndim)(v, along, scale), pull)


@dataclass(frozen=True)
class Inner(_Reduction):
    """(a, b, s) ↦ Re⟨s·a, s·b⟩."""

    kernel = "inner"

    def formula(self, xp: Namespace, a: Array, b: Array, s: Array) -> Array:
        products = real_product(a * align(s, a), b * align(s, b))
        return xp.astype(xp.sum(products, axis=self._axes()) if self.ndim else products, a.dtype)

    def partial(self, index: int, a: Array, b: Array, s: Scalar) -> Partial | None:
        return self._slope((b, a)[index], s) if index < 2 else None

    def full_operands(self) -> int:
        return 2


@dataclass(frozen=True)
class Norm(_Reduction):
    """x ↦ ‖x‖₂."""

    kernel = "norm"

    def formula(self, xp: Namespace, x: Array) -> Array:
        return xp.astype(xp.reshape(group_norm(x, self._axes()), self.output_shape(x)), x.dtype)

    def partial(self, index: int, x: Array) -> Partial:
        def slope() -> Partial:
            length = namespace(x).real(self(x))
            return self._slope(times(x, align(ratio(1.0, length), x)), 1.0)

        return Partial(lambda v: slope().push(v), lambda v: slope().pull(v))


def _spread(scale: Scalar, x: Array) -> Scalar:
    return scale if isinstance(scale, float) else align(scale, x)


# Shared, since a primitive packs its settings once.
_combine, _inner, _norm = cache(Combine), cache(Inner), cache(Norm)


def combine(*terms: tuple[Scalar, Array]) -> Array:
    """Σ aᵢ·xᵢ, for real numbers or 0-d arrays aᵢ and arrays xᵢ of one shape."""
    if len(terms) > _MOST_TERMS:
        return combine((1.0, combine(*terms[:_MOST_TERMS])), *terms[_MOST_TERMS:])
    factors, vectors = zip(*terms, strict=True)
    vectors = _promoted(vectors)
    return _combine(len(terms))(*vectors, *[_coefficient(a, vectors[0]) for a in factors])


def inner(a: Array, b: Array, scale: Scalar = 1.0) -> Array:
    """Re⟨scale·a, scale·b⟩ as a 0-d array. The scale can keep the products from overflowing."""
    a, b = _promoted((a, b))
    return namespace(a).real(_inner(a.ndim)(a, b, _coefficient(scale, a)))


def norm(x: Array) -> Array:
    """The 2-norm as a 0-d array: right for any modulus, with derivative 0 at 0."""
    return namespace(x).real(_norm(x.ndim)(x))


def ratio(numerator: Scalar, denominator: Scalar) -> Scalar:
    """The quotient of reals, and 0 where the denominator is 0."""
    if isinstance(denominator, float):
        return numerator / denominator if denominator else 0.0
    xp = namespace(denominator)
    defined = denominator != 0
    return xp.where(defined, numerator / where_else_one(defined, denominator), 0.0)


def _promoted(vectors: tuple[Array, ...]) -> tuple[Array, ...]:
    dtypes = {x.dtype for x in vectors}
    if len(dtypes) == 1:
        return vectors
    xp = backend_of(vectors[0]).xp
    return tuple(xp.astype(x, xp.result_type(*dtypes), copy=False) for x in vectors)


def _coefficient(a: Scalar, x: Array) -> Scalar:
    return float(a) if isinstance(a, float | int) else beside(a, x, "combine", "a factor")
