"""Real BART, in a process of its own that waits while anything else is timed."""

import os
import subprocess
import sys
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import torch

from benchmarks.catalogue import BY_LABEL
from benchmarks.timing import best_time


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

    def measure(self, work):
        """BART's time, and its result without shifts."""
        self._connection.send(work.label)
        return self._connection.recv()

    def close(self):
        self._connection.send(None)
        self._process.wait()


def _serve(connection):
    def asarray(values):
        return torch.from_numpy(values.astype(np.complex64))  # BART's only dtype

    for label in iter(connection.recv, None):
        work = BY_LABEL[label]
        x, timed = work.input(asarray), work.make(asarray, True)
        seconds = best_time(lambda: timed(x))  # noqa: B023
        connection.send((seconds, work.make(asarray, False)(x).numpy()))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
