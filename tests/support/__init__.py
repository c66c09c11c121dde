"""What the tests share."""

from support.arrays import DTYPES, assert_close, random_array, tolerance
from support.derivatives import assert_derivatives_match
from support.recordings import Recording, recordings

__all__ = [
    "DTYPES",
    "Recording",
    "assert_close",
    "assert_derivatives_match",
    "random_array",
    "recordings",
    "tolerance",
]
