"""Terms in SigPy's solvers."""

import sigpy

from bartorch._typing import Array, Scalar, Shape
from bartorch.interop._binding import Binding, bind, bind_on_image
from bartorch.linop import LinearOperator
from bartorch.priors import Regularizer


def adapt(term: Regularizer, shape: Shape) -> sigpy.prox.Prox:
    """A term on images of `shape`, as the `proxg` of `sigpy.app.LinearLeastSquares`.

    `prox(alpha, v)` is argmin ½‖x − v‖² + alpha·weight·g(x), and `prox.value` serves as `g`.
    """
    return _Prox(bind_on_image(term, shape, "interop.sigpy.adapt"))


def split(term: Regularizer, shape: Shape) -> tuple[sigpy.prox.Prox, sigpy.linop.Linop]:
    """weight·g and G of a term, as the `proxg` and `G` of `sigpy.app.LinearLeastSquares`."""
    binding = bind(term, shape, "interop.sigpy.split")
    return _Prox(binding), _Linop(binding.transform)


class _Prox(sigpy.prox.Prox):
    def __init__(self, binding: Binding) -> None:
        super().__init__(binding.transform.oshape, repr(binding.term))
        self._binding = binding

    def value(self, v: Array) -> float:
        return float(self._binding.value(v))

    def _prox(self, alpha: Scalar, input: Array) -> Array:
        return self._binding.prox(input, alpha)


class _Linop(sigpy.linop.Linop):
    def __init__(self, operator: LinearOperator) -> None:
        super().__init__(operator.oshape, operator.ishape, type(operator).__name__)
        self._operator = operator

    def _apply(self, input: Array) -> Array:
        output = self._operator(input)
        # SigPy's ADMM writes to Gx, which must then not be x itself.
        return output.copy() if output is input else output

    def _adjoint_linop(self) -> "_Linop":
        return _Linop(self._operator.H)
