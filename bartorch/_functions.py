"""The public functions: each checks its arguments and applies a primitive."""

from bartorch._checks import (
    as_floating,
    nonnegative,
    normalize_axes,
    restore_precision,
    threshold_for,
)
from bartorch._ops.fourier import centred_fft
from bartorch._ops.shrink import HardThreshold, Shrink
from bartorch._typing import Array, AxesLike, Scalar


def soft_thresh(lamda: Scalar, input: Array, *, joint_axes: AxesLike = ()) -> Array:
    """Soft thresholding: `input·max(1 − lamda/r, 0)`, where r is the modulus.

    With `joint_axes`, r is the 2-norm over those axes. `lamda` is a number, or a real array that
    broadcasts against the other axes.
    """
    x = as_floating(input, "soft_thresh", "input")
    joint = normalize_axes(joint_axes, x.shape, "soft_thresh", "joint_axes")
    t = threshold_for(nonnegative(lamda, "soft_thresh", "lamda"), x, joint, "soft_thresh", "lamda")
    return restore_precision(Shrink(joint)(x, t), input)


def hard_thresh(lamda: Scalar, input: Array) -> Array:
    """Hard thresholding: `input` where its modulus exceeds `lamda`, and 0 elsewhere."""
    x = as_floating(input, "hard_thresh", "input")
    t = threshold_for(nonnegative(lamda, "hard_thresh", "lamda"), x, (), "hard_thresh", "lamda")
    return restore_precision(HardThreshold()(x, t), input)


def fft(input: Array, axes: AxesLike) -> Array:
    """The centred, unitary Fourier transform over `axes`: the origin is at index `n // 2`."""
    x = as_floating(input, "fft", "input")
    return restore_precision(centred_fft(x, normalize_axes(axes, x.shape, "fft", "axes")), input)


def ifft(input: Array, axes: AxesLike) -> Array:
    """The inverse, and adjoint, of `fft`."""
    x = as_floating(input, "ifft", "input")
    axes = normalize_axes(axes, x.shape, "ifft", "axes")
    return restore_precision(centred_fft(x, axes, inverse=True), input)
