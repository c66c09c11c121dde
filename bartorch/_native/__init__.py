"""Loads the compiled core for the best instruction set that the CPU has."""

import numbers
import os
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Protocol, cast

import numpy as np

_ISAS = ("baseline", "avx2", "avx512")


class Core(Protocol):
    """What native/bindings/python.cpp exports."""

    def run(
        self, kernel: str, settings: Sequence[float], out: object, *operands: object
    ) -> None: ...
    def run_tasks(self, count: int, task: Callable[[int], object]) -> None: ...
    def xla_handler(self) -> object: ...
    def supported_isas(self) -> list[str]: ...
    def set_thread_count(self, count: int, /) -> None: ...
    def thread_count(self) -> int: ...


def load(isa: str) -> Core:
    """The core compiled for `isa`, which the CPU must support."""
    return cast(Core, import_module(f"{__name__}.{isa}._core"))


def _best_isa() -> str:
    cap = os.environ.get("BARTORCH_ISA") or _ISAS[-1]
    if cap not in _ISAS:
        raise ValueError(f"BARTORCH_ISA={cap!r} is not one of {', '.join(_ISAS)}")
    return load("baseline").supported_isas()[: _ISAS.index(cap) + 1][-1]


def allowed_cores() -> int:
    """The number of cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _default_threads() -> int:
    # OpenMP allows a list, with one count for each level of nesting.
    requested = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if requested.isdecimal() and int(requested) > 0:
        return int(requested)
    return allowed_cores()


def set_num_threads(n: int) -> None:
    """Sets how many threads the native kernels and NumPy's FFTs use, up to 256.

    The default is `OMP_NUM_THREADS`, or else the number of cores that the process may run on.
    """
    if not isinstance(n, numbers.Integral):
        raise TypeError(f"set_num_threads: n={n!r} must be an integer")
    if n < 1:
        raise ValueError(f"set_num_threads: n={n} must be at least 1")
    core.set_thread_count(min(n, 256))


def get_num_threads() -> int:
    """The number of threads that the native kernels use."""
    return core.thread_count()


def _keep_freed_pages() -> None:
    """Stops glibc from returning image-sized blocks to the system between two kernels.

    Faulting them in again takes several times as long as the kernels do. glibc keeps freed memory
    in proportion to the largest block below 32 MiB that it has seen freed, so it is shown one.
    """
    np.empty(31 << 20, np.uint8)


_keep_freed_pages()
isa = _best_isa()
core = load(isa)
set_num_threads(_default_threads())
