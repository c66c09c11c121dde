"""The projection onto non-negative real and imaginary parts."""

from dataclasses import dataclass

from bartorch._backends import Primitive, backend_of
from bartorch._typing import Array, Namespace


@dataclass(frozen=True)
class ClampNegative(Primitive):
    """x ↦ max(Re x, 0) + i·max(Im x, 0)."""

    kernel = "clamp_negative"

    def formula(self, xp: Namespace, x: Array) -> Array:
        def clamp(part: Array) -> Array:
            return xp.where(part <= 0, 0.0, part)

        backend = backend_of(x)
        if backend.is_complex(x):
            return backend.make_complex(clamp(xp.real(x)), clamp(xp.imag(x)))
        return clamp(x)
