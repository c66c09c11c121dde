"""Evaluates a primitive on the values of tensors."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch.utils.dlpack import to_dlpack

from bartorch import _native
from bartorch._backends.lookup import backend_of
from bartorch._backends.primitive import Primitive
from bartorch._typing import Array, Shape

# From this size NumPy asks for huge pages, and filling its arrays is several times faster.
_LARGE_BYTES = 4 << 20


def evaluate(primitive: Primitive, operands: Sequence[Array]) -> torch.Tensor:
    """Runs the kernel on a CPU and the formula elsewhere."""
    first = operands[0]
    if primitive.kernel is None or not first.is_cpu or not primitive.kernel_suits(*operands):
        return backend_of(first).apply_formula(primitive, operands)
    out = _empty(primitive.output_shape(*operands), first)
    _native.core.run(primitive.kernel, primitive.settings, to_dlpack(out), *map(_export, operands))
    return out


def _empty(shape: Shape, like: torch.Tensor) -> torch.Tensor:
    if math.prod(shape) * like.itemsize < _LARGE_BYTES:
        return like.new_empty(shape)
    return torch.from_numpy(np.empty(shape, str(like.dtype).removeprefix("torch.")))


def _export(x: Array) -> object:
    if not isinstance(x, torch.Tensor):
        return x
    # DLPack carries neither lazy flag, and would hand over the wrong values without a word.
    if x.requires_grad or x.is_conj() or x.is_neg():
        x = x.detach().resolve_conj().resolve_neg()
    return to_dlpack(x.contiguous() if x.data_ptr() % 8 == 0 else x.clone().contiguous())
