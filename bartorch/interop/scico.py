"""Terms in SCICO's solvers."""

from typing import Any

import numpy as np
import scico.functional
import scico.linop
from numpy.typing import DTypeLike

from bartorch._typing import Array, Scalar, Shape
from bartorch.interop._binding import Binding, bind, bind_on_image
from bartorch.priors import Regularizer


def adapt(term: Regularizer, shape: Shape) -> scico.functional.Functional:
    """A term on images of `shape`, as a solver's `g`.

    `prox(v, lam)` is argmin ½‖x − v‖² + lam·weight·g(x). `PGM` and `AcceleratedPGM` compile it, and
    so need a term with `randshift=False`.
    """
    return _Functional(bind_on_image(term, shape, "interop.scico.adapt"))


def split(
    term: Regularizer, shape: Shape, dtype: DTypeLike = np.complex64
) -> tuple[scico.functional.Functional, scico.linop.LinearOperator]:
    """weight·g and G of a term, as the `g` and `C` of `ADMM` or `PDHG`, for images of `dtype`."""
    binding = bind(term, shape, "interop.scico.split")
    G = binding.transform
    operator = scico.linop.LinearOperator(
        G.ishape, G.oshape, eval_fn=G.__call__, adj_fn=G.adjoint, input_dtype=dtype
    )
    return _Functional(binding), operator


class _Functional(scico.functional.Functional):
    has_prox = True

    def __init__(self, binding: Binding) -> None:
        super().__init__()
        self.has_eval = binding.has_value
        self._binding = binding

    def __call__(self, x: Array) -> Array:
        return self._binding.value(x)

    def prox(self, v: Array, lam: Scalar = 1.0, **hints: Any) -> Array:
        return self._binding.prox(v, lam)
