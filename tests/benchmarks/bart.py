"""Real BART, in a process of its own that waits while anything else is timed."""

import os
import subprocess
import sys
from functools import lru_cache
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import torch

from benchmarks.catalogue import BY_LABEL
from benchmarks.timing import burst


class Bart:
    def __init__(self, python):
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [os.path.abspath(python), "-m", __name__, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                cwd=Path(__file__).parents[1],
                # With threads of its own, OpenBLAS makes BART's low-rank term unfairly slow.
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": ""},
            )

    def timer(self, work):
        return lambda: self._ask(_burst, work)

    def result(self, work):
        """BART's result without shifts."""
        return self._ask(_result, work)

    def _ask(self, question, work):
        self._connection.send((question, work.label))
        return self._connection.recv()

    def close(self):
        self._connection.send(None)
        self._process.wait()


def _asarray(values):
    return torch.from_numpy(values.astype(np.complex64))  # BART's only dtype


@lru_cache(maxsize=1)
def _prepared(label):
    work = BY_LABEL[label]
    return work.make(_asarray, True), work.input(_asarray)


def _burst(label):
    function, x = _prepared(label)
    return burst(lambda: function(x))


def _result(label):
    work = BY_LABEL[label]
    return work.make(_asarray, False)(work.input(_asarray)).numpy()


if __name__ == "__main__":
    connection = Connection(int(sys.argv[1]))
    for question, label in iter(connection.recv, None):
        connection.send(question(label))
