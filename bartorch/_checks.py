"""Turns what users pass into valid operands, or into an error that names the cause.

`owner` is the term or function that was called, and `name` the argument.
"""

import math
import numbers
import operator
import reprlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from bartorch._backends import backend_of, is_array
from bartorch._typing import Array, Axes, Scalar, Shape


def as_floating(x: Any, owner: str, name: str) -> Array:
    """`x` as an array in single or double precision."""
    backend = backend_of(x)
    try:
        if backend.name == "numpy" and not isinstance(x, np.ndarray):
            _require_plain_numbers(x)
        return backend.as_floating(x)
    except TypeError as error:
        raise TypeError(f"{owner}: {name} {error}") from None
    except ValueError as error:
        raise ValueError(f"{owner}: {name} is not an array of numbers: {error}") from None


def _require_plain_numbers(x: Any) -> None:
    """Refuses an object of which NumPy would make an array of objects, or drop a part."""
    if hasattr(x, "todense"):
        raise TypeError("is a sparse array; pass x.todense()")
    if not (isinstance(x, numbers.Number | list | tuple) or np.asarray(x).dtype.kind in "biufc"):
        raise TypeError(f"must be an array of numbers, but is {reprlib.repr(x)}")
    while isinstance(x, list | tuple) and x:
        x = x[0]
        if isinstance(x, np.ma.MaskedArray):
            raise TypeError("is a list of masked arrays, whose masks would be ignored; fill them")
        if (library := backend_of(x).name) != "numpy":
            raise TypeError(f"is a list of {library} arrays; stack them into one")


def restore_precision(result: Array, original: Any) -> Array:
    """Casts a result back if `original` was in half precision, unless it has become complex."""
    backend = backend_of(original)
    if result.dtype is getattr(original, "dtype", None) or not backend.is_half(original):
        return result
    was_real = backend.xp.isdtype(original.dtype, "real floating")
    if was_real and backend.is_complex(result):
        return result
    return backend.xp.astype(result, original.dtype)


def beside(x: Any, other: Array, owner: str, name: str) -> Array:
    """`x`, real or complex, in the precision of `other`, whose library and device it must share."""
    backend = backend_of(other)
    if not is_array(x):
        x = backend.from_numpy(as_floating(x, owner, name), other)
    require_same_library(x, other, owner, name)
    x = as_floating(x, owner, name)
    real = backend.real_dtypes[other.dtype]
    if backend.real_dtypes[x.dtype] == real:
        return x
    return backend.xp.astype(x, complex_dtype(other) if backend.is_complex(x) else real)


def require_same_library(x: Array, other: Array, owner: str, name: str) -> None:
    ours, theirs = backend_of(x), backend_of(other)
    if ours is not theirs:
        raise TypeError(
            f"{owner}: {name} is a {ours.name} array but the input is a {theirs.name} array; "
            "convert one, so that all arrays of a call come from one library"
        )
    if ours.device(x) != ours.device(other):
        raise TypeError(
            f"{owner}: {name} is on device {ours.device(x)} but the input is on "
            f"{ours.device(other)}; move them to one device"
        )


def complex_dtype(x: Array) -> Any:
    """The complex dtype with the precision of `x`."""
    backend = backend_of(x)
    single = backend.real_dtypes[x.dtype] == backend.xp.float32
    return backend.xp.complex64 if single else backend.xp.complex128


def as_complex(x: Array) -> Array:
    backend = backend_of(x)
    return x if backend.is_complex(x) else backend.xp.astype(x, complex_dtype(x))


def nonnegative(value: Any, owner: str, name: str) -> Scalar:
    """A weight or step as a float, or as an array whose values are checked if that is free."""
    if type(value) is float and 0 <= value < math.inf:
        return value
    if isinstance(value, list | tuple):
        raise TypeError(f"{owner}: {name}={value!r} must be a number, or an array like the input")
    if is_array(value):
        backend = backend_of(value)
        if backend.is_complex(as_floating(value, owner, name)):
            raise TypeError(f"{owner}: {name} must be real, but has dtype {value.dtype}")
        if backend.is_on_host(value):
            host = backend.to_numpy(as_floating(value, owner, name))
            for wrong in host[~(np.isfinite(host) & (host >= 0))][:1]:
                raise ValueError(
                    f"{owner}: {name} must be finite and at least 0, but holds {wrong}"
                )
        return value
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{owner}: {name}={value!r} must be a real number or array")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"{owner}: {name}={value} must be finite and at least 0")
    return float(value)


def positive(value: Any, owner: str, name: str) -> Scalar:
    """A single number above 0, which may be a 0-d array."""
    value = nonnegative(value, owner, name)
    if is_array(value) and value.ndim:
        raise ValueError(f"{owner}: {name} must be one number, but has shape {tuple(value.shape)}")
    if backend_of(value).is_on_host(value) and value == 0:
        raise ValueError(f"{owner}: {name}={value} must be above 0")
    return value


