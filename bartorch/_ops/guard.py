"""Refuses a gradient, on every backend and under any nesting of transformations."""

from dataclasses import dataclass
from typing import NoReturn

from bartorch._backends import Primitive, backend_of
from bartorch._typing import Array, Namespace, Scalar


@dataclass(frozen=True)
class _Guard(Primitive):
    """The identity, whose derivative is an error."""

    message: str

    def formula(self, xp: Namespace, x: Array) -> Array:
        return x

    def partial(self, index: int, x: Array) -> NoReturn:
        raise ValueError(self.message)


def refuse_gradient(x: Scalar, message: str) -> Scalar:
    """`x` itself, or a ValueError as soon as anything differentiates through it."""
    return x if isinstance(x, float) or backend_of(x).is_plain(x) else _Guard(message)(x)
