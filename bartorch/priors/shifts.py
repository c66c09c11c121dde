"""Cycle spinning: a shift is a pure function of the seed and a call's index."""

import numpy as np

from bartorch._backends import backend_of
from bartorch._typing import Array

#: The number of calls after which a sequence of shifts starts again.
PERIOD = 4096


def shift_at(table: np.ndarray, iteration: int | Array) -> tuple[int, ...] | Array:
    """The operand for one call, from an int32 table of shape `(PERIOD, axes)`."""
    if isinstance(iteration, int):
        return tuple(table[iteration % PERIOD].tolist())
    backend = backend_of(iteration)
    row = backend.xp.reshape(backend.xp.astype(iteration, backend.xp.int32) % PERIOD, (1,))
    return backend.xp.take(backend.resident(table, iteration), row, axis=0)[0, :]
