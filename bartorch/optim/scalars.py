"""The numbers that steer a solve: floats where they can be read for free, and else 0-d arrays.

Arithmetic on a float costs a hundredth of that on a tensor, and a round does a good deal of it.
"""

import math
from collections.abc import Iterable
from functools import reduce

from bartorch._backends import backend_of, namespace
from bartorch._ops.arrays import where_else_one
from bartorch._ops.vector import inner, norm, ratio
from bartorch._typing import Array, Scalar


def read(value: Scalar) -> Scalar:
    """`value` as a float, unless that would wait for a device or lose a trace or a gradient."""
    if isinstance(value, float):
        return float(value)
    backend = backend_of(value)
    return float(value) if backend.is_plain(value) and backend.is_on_host(value) else value


def carried(value: Scalar, like: Array) -> Array:
    """`value` as a 0-d array of the precision of `like`, which is how it must enter a loop."""
    backend = backend_of(like)
    if isinstance(value, float):
        return backend.scalar(value, like)
    return backend.xp.astype(value, backend.real_dtypes[like.dtype], copy=False)


def constant(value: Scalar) -> Scalar:
    return value if isinstance(value, float) else backend_of(value).stop_gradient(value)


def length(x: Array) -> Scalar:
    return read(norm(x))


def dot(a: Array, b: Array, scale: Scalar) -> Scalar:
    return read(inner(a, b, scale))


def choose(condition: bool | Array, chosen: Scalar, other: Scalar) -> Scalar:
    """Like `where`. If the condition is an array, so must one of the choices be."""
    if isinstance(condition, bool):
        return chosen if condition else other
    return namespace(condition).where(condition, chosen, other)


def larger(a: Scalar, b: Scalar) -> Scalar:
    """The larger of the two, or `a` if either is NaN."""
    return choose(b > a, b, a)


def clip(value: Scalar, low: Scalar, high: Scalar) -> Scalar:
    return larger(choose(value > high, high, value), low)


def root(value: Scalar) -> Scalar:
    """The square root, with derivative 0 at 0."""
    if isinstance(value, float):
        return math.sqrt(value)
    xp = namespace(value)
    return xp.where(value == 0, 0.0, xp.sqrt(where_else_one(value != 0, value)))


def hypot(values: Iterable[Scalar]) -> Scalar:
    """The 2-norm of a few lengths, without overflow."""
    first, *others = values
    if not others:
        return first
    peak = constant(reduce(larger, others, first))
    shares = [ratio(value, peak) for value in (first, *others)]
    return peak * root(sum(share * share for share in shares))


def epsilon(x: Array) -> float:
    """The relative rounding error of `x`."""
    return float(namespace(x).finfo(x.dtype).eps)
