"""The ℓ¹ norm of Fourier coefficients."""

import math
from dataclasses import dataclass
from typing import final

from bartorch._backends import backend_of, static, traced
from bartorch._checks import as_axes, as_complex, nonnegative, split_axes
from bartorch._ops.vector import combine
from bartorch._typing import Array, Axes, AxesLike, Scalar, Shape
from bartorch.linop import Identity, LinearOperator
from bartorch.priors.base import Regularizer
from bartorch.priors.functions import GroupNorm
from bartorch.priors.plan import Penalty


@final
@dataclass(frozen=True)
class UnscaledFFT(LinearOperator):
    """NumPy's `fftn` over `axes`: neither centred nor scaled."""

    shape: Shape = static()
    axes: Axes = static()

    @property
    def ishape(self) -> Shape:
        return self.shape

    def _forward(self, x: Array) -> Array:
        return self._transform(x, inverse=False)

    def _adjoint(self, y: Array) -> Array:
        return self._transform(y, inverse=True)

    def gram(self) -> LinearOperator:
        return float(self._points) * Identity(self.shape)

    def norm_bound(self) -> Scalar:
        return math.sqrt(self._points)

    @property
    def _points(self) -> int:
        return math.prod(self.shape[axis] for axis in self.axes)

    def _transform(self, x: Array, *, inverse: bool) -> Array:
        # Scaling first makes the copy in which the unitary FFT can work.
        scaled = as_complex(combine((self.norm_bound(), x)))
        return backend_of(x).fft(scaled, self.axes, inverse=inverse, reuse=scaled is not x)


@final
@dataclass(frozen=True)
class FourierL1(Regularizer):
    """weight·Σ|Fx|, or with `joint_axes` the sum of the 2-norms over them (BART's `-R F`).

    F is `numpy.fft.fftn` over `axes`. As in BART it is not scaled, so for N points a weight acts
    √N times as strongly as it would on the unitary transform. `prox` acts on Fx.
    """

    axes: AxesLike = static(as_axes)
    weight: Scalar = traced(nonnegative)
    joint_axes: AxesLike = static(as_axes, default=())

    def penalties(self, shape: Shape) -> tuple[Penalty, ...]:
        axes, joint = split_axes(self.axes, self.joint_axes, shape, "FourierL1")
        return (Penalty(GroupNorm(joint), UnscaledFFT(shape, axes)),)
