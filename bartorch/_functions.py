"""The public functions: each checks its arguments and applies a primitive."""

from bartorch._backends import namespace, opaque
from bartorch._checks import (
    as_floating,
    as_shape,
    nonnegative,
    normalize_axes,
    one_of,
    restore_precision,
    threshold_for,
)
from bartorch._ops.fourier import centred_fft
from bartorch._ops.shrink import HardThreshold, Shrink
from bartorch._ops.wavelet import FAMILIES, Lifting, transform_pair
from bartorch._typing import Array, Axes, AxesLike, Scalar, Shape


@opaque
def soft_thresh(lamda: Scalar, input: Array, *, joint_axes: AxesLike = ()) -> Array:
    """Soft thresholding: `input·max(1 − lamda/r, 0)`, where r is the modulus.

    With `joint_axes`, r is the 2-norm over those axes. `lamda` is a number, or a real array that
    broadcasts against the other axes.
    """
    x = as_floating(input, "soft_thresh", "input")
    joint = normalize_axes(joint_axes, x.shape, "soft_thresh", "joint_axes")
    return restore_precision(Shrink(joint)(x, _threshold(lamda, x, joint, "soft_thresh")), input)


@opaque
def hard_thresh(lamda: Scalar, input: Array) -> Array:
    """Hard thresholding: `input` where its modulus exceeds `lamda`, and 0 elsewhere."""
    x = as_floating(input, "hard_thresh", "input")
    return restore_precision(HardThreshold()(x, _threshold(lamda, x, (), "hard_thresh")), input)


@opaque
def fft(input: Array, axes: AxesLike) -> Array:
    """The centred, unitary Fourier transform over `axes`: the origin is at index `n // 2`."""
    x = as_floating(input, "fft", "input")
    return restore_precision(centred_fft(x, normalize_axes(axes, x.shape, "fft", "axes")), input)


@opaque
def ifft(input: Array, axes: AxesLike) -> Array:
    """The inverse, and adjoint, of `fft`."""
    x = as_floating(input, "ifft", "input")
    axes = normalize_axes(axes, x.shape, "ifft", "axes")
    return restore_precision(centred_fft(x, axes, inverse=True), input)


@opaque
def fwt(input: Array, axes: AxesLike, *, wavelet: str = "dau2") -> Array:
    """The wavelet transform over `axes`, in BART's layout. Axes of length 1 are left out.

    `"haar"`, `"dau2"` and `"cdf44"` mirror the edges. Their coefficients, coarsest first, lie along
    the last of the axes, and the others get length 1. `"cdf97"` keeps the shape.
    """
    x = as_floating(input, "fwt", "input")
    split, lengths = _axes_to_split(axes, x.shape, wavelet, "fwt")
    if not split:
        result = namespace(x).astype(x, x.dtype, copy=True)
    elif wavelet == "cdf97":
        result = Lifting(split)(x)
    else:
        result = transform_pair(wavelet, split, lengths)[0](x, (0,) * len(split))
    return restore_precision(result, input)


@opaque
def iwt(input: Array, oshape: Shape, axes: AxesLike, *, wavelet: str = "dau2") -> Array:
    """The array of shape `oshape` whose `fwt` is `input`: a left inverse, and not the adjoint."""
    x, shape = as_floating(input, "iwt", "input"), as_shape(oshape, "iwt", "oshape")
    split, lengths = _axes_to_split(axes, shape, wavelet, "iwt")
    keeps_shape = wavelet == "cdf97" or not split
    expected = shape if keeps_shape else transform_pair(wavelet, split, lengths)[0].shape_for(shape)
    if tuple(x.shape) != expected:
        raise ValueError(
            f"iwt: input has shape {tuple(x.shape)}, but the {wavelet} transform of "
            f"oshape={shape} over axes={axes} has shape {expected}"
        )
    if not split:
        result = namespace(x).astype(x, x.dtype, copy=True)
    elif wavelet == "cdf97":
        result = Lifting(split, inverse=True)(x)
    else:
        result = transform_pair(wavelet, split, lengths)[1](x, (0,) * len(split))
    return restore_precision(result, input)


def _threshold(lamda: Scalar, x: Array, joint_axes: Axes, owner: str) -> Scalar:
    if x.ndim == 0 and getattr(lamda, "ndim", 0):
        raise ValueError(
            f"{owner}: lamda is an array, but input is one number; the order is "
            f"{owner}(lamda, input)"
        )
    return threshold_for(nonnegative(lamda, owner, "lamda"), x, joint_axes, owner, "lamda")


def _axes_to_split(axes: AxesLike, shape: Shape, wavelet: str, owner: str) -> tuple[Axes, Shape]:
    one_of(wavelet, (*FAMILIES, "cdf97"), owner, "wavelet")
    split = sorted(axis for axis in normalize_axes(axes, shape, owner, "axes") if shape[axis] > 1)
    return tuple(split), tuple(shape[axis] for axis in split)
