"""Operators of one step: the identity, products with an array and the Fourier transform."""

from dataclasses import dataclass
from typing import final

import numpy as np

from bartorch._backends import namespace, static, traced
from bartorch._checks import as_axes, as_floating, as_shape, beside, normalize_axes
from bartorch._ops.arrays import real_product
from bartorch._ops.contract import multiply, multiply_onto
from bartorch._ops.fourier import centred_fft
from bartorch._typing import Array, Axes, Scalar, Shape
from bartorch.linop.base import LinearOperator


@final
@dataclass(frozen=True)
class Identity(LinearOperator):
    """x ↦ x."""

    shape: Shape = static(as_shape)

    @property
    def ishape(self) -> Shape:
        return self.shape

    def _forward(self, x: Array) -> Array:
        return x

    _adjoint = _forward

    def gram(self) -> LinearOperator:
        return self

    def norm_bound(self) -> Scalar:
        return 1.0


@final
@dataclass(frozen=True)
class Diagonal(LinearOperator):
    """x ↦ diag·x, element by element. `diag` broadcasts to `shape`."""

    diag: Array = traced(as_floating)
    shape: Shape = static(as_shape)

    def __post_init__(self) -> None:
        super().__post_init__()
        if _broadcast(self.diag.shape, self.shape) != self.shape:
            raise ValueError(
                f"Diagonal: diag has shape {tuple(self.diag.shape)}, which does not broadcast to "
                f"shape={self.shape}; MultiplySum can change the shape"
            )

    @property
    def ishape(self) -> Shape:
        return self.shape

    def _forward(self, x: Array) -> Array:
        return multiply(x, beside(self.diag, x, "Diagonal", "diag"))

    def _adjoint(self, y: Array) -> Array:
        return multiply(y, beside(self.diag, y, "Diagonal", "diag"), conjugate=True)

    def gram(self) -> LinearOperator:
        return Diagonal(real_product(self.diag, self.diag), self.shape)

    def norm_bound(self) -> Scalar:
        xp = namespace(self.diag)
        return 0.0 if 0 in self.diag.shape else xp.max(xp.abs(self.diag))


@final
@dataclass(frozen=True, init=False)
class MultiplySum(LinearOperator):
    """x ↦ tensor·x, broadcast, and summed over the axes that `oshape` has once or lacks.

    The three shapes broadcast against each other. A temporal basis `(rank, frames, 1, 1)`, say,
    takes coefficients of `ishape=(rank, 1, y, x)` to images of `oshape=(frames, y, x)`.
    """

    tensor: Array = traced(as_floating)
    input_shape: Shape = static(as_shape, argument="ishape")
    output_shape: Shape = static(as_shape, argument="oshape")

    def __init__(self, tensor: Array, ishape: Shape, oshape: Shape) -> None:
        self._assign(tensor=tensor, input_shape=ishape, output_shape=oshape)
        if _broadcast(self.tensor.shape, self.ishape, self.oshape) is None:
            raise ValueError(
                f"MultiplySum: tensor of shape {tuple(self.tensor.shape)}, ishape={self.ishape} "
                f"and oshape={self.oshape} do not broadcast; give each an axis of length 1 where "
                "it does not vary"
            )

    @property
    def ishape(self) -> Shape:
        return self.input_shape

    @property
    def oshape(self) -> Shape:
        return self.output_shape

    def _forward(self, x: Array) -> Array:
        return multiply_onto(self.oshape, x, beside(self.tensor, x, "MultiplySum", "tensor"))

    def _adjoint(self, y: Array) -> Array:
        tensor = beside(self.tensor, y, "MultiplySum", "tensor")
        return multiply_onto(self.ishape, y, tensor, conjugate=True)


def _broadcast(*shapes: Shape) -> Shape | None:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        return None


@final
@dataclass(frozen=True)
class FFT(LinearOperator):
    """The centred, unitary Fourier transform over `axes`."""

    shape: Shape = static(as_shape)
    axes: Axes = static(as_axes)

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["axes"] = normalize_axes(self.axes, self.shape, "FFT", "axes")

    @property
    def ishape(self) -> Shape:
        return self.shape

    def _forward(self, x: Array) -> Array:
        return centred_fft(x, self.axes)

    def _adjoint(self, y: Array) -> Array:
        return centred_fft(y, self.axes, inverse=True)

    def gram(self) -> LinearOperator:
        return Identity(self.shape)

    def norm_bound(self) -> Scalar:
        return 1.0
