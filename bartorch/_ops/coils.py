"""The normal operator of SENSE: a convolution between coil maps."""

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bartorch import _native
from bartorch._backends import Partial, Primitive, backend_of, cached_property, namespace
from bartorch._backends.numpy import as_operand
from bartorch._ops.contract import Contract, multiply
from bartorch._ops.fourier import separable_phase
from bartorch._typing import Array, Axes, Namespace, Shape

# The coil images that exist at once, and those that one core takes through all its passes.
_WAVE_BYTES = 16 << 20
_TASK_BYTES = 768 << 10
# Less than this is done sooner than it is handed to another thread.
_SMALLEST_TASK_BYTES = 128 << 10

Fft = Callable[..., Array]
Piece = tuple[slice, ...]
Ramps = dict[int, Array]

_PRODUCT = Contract()


@dataclass(frozen=True)
class CoilConvolution(Primitive):
    """x ↦ Σ_coils conj(maps)·ifft(transfer·fft(Σ_sets maps·x)), with plain, uncentred FFTs.

    `x` is `(*batch, 1, sets, *space)` and `maps` is `(*batch, coils, sets, *space)`. `transfer` is
    real, and broadcasts to `(*batch, coils, parities, *space)`. Of the `spatial` axes, the FFTs
    take the last `transformed`. The memory used does not grow with the number of coils.

    With one parity the convolution is circular. With 2**transformed it is that of the image padded
    with zeros to twice its size. Along each axis, the padded grid's even frequencies are those of
    the image's own FFT, and its odd ones those of the image times a ramp of half a turn, so no
    zero is stored or transformed. The first axis has the most significant bit of the parity.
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

    @cached_property
    def _sum_of_sets(self) -> Contract:
        return Contract((self._sets_axis,))

    @cached_property
    def _sum_of_coils(self) -> Contract:
        return Contract((self._coil_axis,), conjugate=True)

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
        values = math.prod(x.shape) * transfer.shape[self._sets_axis]
        fitting = max(1, _WAVE_BYTES // (values * xp.finfo(x.dtype).bits // 4))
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
        # XLA would transpose the images for an FFT that leaves out the last axis.
        stages = [self._fft_axes] if self.transformed else []
        ramps = self._ramps(x, transfer)
        spectra = _PRODUCT(self._to_spectra(x, maps, ramps, stages, xp.fft.fftn), transfer)
        return self._sum_of_coils(self._to_images(spectra, ramps, stages, xp.fft.ifftn), maps)

    def _to_spectra(
        self, x: Array, maps: Array, ramps: Ramps, stages: list[Axes], fft: Fft
    ) -> Array:
        """The coil images' spectra, by parity. Each stage is one FFT, over some of the axes."""
        xp, cut = namespace(x), self._sets_axis
        images = self._sum_of_sets(x, maps)
        coils, space = images.shape[:cut], images.shape[cut + 1 :]
        for axes in stages:
            for axis in axes if ramps else ():
                pairs = multiply(xp.reshape(images, (*coils, -1, 1, *space)), ramps[axis])
                images = xp.reshape(pairs, (*coils, -1, *space))
            images = fft(images, axes=axes)
        return images

    def _to_images(self, spectra: Array, ramps: Ramps, stages: list[Axes], ifft: Fft) -> Array:
        """The way back to the coil images, which sums the parities."""
        xp, cut = namespace(spectra), self._sets_axis
        images, coils, space = spectra, spectra.shape[:cut], spectra.shape[cut + 1 :]
        for axes in reversed(stages):
            images = ifft(images, axes=axes)
            for axis in reversed(axes) if ramps else ():
                pairs = xp.reshape(images, (*coils, -1, 2, *space))
                images = multiply(pairs, ramps[axis], summed=(cut,), conjugate=True)
                images = xp.reshape(images, (*coils, -1, *space))
        return images

    def _on_host(self, *operands: np.ndarray) -> np.ndarray:
        """The same in waves of coil images, which are added in an order that only sizes decide."""
        x, maps, transfer = map(as_operand, operands)
        out, space = np.empty(x.shape, x.dtype), x.shape[self._sets_axis + 1 :]
        images = (*x.shape[: self._coil_axis], maps.shape[self._coil_axis])
        for wave in _pieces(images, _WAVE_BYTES // (math.prod(space) * x.itemsize)):
            lengths = (len(range(n)[part]) for n, part in zip(images, wave, strict=True))
            filtered = np.empty((*lengths, 1, *space), x.dtype)
            wave_maps, total = _part(maps, wave), _part(out, wave)
            self._filter_on_threads(filtered, _part(x, wave), wave_maps, _part(transfer, wave))
            if wave[-1].start:
                with np.errstate(all="ignore"):
                    total += self._sum_of_coils(filtered, wave_maps)
            else:
                _write(total, self._sum_of_coils, filtered, wave_maps)
        return out

    def _filter_on_threads(self, out: np.ndarray, *operands: np.ndarray) -> None:
        """Writes the convolved coil images. Each thread keeps its own in cache throughout."""
        import scipy.fft  # slower to import than all of bartorch

        threads, images = _native.get_num_threads(), out.shape[: self._sets_axis]
        parities = operands[2].shape[self._sets_axis]
        size = out.nbytes * parities
        share = min(_TASK_BYTES, max(_SMALLEST_TASK_BYTES, size // threads))
        tasks = _pieces(images, share * math.prod(images) // size)
        workers = max(1, min(threads, size // _SMALLEST_TASK_BYTES) // len(tasks))
        fft, ifft = (
            functools.partial(transform, overwrite_x=True, workers=workers)
            for transform in (scipy.fft.fftn, scipy.fft.ifftn)
        )
        # Axis by axis, the parities of later axes share the FFTs along earlier ones.
        axes = self._fft_axes
        stages: list[Axes] = [(axis,) for axis in axes] if parities > 1 else [axes]
        ramps = self._ramps(operands[0], operands[2])

        def run(index: int) -> None:
            x, maps, transfer = (_part(operand, tasks[index]) for operand in operands)
            spectra, result = self._to_spectra(x, maps, ramps, stages, fft), out[tasks[index]]
            # Without parities the inverse FFT works in the result, and nothing is copied.
            weighted = np.empty_like(spectra) if ramps else result
            _write(weighted, _PRODUCT, spectra, transfer)
            result[...] = self._to_images(weighted, ramps, stages, ifft)

        _native.core.run_tasks(len(tasks), run)

    def _ramps(self, x: Array, transfer: Array) -> Ramps:
        """What gives the even and the odd frequencies along each axis, on a new axis of two."""
        ramps = {}
        for axis in self._fft_axes if transfer.shape[self._sets_axis] > 1 else ():
            n = x.shape[axis]
            shape = (2, *(n if other == axis else 1 for other in range(-self.spatial, 0)))
            turns = np.outer((0, -0.5), np.arange(n) / n)
            ramps[axis] = separable_phase([turns.reshape(shape)], x)
        return ramps


def _write(out: np.ndarray, product: Contract, a: np.ndarray, b: np.ndarray) -> None:
    _native.core.run(product.kernel, product.settings, out, a, b)


@functools.lru_cache(maxsize=64)
def _pieces(shape: Shape, limit: int) -> tuple[Piece, ...]:
    """Cuts a C-order array into even, contiguous pieces of at most `limit` elements, or of one."""
    cuts = []
    for length in reversed(shape):
        count = -(-length // max(limit, 1))
        cuts.append([slice(i * length // count, (i + 1) * length // count) for i in range(count)])
        limit //= length
    return tuple(itertools.product(*reversed(cuts)))


def _part(x: np.ndarray, piece: Piece) -> np.ndarray:
    """The piece of an array that may be broadcast along the axes being cut."""
    return x[tuple(slice(None) if n == 1 else cut for n, cut in zip(x.shape, piece, strict=False))]