def optional(check: Callable[[Any, str, str], Any]) -> Callable[[Any, str, str], Any]:
    """`check`, but letting None through."""
    return lambda value, owner, name: None if value is None else check(value, owner, name)


def flag(value: Any, owner: str, name: str) -> bool:
    if not isinstance(value, bool | np.bool):
        raise TypeError(f"{owner}: {name}={value!r} must be True or False")
    return bool(value)


def require_shape(x: Array, shape: Shape, owner: str, name: str) -> None:
    if tuple(x.shape) != shape:
        raise ValueError(f"{owner}: {name} has shape {tuple(x.shape)}, but must have shape {shape}")


def require_finite(x: Array, owner: str, name: str) -> None:
    """Refuses NaN and infinity in data, unless a trace hides the values."""
    backend = backend_of(x)
    if backend.is_concrete(x) and not backend.xp.all(backend.xp.isfinite(x)):
        raise ValueError(f"{owner}: {name} holds NaN or infinity; set missing values to 0")


def threshold_for(value: Scalar, x: Array, fixed_axes: Axes, owner: str, name: str) -> Scalar:
    """A weight or step as an operand for `x`, against which it must broadcast.

    It has to be constant along `fixed_axes`, and gets all the axes of `x` unless it has none.
    """
    if isinstance(value, float):
        return value
    value = beside(value, x, owner, name)
    if value.ndim == 0:
        return value
    shape = (1,) * (x.ndim - value.ndim) + tuple(value.shape)
    allowed = tuple(1 if axis - x.ndim in fixed_axes else n for axis, n in enumerate(x.shape))
    if len(shape) > x.ndim or any(
        n not in (1, full) for n, full in zip(shape, allowed, strict=True)
    ):
        raise ValueError(
            f"{owner}: {name} has shape {tuple(value.shape)}, which does not broadcast to "
            f"{allowed}; it may vary only along the batch axes of the input, whose shape is "
            f"{tuple(x.shape)}"
        )
    return backend_of(x).xp.reshape(value, shape)


def integer(value: Any, owner: str, name: str, *, minimum: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{owner}: {name}={value!r} must be an integer")
    if int(value) < minimum:
        raise ValueError(f"{owner}: {name}={value} must be at least {minimum}")
    return int(value)


def one_of(value: Any, choices: Iterable[str], owner: str, name: str) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(
            f"{owner}: {name}={value!r} must be one of {', '.join(map(repr, choices))}"
        )
    return value


def integers(values: Any, owner: str, name: str) -> tuple[int, ...]:
    """One integer, or a sequence of them, as a tuple."""
    try:
        listed = (values,) if isinstance(values, numbers.Integral) else tuple(values)
        if not any(isinstance(value, bool) for value in listed):
            return tuple(map(operator.index, listed))
    except TypeError:
        pass
    given = (
        f", an array of shape {tuple(values.shape)} and dtype {values.dtype},"
        if is_array(values)
        else f"={values!r}"
    )
    raise TypeError(f"{owner}: {name}{given} must be an integer or a sequence of integers")


def as_shape(shape: Any, owner: str, name: str) -> Shape:
    lengths = integers(shape, owner, name)
    if any(length < 0 for length in lengths):
        raise ValueError(f"{owner}: {name}={shape!r} has a negative length")
    return lengths


def as_axes(axes: Any, owner: str, name: str) -> Axes:
    """Axes as given, before there is a shape to hold them against."""
    listed = integers(axes, owner, name)
    if len(set(listed)) < len(listed):
        raise ValueError(f"{owner}: {name}={listed} repeats an axis; name each once")
    return listed


def normalize_axes(axes: Any, shape: Shape, owner: str, name: str) -> Axes:
    """Axes of `shape` counted from the end (so negative), in the order given."""
    listed, ndim = as_axes(axes, owner, name), len(shape)
    if not all(-ndim <= axis < ndim for axis in listed):
        hint = (
            "axes are indices, such as (-2, -1) for the last two, never BART's bit masks"
            if max(listed) >= ndim
            else "name only axes that it has (for a BART string, give from_bart dims=)"
        )
        raise ValueError(
            f"{owner}: {name}={listed} is out of range for shape {tuple(shape)}; {hint}"
        )
    negative = tuple(axis - ndim if axis >= 0 else axis for axis in listed)
    if len(set(negative)) < len(negative):
        raise ValueError(f"{owner}: {name}={listed} repeats an axis of shape {tuple(shape)}")
    return negative


def split_axes(axes: Any, joint_axes: Any, shape: Shape, owner: str) -> tuple[Axes, Axes]:
    """A term's transformed and joint axes, normalised and known to be disjoint."""
    transformed = normalize_axes(axes, shape, owner, "axes")
    joint = normalize_axes(joint_axes, shape, owner, "joint_axes")
    if set(transformed) & set(joint):
        raise ValueError(
            f"{owner}: axes={axes} and joint_axes={joint_axes} share an axis of shape "
            f"{tuple(shape)}; an axis is either transformed or joint"
        )
    return transformed, joint
