"""Threads, forks and the interpreter's exit."""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bartorch
from bartorch import _native, apps, priors

from support import random_array
from support.problems import main_backends, small_scan
from support.process import run_script
from support.terms import SPACE, terms

THREADS = 8
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's CPU affinity")

# `busy(work)` returns once several daemon threads are repeating `work`.
BUSY = """
    bartorch.set_num_threads(3)
    x = np.random.default_rng(0).standard_normal((4, 128, 128)).astype(np.complex64)
    term = priors.Wavelet((-2, -1), 0.5)

    def busy(work):
        started = threading.Barrier(4)

        def repeat():
            work()
            started.wait()
            while True:
                work()

        for _ in range(3):
            threading.Thread(target=repeat, daemon=True).start()
        started.wait()

    def prox():
        return term.prox(x, iteration=1)
"""
FORK = """
    def succeeds_in_child(check):
        if (child := os.fork()) == 0:
            signal.alarm(20)
            os._exit(0 if check() else 1)
        return os.waitpid(child, 0)[1] == 0
"""


@pytest.fixture(autouse=True)
def several_threads():
    count, interval = bartorch.get_num_threads(), sys.getswitchinterval()
    bartorch.set_num_threads(3)
    sys.setswitchinterval(1e-5)
    yield
    bartorch.set_num_threads(count)
    sys.setswitchinterval(interval)


def assert_threads_get_the_serial_results(work):
    start = threading.Barrier(THREADS)

    def together(index):
        start.wait()
        return work(index)

    # The threads go first, and so race to fill the caches too.
    with ThreadPoolExecutor(THREADS) as executor:
        results = list(executor.map(together, range(2 * THREADS)))
    for index, result in enumerate(results):
        np.testing.assert_array_equal(result, work(index))


@main_backends
@pytest.mark.parametrize("term", terms(auxiliary=False))
def test_threads_that_share_a_term_get_the_serial_results(backend, term, rng):
    shape = (2, 3, 47, 61)
    x = backend.asarray(random_array(rng, shape))
    prox = backend.compile(
        lambda x, k: term.prox(term.apply_transform(x), image_shape=shape, iteration=k)
    )
    assert_threads_get_the_serial_results(lambda k: backend.to_numpy(prox(x, k)))


@main_backends
def test_threads_that_share_a_scan_get_the_serial_reconstructions(backend, rng):
    kspace, maps, _ = map(backend.asarray, small_scan(rng, (40, 36), np.complex64))

    def reconstruct(index):
        term = priors.Wavelet(SPACE, 0.01 * (index + 1))
        return backend.to_numpy(apps.pics(kspace, maps, regularizers=term, maxiter=5))

    assert_threads_get_the_serial_results(reconstruct)


def test_a_task_that_fails_stops_those_not_yet_begun():
    begun = []

    def task(index):
        begun.append(index)
        if index == 0:
            raise KeyboardInterrupt
        time.sleep(0.005)

    with pytest.raises(KeyboardInterrupt):
        _native.core.run_tasks(480, task)
    assert len(begun) < 240


@on_linux
def test_a_child_forked_after_use_has_a_pool_of_its_own():
    script = """
        expected = prox()

        def check():
            return np.array_equal(prox(), expected) and len(os.listdir("/proc/self/task")) == 3

        print(succeeds_in_child(check))
    """
    assert run_script(BUSY, FORK, script) == "True\n"


def test_a_child_forked_while_other_threads_are_in_kernels_works():
    script = """
        expected = prox()
        busy(prox)
        print(all(succeeds_in_child(lambda: np.array_equal(prox(), expected)) for _ in range(20)))
    """
    assert run_script(BUSY, FORK, script) == "True\n"


def test_a_child_forked_while_another_thread_packs_settings_works():
    script = """
        from bartorch._ops.vector import Norm

        class Endless(int):
            def __float__(self):
                inside.set()
                threading.Event().wait()

        inside = threading.Event()
        threading.Thread(target=lambda: Norm(Endless()).settings, daemon=True).start()
        inside.wait()
        print(succeeds_in_child(lambda: Norm(1)(np.array([3.0, 4.0])) == 5))
    """
    assert run_script(FORK, script) == "True\n"


@pytest.mark.parametrize(
    "work", ["prox", "lambda: bartorch._native.core.run_tasks(6, lambda _: prox())"]
)
def test_the_interpreter_exits_cleanly_while_daemon_threads_work(work):
    # The finaliser holds the exit open, so that each thread comes back for the GIL during it.
    script = f"""
        class Lingering:
            def __del__(self, sleep=time.sleep):
                sleep(0.2)

        busy({work})
        sys.lingering = Lingering()
        print("done")
    """
    assert run_script(BUSY, script) == "done\n"


@on_linux
@pytest.mark.parametrize(
    ("cores", "requested", "expected"), [(1, "", 1), (2, "", 2), (1, "5,2", 5), (1, "0", 1)]
)
def test_the_thread_count_follows_the_affinity_unless_one_is_requested(cores, requested, expected):
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    if len(allowed) < cores:
        pytest.skip("needs two cores")
    script = f"""
        import importlib
        os.sched_setaffinity(0, {allowed})
        os.environ["OMP_NUM_THREADS"] = "{requested}"
        importlib.reload(bartorch._native)

        before = len(os.listdir("/proc/self/task"))
        bartorch.soft_thresh(1.0, np.ones(1 << 20))
        print(bartorch.get_num_threads(), 1 + len(os.listdir("/proc/self/task")) - before)
    """
    assert run_script(script) == f"{expected} {expected}\n"
