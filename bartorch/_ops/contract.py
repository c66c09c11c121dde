"""A broadcast product and its sum in one pass: coil maps, masks and temporal bases."""

from dataclasses import dataclass

import numpy as np

from bartorch._backends import Partial, Primitive, backend_of, namespace
from bartorch._checks import as_complex
from bartorch._ops.arrays import sum_over
from bartorch._typing import Array, Axes, Namespace, Shape


@dataclass(frozen=True)
class Contract(Primitive):
    """Σ a·b, or Σ a·conj(b), over the `summed` axes, which are kept with length 1.

    The operands have one rank, and broadcast against each other. `b` may be real.
    """

    summed: Axes = ()
    conjugate: bool = False

    kernel = "contract"

    def formula(self, xp: Namespace, a: Array, b: Array) -> Array:
        return sum_over(a * (xp.conj(b) if self.conjugate else b), self.summed)

    def output_shape(self, a: Array, b: Array) -> Shape:
        whole = enumerate(zip(a.shape, b.shape, strict=True), -a.ndim)
        return tuple(1 if axis in self.summed else m if n == 1 else n for axis, (n, m) in whole)

    def full_operands(self) -> int:
        return 0

    def partial(self, index: int, a: Array, b: Array) -> Partial:
        if index == 0:
            return Partial(lambda v: self(v, b), lambda v: _onto(a.shape, v, b, not self.conjugate))

        def pull(v: Array) -> Array:
            xp = namespace(v)
            gradient = _onto(b.shape, *((a, v) if self.conjugate else (v, a)), conjugate=True)
            return gradient if b.dtype == v.dtype else xp.real(gradient)

        return Partial(lambda v: self(a, v), pull)


def _onto(shape: Shape, a: Array, b: Array, conjugate: bool) -> Array:
    """The product, summed or repeated along each axis until it has this shape."""
    whole = enumerate(np.broadcast_shapes(a.shape, b.shape), -len(shape))
    product = Contract(tuple(axis for axis, n in whole if shape[axis] == 1 != n), conjugate)(a, b)
    return product if product.shape == shape else namespace(a).broadcast_to(product, shape)


def multiply(a: Array, b: Array, *, summed: Axes = (), conjugate: bool = False) -> Array:
    """`Contract` of any arrays of one precision that broadcast in NumPy's way."""
    rank = max(a.ndim, b.ndim)
    a = as_complex(a) if backend_of(b).is_complex(b) else a
    return Contract(summed, conjugate)(with_rank(a, rank), with_rank(b, rank))


def multiply_onto(shape: Shape, a: Array, b: Array, *, conjugate: bool = False) -> Array:
    """The product of any such arrays, summed or repeated along each axis to reach this shape."""
    rank = max(a.ndim, b.ndim, len(shape))
    a = as_complex(a) if backend_of(b).is_complex(b) else a
    padded = (1,) * (rank - len(shape)) + shape
    product = _onto(padded, with_rank(a, rank), with_rank(b, rank), conjugate)
    return namespace(a).reshape(product, shape)


def with_rank(x: Array, rank: int) -> Array:
    """`x` with leading axes of length 1, up to this rank."""
    return x if x.ndim == rank else namespace(x).reshape(x, (1,) * (rank - x.ndim) + tuple(x.shape))
