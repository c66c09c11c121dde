"""Memory stays flat over long runs, and running out of it is an ordinary exception."""

import ctypes
import gc
import itertools
import platform
import sys
from dataclasses import dataclass

import jax
import numpy as np
import pytest

from bartorch import optim, priors

from support import random_array
from support.problems import main_backends, sense, small_scan
from support.process import run_script
from support.terms import SPACE

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="asks glibc's allocator")

SLACK = 200_000  # bytes


class Mallinfo(ctypes.Structure):
    _fields_ = [
        ("before", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("between", ctypes.c_size_t * 2),
        ("on_heap", ctypes.c_size_t),
        ("after", ctypes.c_size_t * 2),
    ]


def bytes_in_use():
    """What C has allocated, and a typical size for each of Python's small objects.

    Resident memory would hide a leak in the free space that earlier tests have left.
    """
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Mallinfo
    gc.collect()
    usage = mallinfo()
    return usage.mapped + usage.on_heap + 64 * sys.getallocatedblocks()


def growth(work, items, warm_up):
    items = iter(items)
    for item in itertools.islice(items, warm_up):
        work(item)
    before = bytes_in_use()
    for item in items:
        work(item)
    return bytes_in_use() - before


@pytest.mark.parametrize("leak", [object, lambda: np.empty(1000)], ids=["python", "c"])
def test_the_measure_sees_a_leak(leak):
    kept = [None] * 10_000
    assert growth(lambda index: kept.__setitem__(index, leak()), range(10_000), 10) > SLACK


@main_backends
def test_memory_is_flat_over_100_000_calls(backend, rng):
    x = backend.asarray(random_array(rng, (2, 4, 4)))
    terms = [priors.Wavelet(SPACE, 0.1), priors.L1(0.1), priors.LocallyLowRank(SPACE, 0.1, block=2)]
    proxes = [backend.compile(lambda x, k, term=term: term.prox(x, iteration=k)) for term in terms]
    assert growth(lambda k: proxes[k % 3](x, k), range(101_000), 1000) < SLACK


def test_memory_is_flat_over_10_000_shapes():
    wavelet, variation = priors.Wavelet(SPACE, 0.1), priors.TotalVariation(SPACE, 0.1)
    low_rank = priors.LocallyLowRank(SPACE, 0.1, block=2)

    def work(shape):
        x = np.zeros(shape, np.float32)
        variation.apply_transform(low_rank.prox(wavelet.prox(x)))

    # The largest come first, so that the bounded caches are at their fullest when counting starts.
    lengths = range(32, 2, -1)
    shapes = itertools.product(range(13, 1, -1), lengths, lengths)
    assert growth(work, shapes, 800) < SLACK


@dataclass(frozen=True)
class Gauge(priors.Regularizer):
    """The zero term, which notes the memory in use from within a solve."""

    readings: list

    def prox(self, x, gamma=1.0, *, image_shape=None, iteration=None):
        if iteration in (50, 1050):
            self.readings.append(bytes_in_use())
        return x

    def settles(self, shape):
        return False


@pytest.mark.parametrize("backend", ["numpy", "torch"], indirect=True)
@pytest.mark.parametrize("solver", [optim.FISTA, optim.ADMM, optim.PRIDU])
def test_memory_is_flat_over_1000_rounds(backend, solver, rng):
    y, maps, pattern = map(backend.asarray, small_scan(rng))
    gauge = Gauge([])
    others = [] if solver is optim.FISTA else [priors.Wavelet(SPACE, 0.01)]

    solver([gauge, *others], maxiter=1051)(y, sense(maps, pattern))

    early, late = gauge.readings
    assert late - early < SLACK / 10


@pytest.mark.parametrize("solver", [optim.FISTA, optim.PRIDU])
def test_a_compiled_solve_needs_no_more_memory_for_1000_rounds_than_for_50(solver, rng):
    y, maps, pattern = map(jax.numpy.asarray, small_scan(rng))

    def workspace(rounds):
        solve = jax.jit(solver(priors.L1(0.01), maxiter=rounds).solve)
        return solve.lower(y, sense(maps, pattern)).compile().memory_analysis().temp_size_in_bytes

    assert 0 < workspace(1000) <= workspace(50)


CAP = """
    import resource

    def leave_room_for(megabytes):
        pages = int(open("/proc/self/statm").read().split()[0])
        cap = pages * resource.getpagesize() + (megabytes << 20)
        resource.setrlimit(resource.RLIMIT_AS, (cap, resource.getrlimit(resource.RLIMIT_AS)[1]))
"""


@pytest.mark.parametrize(
    ("shape", "room"),
    [((4096, 4096), 32), ((4096, 4096), 72), ((2, 2, 2048, 2048), 72)],
    ids=["for the output", "for scratch", "for scratch on the pool"],
)
def test_running_out_of_memory_raises_and_does_no_harm(shape, room):
    assert "MemoryError" in error_without_room("numpy", shape, room)


@pytest.mark.parametrize(
    ("library", "error"), [("torch", "MemoryError"), ("jax.numpy", "RESOURCE_EXHAUSTED")]
)
def test_a_kernel_without_room_for_scratch_raises_through_a_framework(library, error, monkeypatch):
    # Any `pure_callback` crashes JAX 0.10 if it cannot copy its operands.
    monkeypatch.setenv("BARTORCH_JAX_ROUTE", "ffi")
    assert error in error_without_room(library, (4096, 4096), 90)


def error_without_room(library, shape, room):
    """What a large prox raises, after which a small one must still be right."""
    script = f"""
        import {library} as xp

        bartorch.set_num_threads(2)
        term = priors.Wavelet((-2, -1), 0.5, family="haar")
        small, large = (xp.ones(shape, dtype=xp.float32) for shape in [(512, 512), {shape}])
        prox = lambda x: term.prox(x, iteration=0)
        expected = prox(small)
        term.build(np.asarray(large).shape)
        if jax := sys.modules.get("jax"):  # the cap is for the kernel, and not the compiler
            prox = jax.jit(prox).lower(large).compile()
        leave_room_for({room})
        try:
            np.asarray(prox(large))
        except Exception as error:
            print(type(error), error)
        assert np.array_equal(term.prox(small, iteration=0), expected)
    """
    return run_script(CAP, script)


def test_a_kernel_does_without_the_threads_that_there_is_no_memory_for():
    script = """
        x = np.full(1 << 22, 3, np.float32)
        bartorch.set_num_threads(64)
        leave_room_for(24)
        result = bartorch.soft_thresh(1.0, x)
        print(result.min(), result.max(), len(os.listdir("/proc/self/task")) < 64)
    """
    assert run_script(CAP, script) == "2.0 2.0 True\n"
