"""BART's regularizers, and the solvers that take them, for NumPy, torch and JAX."""

from bartorch import apps, io, linop, optim, priors
from bartorch._config import __version__, show_config
from bartorch._functions import fft, fwt, hard_thresh, ifft, iwt, soft_thresh
from bartorch._native import get_num_threads, set_num_threads

__all__ = [
    "__version__",
    "apps",
    "fft",
    "fwt",
    "get_num_threads",
    "hard_thresh",
    "ifft",
    "io",
    "iwt",
    "linop",
    "optim",
    "priors",
    "set_num_threads",
    "show_config",
    "soft_thresh",
]
