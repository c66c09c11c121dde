"""Operators made of a user's functions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, final

import numpy as np

from bartorch._backends import backend_named, backend_of, cached_property, is_array, static, traced
from bartorch._checks import as_complex, as_shape, beside, one_of, optional, require_shape
from bartorch._ops.foreign import HostLinear
from bartorch._typing import Array, Shape
from bartorch.linop.base import LinearOperator

Function = Callable[[Array], Array]

_OWNER = "from_callbacks"


def _function(value: Any, _: str, name: str) -> Function:
    if not callable(value):
        raise TypeError(f"{_OWNER}: {name} must be a function, not a {type(value).__name__}")
    return value


def _shape(value: Any, _: str, name: str) -> Shape:
    return as_shape(value, _OWNER, name)


def _library(value: Any, _: str, name: str) -> str:
    return one_of(value, ("numpy", "torch", "jax"), _OWNER, name)


@final
@dataclass(frozen=True)
class Callbacks(LinearOperator):
    """What `LinearOperator.from_callbacks` returns."""

    output_shape: Shape = static(_shape, argument="oshape")
    input_shape: Shape = static(_shape, argument="ishape")
    apply: Function = traced(_function, argument="forward")
    apply_adjoint: Function | None = traced(optional(_function), argument="adjoint", default=None)
    apply_normal: Function | None = traced(optional(_function), argument="normal", default=None)
    backend: str | None = static(optional(_library), default=None)

    @property
    def ishape(self) -> Shape:
        return self.input_shape

    @property
    def oshape(self) -> Shape:
        return self.output_shape

    def _forward(self, x: Array) -> Array:
        if self._is_foreign_to(x):
            return self._on_host(x, adjoint=False)
        return _checked(self.apply(x), x, self.oshape, "forward")

    def _adjoint(self, y: Array) -> Array:
        if self._is_foreign_to(y):
            return self._on_host(y, adjoint=True)
        if self.apply_adjoint is not None:
            return _checked(self.apply_adjoint(y), y, self.ishape, "adjoint")
        backend = backend_of(y)
        zeros = backend.xp.zeros(self.ishape, dtype=y.dtype, device=backend.device(y))
        result, pull = backend.pullback(self._forward, zeros)
        if result.dtype == y.dtype:
            return pull(y)
        # A complex map of real data acts on complex images; a real result sees only the real part.
        return pull(backend.xp.real(y)) if backend.is_complex(y) else self._adjoint(as_complex(y))

    def gram(self) -> LinearOperator:
        if self.apply_normal is None:
            return super().gram()
        normal = self.apply_normal
        return Callbacks(self.ishape, self.ishape, normal, normal, backend=self.backend)

    def _is_foreign_to(self, x: Array) -> bool:
        return self.backend not in (None, backend_of(x).name)

    def _on_host(self, x: Array, *, adjoint: bool) -> Array:
        there, back = self._memo_directions[::-1] if adjoint else self._memo_directions
        if not backend_of(x).is_complex(x) and there.gives_complex:
            x = as_complex(x)
        return HostLinear(there, back, there.shape, back.shape)(x)

    @cached_property
    def _memo_directions(self) -> tuple["_InLibrary", "_InLibrary"]:
        """Made once, since JAX compiles anew for each function object that it meets."""
        assert self.backend is not None
        return (
            _InLibrary(self._forward, self.ishape, self.backend),
            _InLibrary(self._adjoint, self.oshape, self.backend),
        )


@dataclass(eq=False)
class _InLibrary:
    """A function of one library's arrays of this shape, as a function of NumPy's."""

    function: Function = field(repr=False)
    shape: Shape
    library: str

    def __call__(self, values: np.ndarray) -> np.ndarray:
        library = backend_named(self.library)
        with library.without_gradients():
            return library.to_numpy(self.function(library.xp.asarray(np.array(values))))

    @cached_property
    def gives_complex(self) -> bool:
        """Whether a real input has a complex result, which a trace must know beforehand."""
        return np.iscomplexobj(self(np.zeros(self.shape, np.float32)))


def _checked(result: Any, argument: Array, shape: Shape, name: str) -> Array:
    what = f"the result of {name}"
    if not is_array(result) and not isinstance(result, np.generic):
        raise TypeError(f"{_OWNER}: {name} must return an array, not a {type(result).__name__}")
    if backend_of(result) is not backend_of(argument):
        library = backend_of(result).name
        raise TypeError(
            f"{_OWNER}: {what} is a {library} array, but its argument a "
            f"{backend_of(argument).name} array; pass backend={library!r} to have arrays converted"
        )
    require_shape(result, shape, _OWNER, what)
    return beside(result, argument, _OWNER, what)
