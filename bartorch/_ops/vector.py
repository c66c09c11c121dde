"""The vector arithmetic of solvers."""

from bartorch._backends import namespace
from bartorch._checks import beside
from bartorch._ops.arrays import group_norm, real_product, where_else_one
from bartorch._typing import Array, Scalar


def combine(*terms: tuple[Scalar, Array]) -> Array:
    """Σ aᵢ·xᵢ, for real numbers or 0-d arrays aᵢ and arrays xᵢ of one shape."""
    first, *others = (
        x * (a if isinstance(a, float) else beside(a, x, "combine", "a factor")) for a, x in terms
    )
    return sum(others, first)


def inner(a: Array, b: Array) -> Array:
    """Re⟨a, b⟩, as a 0-d array."""
    return namespace(a).sum(real_product(a, b))


def norm(x: Array) -> Array:
    """The 2-norm as a 0-d array: right for any modulus, with derivative 0 at 0."""
    return namespace(x).reshape(group_norm(x, tuple(range(x.ndim))), ())


def ratio(numerator: Scalar, denominator: Array) -> Array:
    """The quotient of reals, and 0 where the denominator is 0."""
    xp = namespace(denominator)
    defined = denominator != 0
    return xp.where(defined, numerator / where_else_one(defined, denominator), 0.0)
