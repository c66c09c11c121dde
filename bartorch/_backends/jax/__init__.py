"""JAX: one JAX primitive carries all of ours, and loops are compiled."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bartorch._backends.base import Backend, Carry, Condition, Report, Result
from bartorch._backends.jax import kernels, rules
from bartorch._backends.jax.legs import run_in_legs
from bartorch._backends.jax.scan import scan_until
from bartorch._backends.primitive import Primitive
from bartorch._backends.value import arrays_in, holds_code
from bartorch._typing import Array, DType, Shape

try:
    from jax.extend.core import get_opaque_trace_state
except ImportError:  # older releases have it only here
    from jax.core import get_opaque_trace_state

with jax.core.eval_context():
    _NOT_TRACING = get_opaque_trace_state()

_jit = cache(jax.jit)


class JaxBackend(Backend):
    def __init__(self) -> None:
        super().__init__("jax", jnp)
        self.real_dtypes = {np.dtype(key): np.dtype(real) for key, real in self.real_dtypes.items()}

    def route(self) -> str:
        return kernels.route()

    def apply(self, primitive: Primitive, operands: Sequence[Array]) -> Array:
        real = self.real_dtypes[operands[0].dtype]
        arrays = [
            real.type(x)
            if isinstance(x, float)
            else np.array(x, np.int32)
            if isinstance(x, tuple)
            else x
            for x in operands
        ]
        return rules.bind(primitive, *arrays)

    def matmul(self, a: Array, b: Array) -> Array:
        return jnp.matmul(a, b, precision="highest")

    def call_on_host(
        self, function: Callable[..., np.ndarray], shape: Shape, dtype: DType, *arrays: Array
    ) -> Array:
        if all(map(self.is_concrete, arrays)):
            result = super().call_on_host(function, shape, dtype, *arrays)
            device, *others = arrays[0].devices()
            return jax.device_put(result, device) if arrays[0].committed and not others else result
        return kernels.callback(
            lambda *values: np.asarray(function(*values), dtype), jax.ShapeDtypeStruct(shape, dtype)
        )(*arrays)

    def is_half(self, x: Array) -> bool:
        return x.dtype not in self.real_dtypes and jnp.issubdtype(x.dtype, jnp.floating)

    def make_complex(self, real: Array, imag: Array) -> Array:
        return jax.lax.complex(real, imag)

    def device(self, x: Array) -> Any:
        return None  # an uncommitted array follows the arrays that it meets, however sharded

    def to_numpy(self, x: Array) -> np.ndarray:
        return np.asarray(x)

    def is_tracing(self) -> bool:
        return get_opaque_trace_state() != _NOT_TRACING

    def is_concrete(self, x: Array) -> bool:
        # Under a trace even operations on concrete arrays give tracers.
        return self.is_plain(x) and not self.is_tracing() and x.is_fully_addressable

    def is_plain(self, x: Array) -> bool:
        return not isinstance(x, jax.core.Tracer)

    def is_on_host(self, x: Array) -> bool:
        return self.is_concrete(x) and all(device.platform == "cpu" for device in x.devices())

    def stop_gradient(self, x: Array) -> Array:
        return jax.lax.stop_gradient(x)

    def pullback(
        self, function: Callable[[Array], Array], x: Array
    ) -> tuple[Array, Callable[[Array], Array]]:
        result, pull = jax.vjp(function, x)
        return result, lambda v: jnp.conj(pull(jnp.conj(v))[0])

    def compile(self, function: Callable[..., Result]) -> Callable[..., Result]:
        def call(*arguments: Any) -> Result:
            # A user's function may read variables that have changed since it was last traced.
            reusable = not holds_code(arguments)
            return (_jit(function) if reusable else function)(*arguments)

        return call

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        try:
            yield
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            # Of an exception in a callback, only the text of its traceback gets through XLA.
            if "\nKeyboardInterrupt:" in str(error):
                raise KeyboardInterrupt from None
            raise

    def loop(
        self,
        step: Callable[[Carry], Carry],
        carry: Carry,
        rounds: int,
        finished: Condition[Carry] | None = None,
        report: Report | None = None,
    ) -> Carry:
        if all(map(self.is_concrete, arrays_in(carry))):
            return run_in_legs(step, carry, rounds, finished, report)
        return scan_until(step, carry, rounds, finished)


backend = JaxBackend()
