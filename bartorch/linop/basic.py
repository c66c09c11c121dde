"""The identity, diagonal and Fourier operators."""

from dataclasses import dataclass
from typing import final

from bartorch._backends import namespace, static, traced
from bartorch._checks import as_axes, as_floating, as_shape, beside, normalize_axes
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

    @property
    def ishape(self) -> Shape:
        return self.shape

    def _forward(self, x: Array) -> Array:
        return beside(self.diag, x, "Diagonal", "diag") * x

    def _adjoint(self, y: Array) -> Array:
        return namespace(y).conj(beside(self.diag, y, "Diagonal", "diag")) * y

    def norm_bound(self) -> Scalar:
        xp = namespace(self.diag)
        return xp.max(xp.abs(self.diag))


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
