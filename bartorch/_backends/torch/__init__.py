"""torch: kernels run on CPU tensors through DLPack, inside an autograd function when needed."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

import array_api_compat.torch
import numpy as np
import torch

from bartorch._backends.base import Backend
from bartorch._backends.opaque import opaque
from bartorch._backends.primitive import Primitive
from bartorch._backends.torch import autograd, kernels
from bartorch._typing import Array, Axes, DType, Shape

#: Set within a node of a graph, where `is_compiling` is false before torch 2.13.
inside_node = ContextVar("inside_node", default=False)


@opaque
def _apply_as_node(primitive: Primitive, *operands: Array) -> Array:
    return autograd.record(primitive, operands)


class TorchBackend(Backend):
    def __init__(self) -> None:
        super().__init__("torch", array_api_compat.torch)

    def apply(self, primitive: Primitive, operands: Sequence[Array]) -> Array:
        if torch.compiler.is_dynamo_compiling():
            return _apply_as_node(primitive, *operands)
        if all(map(autograd.is_plain, operands)) and not autograd.wraps_new_tensors(operands[0]):
            return kernels.evaluate(primitive, operands)
        return autograd.record(primitive, operands)

    def fft(self, x: Array, axes: Axes, *, inverse: bool = False, reuse: bool = False) -> Array:
        transform = torch.fft.ifftn if inverse else torch.fft.fftn
        return transform(x, dim=axes, norm="ortho") if axes and x.numel() else x

    def matmul(self, a: Array, b: Array) -> Array:
        if not torch.amp.is_autocast_available(a.device.type):
            return a @ b
        with torch.autocast(a.device.type, enabled=False):
            return a @ b

    def call_on_host(
        self, function: Callable[..., np.ndarray], shape: Shape, dtype: DType, *arrays: Array
    ) -> Array:
        if torch.jit.is_tracing():
            raise TypeError(
                "torch.jit.trace would record the result of finufft or of another library's "
                "function as a constant; use torch.compile"
            )
        return super().call_on_host(function, shape, dtype, *arrays)

    def as_floating(self, x: Any) -> Array:
        if x.is_nested:
            raise TypeError("is a nested tensor; pass its items one by one")
        if x.layout is not torch.strided:
            raise TypeError("is a sparse tensor; pass x.to_dense()")
        if type(x) is torch.masked.MaskedTensor:
            raise TypeError("is a masked tensor, whose mask would be ignored; pass x.to_tensor(0)")
        return super().as_floating(x)

    def is_half(self, x: Array) -> bool:
        return x.dtype not in self.real_dtypes and (x.is_floating_point() or x.is_complex())

    def make_complex(self, real: Array, imag: Array) -> Array:
        return torch.complex(real, imag)

    def device(self, x: Array) -> Any:
        return x.device

    def from_numpy(self, values: np.ndarray, like: Array) -> Array:
        return torch.from_numpy(np.array(values, order="C")).to(like.device, non_blocking=True)

    def to_numpy(self, x: Array) -> np.ndarray:
        # Inside `torch.func.grad`, even a constant comes out of these calls in a wrapper.
        values = x.detach().resolve_conj().resolve_neg().cpu()
        return np.from_dlpack(values if autograd.is_wrapped(x) else torch.func.debug_unwrap(values))

    def is_tracing(self) -> bool:
        return torch.compiler.is_compiling() or inside_node.get()

    def is_concrete(self, x: Array) -> bool:
        traced = self.is_tracing() or torch.jit.is_tracing()
        return not (traced or x.is_meta or autograd.is_wrapped(x))

    def is_plain(self, x: Array) -> bool:
        return autograd.is_plain(x)

    def is_on_host(self, x: Array) -> bool:
        return x.is_cpu and self.is_concrete(x)

    def stop_gradient(self, x: Array) -> Array:
        return x.detach()

    def pullback(
        self, function: Callable[[Array], Array], x: Array
    ) -> tuple[Array, Callable[[Array], Array]]:
        result, pull, *_ = torch.func.vjp(function, x)
        return result, lambda v: pull(v)[0]

    def without_gradients(self) -> AbstractContextManager[object]:
        return torch.no_grad()

    def _verdict(self, condition: Array) -> bool | None:
        if self.is_tracing() or condition.is_meta:
            return None
        # Under `torch.func` the values are there, for all items of a batch at once.
        values = torch.func.debug_unwrap(condition)
        return True if values.all() else None if values.any() else False


backend = TorchBackend()
