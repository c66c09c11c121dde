"""The largest eigenvalue of a normal operator, by power iteration."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from bartorch._backends import Value, backend_of
from bartorch._ops.noise import unit_noise
from bartorch._ops.vector import combine, norm, ratio
from bartorch._typing import Array

if TYPE_CHECKING:
    from bartorch.linop.base import LinearOperator

ROUNDS = 30


@dataclass(frozen=True)
class _Round(Value):
    """A value and no closure, so that one compiled loop serves every like operator."""

    gram: LinearOperator

    def __call__(self, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        image = self.gram._forward(carry[0])
        length = norm(image)
        return combine((ratio(1.0, length), image)), length


def largest_eigenvalue(gram: LinearOperator, like: Array, rounds: int = ROUNDS) -> Array:
    """An estimate from below, on arrays of the library and dtype of `like`."""
    backend, step = backend_of(like), _Round(gram)
    with backend.interruptible():
        return backend.loop(step, backend.compile(_first_round)(step, like), rounds - 1)[1]


def _first_round(step: _Round, like: Array) -> tuple[Array, Array]:
    return step((unit_noise(step.gram.ishape, like), None))
