"""The headline work on a GPU, beside plain code there and our kernels on the host's cores."""

import os
from itertools import chain

import jax
import torch

import bartorch
from bartorch import apps, io, priors
from benchmarks.catalogue import HEADLINE, PLANE
from benchmarks.libraries import LIBRARIES, require_agreement
from benchmarks.operators import our_timers
from benchmarks.peers import peers_of
from benchmarks.report import milliseconds, print_table
from benchmarks.timing import race

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def _synchronized(function):
    return lambda *arrays: (function(*arrays), torch.cuda.synchronize())[0]


ON_GPU = {
    "torch": LIBRARIES["torch"]._replace(
        asarray=lambda x: torch.tensor(x, device="cuda"), compile=_synchronized
    ),
    "JAX": LIBRARIES["JAX"]._replace(asarray=lambda x: jax.device_put(x, jax.devices("gpu")[0])),
}
ENTRANTS = {"CPU kernels": LIBRARIES["NumPy"], **ON_GPU}


def terms():
    for work in HEADLINE:
        _, timers = our_timers(work, ENTRANTS)
        for _, name, function in peers_of(work):
            if library := ON_GPU.get(name):
                timers["plain"] = library.timer(function, work.input(library.asarray))
        yield _cells(work.label, race(timers))


def reconstructions():
    scan = io.brain_scan()
    for term in (priors.Wavelet(PLANE, 0.005), priors.TotalVariation(PLANE, 0.005)):
        label = f"pics, {type(term).__name__}, 100 iterations"

        def pics(kspace, maps, term=term):
            return apps.pics(kspace, maps, regularizers=term, maxiter=100)

        expected, timers = pics(*scan), {}
        for name, library in ENTRANTS.items():
            arrays = [library.asarray(x) for x in scan]
            require_agreement(label, library.result(pics, *arrays), expected, 1e-3)
            timers[name] = library.timer(pics, *arrays)
        yield _cells(label, race(timers, rounds=3))


def _cells(label, times):
    cells = {"Work": label, **dict.fromkeys([*ENTRANTS, "plain"], "")}
    return cells | {name: milliseconds(seconds) for name, seconds in times.items()}


if __name__ == "__main__":
    bartorch.show_config()
    print_table(torch.cuda.get_device_name(), chain(terms(), reconstructions()))
