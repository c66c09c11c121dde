"""How our own time and memory respond to threads, size and differentiation."""

import dataclasses
import multiprocessing
import re
from functools import partial
from pathlib import Path

import jax
import numpy as np
import torch

import bartorch
from benchmarks.catalogue import HEADLINE, LOW_RANK_WEIGHT, PLANE, VOLUME, low_rank, tv, wavelet
from benchmarks.libraries import LIBRARIES
from benchmarks.report import milliseconds
from benchmarks.timing import race
from benchmarks.work import WEIGHT, build, noise, step_of

NUMPY = LIBRARIES["NumPy"]
_CUBE = (256, 256, 256)
_LARGE = [
    wavelet(_CUBE, VOLUME),
    low_rank((4, *_CUBE), VOLUME, block=4),
    low_rank((8, 512, 512), PLANE, ", overlapping", overlapping=True),
    tv(_CUBE, VOLUME),
]


def threads(bart, chosen):
    count = bartorch.get_num_threads()
    for work in filter(chosen, HEADLINE):
        timer = _timer(work)
        times = race({n: partial(_on_threads, n, timer) for n in (1, count)})
        one, several = times[1], times[count]
        yield {
            "Work": work.label,
            "One thread, ms": milliseconds(one),
            f"Gain from {count}": f"{one / several:.2f}×",
        }


def size(bart, chosen):
    for index, work in enumerate(_sizes()):
        if not chosen(work):
            continue
        # A fresh process has no scratch left over from other work.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            extra = pool.apply(_extra_memory, (index,))
        sizes = [work, *HEADLINE[index : index + 1]]
        seconds, *usual = race(dict(enumerate(map(_timer, sizes))), rounds=4).values()
        yield {
            "Work": work.label,
            "ms": milliseconds(seconds),
            "Growth": f"{seconds / usual[0]:.1f}×" if usual else "",
            "Extra memory": "" if extra is None else f"{extra:.2f}",
        }


def gradients(bart, chosen):
    for shape, *arguments in [
        ((256, 256), "L1", WEIGHT),
        ((256, 256), "Wavelet", PLANE, WEIGHT),
        ((128, 128, 128), "Wavelet", VOLUME, WEIGHT),
        ((256, 256), "TotalVariation", PLANE, WEIGHT),
        ((4, 256, 256), "LocallyLowRank", PLANE, LOW_RANK_WEIGHT),
        ((12, 256, 256), "LocallyLowRank", PLANE, LOW_RANK_WEIGHT),
        ((32, 192, 192), "LocallyLowRank", PLANE, LOW_RANK_WEIGHT),
    ]:
        step = step_of(build(*arguments).differentiable())
        cells = {"Work": f"{arguments[0]}, {'×'.join(map(str, shape))}"}
        for name, both in [("torch", _torch_pass), ("JAX", _jax_pass)]:
            library = LIBRARIES[name]
            x, v = (library.asarray(noise(shape, seed=seed)) for seed in (0, 1))
            times = race({"both": library.timer(both(step), x, v), "one": library.timer(step, x)})
            ratio = times["both"] / times["one"]
            cells[f"{name}, over forward"] = f"{ratio:.1f}×"
        yield cells


def _torch_pass(step):
    def both(x, v):
        x = x.detach().requires_grad_()
        return torch.autograd.grad(step(x), x, v)

    return both


def _jax_pass(step):
    def both(x, v):
        result, pull = jax.vjp(step, x)
        return result, pull(v)

    return both


def _sizes():
    """Ten times each headline size, along an axis that is not the frames', and some volumes."""

    def enlarged(work):
        *outer, rows, columns = work.shape
        return dataclasses.replace(work, shape=(*outer, 10 * rows, columns))

    return [*map(enlarged, HEADLINE), *_LARGE]


def _timer(work):
    return NUMPY.timer(work.make(np.asarray, True), work.input(np.asarray))


def _on_threads(count, timer):
    bartorch.set_num_threads(count)
    return timer()


def _extra_memory(index):
    """The peak beyond input and output, as Linux counts it; None for an input too small to show."""

    def kilobytes(field):
        return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    work = _sizes()[index]
    function, x = work.make(np.asarray, True), work.input(np.asarray)
    function(noise([min(length, 8) for length in work.shape]))
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = kilobytes("VmRSS")
    function(x)
    extra = 1024 * (kilobytes("VmHWM") - before) / x.nbytes - 1
    return max(extra, 0) if x.nbytes > 1 << 22 else None
