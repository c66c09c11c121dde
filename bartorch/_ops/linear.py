"""The base of primitives that are linear in their first operand."""

from dataclasses import dataclass
from typing import Any

from bartorch._backends import Partial, Primitive


@dataclass(frozen=True)
class Linear(Primitive):
    """A linear map with real coefficients. Later operands, such as shifts, only select the map."""

    def conjugated(self) -> Primitive:
        return self

    def adjoint(self) -> Primitive:
        raise NotImplementedError

    def partial(self, index: int, /, *operands: Any, **_: Any) -> Partial | None:
        if index > 0:
            return None
        selectors = operands[1:]
        return Partial(lambda v: self(v, *selectors), lambda v: self.adjoint()(v, *selectors))
