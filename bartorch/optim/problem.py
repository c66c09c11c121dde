"""The data term that all solvers share."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from bartorch._backends import is_array, namespace
from bartorch._checks import (
    as_complex,
    as_floating,
    beside,
    integer,
    nonnegative,
    require_finite,
    require_shape,
)
from bartorch._ops.vector import combine, norm
from bartorch._typing import Array, Scalar
from bartorch.linop import LinearOperator
from bartorch.linop.power import largest_eigenvalue
from bartorch.optim.scalars import choose, constant, larger, length, read
from bartorch.priors import Regularizer

Terms = Regularizer | Sequence[Regularizer] | None


class Problem(NamedTuple):
    """½‖Ax − y‖², with what a solve computes from it once."""

    y: Array
    A: LinearOperator
    gram: LinearOperator  # AᴴA
    rhs: Array  # Aᴴy
    x0: Array | None

    @classmethod
    def pose(cls, y: Array, A: LinearOperator, x0: Array | None, owner: str) -> Self:
        rhs = A.adjoint(y)
        if x0 is not None:
            x0 = beside(x0, rhs, owner, "x0")
            require_shape(x0, A.ishape, owner, "x0")
            require_finite(x0, owner, "x0")
            if x0.dtype != rhs.dtype:
                x0, rhs = as_complex(x0), as_complex(rhs)
        return cls(y, A, A.gram(), rhs, x0)

    @property
    def start(self) -> Array:
        return namespace(self.rhs).zeros_like(self.rhs) if self.x0 is None else self.x0

    def descent(self, x: Array) -> Array:
        """Aᴴ(y − Ax), the direction in which the data term falls fastest."""
        return combine((1.0, self.rhs), (-1.0, self.gram(x)))

    def first_descent(self) -> Array:
        return self.rhs if self.x0 is None else self.descent(self.x0)

    def size(self, descent: Array) -> Scalar:
        """What residuals are measured against, from the first descent; never 0."""
        size = constant(larger(length(self.rhs), length(descent)))
        return choose(size == 0, 1.0, size)

    def misfit(self, x: Array) -> Array:
        """‖Ax − y‖."""
        return norm(combine((1.0, self.A(x)), (-1.0, self.y)))

    def value(self, x: Array) -> Array:
        return self.misfit(x) ** 2 / 2

    def lipschitz(self) -> Scalar:
        return squared_norm(self.A, self.rhs, self.gram)


def squared_norm(
    operator: LinearOperator, like: Array, gram: LinearOperator | None = None
) -> Scalar:
    """‖A‖² from A's bound, or else by power iteration on AᴴA; 1 for a zero operator."""
    bound = operator.norm_bound()
    if bound is None:
        bound = largest_eigenvalue(operator.gram() if gram is None else gram, like) ** 0.5
    bound = read(beside(bound, like, "A", "its norm")) if is_array(bound) else float(bound)
    return choose(bound == 0, 1.0, bound * bound)


def checked_data(y: Any, A: Any, owner: str) -> Array:
    if not isinstance(A, LinearOperator):
        raise TypeError(
            f"{owner}: A must be a LinearOperator, not a {type(A).__name__}; wrap it with "
            "linop.aslinearoperator or LinearOperator.from_callbacks"
        )
    y = as_floating(y, owner, "y")
    require_shape(y, A.oshape, owner, "y")
    require_finite(y, owner, "y")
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


def at_least_one(value: Any, owner: str, name: str) -> int:
    return integer(value, owner, name, minimum=1)


def as_tolerance(value: Any, owner: str, name: str) -> Scalar:
    if is_array(value):
        raise TypeError(f"{owner}: {name} must be a number, not an array")
    return nonnegative(value, owner, name)
