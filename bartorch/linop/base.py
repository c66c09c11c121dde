"""What all linear operators share."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bartorch._backends import Value, is_array, namespace, opaque, static, traced
from bartorch._backends.value import arrays_in
from bartorch._checks import (
    as_complex,
    as_floating,
    beside,
    require_same_library,
    require_shape,
    restore_precision,
)
from bartorch._typing import Array, Scalar, Shape
from bartorch.linop import power


class LinearOperator(Value):
    """A linear map A from arrays of shape `ishape` to arrays of shape `oshape`.

    A subclass gives the two shapes, `_forward` and `_adjoint`, and may refine `gram` and
    `norm_bound`. Maps that are linear only over the reals are welcome: the adjoint is the one under
    Re⟨·,·⟩.

    Operators combine as matrices do: `A @ B`, `A + B`, `A - B`, `-A` and `2 * A`.
    """

    __array_ufunc__ = None  # so that NumPy leaves `number * A` to us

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

    @staticmethod
    def from_callbacks(
        oshape: Shape,
        ishape: Shape,
        forward: Callable[[Array], Array],
        adjoint: Callable[[Array], Array] | None = None,
        normal: Callable[[Array], Array] | None = None,
        *,
        backend: str | None = None,
    ) -> LinearOperator:
        """The operator with these functions for Ax, Aᴴy and AᴴAx. `dot_test` checks them.

        Without `adjoint`, torch or JAX derives it from `forward`. The functions get the caller's
        arrays, unless `backend` names their library as "numpy", "torch" or "jax": then any other
        library's arrays reach them through the host, also inside a compiled JAX solve.
        """
        from bartorch.linop.callbacks import Callbacks  # which derives from this class

        return Callbacks(oshape, ishape, forward, adjoint, normal, backend)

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

    def __matmul__(self, other: Any) -> Any:
        """The composition x ↦ A(Bx) with an operator, or Ax of an array."""
        return _Product(self, other) if isinstance(other, LinearOperator) else self(other)

    def __add__(self, other: LinearOperator) -> LinearOperator:
        return _Sum(self, other) if isinstance(other, LinearOperator) else NotImplemented

    def __sub__(self, other: LinearOperator) -> LinearOperator:
        return _Sum(self, -other) if isinstance(other, LinearOperator) else NotImplemented

    def __mul__(self, factor: complex | Array) -> LinearOperator:
        """x ↦ A(factor·x), for a number or 0-d array."""
        return _Product(self, _Scaling(factor, self.ishape))

    def __rmul__(self, factor: complex | Array) -> LinearOperator:
        """x ↦ factor·Ax, for a number or 0-d array."""
        return _Product(_Scaling(factor, self.oshape), self)

    def __neg__(self) -> LinearOperator:
        return -1.0 * self

    def norm_bound(self) -> Scalar | None:
        """An upper bound on ‖A‖ that is known without iterating, or None."""
        return None

    def opnorm(self, like: Array | None = None, *, maxiter: int = power.ROUNDS) -> Array:
        """‖A‖ by power iteration, from below, on arrays of the library and dtype of `like`."""
        like = self._sample_input() if like is None else like
        for array in arrays_in(self):
            require_same_library(array, like, f"{type(self).__name__}.opnorm", "its data")
        return power.largest_eigenvalue(self.gram(), like, maxiter) ** 0.5

    def _sample_input(self) -> Array:
        """An array whose library, dtype and device suit the operator."""
        return as_complex(as_floating(next(arrays_in(self), np.float32(0)), "A", "its array"))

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


@dataclass(frozen=True)
class _Product(LinearOperator):
    outer: LinearOperator
    inner: LinearOperator

    def __post_init__(self) -> None:
        if self.outer.ishape != self.inner.oshape:
            raise ValueError(
                f"A @ B: A takes shape {self.outer.ishape} but B gives shape {self.inner.oshape}; "
                "B is applied first"
            )

    @property
    def ishape(self) -> Shape:
        return self.inner.ishape

    @property
    def oshape(self) -> Shape:
        return self.outer.oshape

    def _forward(self, x: Array) -> Array:
        return self.outer._forward(self.inner._forward(x))

    def _adjoint(self, y: Array) -> Array:
        return self.inner._adjoint(self.outer._adjoint(y))

    def gram(self) -> LinearOperator:
        if isinstance(self.outer, _Scaling):
            return _Scaling(abs(self.outer.factor) ** 2, self.ishape) @ self.inner.gram()
        return self.inner.H @ self.outer.gram() @ self.inner

    def norm_bound(self) -> Scalar | None:
        outer, inner = self.outer.norm_bound(), self.inner.norm_bound()
        return None if outer is None or inner is None else outer * inner


@dataclass(frozen=True)
class _Sum(LinearOperator):
    """It offers no bound: the sum of the two can be far too large, and make a solver crawl."""

    first: LinearOperator
    second: LinearOperator

    def __post_init__(self) -> None:
        if (self.ishape, self.oshape) != (self.second.ishape, self.second.oshape):
            raise ValueError(
                f"A + B: A maps shape {self.ishape} to {self.oshape} but B maps "
                f"{self.second.ishape} to {self.second.oshape}; they must agree"
            )

    @property
    def ishape(self) -> Shape:
        return self.first.ishape

    @property
    def oshape(self) -> Shape:
        return self.first.oshape

    def _forward(self, x: Array) -> Array:
        return _add(self.first._forward(x), self.second._forward(x))

    def _adjoint(self, y: Array) -> Array:
        return _add(self.first._adjoint(y), self.second._adjoint(y))


def _add(a: Array, b: Array) -> Array:
    return a + b if a.dtype == b.dtype else as_complex(a) + as_complex(b)


def _one_number(value: Any, owner: str, name: str) -> complex | Array:
    if isinstance(value, numbers.Complex):
        return float(value) if isinstance(value, numbers.Real) else complex(value)
    if is_array(value) and value.ndim == 0:
        return value
    found = f"an array of shape {tuple(value.shape)}" if is_array(value) else type(value).__name__
    raise TypeError(
        f"factor * A: factor must be one number, not {found}; compose operators with A @ B, "
        "apply one with A(x), and multiply by an array with linop.Diagonal"
    )


@dataclass(frozen=True)
class _Scaling(LinearOperator):
    factor: complex | Array = traced(_one_number)
    shape: Shape = static()

    @property
    def ishape(self) -> Shape:
        return self.shape

    def _forward(self, x: Array) -> Array:
        return x * beside(self.factor, x, "factor * A", "factor")

    def _adjoint(self, y: Array) -> Array:
        return y * namespace(y).conj(beside(self.factor, y, "factor * A", "factor"))

    def norm_bound(self) -> Scalar:
        return abs(self.factor)
