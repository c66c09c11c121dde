"""A traced loop that can stop early, and still be differentiated, batched and sharded."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap

from bartorch._backends.base import Carry, Condition
from bartorch._backends.jax import sharding
from bartorch._typing import Array


def scan_until(
    step: Callable[[Carry], Carry],
    carry: Carry,
    rounds: int,
    finished: Condition[Carry] | None,
) -> Carry:
    """A scan of `rounds` steps, which skips those after `finished`.

    `rounds` is then a limit that is seldom reached, but a skipped step still costs a copy of the
    carry, and a backward pass keeps room for all that it would compute. So steps go in blocks of
    √rounds, which are skipped whole and computed again on the way back.
    """
    if sharding.in_shard_map():
        step, carry = sharding.with_steady_type(step, carry)
    if finished is None:
        return jax.lax.scan(lambda current, _: (step(current), None), carry, length=rounds)[0]

    def counted_step(current: tuple[Array, Carry]) -> tuple[Array, Carry]:
        return current[0] + 1, step(current[1])

    def is_over(current: tuple[Array, Carry]) -> Array:
        return (current[0] >= rounds) | finished(current[1])

    span = math.isqrt(rounds) + 1
    start = jnp.zeros_like(jnp.asarray(finished(carry)), jnp.int32)
    block = jax.checkpoint(lambda current: _repeat(counted_step, current, span, is_over))
    return _repeat(block, (start, carry), -(-rounds // span), is_over)[1]


def _repeat(
    step: Callable[[Carry], Carry], carry: Carry, rounds: int, finished: Callable[[Carry], Array]
) -> Carry:
    def body(current: Carry, _: None) -> tuple[Carry, None]:
        all_done, waiting = _status(finished(current))

        def advance(before: Carry) -> Carry:
            return jax.tree.map(lambda old, new: jnp.where(waiting, old, new), before, step(before))

        return jax.lax.cond(all_done, lambda same: same, advance, current), None

    return jax.lax.scan(body, carry, length=rounds)[0]


@custom_vmap
def _status(done: Array) -> tuple[Array, Array]:
    """Whether a whole batch is done, and whether this item must wait for the rest of it.

    A `cond` on each item's own flag would take both branches under `vmap`, and so never skip.
    """
    return done, jnp.zeros_like(done)


@_status.def_vmap
def _batch_status(size: int, batched: Any, done: Array) -> Any:
    return (_status(jnp.all(done))[0], done), (False, True)
