"""Arrays in `.cfl` and `.npy` files, with BART's dimension number for each axis."""

import errno
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Self

import numpy as np

from bartorch._typing import Shape
from bartorch.io import read_cfl, write_cfl
from bartorch.io.atomic import replacing
from bartorch.io.cfl import DIMENSIONS

#: BART's dimension numbers. Every one from FIRST_FRAME on holds frames of some kind.
X, Y, Z, COILS, SETS, FIRST_FRAME = range(6)
Dims = Sequence[int]


@dataclass(frozen=True)
class Stored:
    """The array in a file, and the BART dimension of each of its axes."""

    name: str
    values: np.ndarray
    dims: Dims

    @classmethod
    def load(cls, name: str) -> Self:
        """A file, mapped into memory, whose axis −k is dimension k − 1."""
        require_format(name)
        values = _read_npy(name) if _is_npy(name) else read_cfl(name, mmap=True)
        return cls(name, np.asarray(values), range(values.ndim)[::-1])

    def ending_in(self, last: Dims) -> Self:
        """Numbers the axes of a `.npy` file, which does not do so itself: frames, then `last`."""
        if not _is_npy(self.name):
            return self
        ndim = self.values.ndim
        leading = self.values.shape[: max(ndim - len(last), 0)]
        # An array that came from a .cfl file has axes of length 1 for the dimensions in between.
        gap = FIRST_FRAME - 1 - last[0]
        is_spelled_out = gap > 0 and leading[-gap:] == (1,) * gap
        first = last[0] + 1 if is_spelled_out else FIRST_FRAME
        dims = (*range(first, first + len(leading))[::-1], *last)
        return type(self)(self.name, self.values, dims[len(dims) - ndim :])

    def length(self, dim: int) -> int:
        return self.values.shape[self.dims.index(dim)] if dim in self.dims else 1

    def lengths(self, dims: Dims) -> Shape:
        return tuple(map(self.length, dims))

    def used(self, first: int = 0) -> tuple[int, ...]:
        """The dimensions from `first` on that are longer than 1."""
        return tuple(dim for dim in self.dims if dim >= first and self.length(dim) != 1)

    def select(self, dims: Dims, role: str) -> np.ndarray:
        """The values with one axis for each of `dims`, which descend. No other may be in use."""
        for dim in self.used():
            if dim not in dims:
                raise ValueError(
                    f"{self.name}: dimension {dim} has length {self.length(dim)}, but {role} can "
                    f"use only dimensions {', '.join(map(str, sorted(dims)))} here"
                )
        return self.values.reshape(self.lengths(dims))

    def require(self, dim: int, allowed: Sequence[int], source: str) -> None:
        """Checks a dimension against the lengths that `source` leads one to expect."""
        if self.length(dim) not in allowed:
            raise ValueError(
                f"{self.name}: dimension {dim} has length {self.length(dim)}, but must have length "
                f"{' or '.join(map(str, sorted(set(allowed))))} to go with {source}"
            )


def save(name: str, values: np.ndarray, dims: Dims) -> None:
    """Writes an image: as it is to `.npy`, and with its axes in `dims` to `.cfl`."""
    if _is_npy(name):
        with replacing(Path(name)) as file:
            np.save(file, values)
    else:
        lengths = dict(zip(dims, values.shape, strict=True))
        write_cfl(name, values.reshape([lengths.get(dim, 1) for dim in range(DIMENSIONS)][::-1]))


def require_folder(name: str) -> None:
    """Fails before a long solve, and not after it, if its output has nowhere to go."""
    folder = os.path.dirname(name) or "."
    if not os.path.isdir(folder):
        raise FileNotFoundError(errno.ENOENT, "no such folder", folder)
    if not os.path.basename(name):
        raise ValueError(f"{name!r} is not the name of a file")


def require_format(name: str) -> None:
    """Refuses the names that BART would not take for a `.cfl` file."""
    if name == "-" or name.endswith((".fifo", ".mem", ".shm", ".ra", ".coo")):
        raise ValueError(f"{name}: of BART's formats and streams, only .cfl files are supported")


def _is_npy(name: str) -> bool:
    return name.lower().endswith(".npy")


def _read_npy(name: str) -> np.ndarray:
    try:
        values = np.lib.format.open_memmap(name, mode="r")
    except (ValueError, TypeError, OverflowError, SyntaxError, TokenError) as error:
        raise ValueError(f"{name}: is truncated or not a .npy file of numbers: {error}") from None
    if values.dtype.kind not in "biufc" or values.size == 0 or values.ndim > DIMENSIONS:
        raise ValueError(
            f"{name}: holds a {values.dtype} array of shape {values.shape}, but must hold numbers, "
            f"at least one, along at most {DIMENSIONS} axes"
        )
    return values
