"""The JAX primitive whose parameter is one of our primitives, and its transformation rules."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core
from jax.interpreters import ad, batching, mlir

from bartorch._backends.jax import kernels, sharding
from bartorch._backends.primitive import Primitive
from bartorch._typing import Array

_carrier = core.Primitive("bartorch")


@partial(jax.jit, static_argnums=0, inline=True)
def bind(op: Primitive, *operands: Array) -> Array:
    """Applies `op`. An eager call is compiled too, which is JAX's fastest way to a buffer."""
    if sharding.in_shard_map():
        operands = sharding.varying_like(operands, operands)
    return _carrier.bind(*operands, op=op)


def _result_type(*operands: jax.core.ShapedArray, op: Primitive) -> jax.core.ShapedArray:
    first, shape = operands[0], op.output_shape(*operands)
    if shape == first.shape:
        return first.update(weak_type=False)
    # How an explicit mesh splits the operand says nothing of an array of another shape.
    whole = jax.NamedSharding(first.sharding.mesh, jax.sharding.PartitionSpec())
    return first.update(shape=shape, weak_type=False, sharding=whole)


def _formula(*operands: Array, op: Primitive) -> Array:
    return op.formula(jnp, *operands)


def _on_cpu(*operands: Array, op: Primitive) -> Array:
    if not op.kernel_suits(*operands):
        return _formula(*operands, op=op)
    return kernels.call(op, operands)


def _jvp(operands: Sequence[Array], tangents: Sequence[Any], *, op: Primitive) -> Any:
    arrays = [jnp.asarray(x) for x in operands]
    moving = [index for index, tangent in enumerate(tangents) if type(tangent) is not ad.Zero]
    partials = {index: found for index in moving if (found := op.partial(index, *arrays))}
    if len(partials) == len(moving):
        first, *others = (partials[index].push(jnp.asarray(tangents[index])) for index in moving)
        return bind(op, *arrays), sum(others, first)

    def formula(*moved: Array) -> Array:
        changes = dict(zip(moving, moved, strict=True))
        return op.formula(jnp, *(changes.get(index, x) for index, x in enumerate(arrays)))

    return jax.jvp(formula, [arrays[i] for i in moving], [tangents[i] for i in moving])


def _transpose(cotangent: Any, *operands: Any, op: Primitive) -> list[Array | None]:
    known = [x.aval if ad.is_undefined_primal(x) else jnp.asarray(x) for x in operands]
    # JAX transposes without conjugating, where our derivatives give the adjoint.
    twin = op.conjugated()
    conj = jnp.conj if twin is None else lambda x: x

    def pull(index: int) -> Array:
        derivative = (twin or op).partial(index, *known)
        assert derivative is not None, f"{op} is not linear in operand {index}"
        pulled = conj(derivative.pull(conj(jnp.asarray(ad.instantiate_zeros(cotangent)))))
        wanted = operands[index].aval.sharding
        return jax.sharding.reshard(pulled, wanted) if any(wanted.spec) else pulled

    return [pull(i) if ad.is_undefined_primal(x) else None for i, x in enumerate(operands)]


def _batch(
    operands: Sequence[Array], axes: Sequence[int | None], *, op: Primitive
) -> tuple[Array, int]:
    pairs = list(zip(operands, axes, strict=True))
    size = next(x.shape[axis] for x, axis in pairs if axis is not None)
    batched = [
        batching.bdim_at_front(x, axis, size if index < op.full_operands() else 1)
        for index, (x, axis) in enumerate(pairs)
    ]
    return bind(op, *batched), 0


_carrier.def_abstract_eval(_result_type)
_carrier.def_impl(_formula)  # reached only under jax.disable_jit
mlir.register_lowering(_carrier, mlir.lower_fun(_formula, multiple_results=False))
mlir.register_lowering(_carrier, mlir.lower_fun(_on_cpu, multiple_results=False), platform="cpu")
ad.primitive_jvps[_carrier] = _jvp
ad.primitive_transposes[_carrier] = _transpose
batching.primitive_batchers[_carrier] = _batch
