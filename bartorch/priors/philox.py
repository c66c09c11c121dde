"""The random stream behind the wavelet terms' shifts: Philox-4x32-10 (Salmon et al., 2011)."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import count

import numpy as np

from bartorch.priors.shifts import PERIOD

_KEY_OF_SEED_ONE = 0x70959B71_A4425524  # the key of a fresh BART process
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_WORD = 1 << 32


@lru_cache(maxsize=64)
def uniform_shifts(seed: int, ranges: tuple[int, ...]) -> np.ndarray:
    """A table of shifts below `ranges`. Each call's are drawn for the last axis first."""
    words = _stream(seed)
    drawn = [_below(size, words) for _ in range(PERIOD) for size in reversed(ranges)]
    return np.array(drawn, np.int32).reshape(PERIOD, len(ranges))[:, ::-1].copy()


def _below(size: int, words: Iterator[int]) -> int:
    """An unbiased integer below `size`, by Lemire's multiplication."""
    while True:
        value, rest = divmod(next(words) * size, _WORD)
        if rest >= _WORD % size:
            return value


def _stream(seed: int) -> Iterator[int]:
    key = (_KEY_OF_SEED_ONE + seed - 1) % _WORD**2
    for start in count(0, PERIOD):
        yield from _second_words(np.arange(start, start + PERIOD, dtype=np.uint64), key).tolist()


def _second_words(counters: np.ndarray, key: int) -> np.ndarray:
    a, b, c, d = counters, *(np.zeros_like(counters),) * 3
    high_key, low_key = divmod(key, _WORD)
    for _ in range(10):
        first, second = a * np.uint64(_MULTIPLIERS[0]), c * np.uint64(_MULTIPLIERS[1])
        a, b = (second >> 32) ^ b ^ low_key, second & (_WORD - 1)
        c, d = (first >> 32) ^ d ^ high_key, first & (_WORD - 1)
        low_key, high_key = (low_key + _KEY_STEPS[0]) % _WORD, (high_key + _KEY_STEPS[1]) % _WORD
    return b
