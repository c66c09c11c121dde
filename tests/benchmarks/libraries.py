"""The three ways into bartorch."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
import torch

from bartorch._backends import backend_of
from benchmarks.timing import burst

jax.config.update("jax_enable_x64", True)


class Library(NamedTuple):
    asarray: Callable
    compile: Callable

    def timer(self, function, *arrays):
        """An entrant for `race`."""
        compiled = self.compile(function)
        compiled(*arrays)
        return lambda: burst(lambda: compiled(*arrays))

    def result(self, function, *arrays):
        result = self.compile(function)(*arrays)
        return backend_of(result).to_numpy(result)


def _ready(result):
    # One output stands for all of a program's, and `jax.block_until_ready` costs microseconds.
    return (result[0] if isinstance(result, tuple) else result).block_until_ready()


def _jitted(function):
    compiled = jax.jit(function)
    return lambda *arrays: _ready(compiled(*arrays))


LIBRARIES = {
    "NumPy": Library(np.asarray, lambda function: function),
    "torch": Library(torch.from_numpy, lambda function: function),
    "JAX": Library(jax.numpy.asarray, _jitted),
}


def require_agreement(label, ours, theirs, rtol=1e-4):
    error = np.linalg.norm((ours - theirs).ravel()) / np.linalg.norm(theirs.ravel())
    if not error <= rtol:
        raise AssertionError(f"{label}: the results differ by {error:.2g}")
