"""Keeps track, under `shard_map`, of the mesh axes along which arrays differ between devices."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp


def in_shard_map() -> bool:
    return bool(jax.sharding.get_abstract_mesh().manual_axes)


def varying_like(tree: Any, models: Any) -> Any:
    """`tree`, typed as varying along each mesh axis that any array in `models` does.

    JAX's own operations give their result such a type, and XLA removes these ones.
    """
    marks = [jnp.zeros_like(model, bool, shape=()) for model in jax.tree.leaves(models)]
    mark = reduce(jnp.logical_or, marks)
    return jax.tree.map(lambda x: jnp.where(mark, x, x), tree)


def with_steady_type(step: Callable[[Any], Any], carry: Any) -> tuple[Callable[[Any], Any], Any]:
    """A loop's step and first carry, such that constants in it vary from the start as they will."""
    first = varying_like(carry, (carry, step(carry)))
    return lambda current: varying_like(step(current), current), first
