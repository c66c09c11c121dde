"""The same values, laid out in memory in every way that NumPy and torch allow."""

import tempfile

import numpy as np
import torch


def _every_other(x):
    wide = np.full((*x.shape, 2), np.nan, x.dtype)
    wide[..., 1] = x
    return wide[..., 1]


def _reversed(x):
    backwards = (..., *(slice(None, None, -1),) * x.ndim)
    return x[backwards].copy()[backwards]


def _at_offset(x, offset):
    moved = np.ndarray(x.shape, x.dtype, np.empty(offset + x.nbytes, np.uint8), offset)
    moved[...] = x
    return moved


def _tensor_at_offset(x, offset):
    # torch's own operators, even `clone`, crash on complex128 that is not aligned to 16 bytes.
    return torch.from_numpy(_at_offset(x, 16 if x.dtype == np.complex128 else offset))


def _read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def _memory_mapped(x):
    with tempfile.TemporaryFile() as file:
        file.write(x.tobytes() + b"\0")  # an empty file cannot be mapped
        file.flush()
        return np.memmap(file, x.dtype, "r", shape=x.shape)


def _lazily_negated(x):
    if x.dtype.kind == "c":
        # Only an imaginary part gets the flag, but a view of it can take in the real parts too.
        flagged = torch.from_numpy(np.append(-x, x.dtype.type(0))).conj().imag
        return torch.view_as_complex(flagged.as_strided((x.size, 2), (2, 1), 0)).view(x.shape)
    return torch.from_numpy(np.array(-1j * x)).conj().imag


#: Each takes a C-contiguous NumPy array, and gives a new array with its values.
NUMPY_LAYOUTS = {
    "contiguous": np.copy,
    "fortran": lambda x: x.copy(order="F"),
    "strided": _every_other,
    "reversed": _reversed,
    "read-only": _read_only,
    "memory-mapped": _memory_mapped,
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "unaligned": lambda x: _at_offset(x, 1),
    "offset": lambda x: _at_offset(x, x.real.itemsize),
}
TORCH_LAYOUTS = {
    **{
        name: lambda x, layout=NUMPY_LAYOUTS[name]: torch.from_numpy(layout(x))
        for name in ("contiguous", "fortran", "strided")
    },
    "unaligned": lambda x: _tensor_at_offset(x, 1),
    "offset": lambda x: _tensor_at_offset(x, x.real.itemsize),
    "conjugated": lambda x: torch.from_numpy(np.array(x.conj())).conj(),
    "negated": _lazily_negated,
}
