"""Parallel imaging with compressed sensing: BART's `pics`."""

from typing import Any

from bartorch._backends import backend_of, namespace
from bartorch._checks import (
    as_complex,
    as_floating,
    beside,
    flag,
    positive,
    require_finite,
    require_shape,
    restore_precision,
)
from bartorch._ops.vector import combine
from bartorch._typing import Array, Scalar, Shape
from bartorch.linop import CartesianSense, LinearOperator, NoncartesianSense
from bartorch.optim import choose_solver
from bartorch.optim.problem import Problem, Terms, as_terms
from bartorch.optim.scalars import constant
from bartorch.optim.scaling import cartesian_scaling, data_scaling


def pics(
    kspace: Array,
    maps: Array,
    *,
    regularizers: Terms = None,
    solver: str | None = None,
    maxiter: int | None = None,
    step: Scalar | None = None,
    eigen_step: bool = False,
    pattern: Array | None = None,
    traj: Array | None = None,
    sets: bool = False,
    x0: Array | None = None,
    scaling: Scalar | None = None,
    rescale: bool = True,
    progress: bool = False,
    **settings: Any,
) -> Array:
    """The image x·scale, where x minimises ½‖P·(F·maps·x − kspace/scale)‖² plus the terms.

    F is the centred unitary Fourier transform and P the pattern. The scale is
    `optim.data_scaling`'s, so a weight means the same whatever the units of the data.

    - `kspace` is `(*frames, coils, *space)` and `maps` is `(coils, *space)`. The image is
      `(*frames, *space)`.
    - `regularizers` is a term or a sequence of them. Their axes are the image's.
    - `solver` is "cg", "ist", "fista", "admm", "pridu" or "niht"; None picks one that fits the
      terms. `maxiter`, `step` and any further `settings`, such as `rho`, go to that solver.
    - `eigen_step` divides a given `step` by ‖AᴴA‖, as the default step always is.
    - `pattern` is a mask or weights. It broadcasts to `kspace` without its coil axis, or else has
      every axis of it. On a grid the default is 1 where any coil is nonzero, and 0 elsewhere.
    - `traj` is a trajectory, `([*frames,] shots, samples, 2 or 3)` in BART's grid units. `kspace`
      is then `(*frames, coils, shots, samples)`.
    - With `sets`, `maps` is `(sets, coils, *space)` and the image is `(*frames, sets, *space)`.
    - `x0` is the image to start from, in the units of the result.
    - `scaling` replaces the estimated scale. `rescale=False` returns x itself, as BART does
      without `-S`.
    - `progress` shows a bar on standard error.
    """
    terms = as_terms(regularizers, "pics", "regularizers")
    y = as_complex(as_floating(kspace, "pics", "kspace"))
    require_finite(y, "pics", "kspace")
    maps = _data(maps, y, "maps")
    space = tuple(maps.shape[2 if flag(sets, "pics", "sets") else 1 :])
    coil_axis = -1 - len(space) if traj is None else -3
    image_shape = _image_shape(tuple(y.shape), tuple(maps.shape), space, coil_axis, traj is None)
    weights = None if pattern is None else _data(pattern, y, "pattern")

    A: LinearOperator
    if traj is None:
        sampled = namespace(y).any(y != 0, axis=coil_axis) if weights is None else weights
        A = CartesianSense(maps, image_shape, sampled, sets=sets)
    else:
        A = NoncartesianSense(maps, image_shape, _data(traj, y, "traj"), weights=weights, sets=sets)
    require_shape(y, A.oshape, "pics", "kspace")
    if weights is not None:
        y = _for_each_coil(weights, y, coil_axis) * y

    if flag(eigen_step, "pics", "eigen_step") and step is not None:
        step = positive(step, "pics", "step") / Problem.pose(y, A, None, "pics").lipschitz()
    method = choose_solver(terms, image_shape, solver, maxiter=maxiter, step=step, **settings)

    if scaling is not None:
        scale = _given_scale(scaling, y)
    else:
        scale = cartesian_scaling(y, len(space), A) if traj is None else data_scaling(y, A=A)
    unit = scale if flag(rescale, "pics", "rescale") else 1.0
    if x0 is not None:
        x0 = _divided(_data(x0, y, "x0"), unit)
        require_shape(x0, image_shape, "pics", "x0")
    x = method.solve(_divided(y, scale), A, x0, progress=progress).x
    return restore_precision(combine((unit, x)), kspace)


def _data(x: Array, kspace: Array, name: str) -> Array:
    x = beside(x, kspace, "pics", name)
    require_finite(x, "pics", name)
    return x


def _divided(x: Array, scale: Scalar) -> Array:
    """x/scale. The derivative of 1/scale overflows for faint data, so it is taken in two steps."""
    fixed = constant(scale)
    x = combine((1 / fixed, x))
    is_plain = isinstance(scale, float) or backend_of(scale).is_plain(scale)
    return x if is_plain else combine((1 / (scale / fixed), x))


def _given_scale(scaling: Scalar, kspace: Array) -> Scalar:
    scale = positive(scaling, "pics", "scaling")
    tiny = float(namespace(kspace).finfo(kspace.dtype).smallest_normal)
    if isinstance(scale, float) and not tiny <= scale <= 1 / tiny:
        raise ValueError(
            f"pics: scaling={scale} must be from {tiny:.0e} to {1 / tiny:.0e} for {kspace.dtype}"
        )
    return scale


def _image_shape(kspace: Shape, maps: Shape, space: Shape, coil_axis: int, on_grid: bool) -> Shape:
    if not space:
        raise ValueError(
            f"pics: maps has shape {maps}, but must be (coils, *space), or (sets, coils, *space) "
            "with sets=True"
        )
    *sets, coils = maps[: -len(space)]
    tail = kspace[coil_axis:]
    if len(tail) != -coil_axis or tail[0] != coils or (on_grid and tail[1:] != space):
        samples = ", ".join(map(str, space)) if on_grid else "shots, samples"
        raise ValueError(
            f"pics: kspace has shape {kspace}, but maps of shape {maps} need (*frames, {coils}, "
            f"{samples}). Coils come before the spatial axes; several sets of maps need sets=True"
        )
    return (*kspace[:coil_axis], *sets, *space)


def _for_each_coil(pattern: Array, kspace: Array, coil_axis: int) -> Array:
    if pattern.ndim == kspace.ndim or pattern.ndim < -coil_axis:
        return pattern
    return namespace(pattern).expand_dims(pattern, axis=coil_axis)
