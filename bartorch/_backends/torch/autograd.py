"""Presents any primitive to autograd, forward mode and `torch.func`."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd.forward_ad import unpack_dual

from bartorch._backends.lookup import backend_of
from bartorch._backends.primitive import Partial, Primitive
from bartorch._backends.torch import kernels
from bartorch._typing import Array


def is_wrapped(x: torch.Tensor) -> bool:
    """Whether `x` belongs to a `torch.func` transformation, and so has no memory of its own."""
    return torch.func.debug_unwrap(x, recurse=False) is not x


def wraps_new_tensors(like: torch.Tensor) -> bool:
    """Whether `torch.func` is differentiating, and so wraps even the results of constants."""
    return is_wrapped(like.new_empty(0))


def is_plain(x: object) -> bool:
    if type(x) is float or not isinstance(x, torch.Tensor):
        return True
    return not (torch.compiler.is_dynamo_compiling() or _is_differentiated(x) or is_wrapped(x))


def record(primitive: Primitive, operands: Sequence[Array]) -> torch.Tensor:
    """Applies `primitive` so that transformations see it."""
    for index, x in enumerate(operands):
        differentiated = isinstance(x, torch.Tensor) and _is_differentiated(x)
        if differentiated and primitive.partial(index, *operands) is None:
            return backend_of(x).apply_formula(primitive, operands)
    return _Function.apply(primitive, *operands)


def _is_differentiated(x: torch.Tensor) -> bool:
    if x.requires_grad and torch.is_grad_enabled():
        return True
    try:
        return unpack_dual(x).tangent is not None
    except RuntimeError:  # a batched tensor: the question is put again once `vmap` has unwrapped it
        return False


def _partial(primitive: Primitive, index: int, operands: Sequence[Array]) -> Partial:
    """The primitive's own derivative, or its formula's for an outer transformation."""

    def formula(x: torch.Tensor) -> torch.Tensor:
        return backend_of(x).apply_formula(
            primitive, (*operands[:index], x, *operands[index + 1 :])
        )

    return primitive.partial(index, *operands) or Partial(
        push=lambda tangent: torch.func.jvp(formula, (operands[index],), (tangent,))[1],
        pull=lambda cotangent: torch.func.vjp(formula, operands[index])[1](cotangent)[0],
    )


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(primitive: Primitive, *operands: Array) -> torch.Tensor:
        result = kernels.evaluate(primitive, operands)
        return result.view_as(result) if result is operands[0] else result

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        ctx.primitive, *operands = inputs
        tensors = [x if isinstance(x, torch.Tensor) else None for x in operands]
        ctx.constants = [None if isinstance(x, torch.Tensor) else x for x in operands]
        ctx.save_for_backward(*tensors)
        ctx.save_for_forward(*tensors)
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, cotangent: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        operands = _saved_operands(ctx)
        return None, *(
            _partial(ctx.primitive, index, operands).pull(cotangent)
            if needed and cotangent is not None
            else None
            for index, needed in enumerate(ctx.needs_input_grad[1:])
        )

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: torch.Tensor | None) -> torch.Tensor:
        operands = _saved_operands(ctx)
        first, *others = (
            _partial(ctx.primitive, index, operands).push(tangent)
            for index, tangent in enumerate(tangents)
            if tangent is not None
        )
        return sum(others, first)

    @staticmethod
    def vmap(
        info: Any, in_dims: tuple[Any, ...], primitive: Primitive, *operands: Array
    ) -> tuple[torch.Tensor, int]:
        batched = []
        for index, (x, axis) in enumerate(zip(operands, in_dims[1:], strict=True)):
            if isinstance(x, torch.Tensor):
                x = x.unsqueeze(0) if axis is None else x.movedim(axis, 0)
                if index < primitive.full_operands():
                    x = x.expand(info.batch_size, *x.shape[1:])
            batched.append(x)
        return primitive(*batched), 0


# `apply` inspects `forward` at every call, which without this takes longer than a small kernel.
vars(_Function.forward)["__signature__"] = inspect.signature(_Function.forward)


def _saved_operands(ctx: Any) -> list[Array]:
    pairs = zip(ctx.saved_tensors, ctx.constants, strict=True)
    return [constant if tensor is None else tensor for tensor, constant in pairs]
