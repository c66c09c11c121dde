"""What all linear operators share."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bartorch._backends import Value, backend_of, opaque
from bartorch._backends.value import arrays_in
from bartorch._checks import as_complex, as_floating, require_shape, restore_precision
from bartorch._ops.vector import combine, norm, ratio
from bartorch._typing import Array, Scalar, Shape


class LinearOperator(Value):
    """A linear map A from arrays of shape `ishape` to arrays of shape `oshape`.

    A subclass gives the two shapes, `_forward` and `_adjoint`, and may refine `gram` and
    `norm_bound`. Maps that are linear only over the reals are welcome: the adjoint is the one under
    Re⟨·,·⟩.
    """

    @property
    def ishape(self) -> Shape:
        raise NotImplementedError

    @property
    def oshape(self) -> Shape:
        return self.ishape

    def _forward(self, x: Array, /) -> Array:
        raise NotImplementedError

    def _adjoint(self, y: Array, /) -> Array:
        raise NotImplementedError

    @opaque
    def __call__(self, x: Array) -> Array:
        """Ax."""
        return restore_precision(self._forward(self._accept(x, self.ishape, "x")), x)

    @opaque
    def adjoint(self, y: Array) -> Array:
        """Aᴴy."""
        return restore_precision(self._adjoint(self._accept(y, self.oshape, "y")), y)

    @opaque
    def normal(self, x: Array) -> Array:
        """AᴴAx."""
        return restore_precision(self.gram()._forward(self._accept(x, self.ishape, "x")), x)

    def gram(self) -> LinearOperator:
        """AᴴA as an operator. A solver asks once, so this is the place to precompute."""
        return _Gram(self)

    @property
    def H(self) -> LinearOperator:
        """Aᴴ as an operator."""
        return _Adjoint(self)

    def norm_bound(self) -> Scalar | None:
        """An upper bound on ‖A‖ that is known without iterating, or None."""
        return None

    def opnorm(self, like: Array | None = None, *, maxiter: int = 30) -> Array:
        """‖A‖ by power iteration, from below, on arrays of the library and dtype of `like`."""
        gram = self.gram()

        def step(carry: tuple[Array, Array]) -> tuple[Array, Array]:
            image = gram._forward(carry[0])
            length = norm(image)
            return combine((ratio(1.0, length), image)), length

        if like is None:
            like = as_complex(next(arrays_in(self), np.float32(0)))
        start = _scrambled(self.ishape, like)
        carry = step((combine((ratio(1.0, norm(start)), start)), None))
        return backend_of(start).loop(step, carry, maxiter - 1)[1] ** 0.5

    def _accept(self, x: Array, shape: Shape, name: str) -> Array:
        x = as_floating(x, type(self).__name__, name)
        require_shape(x, shape, type(self).__name__, name)
        return x


@dataclass(frozen=True)
class _Adjoint(LinearOperator):
    operator: LinearOperator

    @property
    def ishape(self) -> Shape:
        return self.operator.oshape

    @property
    def oshape(self) -> Shape:
        return self.operator.ishape

    def _forward(self, x: Array) -> Array:
        return self.operator._adjoint(x)

    def _adjoint(self, y: Array) -> Array:
        return self.operator._forward(y)

    @property
    def H(self) -> LinearOperator:
        return self.operator

    def norm_bound(self) -> Scalar | None:
        return self.operator.norm_bound()


@dataclass(frozen=True)
class _Gram(LinearOperator):
    operator: LinearOperator

    @property
    def ishape(self) -> Shape:
        return self.operator.ishape

    def _forward(self, x: Array) -> Array:
        return self.operator._adjoint(self.operator._forward(x))

    _adjoint = _forward


def _scrambled(shape: Shape, like: Array) -> Array:
    """Noise-like values, made on the device in integers so that all libraries get the same."""
    backend, prime = backend_of(like), 46337  # the largest whose square fits in int32
    xp = backend.xp
    count = xp.arange(1, math.prod(shape) + 1, device=backend.device(like))
    k = (count + count // prime * 977) % prime
    values = xp.astype(k * k % prime * 31337 % prime - prime // 2, like.dtype)
    return xp.reshape(values * (1 + 0.5j) if backend.is_complex(like) else values, shape)
