"""The backend of any array-API library, which the others refine."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, TypeVar

import array_api_compat
import numpy as np

from bartorch._typing import Array, Axes, DType, Namespace, Shape

if TYPE_CHECKING:
    from bartorch._backends.primitive import Primitive

Carry = TypeVar("Carry")
Result = TypeVar("Result")
Condition = Callable[[Carry], Array | bool]
Report = Callable[[int], object]


class Backend:
    """Runs primitives by their formulas, eagerly and without derivatives."""

    def __init__(self, name: str, xp: Namespace) -> None:
        self.name = name
        self.xp = xp
        #: The real dtype of each dtype that primitives take.
        self.real_dtypes: dict[DType, DType] = {
            xp.float32: xp.float32,
            xp.float64: xp.float64,
            xp.complex64: xp.float32,
            xp.complex128: xp.float64,
        }
        self._tables: dict[tuple[int, str], Array] = {}

    # Primitives

    def route(self) -> str:
        """How arrays on the CPU reach a kernel."""
        return "dlpack"

    def apply(self, primitive: Primitive, operands: Sequence[Array]) -> Array:
        return self.apply_formula(primitive, operands)

    def apply_formula(self, primitive: Primitive, operands: Sequence[Array]) -> Array:
        first = operands[0]
        arrays = [self.scalar(x, first) if isinstance(x, float) else x for x in operands]
        return primitive.formula(self.xp, *arrays)

    def fft(self, x: Array, axes: Axes, *, inverse: bool = False, reuse: bool = False) -> Array:
        """The unitary, uncentred FFT of a complex array, which `reuse` allows to be overwritten."""
        transform = self.xp.fft.ifftn if inverse else self.xp.fft.fftn
        return transform(x, axes=axes, norm="ortho") if axes and 0 not in x.shape else x

    def matmul(self, a: Array, b: Array) -> Array:
        """a @ b in the full precision of the dtype, which not every library takes by default."""
        return a @ b

    def call_on_host(
        self, function: Callable[..., np.ndarray], shape: Shape, dtype: DType, *arrays: Array
    ) -> Array:
        """A NumPy function whose result has this shape and dtype of our library.

        Call it from a primitive's formula, which is what gives it derivatives and batching.
        """
        result = self.from_numpy(function(*map(self.to_numpy, arrays)), arrays[0])
        return self.xp.astype(result, dtype, copy=False)

    # Arrays

    def as_floating(self, x: Any) -> Array:
        """`x` as a dense array of a dtype in `real_dtypes`, or a TypeError that says why not."""
        xp = self.xp
        if x.dtype in self.real_dtypes:
            return x
        if self.is_half(x):
            is_complex = xp.isdtype(x.dtype, "complex floating")
            return xp.astype(x, xp.complex64 if is_complex else xp.float32)
        if xp.isdtype(x.dtype, ("bool", "integral")):
            return xp.astype(x, xp.asarray(0.0).dtype)
        raise TypeError(
            f"has dtype {x.dtype}; cast it to float32, float64, complex64 or complex128"
        )

    def is_half(self, x: Array) -> bool:
        """Whether `x` has a floating dtype narrower than single precision."""
        floating = self.xp.isdtype(x.dtype, ("real floating", "complex floating"))
        return floating and self.xp.finfo(x.dtype).bits < 32

    def is_complex(self, x: Array) -> bool:
        return self.real_dtypes[x.dtype] != x.dtype

    def make_complex(self, real: Array, imag: Array) -> Array:
        """real + i·imag. A library with a constructor uses it: here 0·∞ spoils the real part."""
        dtype = self.xp.result_type(real.dtype, self.xp.complex64)
        return self.xp.astype(real, dtype) + self.xp.astype(imag, dtype) * 1j

    def device(self, x: Array) -> Any:
        """What to pass as `device=` to create an array beside `x`."""
        return array_api_compat.device(x)

    def scalar(self, value: float, like: Array) -> Array:
        """A 0-d real array with the precision and device of `like`."""
        return self.xp.full((), value, dtype=self.real_dtypes[like.dtype], device=self.device(like))

    def from_numpy(self, values: np.ndarray, like: Array) -> Array:
        """A host array, in its own dtype, beside `like`."""
        return self.xp.asarray(values, device=self.device(like))

    def resident(self, table: np.ndarray, like: Array) -> Array:
        """`from_numpy` of a table that never changes, which is sent to each device only once."""
        if self.is_tracing() or not self.is_plain(like):
            return self.from_numpy(table, like)
        key = (id(table), str(self.device(like)))
        if key not in self._tables:
            self._tables[key] = self.from_numpy(table.copy(), like)
            weakref.finalize(table, self._tables.pop, key, None)
        return self._tables[key]

    def to_numpy(self, x: Array) -> np.ndarray:
        """The values of a concrete array on the host, without gradient."""
        return np.from_dlpack(x, device="cpu")

    # Transformations

    def is_tracing(self) -> bool:
        """Whether the calling code is being turned into a program rather than run."""
        return False

    def is_concrete(self, x: Array) -> bool:
        """Whether Python may read the values of `x`, and branch on them."""
        return True

    def is_plain(self, x: Array) -> bool:
        """Whether `x` is only values: not traced, batched or being differentiated."""
        return True

    def is_on_host(self, x: Array) -> bool:
        """Whether reading `x` is possible without waiting for an accelerator."""
        return False

    def stop_gradient(self, x: Array) -> Array:
        return x

    def pullback(
        self, function: Callable[[Array], Array], x: Array
    ) -> tuple[Array, Callable[[Array], Array]]:
        """`function(x)`, and the adjoint under Re⟨·,·⟩ of its derivative there."""
        raise TypeError(
            f"{self.name} cannot derive an adjoint; give it as a function, or use torch or JAX"
        )

    def without_gradients(self) -> AbstractContextManager[object]:
        """A context in which nothing is recorded for a backward pass."""
        return nullcontext()

    # Control flow

    def compile(self, function: Callable[..., Result]) -> Callable[..., Result]:
        """`function` of arrays and `Value`s, compiled once per structure if the library does so."""
        return function

    def interruptible(self) -> AbstractContextManager[object]:
        """A context that Ctrl-C leaves as a KeyboardInterrupt, even from inside a callback."""
        return nullcontext()

    def quiet(self) -> AbstractContextManager[object]:
        """A context in which overflow and NaN pass without warnings."""
        return np.errstate(all="ignore")

    def loop(
        self,
        step: Callable[[Carry], Carry],
        carry: Carry,
        rounds: int,
        finished: Condition[Carry] | None = None,
        report: Report | None = None,
    ) -> Carry:
        """Applies `step` `rounds` times, or until `finished`. The carry keeps its structure.

        Unless it is traced, the loop tells `report` of the rounds run since it last did.
        """
        for _ in range(rounds):
            done = False if finished is None else finished(carry)
            everywhere = self.verdict(done)
            if everywhere:
                break
            carry = self._select(done, carry, step(carry)) if everywhere is None else step(carry)
            if report is not None:
                report(1)
        return carry

    def verdict(self, condition: Array | bool) -> bool | None:
        """The value of a condition, or None if it cannot be read or differs within a batch."""
        return condition if isinstance(condition, bool) else self._verdict(condition)

    def _verdict(self, condition: Array) -> bool | None:
        return bool(condition) if self.is_concrete(condition) else None

    def _select(self, condition: Array, chosen: Any, other: Any) -> Any:
        """Picks between two carries item by item, for a batch whose items finish apart."""
        if chosen is other:
            return chosen
        if isinstance(chosen, tuple):
            parts = [self._select(condition, *pair) for pair in zip(chosen, other, strict=True)]
            return getattr(type(chosen), "_make", tuple)(parts)
        return self.xp.where(condition, chosen, other)
