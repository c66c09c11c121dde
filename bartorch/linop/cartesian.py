"""The SENSE model on a Cartesian grid."""

from dataclasses import dataclass
from typing import final

from bartorch._backends import namespace, static, traced
from bartorch._checks import as_floating, as_shape, beside, optional
from bartorch._ops.fourier import centred_fft
from bartorch._typing import Array, Axes, Scalar, Shape
from bartorch.linop.base import LinearOperator


@final
@dataclass(frozen=True)
class CartesianSense(LinearOperator):
    """x ↦ pattern·fft(maps·x), from `(*frames, *space)` to `(*frames, coils, *space)`."""

    maps: Array = traced(as_floating)
    image_shape: Shape = static(as_shape)
    pattern: Array | None = traced(optional(as_floating), default=None)

    @property
    def _space(self) -> Axes:
        return tuple(range(1 - self.maps.ndim, 0))

    @property
    def ishape(self) -> Shape:
        return self.image_shape

    @property
    def oshape(self) -> Shape:
        return (*self.image_shape[: self._space[0]], *self.maps.shape)

    def _sample(self, kspace: Array) -> Array:
        if self.pattern is None:
            return kspace
        return beside(self.pattern, kspace, "CartesianSense", "pattern") * kspace

    def _forward(self, x: Array) -> Array:
        maps = beside(self.maps, x, "CartesianSense", "maps")
        coils = maps * namespace(x).expand_dims(x, axis=-maps.ndim)
        return self._sample(centred_fft(coils, self._space))

    def _adjoint(self, y: Array) -> Array:
        xp, maps = namespace(y), beside(self.maps, y, "CartesianSense", "maps")
        coils = centred_fft(self._sample(y), self._space, inverse=True)
        return xp.sum(xp.conj(maps) * coils, axis=-maps.ndim)

    def norm_bound(self) -> Scalar:
        xp = namespace(self.maps)
        gain = 1.0 if self.pattern is None else xp.max(xp.abs(self.pattern))
        return gain * xp.max(xp.sum(xp.abs(self.maps) ** 2, axis=0)) ** 0.5
