"""Other libraries' operators as ours. They are known by their methods, and none is imported."""

import math
from typing import Any

import numpy as np

from bartorch._backends import backend_of
from bartorch._checks import as_shape
from bartorch._typing import Shape
from bartorch.linop.base import LinearOperator
from bartorch.linop.callbacks import Function

_OWNER = "aslinearoperator"

# The output and input shapes, and the forward and adjoint functions.
_Description = tuple[Shape, Shape, Function, Function]


def aslinearoperator(
    op: Any, ishape: Shape | None = None, oshape: Shape | None = None
) -> LinearOperator:
    """A SciPy, SigPy or mri-nufft operator, or a NumPy or SciPy matrix, as a `LinearOperator`.

    The result takes arrays of any library, and hands them to `op` as NumPy arrays. `ishape` and
    `oshape` replace the operator's own shapes by any of the same sizes, such as an image's for
    SciPy's flat vectors.
    """
    if isinstance(op, LinearOperator):
        if _reshaped(op.ishape, ishape, "ishape") == op.ishape and (
            _reshaped(op.oshape, oshape, "oshape") == op.oshape
        ):
            return op
        raise ValueError(f"{_OWNER}: op is a LinearOperator already, and keeps its shapes")
    own_oshape, own_ishape, forward, adjoint = _describe(op)
    ishape, oshape = (
        _reshaped(own_ishape, ishape, "ishape"),
        _reshaped(own_oshape, oshape, "oshape"),
    )

    def between(function: Function, source: Shape, target: Shape) -> Function:
        # A copy, since other libraries' operators may want to write to their argument.
        return lambda x: np.reshape(function(np.array(x, order="C").reshape(source)), target)

    return LinearOperator.from_callbacks(
        oshape,
        ishape,
        between(forward, own_ishape, oshape),
        between(adjoint, own_oshape, ishape),
        backend="numpy",
    )


def _describe(op: Any) -> _Description:
    if hasattr(op, "adj_op") and hasattr(op, "ksp_full_shape"):
        return _from_mri_nufft(op)
    if all(hasattr(op, name) for name in ("oshape", "ishape", "apply", "H")):
        return _from_sigpy(op)
    is_matrix = isinstance(op, np.ndarray) and op.ndim == 2
    if is_matrix or hasattr(op, "matvec") or hasattr(op, "tocsr"):
        import scipy.sparse.linalg  # slower to import than all of bartorch

        matrix = scipy.sparse.linalg.aslinearoperator(op)
        return matrix.shape[:1], matrix.shape[1:], matrix.matvec, matrix.rmatvec
    remedy = "MultiplySum" if backend_of(op).name != "numpy" else "LinearOperator.from_callbacks"
    raise TypeError(
        f"{_OWNER}: op is a {type(op).__name__}, not an operator of SciPy, SigPy or mri-nufft or a "
        f"NumPy matrix; use {remedy}"
    )


def _from_sigpy(op: Any) -> _Description:
    def complex_only(linop: Any) -> Function:
        # Some of SigPy's operators keep the argument's dtype, and drop an imaginary part to do so.
        return lambda x: linop.apply(x.astype(np.result_type(x, np.complex64), copy=False))

    return tuple(op.oshape), tuple(op.ishape), complex_only(op), complex_only(op.H)


def _from_mri_nufft(op: Any) -> _Description:
    if op.uses_density:
        raise ValueError(
            f"{_OWNER}: op applies its density in adj_op alone, which is then not the adjoint; "
            "build it with density=False, and compose Diagonal(density**0.5, shape) @ A"
        )

    def squeezed(shape: Shape) -> Shape:
        return (*(n for n in shape[:2] if n > 1 or not op.squeeze_dims), *shape[2:])

    def in_its_dtype(function: Function, shape: Shape) -> Function:
        return lambda x: function(x.astype(op.cpx_dtype, copy=False).reshape(shape))

    return (
        squeezed(op.ksp_full_shape),
        squeezed(op.img_full_shape),
        in_its_dtype(op.op, op.img_full_shape),
        in_its_dtype(op.adj_op, op.ksp_full_shape),
    )


def _reshaped(own: Shape, wanted: Shape | None, name: str) -> Shape:
    shape = as_shape(own if wanted is None else wanted, _OWNER, name)
    if math.prod(shape) != math.prod(own):
        raise ValueError(f"{_OWNER}: {name}={shape} must have the size of the operator's, {own}")
    return shape
