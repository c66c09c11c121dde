"""Operations on a gradient alone, on every backend and under any nesting of transformations."""

from dataclasses import dataclass
from typing import NoReturn

from bartorch._backends import Partial, Primitive, backend_of
from bartorch._typing import Array, Namespace, Scalar


@dataclass(frozen=True)
class _Guard(Primitive):
    """The identity, whose derivative is an error."""

    message: str

    def formula(self, xp: Namespace, x: Array) -> Array:
        return x

    def partial(self, index: int, x: Array) -> NoReturn:
        raise ValueError(self.message)


@dataclass(frozen=True)
class _Variation(Primitive):
    """Zeros, whose derivative is the identity."""

    def formula(self, xp: Namespace, x: Array) -> Array:
        return xp.zeros_like(x)

    def partial(self, index: int, x: Array) -> Partial:
        return Partial(lambda v: v, lambda v: v)


def variation(x: Array) -> Array:
    """Zeros with the derivative of `x`. A compiler skips `x` unless it is differentiated."""
    return _Variation()(x)


def refuse_gradient(x: Scalar, message: str) -> Scalar:
    """`x` itself, or a ValueError as soon as anything differentiates through it."""
    return x if isinstance(x, float) or backend_of(x).is_plain(x) else _Guard(message)(x)
