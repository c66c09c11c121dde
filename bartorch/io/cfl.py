"""BART's format: dimensions in a text `.hdr`, and complex64 values in a raw `.cfl`."""

import math
import os
import re
from itertools import dropwhile
from pathlib import Path

import numpy as np

from bartorch._backends import backend_of
from bartorch._checks import as_floating, integer
from bartorch._typing import Array, Shape
from bartorch.io.atomic import replacing

#: How many dimensions BART has.
DIMENSIONS = 16
_VALUE = np.dtype("<c8")
_HEADER_CHARACTERS = 1 << 20
_CHUNK = 1 << 20


def read_cfl(
    name: str | os.PathLike[str], *, ndim: int | None = None, mmap: bool = False
) -> np.ndarray:
    """The complex64 array in `name.hdr` and `name.cfl`; `name` may end in either extension.

    The axes are BART's dimensions reversed, so axis −k is dimension k − 1. Leading axes of length
    1 are dropped, or are added until there are `ndim` axes; no other axis is squeezed. With `mmap`
    the array is a read-only map of the file, which takes memory only for the parts that are read.
    """
    header, data = cfl_paths(name)
    shape = _read_shape(header)
    if ndim is not None:
        if len(shape) > integer(ndim, "read_cfl", "ndim"):
            raise ValueError(f"{header}: shape {shape} has more axes than ndim={ndim}")
        shape = (1,) * (ndim - len(shape)) + shape
    with data.open("rb") as file:
        size, needed = os.fstat(file.fileno()).st_size, math.prod(shape) * _VALUE.itemsize
        if size != needed:
            cause = "is truncated" if size < needed else "is too long"
            raise ValueError(
                f"{data}: {cause}, or its header is wrong: it has {size} bytes, but the dimensions "
                f"{_dimensions(shape)} in {header.name} take {needed}"
            )
        values = np.memmap(file, _VALUE, "r") if mmap else np.fromfile(file, _VALUE)
    return values.reshape(shape)


def write_cfl(name: str | os.PathLike[str], array: Array) -> None:
    """Writes an array of any library as complex64, to `name.hdr` and `name.cfl`.

    BART's dimensions are the axes reversed. If the write fails or is interrupted, files that were
    there before stay as they were.
    """
    header, data = cfl_paths(name)
    array = as_floating(array, "write_cfl", "array")
    values = backend_of(array).to_numpy(array)
    if values.size == 0 or values.ndim > DIMENSIONS:
        raise ValueError(
            f"write_cfl: array has shape {values.shape}, but BART takes at most {DIMENSIONS} axes, "
            "and none of length 0"
        )
    old_header, old_data = _contents(header), _identity(data)
    try:
        with replacing(data) as file:
            flat = values.reshape(-1) if values.flags.c_contiguous else values.flat
            for start in range(0, values.size, _CHUNK):
                file.write(_narrow(flat[start : start + _CHUNK]).data)
            # Two files cannot be replaced at once. The header goes first, as it can be put back.
            with replacing(header) as text:
                text.write(f"# Dimensions\n{_dimensions(values.shape)}\n".encode())
    except BaseException:
        if _identity(data) == old_data and _contents(header) != old_header:
            _restore(header, old_header)
        raise


def cfl_paths(name: str | os.PathLike[str]) -> tuple[Path, Path]:
    """The header and the data file that `name` stands for."""
    stem = re.sub(r"\.(cfl|hdr)\Z", "", os.fspath(name))
    return Path(f"{stem}.hdr"), Path(f"{stem}.cfl")


def _read_shape(header: Path) -> Shape:
    # Other sections quote command lines, which may be in any encoding.
    with header.open(encoding="utf-8-sig", errors="replace") as file:
        lines = [line.split() for line in file.read(_HEADER_CHARACTERS).split("\n")]
    lines = [words for words in lines if words]
    titles = [i for i, words in enumerate(lines) if "".join(words).lower() == "#dimensions"]
    if len(titles) != 1:
        raise ValueError(
            f"{header}: is not a BART header: it needs one '# Dimensions' line, and has "
            f"{len(titles)}"
        )
    words: list[str] = []
    for line in lines[titles[0] + 1 :]:
        if line[0].startswith("#"):
            break
        words += line
    if not words:
        raise ValueError(f"{header}: no dimensions follow '# Dimensions'")
    for word in words:
        if not re.fullmatch(r"0{0,17}[1-9][0-9]{0,17}", word):
            raise ValueError(
                f"{header}: dimension {word[:40]!r} is not a whole number from 1 to 10^18"
            )
    shape = tuple(dropwhile(lambda length: length == 1, map(int, reversed(words))))
    if len(shape) > DIMENSIONS:
        raise ValueError(f"{header}: has {len(shape)} dimensions, but BART has {DIMENSIONS}")
    return shape


def _dimensions(shape: Shape) -> str:
    return " ".join(map(str, reversed(shape))) or "1"


def _narrow(values: np.ndarray) -> np.ndarray:
    try:
        with np.errstate(over="raise"):
            return values.astype(_VALUE, copy=False)
    except FloatingPointError:
        raise ValueError(
            "write_cfl: array holds values too large for complex64, the only type of a .cfl file; "
            "scale it down"
        ) from None


def _contents(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _identity(path: Path) -> int | None:
    return path.stat().st_ino if path.is_file() else None


def _restore(path: Path, contents: bytes | None) -> None:
    if contents is None:
        path.unlink()
    else:
        with replacing(path) as file:
            file.write(contents)
