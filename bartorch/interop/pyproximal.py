"""Terms in PyProximal's solvers, which work on flat vectors."""

import math

import numpy as np
import pylops
import pyproximal
from numpy.typing import DTypeLike

from bartorch._checks import require_shape
from bartorch._typing import Array, Scalar, Shape
from bartorch.interop._binding import Binding, bind, bind_on_image
from bartorch.priors import Regularizer


def adapt(term: Regularizer, shape: Shape) -> pyproximal.ProxOperator:
    """A term on images of `shape`, flattened in C order, as a solver's `proxg`.

    `prox(v, tau)` is argmin ½‖x − v‖² + tau·weight·g(x).
    """
    return _ProxOperator(bind_on_image(term, shape, "interop.pyproximal.adapt"))


def split(
    term: Regularizer, shape: Shape, dtype: DTypeLike = np.complex64
) -> tuple[pyproximal.ProxOperator, pylops.LinearOperator]:
    """weight·g and G of a term, as the `proxg` and `A` of a solver such as `PrimalDual`.

    `dtype` is the one that G declares to PyLops, and should be the image's.
    """
    binding = bind(term, shape, "interop.pyproximal.split")
    G = binding.transform
    operator = pylops.FunctionOperator(
        lambda x: G(x.reshape(G.ishape)).ravel(),
        lambda v: G.adjoint(v.reshape(G.oshape)).ravel(),
        math.prod(G.oshape),
        math.prod(G.ishape),
        dtype=dtype,
    )
    return _ProxOperator(binding), operator


class _ProxOperator(pyproximal.ProxOperator):
    def __init__(self, binding: Binding) -> None:
        super().__init__()
        self._binding = binding

    def __call__(self, x: Array) -> float:
        # Every solver asks for a value, and PyProximal's own denoisers answer 0.
        v = self._unflatten(x, "x")
        return float(self._binding.value(v)) if self._binding.has_value else 0.0

    def prox(self, x: Array, tau: Scalar) -> Array:
        # The solvers hold a single step in arrays of various shapes.
        step = np.asarray(tau).item() if np.size(tau) == 1 else self._unflatten(tau, "tau")
        return self._binding.prox(self._unflatten(x, "x"), step).ravel()

    def _unflatten(self, vector: Array, name: str) -> Array:
        shape = self._binding.transform.oshape
        require_shape(vector, (math.prod(shape),), self._binding.owner, name)
        return vector.reshape(shape)
