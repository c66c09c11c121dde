"""The shifts of the low-rank term, which BART draws from the C library's `rand()`."""

from functools import lru_cache

import numpy as np

from bartorch.priors.shifts import PERIOD

_RAND_MAX = 2**31 - 1
#: BART draws for this many dimensions at each call, whether or not the array has them.
_DIMENSIONS = 16


@lru_cache(maxsize=64)
def shift_table(seed: int, dimensions: tuple[int, ...], counts: tuple[int, ...]) -> np.ndarray:
    """For each call, a shift below each of `counts`; `dimensions` number the axes from the last."""
    choices = np.ones(max(_DIMENSIONS, max(dimensions) + 1), np.int64)
    choices[list(dimensions)] = counts
    needed, rejected = PERIOD * choices.size, list[int]()
    while True:
        words = np.delete(_words(seed, needed + len(rejected)), rejected)
        draws = words.reshape(PERIOD, -1) // (_RAND_MAX // choices)
        too_large = np.flatnonzero(draws >= choices)
        if not too_large.size:
            return draws[:, dimensions].astype(np.int32)
        rejected.append(int(too_large[0]) + len(rejected))


@lru_cache(maxsize=4)
def _words(seed: int, count: int) -> np.ndarray:
    """The additive generator that glibc's `srand(seed)` starts, for seeds from 1 to 2³¹ − 2."""
    state = [(seed - 1) % (_RAND_MAX - 1) + 1]
    for _ in range(30):
        state.append(16807 * state[-1] % _RAND_MAX)
    state += state[:3]
    for _ in range(310 + count):
        state.append((state[-31] + state[-3]) % 2**32)
    return np.array(state[-count:], np.int64) >> 1
