"""The one way to define an operation, which every backend adapts."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple

from bartorch._backends.lookup import backend_of
from bartorch._backends.memo import cached_property
from bartorch._typing import Array, Namespace, Shape


class Partial(NamedTuple):
    """A derivative in one operand: a real-linear map, and its adjoint under Re⟨·,·⟩."""

    push: Callable[[Array], Array]
    pull: Callable[[Array], Array]


@dataclass(frozen=True)
class Primitive:
    """An operation with one result: a native kernel, its array-API twin and its derivatives.

    Fields are static settings, which reach the kernel in order. Operands are already valid:

    - The first is a single- or double-precision array, and gives the result its dtype.
    - Later ones are arrays of the same library, Python floats (a real of the result's precision)
      or tuples of ints (a vector of int32).
    - Leading axes are batch axes, so settings count axes from the end. Later operands line up with
      the first on the *left*, and may lack a batch axis or have it once. `vmap` relies on this: it
      just gives the operands one more leading axis.
    """

    #: The name of the native kernel, if there is one.
    kernel: ClassVar[str | None] = None

    def __call__(self, *operands: Array) -> Array:
        return backend_of(operands[0]).apply(self, operands)

    # `*operands: Any, **_: Any` is how a type checker lets subclasses name their operands.

    def formula(self, xp: Namespace, /, *operands: Any, **_: Any) -> Array:
        """The result in array-API operations and other primitives; floats arrive as 0-d arrays."""
        raise NotImplementedError

    def output_shape(self, /, *operands: Any, **_: Any) -> Shape:
        """The result's shape, from the operands' shapes alone."""
        return operands[0].shape

    def partial(self, index: int, /, *operands: Any, **_: Any) -> Partial | None:
        """The derivative in operand `index`, or None to have the backend differentiate `formula`.

        If the primitive is linear in that operand, only its shape and dtype may be used. A forward
        pass asks too, so all work belongs inside `push` and `pull`.
        """
        return None

    def conjugated(self) -> "Primitive | None":
        """v ↦ conj(self(conj v)) in the linear operand, if known. It saves JAX two passes."""
        return None

    def full_operands(self) -> int:
        """How many operands, from the first, must have every batch axis in full."""
        return 1

    def kernel_suits(self, /, *operands: Any, **_: Any) -> bool:
        """Whether the kernel, rather than the formula, should take these shapes on a CPU."""
        return self.kernel is not None

    @cached_property
    def settings(self) -> tuple[float, ...]:
        """The fields as the kernel reads them: numbers, and tuples that start with their length."""
        packed: list[float] = []
        for field in fields(self):
            setting = getattr(self, field.name)
            packed += (len(setting), *setting) if isinstance(setting, tuple) else (setting,)
        return tuple(map(float, packed))
