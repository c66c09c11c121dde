"""Small reconstruction problems, and terms of a user's own."""

from dataclasses import dataclass

import numpy as np

from bartorch import fft, linop, priors

from support.arrays import random_array
from support.backends import only_on

#: For whole solves. Eager JAX compiles them just as "jit" does, and short ones cover the formulas.
main_backends = only_on("backend", "numpy", "torch", "jit", "cupy")


def small_scan(rng, shape=(6, 8), dtype=np.complex128):
    """K-space, maps and pattern of a noisy step edge, seen by three coils at 70% of the samples."""
    maps = random_array(rng, (3, *shape), dtype)
    maps /= np.linalg.norm(maps, axis=0)
    pattern = (rng.random(shape) < 0.7).astype(maps.real.dtype)
    image = (np.arange(shape[-1]) > 2) * (1 + 0.5j) + 0.2 * random_array(rng, shape, dtype)
    return (pattern * fft(maps * image, (-2, -1))).astype(dtype), maps, pattern


def sense(maps, pattern):
    return linop.CartesianSense(maps, tuple(maps.shape[1:]), pattern)


def dense(A):
    """The matrix of a complex-linear operator of NumPy arrays."""
    basis = np.eye(np.prod(A.ishape), dtype=np.complex128)
    return np.stack([A(e.reshape(A.ishape)).ravel() for e in basis], axis=1)


def from_matrix(matrix):
    return linop.LinearOperator.from_callbacks(
        matrix.shape[:1], matrix.shape[1:], lambda x: matrix @ x, lambda y: matrix.T @ y
    )


@dataclass(frozen=True)
class Pull(priors.Regularizer):
    """weight·½‖x − 1‖², given by its prox alone."""

    weight: float

    def prox(self, x, gamma=1.0, *, image_shape=None, iteration=None):
        t = gamma * self.weight
        return (x + t) / (1 + t)
