"""Catches an adjoint that is not one."""

import math

import numpy as np

from bartorch._backends import backend_of
from bartorch._checks import as_floating, beside, nonnegative
from bartorch._typing import Array, Shape
from bartorch.linop.base import LinearOperator

_TRIALS = 3


def dot_test(A: LinearOperator, like: Array | None = None, *, rtol: float = 1e-4) -> float:
    """Requires Re⟨Ax, y⟩ = Re⟨x, Aᴴy⟩ and `A.normal(x)` = Aᴴ(Ax) for random x and y.

    Returns the largest relative mismatch, or raises a `ValueError` if that exceeds `rtol`. The test
    arrays have the library, dtype and device of `like`; by default they are complex, and beside
    the operator's own arrays or else NumPy's.
    """
    like = A._sample_input() if like is None else as_floating(like, "dot_test", "like")
    rtol, rng, worst = nonnegative(rtol, "dot_test", "rtol"), np.random.default_rng(0), 0.0
    for _ in range(_TRIALS):
        x, y = (_random(shape, like, rng) for shape in (A.ishape, A.oshape))
        image = A(x)
        x, y, forward, adjoint, both, normal = map(
            _on_host, (x, y, image, A.adjoint(y), A.adjoint(image), A.normal(x))
        )
        left, right = np.vdot(forward, y).real, np.vdot(x, adjoint).real
        # The size that such a product of random vectors has, far below the product of their norms.
        usual = max(_length(forward) * _mean_size(y), _length(adjoint) * _mean_size(x))
        mismatch = _relative(abs(left - right), usual)
        if not mismatch <= rtol:
            raise ValueError(
                f"dot_test: the adjoint is wrong: Re⟨Ax, y⟩ = {left:.6g} but Re⟨x, Aᴴy⟩ = "
                f"{right:.6g}; look for a missing conjugate, an FFT's scale or a shift"
            )
        departure = _relative(_length(normal - both), _length(both))
        if not departure <= rtol:
            raise ValueError(
                "dot_test: the normal operator is wrong: its relative distance from Aᴴ(Ax) is "
                f"{departure:.3g}"
            )
        worst = max(worst, mismatch, departure)
    return worst


def _random(shape: Shape, like: Array, rng: np.random.Generator) -> Array:
    backend = backend_of(like)
    real, imag = rng.standard_normal((2, *shape), np.float32)
    values = np.asarray(real + 1j * imag if backend.is_complex(like) else real)
    return beside(backend.from_numpy(values, like), like, "dot_test", "like")


def _on_host(x: Array) -> np.ndarray:
    return backend_of(x).to_numpy(x).astype(np.complex128).ravel()


def _length(x: np.ndarray) -> float:
    return float(np.linalg.norm(x))


def _mean_size(x: np.ndarray) -> float:
    return _length(x) / math.sqrt(max(x.size, 1))


def _relative(error: float, size: float) -> float:
    return 0.0 if error == 0 else float(error / size) if size else math.inf
