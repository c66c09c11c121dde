"""Pieces of work that both we and real BART can run.

In the peer's process `bartorch` is PyPI's project, whose public names are mostly ours.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import bartorch
from bartorch import linop, optim, priors

IS_BART = hasattr(bartorch, "bart_version")
WEIGHT = 0.5


@dataclass(frozen=True)
class Work:
    name: str
    shape: tuple
    #: `make(asarray, shifts)` gives the function of the input that is timed.
    make: Callable
    dtype: type = np.complex64
    strided: bool = False
    #: Added to the noise that is the input.
    mean: float = 0.0
    #: The part of the result that must equal BART's, or None where we depart from it.
    compared: object = ...

    @property
    def label(self):
        notes = [np.dtype(self.dtype).name] * (self.dtype != np.complex64)
        notes += ["strided"] * self.strided
        return ", ".join([self.name, "×".join(map(str, self.shape)), *notes])

    def input(self, asarray):
        shape = (*self.shape[:-1], 2 * self.shape[-1]) if self.strided else self.shape
        values = noise(shape, self.dtype)
        values += self.mean
        return asarray(values)[..., ::2] if self.strided else asarray(values)


def noise(shape, dtype=np.complex64, seed=0):
    parts = 2 if np.issubdtype(dtype, np.complexfloating) else 1
    values = np.random.default_rng(seed).standard_normal((*shape, parts), np.finfo(dtype).dtype)
    return values.view(dtype)[..., 0]


def build(name, *arguments, shifts=True, **options):
    if name in ("Wavelet", "LocallyLowRank"):
        options["randshift"] = shifts and not options.get("overlapping")
    if name == "LocallyLowRank":
        # The peer takes BART's second mask here, where we take the columns.
        options["joint_axes"] = arguments[0] if IS_BART else ...
    return getattr(priors, name)(*arguments, **options)


def step_of(term):
    """G, the prox and Gᴴ: what one round of a solver asks of a term."""
    call = {} if IS_BART else {"iteration": 3}
    if type(term).__name__ not in ("TotalVariation", "FourierL1", "Laplace", "ImaginaryL1"):
        return lambda x: term.prox(x, **call)

    def step(x):
        shape = tuple(x.shape)
        shrunk = term.prox(term.apply_transform(x), image_shape=shape)
        return term.apply_transform(shrunk, shape, "adjoint")

    return step


def term(name, *arguments, **options):
    return lambda asarray, shifts: step_of(build(name, *arguments, shifts=shifts, **options))


def function(name, *arguments, **options):
    return lambda asarray, shifts: lambda x: getattr(bartorch, name)(x, *arguments, **options)


def threshold(name, **options):
    return lambda asarray, shifts: lambda x: getattr(bartorch, name)(WEIGHT, x, **options)


def fourier(axes):
    return function("fft", axes, **({"unitary": True} if IS_BART else {}))


def solve(solver, image_shape, coils, *terms, spatial_ndim=2, **settings):
    """A SENSE solve from k-space, with a third of it sampled at random."""

    def make(asarray, shifts):
        space = image_shape[-spatial_ndim:]
        maps = noise((coils, *space), seed=1)
        maps /= np.linalg.norm(maps, axis=0)
        pattern = (noise(space, np.float32, seed=2) > 0.43).astype(np.float32)
        model = linop.CartesianSense(asarray(maps), image_shape, asarray(pattern))
        built = [build(*arguments, shifts=shifts) for arguments in terms]
        return lambda y: getattr(optim, solver)(y, model, *built, **settings)

    return make
