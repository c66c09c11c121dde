"""A loop on concrete arrays, as compiled legs that are short enough for Ctrl-C to get between.

Nothing stops a running XLA program, and one that calls back into Python also holds the main thread,
where signals are handled.
"""

import time
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp

from bartorch._backends.base import Carry, Condition, Report
from bartorch._backends.value import holds_code
from bartorch._typing import Array

_LEG_SECONDS = 0.1


def run_in_legs(
    step: Callable[[Carry], Carry],
    carry: Carry,
    rounds: int,
    finished: Condition[Carry] | None,
    report: Report | None,
) -> Carry:
    """A first leg of one round sets the pace, and each leg then sets that of the next."""
    if holds_code(step):
        leg, carry = _leg(step, finished), _as_results(carry)
    else:
        leg = partial(_reused_leg, step, finished)
    jax.block_until_ready(carry)
    length = min(1, rounds)
    while length:
        start = time.perf_counter()
        skipped, carry = leg((length, carry))
        run = length - int(skipped.block_until_ready())
        affordable = int(run * _LEG_SECONDS / (time.perf_counter() - start))
        if report is not None:
            report(run)
        rounds = rounds - run if run == length else 0
        length = min(max(1, affordable), rounds)
    return carry


def _leg(
    step: Callable[[Carry], Carry], finished: Condition[Carry] | None
) -> Callable[[tuple[Array, Carry]], tuple[Array, Carry]]:
    """(length, carry) ↦ (the rounds not needed, the later carry), compiled once for all lengths."""

    def goes_on(current: tuple[Array, Carry]) -> Array:
        return (current[0] > 0) & jnp.logical_not(finished is not None and finished(current[1]))

    return partial(jax.lax.while_loop, goes_on, lambda current: (current[0] - 1, step(current[1])))


@jax.jit
def _as_results(carry: Carry) -> Carry:
    """The carry placed on devices as a leg returns it, or the second leg would be compiled anew."""
    return jax.tree.map(jnp.copy, carry)


@partial(jax.jit, static_argnums=1)
def _reused_leg(
    step: Callable[[Carry], Carry], finished: Condition[Carry] | None, current: tuple[Array, Carry]
) -> tuple[Array, Carry]:
    return _leg(step, finished)(current)
