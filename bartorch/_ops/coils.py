"""The normal operator of SENSE: a circular convolution between coil maps."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bartorch import _native
from bartorch._backends import Partial, Primitive, backend_of
from bartorch._backends.numpy import as_operand
from bartorch._ops.contract import Contract
from bartorch._typing import Array, Axes, Namespace, Shape

# The coil images that exist at once, and those that one core takes through all its passes.
_WAVE_BYTES = 16 << 20
_TASK_BYTES = 768 << 10
# Less than this is done sooner than it is handed to another thread.
_SMALLEST_TASK_BYTES = 128 << 10

Piece = tuple[slice, ...]


@dataclass(frozen=True)
class CoilConvolution(Primitive):
    """x ↦ Σ_coils conj(maps)·ifft(transfer·fft(Σ_sets maps·x)), with plain, uncentred FFTs.

    `x` is `(*batch, 1, sets, *space)` and `maps` is `(*batch, coils, sets, *space)`. `transfer` is
    real, and broadcasts to `(*batch, coils, 1, *space)`. Of the `spatial` axes, the FFTs take the
    last `transformed`. However many coils there are, the memory used is that of a few images.
    """

    spatial: int
    transformed: int

    @property
    def _sets_axis(self) -> int:
        return -self.spatial - 1

    @property
    def _coil_axis(self) -> int:
        return -self.spatial - 2

    @property
    def _fft_axes(self) -> Axes:
        return tuple(range(-self.transformed, 0))

    def partial(self, index: int, x: Array, maps: Array, transfer: Array) -> Partial | None:
        def apply(v: Array) -> Array:
            return self(v, maps, transfer)

        return Partial(apply, apply) if index == 0 else None

    def formula(self, xp: Namespace, x: Array, maps: Array, transfer: Array) -> Array:
        backend, operands = backend_of(x), (x, maps, transfer)
        if 0 in x.shape or 0 in maps.shape:
            return xp.zeros_like(x)
        if all(backend.is_plain(a) and backend.is_on_host(a) for a in operands):
            return backend.call_on_host(self._on_host, x.shape, x.dtype, *operands)

        coils, axis = maps.shape[self._coil_axis], x.ndim + self._coil_axis
        fitting = max(1, _WAVE_BYTES // (math.prod(x.shape) * xp.finfo(x.dtype).bits // 4))
        group = max(n for n in range(1, min(coils, fitting) + 1) if coils % n == 0)
        if group == coils:
            return self._at_once(xp, *operands)

        def add_group(carry: tuple[Array, Array]) -> tuple[Array, Array]:
            chosen, total = carry
            parts = (a if a.shape[axis] == 1 else xp.take(a, chosen, axis=axis) for a in operands)
            return chosen + group, total + self._at_once(xp, *parts)

        start = xp.arange(group, device=backend.device(x)), xp.zeros_like(x)
        return backend.loop(add_group, start, coils // group)[1]

    def _at_once(self, xp: Namespace, x: Array, maps: Array, transfer: Array) -> Array:
        images = Contract((self._sets_axis,))(x, maps)
        if self.transformed:
            spectra = Contract()(xp.fft.fftn(images, axes=self._fft_axes), transfer)
            images = xp.fft.ifftn(spectra, axes=self._fft_axes)
        else:
            images = Contract()(images, transfer)
        return Contract((self._coil_axis,), conjugate=True)(images, maps)

    def _on_host(self, *operands: np.ndarray) -> np.ndarray:
        """The same in waves of coil images, which are added in an order that only sizes decide."""
        x, maps, transfer = map(as_operand, operands)
        out, space = np.empty(x.shape, x.dtype), x.shape[self._sets_axis + 1 :]
        images = (*x.shape[: self._coil_axis], maps.shape[self._coil_axis])
        combine = Contract((self._coil_axis,), conjugate=True)
        for wave in _pieces(images, _WAVE_BYTES // (math.prod(space) * x.itemsize)):
            lengths = (len(range(n)[part]) for n, part in zip(images, wave, strict=True))
            filtered = np.empty((*lengths, 1, *space), x.dtype)
            wave_maps, total = _part(maps, wave), _part(out, wave)
            self._filter(filtered, _part(x, wave), wave_maps, _part(transfer, wave))
            if wave[-1].start:
                with np.errstate(all="ignore"):
                    total += combine(filtered, wave_maps)
            else:
                _native.core.run(combine.kernel, combine.settings, total, filtered, wave_maps)
        return out

    def _filter(self, out: np.ndarray, *operands: np.ndarray) -> None:
        """Writes the filtered coil images. Each thread keeps its own in cache from start to end."""
        import scipy.fft  # slower to import than all of bartorch

        threads, images = _native.get_num_threads(), out.shape[: self._sets_axis]
        share = min(_TASK_BYTES, max(_SMALLEST_TASK_BYTES, out.nbytes // threads))
        tasks = list(_pieces(images, share * math.prod(images) // out.nbytes))
        workers = threads if len(tasks) == 1 and out.nbytes > _SMALLEST_TASK_BYTES else 1
        expand, weigh, axes = Contract((self._sets_axis,)), Contract(), self._fft_axes

        def run(index: int) -> None:
            x, maps, transfer = (_part(operand, tasks[index]) for operand in operands)
            target = out[tasks[index]]
            spectra = scipy.fft.fftn(expand(x, maps), axes=axes, overwrite_x=True, workers=workers)
            _native.core.run(weigh.kernel, weigh.settings, target, spectra, transfer)
            # SciPy works in place, and NumPy skips the assignment of an array to itself.
            target[...] = scipy.fft.ifftn(target, axes=axes, overwrite_x=True, workers=workers)

        _native.core.run_tasks(len(tasks), run)


def _pieces(shape: Shape, limit: int) -> Iterator[Piece]:
    """Cuts a C-order array into even, contiguous pieces of at most `limit` elements, or of one."""
    cuts = []
    for length in reversed(shape):
        count = -(-length // max(limit, 1))
        cuts.append([slice(i * length // count, (i + 1) * length // count) for i in range(count)])
        limit //= length
    return itertools.product(*reversed(cuts))


def _part(x: np.ndarray, piece: Piece) -> np.ndarray:
    """The piece of an array that may be broadcast along the axes being cut."""
    return x[tuple(slice(None) if n == 1 else cut for n, cut in zip(x.shape, piece, strict=False))]
