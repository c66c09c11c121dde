"""Terms in MRpro's solvers."""

import torch
from mrpro.operators import LinearOperator, ProximableFunctional

from bartorch._typing import Scalar, Shape
from bartorch.interop._binding import bind, bind_on_image
from bartorch.interop.torch import Module
from bartorch.priors import Regularizer


def adapt(term: Regularizer, shape: Shape) -> ProximableFunctional:
    """A term on images of `shape`, as the `g` of `pgd` or `pdhg`.

    `prox(v, sigma)` is argmin ½‖x − v‖² + sigma·weight·g(x). The term's parameters are the
    functional's.
    """
    return _Functional(Module(bind_on_image(term, shape, "interop.mrpro.adapt")))


def split(term: Regularizer, shape: Shape) -> tuple[ProximableFunctional, LinearOperator]:
    """weight·g and G of a term, as a part of the `f` and a row of the `operator` of `pdhg`."""
    binding = bind(term, shape, "interop.mrpro.split")
    return _Functional(Module(binding)), _Operator(Module(binding.transform))


class _Functional(ProximableFunctional):
    def __init__(self, binding: Module) -> None:
        super().__init__()
        self.binding = binding

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor]:
        return (self.binding.held.value(x),)

    def prox(self, x: torch.Tensor, sigma: Scalar = 1.0) -> tuple[torch.Tensor]:
        return (self.binding.held.prox(x, sigma),)


class _Operator(LinearOperator):
    def __init__(self, operator: Module) -> None:
        super().__init__()
        self.operator = operator

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor]:
        return (self.operator(x),)

    def adjoint(self, y: torch.Tensor) -> tuple[torch.Tensor]:
        return (self.operator.held.adjoint(y),)
