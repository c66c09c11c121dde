"""The filters of each family, and the sizes of what they produce."""

import math
from collections.abc import Sequence
from typing import NamedTuple

Taps = tuple[float, ...]

#: After the first level, an axis is split again only while it has this many samples.
SHORTEST_SPLIT = 16


class FilterBank(NamedTuple):
    low: Taps
    high: Taps
    #: Whether samples beyond the ends mirror those within, rather than being zero.
    mirrored: bool

    def reversed(self) -> "FilterBank":
        """The bank of the adjoint transform."""
        return FilterBank(self.low[::-1], self.high[::-1], self.mirrored)


def _banks(h: Taps, g: Taps) -> tuple[FilterBank, FilterBank]:
    """The analysis and synthesis banks, from their low-pass filters."""
    return (
        FilterBank(h, tuple(-((-1) ** m) * tap for m, tap in enumerate(g)), mirrored=True),
        FilterBank(g, tuple((-1) ** m * tap for m, tap in enumerate(h)), mirrored=False),
    )


def _symmetric(*half: float) -> Taps:
    return (*half, *half[-2::-1])


_HAAR = (math.sqrt(0.5),) * 2
_DAU2 = tuple((a + b * math.sqrt(3)) / math.sqrt(32) for a, b in [(1, -1), (3, -1), (3, 1), (1, 1)])
_CDF9 = _symmetric(0.037828455507, -0.02384946502, -0.110624404418, 0.377402855613, 0.852698679009)
_CDF7 = _symmetric(-0.064538882629, -0.040689417609, 0.418092273222, 0.788485616406)

FAMILIES = {
    "haar": _banks(_HAAR, _HAAR),
    "dau2": _banks(_DAU2, _DAU2[::-1]),
    "cdf44": _banks((0.0, *_CDF9), (0.0, *_CDF7, 0.0, 0.0)),
}


def band_length(length: int, taps: int) -> int:
    return (length + taps - 1) // 2


def level_count(length: int, taps: int) -> int:
    """How many times an axis is split."""
    band = band_length(length, taps)
    return 1 + (level_count(band, taps) if band >= SHORTEST_SPLIT else 0)


def coefficient_count(lengths: Sequence[int], taps: int) -> int:
    """The size of the whole transform over axes of these lengths."""
    bands = [band_length(length, taps) for length in lengths]
    return coarse_count(bands, taps) + (2 ** len(bands) - 1) * math.prod(bands)


def coarse_count(bands: Sequence[int], taps: int) -> int:
    """The number of coefficients that the further levels make of an all-low band."""
    going_on = [length for length in bands if length >= SHORTEST_SPLIT]
    resting = math.prod(length for length in bands if length < SHORTEST_SPLIT)
    return resting * (coefficient_count(going_on, taps) if going_on else 1)
