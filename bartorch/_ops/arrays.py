"""Pieces that formulas share, in array-API operations."""

from bartorch._backends import backend_of, namespace
from bartorch._typing import Array, Axes, Shape


def align(operand: Array, x: Array) -> Array:
    """An operand that lines up with `x` on the left, made to broadcast against it."""
    if operand.ndim in (0, x.ndim):
        return operand
    return namespace(x).reshape(operand, (*operand.shape, *(1,) * (x.ndim - operand.ndim)))


def sum_to(x: Array, shape: Shape) -> Array:
    """The adjoint of broadcasting an operand of `shape`, lined up on the left, against `x`."""
    spread = tuple(a for a in range(x.ndim) if a >= len(shape) or shape[a] != x.shape[a])
    return namespace(x).reshape(sum_over(x, spread), shape)


def sum_over(x: Array, axes: Axes) -> Array:
    """The sum that keeps its axes, and for which no axes means no sum."""
    return namespace(x).sum(x, axis=axes, keepdims=True) if axes else x


def real_product(a: Array, b: Array) -> Array:
    """Re(conj(a)·b), element by element."""
    backend = backend_of(a)
    xp = backend.xp
    return xp.real(a) * xp.real(b) + xp.imag(a) * xp.imag(b) if backend.is_complex(a) else a * b


def times(x: Array, factor: Array | float) -> Array:
    """`x` times a real, part by part: a complex product would turn ∞ + 0i into NaN."""
    backend = backend_of(x)
    if backend.is_complex(x):
        return backend.make_complex(backend.xp.real(x) * factor, backend.xp.imag(x) * factor)
    return x * factor


def unit_scale(x: Array, axes: Axes) -> Array:
    """A power of two for each group, which takes its peak to about 1; a constant to derivatives."""
    backend = backend_of(x)
    xp = backend.xp
    modulus = xp.abs(backend.stop_gradient(x))
    if 0 in x.shape:
        return xp.ones_like(sum_over(modulus, axes))
    peak = xp.max(modulus, axis=axes, keepdims=True) if axes else modulus
    tiny = float(xp.finfo(peak.dtype).smallest_normal)
    return 2.0 ** -xp.floor(xp.log2(xp.clip(peak, tiny, 1 / tiny)))


def group_norm(x: Array, axes: Axes) -> Array:
    """The 2-norm over `axes`, which are kept: right for any modulus, with derivative 0 at 0."""
    xp = namespace(x)
    scale = unit_scale(x, axes)
    scaled = times(x, scale)
    squares = sum_over(real_product(scaled, scaled), axes)
    zero = squares == 0
    return xp.where(zero, xp.zeros_like(squares), xp.sqrt(where_else_one(~zero, squares)) / scale)


def where_else_one(condition: Array, x: Array) -> Array:
    """`x` made safe to divide by where it will not be used, so that no NaN reaches a gradient."""
    xp = namespace(x)
    return xp.where(condition, x, xp.ones_like(x))
