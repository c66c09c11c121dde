"""NumPy: kernels run on the caller's buffers, and SciPy does the FFTs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bartorch import _native
from bartorch._backends.base import Backend
from bartorch._backends.primitive import Primitive
from bartorch._typing import Array, Axes


class NumpyBackend(Backend):
    def __init__(self) -> None:
        super().__init__("numpy", np)
        self.real_dtypes = {np.dtype(key): np.dtype(real) for key, real in self.real_dtypes.items()}

    def apply(self, primitive: Primitive, operands: Sequence[Array]) -> Array:
        if primitive.kernel is None or not primitive.kernel_suits(*operands):
            return self.apply_formula(primitive, operands)
        out = np.empty(primitive.output_shape(*operands), operands[0].dtype)
        _native.core.run(primitive.kernel, primitive.settings, out, *map(as_operand, operands))
        return out

    def apply_formula(self, primitive: Primitive, operands: Sequence[Array]) -> Array:
        # Like the kernels, a formula passes NaN and infinity on in silence.
        with self.quiet():
            return np.asarray(super().apply_formula(primitive, operands))

    def fft(self, x: Array, axes: Axes, *, inverse: bool = False, reuse: bool = False) -> Array:
        import scipy.fft  # slower to import than all of bartorch

        if not axes or x.size == 0:
            return x
        transform = scipy.fft.ifftn if inverse else scipy.fft.fftn
        workers = _native.get_num_threads()
        return transform(x, axes=axes, norm="ortho", overwrite_x=reuse, workers=workers)

    def as_floating(self, x: Any) -> Array:
        if type(x) is np.ndarray and x.dtype in self.real_dtypes:
            return x
        if isinstance(x, np.ma.MaskedArray):
            raise TypeError("is a masked array, whose mask would be ignored; pass x.filled(0)")
        x = np.asarray(x)
        return super().as_floating(x.astype(x.dtype.newbyteorder("="), copy=False))

    def is_half(self, x: Array) -> bool:
        return isinstance(x, np.ndarray | np.generic) and x.dtype.type is np.float16

    def make_complex(self, real: Array, imag: Array) -> Array:
        result = np.asarray(real).astype(np.result_type(real, np.complex64))
        result.imag = imag
        return result

    def device(self, x: Array) -> Any:
        return "cpu"

    def to_numpy(self, x: Array) -> np.ndarray:
        return np.asarray(x)

    def is_on_host(self, x: Array) -> bool:
        return True


def as_operand(x: Array) -> Array:
    """`x` as kernels need it, contiguous and aligned; copied only if it is not."""
    if isinstance(x, float | tuple) and not isinstance(x, np.generic):
        return x
    flags = x.flags
    return x if flags.c_contiguous and flags.aligned and x.ndim else np.array(x, order="C")


backend = NumpyBackend()
