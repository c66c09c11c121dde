"""The SENSE model on a Cartesian grid."""

from dataclasses import dataclass
from typing import Any, final

import numpy as np

from bartorch._backends import backend_of, is_array, namespace, static, traced
from bartorch._checks import as_complex, as_floating, flag, optional
from bartorch._ops.arrays import real_product
from bartorch._ops.contract import multiply
from bartorch._ops.fourier import centring_phases
from bartorch._typing import Array, Axes, Scalar, Shape
from bartorch.linop.base import LinearOperator
from bartorch.linop.coils import Sense

# Maps whose largest gain is this close to 1 were normalised, and rounding did the rest.
_NORMALISED = 1e-4


@final
@dataclass(frozen=True)
class CartesianSense(Sense):
    """x ↦ pattern·fft(maps·x), from `(*frames, *space)` to `(*frames, coils, *space)`.

    `maps` is `(coils, *space)`, with 1 to 3 spatial axes, and the FFT is centred and unitary. With
    `sets=True`, `maps` is `(sets, coils, *space)`, the image is `(*frames, sets, *space)`, and each
    coil sees the sum of maps·x over the sets.

    `pattern` is a mask or weights. It broadcasts to `(*frames, *space)`, or else has every axis of
    the k-space. The normal operator does no FFT along an axis where it is constant.
    """

    pattern: Array | None = traced(optional(lambda value, *_: value), default=None)
    sets: bool = static(flag, default=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        given = self.pattern
        if given is None:
            return
        vars(self)["pattern"] = as_floating(given, "CartesianSense", "pattern")
        self._per_coil("pattern", self._space)
        # A mask is never learned, so it may shrink now, before a trace hides its values.
        if is_array(given) and namespace(given).isdtype(given.dtype, ("bool", "integral")):
            vars(self)["pattern"] = _without_repeats(self.pattern, self._axes)

    @property
    def oshape(self) -> Shape:
        return (*self._frames, self._coils, *self._space)

    @property
    def _axes(self) -> Axes:
        return tuple(range(-len(self._space), 0))

    def _pattern_for(self, x: Array) -> Array:
        """The pattern, with the rank of the k-space."""
        backend = backend_of(x)
        if self.pattern is None:
            return backend.xp.reshape(backend.scalar(1.0, x), (1,) * len(self.oshape))
        return backend.xp.reshape(
            self._beside("pattern", x), self._per_coil("pattern", self._space)
        )

    # The phases that centre the FFT go into the image and the pattern, not into each coil's data.

    def _forward(self, x: Array) -> Array:
        before, after = centring_phases(self._space, x)
        kspace = backend_of(x).fft(self._expand(multiply(x, before)), self._axes, reuse=True)
        return multiply(kspace, multiply(after, self._pattern_for(x)))

    def _adjoint(self, y: Array) -> Array:
        before, after = centring_phases(self._space, y)
        kspace = multiply(y, multiply(after, self._pattern_for(y)), conjugate=True)
        images = backend_of(y).fft(kspace, self._axes, inverse=True, reuse=True)
        return multiply(self._combine(images), before, conjugate=True)

    def _gram_like(self, like: Array) -> LinearOperator:
        pattern = _without_repeats(self._pattern_for(like), self._axes)
        # A circular convolution commutes with the shifts of the image, so only the pattern moves.
        power = namespace(like).fft.ifftshift(real_product(pattern, pattern), axes=self._axes)
        return self._filter_between_maps(namespace(like).expand_dims(power, axis=self._axes[0] - 1))

    def norm_bound(self) -> Scalar:
        """The peak of |pattern| times the maps' largest gain, which is 1 if they are normalised."""
        xp, maps = namespace(self.maps), as_complex(self._maps_by_set(self.maps))
        overlaps = multiply(maps[:, None, ...], maps, summed=(1 - maps.ndim,), conjugate=True)
        # Gershgorin's bound on each voxel's sets × sets matrix, which is exact for ESPIRiT's maps.
        gain = xp.max(xp.sum(xp.abs(overlaps), axis=1))
        gain = xp.where(xp.abs(gain - 1) <= _NORMALISED, xp.ones_like(gain), gain)
        return xp.sqrt(gain) * xp.max(xp.abs(self._pattern_for(maps)))


def _without_repeats(pattern: Array, axes: Axes) -> Array:
    """The pattern with length 1 where it is constant, if looking costs no wait and no gradient."""
    backend = backend_of(pattern)
    if not (backend.is_plain(pattern) and backend.is_on_host(pattern)):
        return pattern
    for axis in axes[max(len(axes) - pattern.ndim, 0) :]:
        first: Any = (..., slice(1), *(slice(None),) * (-1 - axis))
        values = backend.to_numpy(pattern)
        if np.all(values == values[first]):
            pattern = pattern[first]
    return pattern
