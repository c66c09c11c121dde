"""What all adapters share: a term tied to an image shape, for a solver that knows only a prox."""

from dataclasses import dataclass
from typing import Any, final

from bartorch._backends import Value, backend_of, is_array, is_transforming, static
from bartorch._backends.value import arrays_in
from bartorch._checks import as_shape, require_shape
from bartorch._typing import Array, Scalar, Shape
from bartorch.linop import LinearOperator
from bartorch.priors import ImplicitPrior, Regularizer
from bartorch.priors.plan import Function

_SPLIT = "Use split(term, shape), and give its G to a solver that takes one"


@final
@dataclass(frozen=True)
class Binding(Value):
    """weight·g and G of a term, for images of one shape. `owner` names the adapter in errors."""

    term: Regularizer
    shape: Shape = static()
    owner: str = static()

    @property
    def transform(self) -> LinearOperator:
        return self.term.transform(self.shape)

    @property
    def has_value(self) -> bool:
        defines_one = type(self._function).value is not Function.value
        return defines_one and not isinstance(self.term, ImplicitPrior)

    def value(self, v: Array) -> Array:
        """weight·g(v), for `v` in the range of G."""
        require_shape(v, self.transform.oshape, self.owner, "the input")
        return self.term.penalty_value(0, v, image_shape=self.shape)

    def prox(self, v: Array, step: Scalar, iteration: int | None = None) -> Array:
        """argmin ½‖x − v‖² + step·weight·g(x), with the next shift unless one is given."""
        if iteration is None:
            iteration = self.next_iteration(v, step)
        return self.term.prox(v, step, image_shape=self.shape, iteration=iteration)

    def next_iteration(self, v: Array, step: Scalar) -> int:
        """Counts a call, since no other library's solver tells a prox which iteration it is in."""
        term = self.term
        if not self._function.shifts:
            return 0
        arrays = filter(is_array, (v, step, *arrays_in(term)))
        if is_transforming() or not all(backend_of(x).is_plain(x) for x in arrays):
            raise ValueError(
                f"{self.owner}: {type(term).__name__} {term._varies} at each call, which cannot be "
                "counted in a solver that traces, compiles or differentiates the prox. Make the "
                f"term with {term._steady}, or use a solver from bartorch.optim"
            )
        return term._next_index(plain=True)

    @property
    def _function(self) -> Function:
        return self.term.build(self.shape).penalties[0].function


def bind(term: Any, shape: Any, owner: str) -> Binding:
    """A binding of a copy of `term`, whose shifts start at the first."""
    if not isinstance(term, Regularizer):
        raise TypeError(
            f"{owner}: term must be one term from bartorch.priors, not a {type(term).__name__}; "
            "adapt each of several on its own"
        )
    shape = as_shape(shape, owner, "shape")
    term.transform(shape)  # refuses a term with auxiliary variables, and axes that do not fit
    return Binding(term._with(), shape, owner)


def bind_on_image(term: Any, shape: Any, owner: str, remedy: str = _SPLIT) -> Binding:
    """The same, for a solver that will apply the prox to the image."""
    binding = bind(term, shape, owner)
    if not term.transform_is_identity(binding.shape):
        raise ValueError(
            f"{owner}: the prox of {type(term).__name__} acts on a transform Gx, not on the image. "
            f"{remedy}"
        )
    return binding
