"""Transforms of several unknowns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import final

from bartorch._backends import Value, backend_of, static
from bartorch._ops.vector import combine
from bartorch._typing import Array, Shape
from bartorch.linop.base import LinearOperator


@final
@dataclass(frozen=True)
class BlockRow(Value):
    """(x₀, x₁, …) ↦ Σ Gᵢxᵢ over unknowns of shapes `ishapes`. A block of None is zero."""

    blocks: tuple[LinearOperator | None, ...]
    ishapes: tuple[Shape, ...] = static()

    @property
    def oshape(self) -> Shape:
        return next(block.oshape for block in self.blocks if block is not None)

    def __call__(self, unknowns: Sequence[Array]) -> Array:
        pairs = zip(self.blocks, unknowns, strict=True)
        return combine(*((1.0, block(x)) for block, x in pairs if block is not None))

    def adjoint(self, v: Array) -> tuple[Array, ...]:
        backend = backend_of(v)
        return tuple(
            backend.xp.zeros(shape, dtype=v.dtype, device=backend.device(v))
            if block is None
            else block.adjoint(v)
            for block, shape in zip(self.blocks, self.ishapes, strict=True)
        )

    def normal(self, unknowns: Sequence[Array]) -> tuple[Array, ...]:
        return self.adjoint(self(unknowns))
