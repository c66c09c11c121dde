"""The SENSE model along a trajectory."""

import itertools
import math
from dataclasses import dataclass
from typing import final

import numpy as np

from bartorch._backends import backend_of, namespace, static, traced
from bartorch._checks import as_complex, as_floating, flag, optional
from bartorch._ops.arrays import real_product
from bartorch._ops.contract import multiply, with_rank
from bartorch._ops.fourier import separable_phase
from bartorch._ops.nufft import Nufft, require_finufft
from bartorch._typing import Array, Shape
from bartorch.linop.base import LinearOperator
from bartorch.linop.coils import Sense

_OWNER = "NoncartesianSense"


@final
@dataclass(frozen=True)
class NoncartesianSense(Sense):
    """SENSE along a trajectory, from `(*frames, *space)` to `(*frames, coils, shots, samples)`.

    `(Ax)[c, s] = weights[s]·Σᵣ maps[c, r]·x[r]·exp(−2πi Σₐ traj[s, a]·(rₐ − nₐ//2)/nₐ)/√voxels`

    `traj` is `([*frames,] shots, samples, 2 or 3)` in BART's grid units, from −n/2 to n/2, and its
    component 0 goes with the last image axis. `maps` and `sets` are as for `CartesianSense`.

    `weights` broadcasts to `(*frames, shots, samples)`, or else has every axis of the k-space. For
    density compensation pass its square root, and multiply the data by the same.

    The transforms run on the host, in finufft. The normal operator is a convolution (Toeplitz
    embedding), which needs only FFTs and stays on the device.
    """

    traj: Array = traced(as_floating)
    weights: Array | None = traced(optional(as_floating), default=None, kw_only=True)
    sets: bool = static(flag, default=False, kw_only=True)

    _calls_host = True  # so `torch.compile` runs it between graphs, on tensors that have values

    def __post_init__(self) -> None:
        super().__post_init__()
        require_finufft(_OWNER)
        _check_trajectory(self.traj, self._frames, self._space)
        if self.weights is not None:
            self._per_coil("weights", self.oshape[-2:])

    @property
    def oshape(self) -> Shape:
        return (*self._frames, self._coils, *self.traj.shape[-3:-1])

    def _points(self, like: Array) -> Array:
        """The trajectory as `Nufft` takes it."""
        xp, traj = namespace(like), with_rank(self._beside("traj", like), len(self._frames) + 3)
        points = xp.flip(traj[..., : len(self._space)], axis=-1)
        return xp.reshape(
            points, (*traj.shape[:-3], math.prod(traj.shape[-3:-1]), points.shape[-1])
        )

    def _weights_for(self, like: Array) -> Array:
        shape = self._per_coil("weights", self.oshape[-2:])
        return namespace(like).reshape(self._beside("weights", like), shape)

    def _forward(self, x: Array) -> Array:
        samples = Nufft(self._space)(self._expand(x), self._points(x))
        y = namespace(x).reshape(samples, self.oshape)
        return y if self.weights is None else multiply(y, self._weights_for(x))

    def _adjoint(self, y: Array) -> Array:
        if self.weights is not None:
            y = multiply(y, self._weights_for(y), conjugate=True)
        images = Nufft(self._space, adjoint=True)(_join_shots(as_complex(y)), self._points(y))
        return self._combine(images)

    def _gram_like(self, like: Array) -> LinearOperator:
        # AᴴA convolves the image, padded to twice its size, with the point-spread function.
        backend, space = backend_of(like), self._space
        xp, axes = backend.xp, tuple(range(-len(space), 0))
        parities = np.array(list(itertools.product(*((0, 1) if n > 1 else (0,) for n in space))))
        along = zip(parities.T, np.ix_(*map(np.arange, space)), space, strict=True)
        ramps = separable_phase([-np.multiply.outer(odd, r) / (2 * n) for odd, r, n in along], like)
        spread = multiply(self._folded_point_spread(parities, like), ramps)
        spectra = backend.fft(spread, axes, reuse=True)
        return self._filter_between_maps(xp.real(spectra) / len(parities))

    def _folded_point_spread(self, parities: np.ndarray, like: Array) -> Array:
        """The point-spread function at r, plus that at r − n for even parity and minus for odd."""
        backend, points = backend_of(like), self._points(like)[..., None, :, :]
        xp = backend.xp
        samples = xp.ones_like(as_complex(points[..., None, :, 0]))
        for axis, n in enumerate(self._space):
            if n > 1:
                k = points[..., None, :, axis]
                sign = xp.astype(backend.from_numpy(1 - 2 * parities[:, [axis]], like), k.dtype)
                samples = samples * _turn(k * (n // 2 / n)) * (1 + multiply(_turn(-k), sign))
        if self.weights is not None:
            weights = self._weights_for(like)
            whole = (*weights.shape[:-2], *self.oshape[-2:])
            power = _join_shots(xp.broadcast_to(real_product(weights, weights), whole))
            samples = multiply(samples, power[..., None, :])
        return Nufft(self._space, adjoint=True)(samples, points)


def _turn(turns: Array) -> Array:
    """exp(2πi·turns). Whole turns are dropped first, which is exact."""
    backend = backend_of(turns)
    angle = 2 * math.pi * (turns - backend.xp.round(turns))
    return backend.make_complex(backend.xp.cos(angle), backend.xp.sin(angle))


def _join_shots(y: Array) -> Array:
    return namespace(y).reshape(y, (*y.shape[:-2], math.prod(y.shape[-2:])))


def _check_trajectory(traj: Array, frames: Shape, space: Shape) -> None:
    backend, shape = backend_of(traj), tuple(traj.shape)
    if backend.is_complex(traj):
        raise TypeError(f"{_OWNER}: traj has dtype {traj.dtype}; for a BART file, pass traj.real")
    own_frames = shape[:-3]
    if (
        len(shape) < 3
        or not len(space) <= shape[-1] <= 3
        or len(own_frames) > len(frames)
        or any(n not in (1, full) for n, full in zip(own_frames[::-1], frames[::-1], strict=False))
    ):
        raise ValueError(
            f"{_OWNER}: traj has shape {shape}, but must be ([*frames,] shots, samples, "
            f"components), with a component for each axis of {space} and frames {frames}"
        )
    if backend.is_on_host(traj):
        values = backend.to_numpy(traj)
        if not np.isfinite(values).all():
            raise ValueError(f"{_OWNER}: traj holds NaN or infinity; give such samples weight 0")
        if values[..., len(space) :].any():
            raise ValueError(
                f"{_OWNER}: traj has a non-zero component {len(space)}, but the maps have only "
                f"the spatial axes {space}; pass maps with an axis for it"
            )
