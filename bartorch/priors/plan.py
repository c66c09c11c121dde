"""What a term is made of, for one image shape."""

from dataclasses import dataclass
from typing import final

from bartorch._backends import cached_property
from bartorch._typing import Array, Axes, Scalar, Shape
from bartorch.linop import BlockRow, Identity, LinearOperator


class Function:
    """A function g, known by its proximal operator. It holds settings, and no weight."""

    def prox(self, v: Array, t: Scalar, iteration: int | Array) -> Array:
        """argmin ½‖x − v‖² + t·g(x), where `t` is a float or broadcasts against `v`."""
        raise NotImplementedError("a Regularizer must define `penalties`, or else `prox`")

    def value(self, v: Array, weight: Scalar) -> Array:
        """weight·g(v) as a 0-d array, where `weight` is a float or broadcasts against `v`."""
        raise NotImplementedError(f"{type(self).__name__} has a prox but no value")

    @property
    def coupled_axes(self) -> Axes:
        """The axes of v, from the end, along which g ties values together and t must not vary."""
        return ()

    @property
    def shifts(self) -> bool:
        """Whether the prox depends on `iteration`."""
        return False

    @property
    def uses_step(self) -> bool:
        """Whether the prox heeds t. A denoiser does not, and a solver must then hold t fixed."""
        return True

    @property
    def is_squared_norm(self) -> bool:
        """Whether g is ½‖v‖², which conjugate gradients can take."""
        return False

    @property
    def is_constraint(self) -> bool:
        """Whether g is only ever 0 or ∞, so that the prox is a projection."""
        return self.is_sparsity_constraint

    @property
    def is_sparsity_constraint(self) -> bool:
        """Whether the prox keeps a number of the largest coefficients, as NIHT needs."""
        return False

    def restrict(self, v: Array, to: Array, iteration: int | Array) -> Array:
        """`v` projected on the support that the prox of a sparsity constraint chooses for `to`."""
        raise NotImplementedError(f"{type(self).__name__} is not a sparsity constraint")


@final
@dataclass(frozen=True)
class Penalty:
    """factor·g(Gx). With auxiliary variables, G is a `BlockRow` over the image and them."""

    function: Function
    transform: LinearOperator | BlockRow
    factor: float = 1.0

    @property
    def blocks(self) -> tuple[LinearOperator | None, ...]:
        """G's part for each unknown, the image first."""
        return self.transform.blocks if isinstance(self.transform, BlockRow) else (self.transform,)


@final
@dataclass(frozen=True)
class Plan:
    """A term as a sum of penalties. The weight only multiplies steps, so a plan holds none."""

    penalties: tuple[Penalty, ...]

    @cached_property
    def auxiliary_shapes(self) -> tuple[Shape, ...]:
        """The shapes of the unknowns that the term adds to the image."""
        transform = self.penalties[0].transform
        return transform.ishapes[1:] if isinstance(transform, BlockRow) else ()

    @cached_property
    def is_simple(self) -> bool:
        """Whether the term is one penalty of the image alone, and so has a prox of its own."""
        return len(self.penalties) == 1 and not self.auxiliary_shapes

    @cached_property
    def is_identity(self) -> bool:
        """Whether that prox acts on the image itself."""
        return self.is_simple and isinstance(self.penalties[0].transform, Identity)
