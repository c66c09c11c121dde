"""Rearrangements along one axis, which is counted from the end, in array-API operations."""

from bartorch._backends import backend_of, namespace
from bartorch._ops.arrays import align
from bartorch._typing import Array, Axes, Shape


def cut(x: Array, axis: int, start: int | None, stop: int | None = None, step: int = 1) -> Array:
    """`x[start:stop:step]` along `axis`."""
    return x[(..., slice(start, stop, step), *(slice(None),) * (-1 - axis))]


def resized(shape: Shape, axis: int, *lengths: int) -> Shape:
    """`shape` with `lengths` in place of one axis."""
    return (*shape[:axis], *lengths, *shape[axis:][1:])


def pad_zeros(x: Array, axis: int, before: int, after: int) -> Array:
    backend = backend_of(x)
    head, tail = (
        backend.xp.zeros(resized(x.shape, axis, count), dtype=x.dtype, device=backend.device(x))
        for count in (before, after)
    )
    return backend.xp.concat([head, x, tail], axis=axis)


def interleave(even: Array, odd: Array, axis: int) -> Array:
    """The samples of two arrays of one shape, in turn."""
    xp = namespace(even)
    shape = resized(even.shape, axis, 2 * even.shape[axis])
    return xp.reshape(xp.stack([even, odd], axis=axis), shape)


def roll(x: Array, shift: tuple[int, ...] | Array, axes: Axes, *, back: bool = False) -> Array:
    """Rolls by one amount per axis. An array of amounts may have batch axes before its last."""
    backend, sign = backend_of(x), -1 if back else 1
    xp = backend.xp
    if not axes or 0 in x.shape or (isinstance(shift, tuple) and not any(shift)):
        return x
    if isinstance(shift, tuple):
        return xp.roll(x, tuple(sign * amount for amount in shift), axis=axes)
    for place, axis in enumerate(axes):
        positions = xp.arange(x.shape[axis], device=backend.device(x))
        if shift.ndim == 1:
            x = xp.take(x, (positions - sign * shift[place]) % x.shape[axis], axis=axis)
        else:
            positions = xp.reshape(positions, resized((1,) * x.ndim, axis, -1))
            sources = (positions - sign * align(shift[..., place], x)) % x.shape[axis]
            x = xp.take_along_axis(x, xp.broadcast_to(sources, x.shape), axis=axis)
    return x
