"""A linear map whose functions take the arrays of another library."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bartorch._backends import Partial, Primitive, backend_of
from bartorch._typing import Array, Namespace, Shape

HostFunction = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class HostLinear(Primitive):
    """`forward` of each batch item on the host. Its derivatives are itself and `adjoint`."""

    forward: HostFunction
    adjoint: HostFunction
    ishape: Shape
    oshape: Shape

    def output_shape(self, x: Array) -> Shape:
        return (*x.shape[: x.ndim - len(self.ishape)], *self.oshape)

    def formula(self, xp: Namespace, x: Array) -> Array:
        return backend_of(x).call_on_host(self._on_host, self.output_shape(x), x.dtype, x)

    def partial(self, index: int, x: Array) -> Partial:
        return Partial(self, HostLinear(self.adjoint, self.forward, self.oshape, self.ishape))

    def _on_host(self, x: np.ndarray) -> np.ndarray:
        out = np.empty(self.output_shape(x), x.dtype)
        for item in np.ndindex(x.shape[: x.ndim - len(self.ishape)]):
            out[item] = self.forward(x[(*item, ...)])
        return out
