"""Calls a native kernel from a compiled XLA program."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from bartorch import _native
from bartorch._backends.lookup import backend_named
from bartorch._backends.primitive import Primitive
from bartorch._typing import Array

_TARGET = "bartorch"


@cache
def route() -> str:
    """How kernels are reached: "ffi", or "callback" if that is asked for or FFI is refused."""
    wanted = os.environ.get("BARTORCH_JAX_ROUTE") or "ffi"
    if wanted not in ("ffi", "callback"):
        raise ValueError(f"BARTORCH_JAX_ROUTE={wanted!r} is neither ffi nor callback")
    if wanted == "ffi":
        # A handler refused during start-up would take the whole CPU backend with it.
        jax.devices("cpu")
        try:
            jax.ffi.register_ffi_target(_TARGET, _native.core.xla_handler(), platform="cpu")
        except jax.errors.JaxRuntimeError:
            return "callback"
    return wanted


def call(primitive: Primitive, operands: Sequence[Array]) -> Array:
    result = jax.ShapeDtypeStruct(primitive.output_shape(*operands), operands[0].dtype)
    if route() == "callback":
        return callback(lambda *arrays: backend_named("numpy").apply(primitive, arrays), result)(
            *operands
        )
    return jax.ffi.ffi_call(_TARGET, result)(
        *operands, kernel=primitive.kernel, settings=np.array(primitive.settings)
    )


def callback(function: Callable[..., np.ndarray], result: Any) -> Callable[..., Array]:
    """A function of NumPy arrays as a step of a traced program, with the given result type."""
    if _native.allowed_cores() > 1:
        return lambda *operands: jax.pure_callback(
            lambda *arrays: function(*map(np.asarray, arrays)),
            result,
            *operands,
            vmap_method="sequential",
        )

    # On one core `pure_callback` can wait for ever on the thread that it occupies.
    def write(_: object, out: Any, *buffers: Any) -> None:
        np.asarray(out)[...] = function(*map(np.asarray, buffers))

    return buffer_callback(write, result, vmap_method="sequential")
