"""The data term that all solvers share."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from bartorch._backends import backend_of
from bartorch._checks import as_complex, as_floating, beside, require_shape
from bartorch._ops.vector import combine, norm
from bartorch._typing import Array, Scalar
from bartorch.linop import LinearOperator
from bartorch.priors import Regularizer

Terms = Regularizer | Sequence[Regularizer] | None


class Problem(NamedTuple):
    """½‖Ax − y‖², with what a solve computes from it once."""

    y: Array
    A: LinearOperator
    gram: LinearOperator  # AᴴA
    rhs: Array  # Aᴴy
    start: Array

    @classmethod
    def pose(cls, y: Array, A: LinearOperator, x0: Array | None, owner: str) -> Self:
        rhs = A.adjoint(y)
        backend = backend_of(rhs)
        start = backend.xp.zeros_like(rhs) if x0 is None else beside(x0, rhs, owner, "x0")
        require_shape(start, A.ishape, owner, "x0")
        if start.dtype != rhs.dtype:
            start, rhs = as_complex(start), as_complex(rhs)
        return cls(y, A, A.gram(), rhs, start)

    def misfit(self, x: Array) -> Array:
        """‖Ax − y‖."""
        return norm(combine((1.0, self.A(x)), (-1.0, self.y)))

    def lipschitz(self) -> Scalar:
        """‖AᴴA‖ from A's bound, or else by power iteration; 1 for a zero operator."""
        bound = self.A.norm_bound()
        square = (self.A.opnorm(self.rhs) if bound is None else bound) ** 2
        return square + (square == 0) if isinstance(square, float) else _nonzero(square, self.rhs)


def _nonzero(value: Array, like: Array) -> Array:
    backend = backend_of(like)
    value = beside(value, like, "A", "its norm")
    return backend.xp.where(value == 0, 1.0, value)


def checked_data(y: Any, A: Any, owner: str) -> Array:
    if not isinstance(A, LinearOperator):
        raise TypeError(
            f"{owner}: A must be a LinearOperator, not a {type(A).__name__}; wrap it with "
            "linop.aslinearoperator or LinearOperator.from_callbacks"
        )
    y = as_floating(y, owner, "y")
    require_shape(y, A.oshape, owner, "y")
    backend = backend_of(y)
    if backend.is_concrete(y) and not backend.xp.all(backend.xp.isfinite(y)):
        raise ValueError(f"{owner}: y holds NaN or infinity; set missing samples to 0")
    return y


def as_terms(regularizers: Any, owner: str, name: str) -> tuple[Regularizer, ...]:
    """None, one term or a sequence of them, as a tuple."""
    if regularizers is None:
        return ()
    terms = tuple(regularizers) if isinstance(regularizers, list | tuple) else (regularizers,)
    for term in terms:
        if not isinstance(term, Regularizer):
            raise TypeError(
                f"{owner}: {name} must be terms from bartorch.priors, but got {term!r}; "
                "priors.from_bart reads a BART string, and ImplicitPrior wraps a denoiser"
            )
    return terms
