"""The projection onto the imaginary axis."""

from dataclasses import dataclass

from bartorch._backends import Primitive, backend_of
from bartorch._ops.linear import Linear
from bartorch._typing import Array, Namespace


@dataclass(frozen=True)
class ZeroRealPart(Linear):
    """x ↦ i·Im x, which is linear over the reals."""

    kernel = "imaginary_part"

    def formula(self, xp: Namespace, x: Array) -> Array:
        backend = backend_of(x)
        if not backend.is_complex(x):
            return xp.zeros_like(x)
        return backend.make_complex(xp.zeros_like(xp.real(x)), xp.imag(x))

    def adjoint(self) -> Primitive:
        return self
