"""Evaluates a primitive on the values of tensors."""

from collections.abc import Sequence

import torch
from torch.overrides import has_torch_function
from torch.utils.dlpack import to_dlpack

from bartorch import _native
from bartorch._backends.lookup import backend_of
from bartorch._backends.primitive import Primitive
from bartorch._typing import Array

_BARE = frozenset({torch.Tensor, torch.nn.Parameter, float, tuple})


def evaluate(primitive: Primitive, operands: Sequence[Array]) -> torch.Tensor:
    """Runs the kernel on a CPU and the formula elsewhere."""
    first, kernel = operands[0], primitive.kernel
    # TorchScript and ONNX know only torch's own operators.
    native = first.is_cpu and not torch.jit.is_tracing()
    if kernel is None or not (native and primitive.kernel_suits(*operands)):
        return backend_of(first).apply_formula(primitive, operands)
    shape = primitive.output_shape(*operands)
    if _is_watched(operands):
        tensors = [_as_tensor(x, first) for x in operands]
        return _operator(kernel, primitive.settings, shape, tensors)
    return _run(kernel, primitive.settings, shape, operands)


def _is_watched(operands: Sequence[Array]) -> bool:
    """Whether a tracer or a tensor subclass must see the call, and would miss a write to memory."""
    return not _BARE.issuperset(map(type, operands)) or has_torch_function(operands)


def _run(
    kernel: str, settings: Sequence[float], shape: Sequence[int], operands: Sequence[torch.Tensor]
) -> torch.Tensor:
    out = operands[0].new_empty(size=shape)  # by name, which torch parses twice as fast
    _native.core.run(kernel, settings, to_dlpack(out), *map(_export, operands))
    return out


_operator = torch.library.custom_op("bartorch::kernel", _run, mutates_args=(), device_types="cpu")
_operator.register_fake(lambda kernel, settings, shape, operands: operands[0].new_empty(shape))


def _as_tensor(x: Array, first: torch.Tensor) -> torch.Tensor:
    if isinstance(x, torch.Tensor):
        return x
    if isinstance(x, tuple):
        return torch.tensor(x, dtype=torch.int32, device=first.device)
    return backend_of(first).scalar(x, first)


def _export(x: Array) -> object:
    if type(x) is float or not isinstance(x, torch.Tensor):
        return x
    # DLPack carries neither lazy flag, and would hand over the wrong values without a word.
    if x.requires_grad or x.is_conj() or x.is_neg():
        x = x.detach().resolve_conj().resolve_neg()
    # Autograd's all-zero gradients have no memory, and a null address, until they are copied.
    address = x.data_ptr()
    return to_dlpack((x if address and address % 8 == 0 else x.clone()).contiguous())
