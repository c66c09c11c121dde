"""Plug-and-play: a denoiser in place of a proximal operator."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import unwrap
from typing import Any, Literal, final

import numpy as np

from bartorch._backends import backend_named, backend_of, is_array, static, traced
from bartorch._checks import beside, flag, integer, nonnegative, one_of, optional
from bartorch._typing import Array, Scalar, Shape
from bartorch.linop import Identity, LinearOperator
from bartorch.priors.base import Regularizer
from bartorch.priors.implicit_foreign import call_in
from bartorch.priors.implicit_planes import Parts, normalized, on_planes
from bartorch.priors.plan import Function, Penalty

Library = Literal["numpy", "torch", "jax"]


def _as_denoiser(denoiser: Any, owner: str, name: str) -> Callable[..., Array]:
    if isinstance(denoiser, Regularizer):
        raise TypeError(f"{owner}: {name}={denoiser!r} is a term; pass it to the solver as it is")
    if not callable(denoiser):
        raise TypeError(f"{owner}: {name}={denoiser!r} must be callable as denoiser(x, sigma)")
    return denoiser


def _as_levels(sigma: Any, owner: str, name: str) -> Scalar | tuple[Scalar, ...]:
    """One noise level, or a schedule: a tuple of them or a 1-D array."""
    levels: Scalar | tuple[Scalar, ...]
    if isinstance(sigma, list | tuple):
        levels = tuple(nonnegative(level, owner, name) for level in sigma)
        valid = len(levels) > 0 and all(getattr(level, "ndim", 0) == 0 for level in levels)
    else:
        levels = nonnegative(sigma, owner, name)
        valid = not is_array(sigma) or (sigma.ndim < 2 and 0 not in sigma.shape)
    if not valid:
        given = f" of shape {tuple(sigma.shape)}" if is_array(sigma) else f"={sigma!r}"
        raise ValueError(
            f"{owner}: {name}{given} must be a number, or a schedule of at least one number; "
            "bind a noise map to the denoiser instead"
        )
    return levels


def _as_operator(transform: Any, owner: str, name: str) -> LinearOperator:
    if not isinstance(transform, LinearOperator):
        raise TypeError(
            f"{owner}: {name} must be a LinearOperator, not a {type(transform).__name__}; use one "
            "from bartorch.linop, or another term's transform(shape)"
        )
    return transform


def _among(*choices: Any) -> Callable[[Any, str, str], Any]:
    def check(value: Any, owner: str, name: str) -> Any:
        if isinstance(choices[0], str):
            return one_of(value, choices, owner, name)
        if integer(value, owner, name) not in choices:
            raise ValueError(f"{owner}: {name}={value} must be one of {choices}")
        return int(value)

    return check


@final
@dataclass(frozen=True, init=False)
class ImplicitPrior(Regularizer):
    """A term whose prox is `denoiser(x, sigma)`, or `denoiser(x)` without `sigma`; γ is ignored.

    It is differentiable, and the denoiser's parameters and `sigma` train like any others. In JAX
    they are leaves of the term if the denoiser is a pytree, such as a `jax.tree_util.Partial`.

    - `sigma`: a number, or a schedule (a sequence or 1-D array) with one level for each call, the
      last repeated. `step=True` also passes the call's index, as `step=k`.
    - `transform`: an operator G. The denoiser then acts on Gx, where ADMM and PRIDU split.
    - `spatial`: left out, the denoiser gets the whole array with a new leading axis of length 1.
      With 2 or 3 it gets real `(n, channels, *space)` planes, all other axes folded into n. With
      `normalize` they are divided by the array's peak modulus, and the result is scaled back.
    - `channels` and `parts`: real and imaginary parts are `"separate"` planes, two `"channels"`
      (the default for `channels=2`), or one `"magnitude"` plane whose phase is kept. A single plane
      is repeated to fill `channels`, and the results are averaged.
    - `backend`: the denoiser's library, if it may differ from the caller's. The denoiser then gets
      a copy on the CPU, and a gradient through it is refused.
    """

    denoiser: Callable[..., Array] = traced(_as_denoiser)
    sigma: Scalar | tuple[Scalar, ...] | None = traced(optional(_as_levels), default=None)
    operator: LinearOperator | None = traced(
        optional(_as_operator), argument="transform", default=None
    )
    spatial: int | None = static(optional(_among(2, 3)), default=None)
    channels: int = static(_among(1, 2, 3), default=1)
    parts: Parts | None = static(
        optional(_among("separate", "channels", "magnitude")), default=None
    )
    normalize: bool = static(flag, default=True)
    step: bool = static(flag, default=False)
    backend: Library | None = static(optional(_among("numpy", "torch", "jax")), default=None)

    _gradient = "exact"
    _varies = "takes a new sigma or step"
    _steady = "one sigma and step=False"

    def __init__(
        self,
        denoiser: Callable[..., Array],
        sigma: Scalar | None = None,
        *,
        transform: LinearOperator | None = None,
        spatial: int | None = None,
        channels: int = 1,
        parts: Parts | None = None,
        normalize: bool = True,
        step: bool = False,
        backend: Library | None = None,
    ) -> None:
        self._assign(
            denoiser=denoiser,
            sigma=sigma,
            operator=transform,
            spatial=spatial,
            channels=channels,
            parts=parts,
            normalize=normalize,
            step=step,
            backend=backend,
        )
        if spatial is None and (channels != 1 or parts is not None):
            raise ValueError(
                f"ImplicitPrior: channels={channels} and parts={parts!r} describe real planes, "
                "which need spatial=2 or spatial=3"
            )
        if parts == "channels" and channels != 2:
            raise ValueError(f"ImplicitPrior: parts='channels' needs channels=2, not {channels}")

    # Not opaque: `torch.compile` has to read this one, to find the denoiser.
    prox = unwrap(Regularizer.prox)

    def penalties(self, shape: Shape) -> tuple[Penalty, ...]:
        transform = Identity(shape) if self.operator is None else self.operator
        if transform.ishape != shape:
            raise ValueError(
                f"ImplicitPrior: transform takes images of shape {transform.ishape}, but the image "
                f"has shape {shape}; where the transform changes the shape, prox needs image_shape="
            )
        if len(transform.oshape) < (self.spatial or 0):
            raise ValueError(
                f"ImplicitPrior: spatial={self.spatial} needs that many axes, but the denoiser's "
                f"input has shape {transform.oshape}"
            )
        return (Penalty(_Unknown(self.step or self._is_scheduled), transform),)

    def settles(self, shape: Shape) -> bool:
        return False

    @property
    def _is_scheduled(self) -> bool:
        return isinstance(self.sigma, tuple) or getattr(self.sigma, "ndim", 0) == 1

    def _only_penalty(self, shape: Shape) -> Penalty:
        return self.penalties(shape)[0]

    def _prox(self, penalty: Penalty, v: Array, gamma: Scalar, iteration: Any) -> Array:
        nonnegative(gamma, "ImplicitPrior", "gamma")
        index = self._index(iteration, penalty, v, backend_of(v).is_plain(v))
        if 0 in v.shape:
            return v
        sigma = self._under_gradient_policy(self._level(index, v))

        def network(x: Array) -> Array:
            if self.backend is None or self.backend == backend_of(x).name:
                return self._denoise(x, sigma, index)
            return call_in(backend_named(self.backend), self._denoise, x, sigma, index)

        v = self._under_gradient_policy(v)
        if self.spatial is None:
            result = network(v[None, ...])[0, ...]
        else:
            parts = self.parts or ("channels" if self.channels == 2 else "separate")
            planar = on_planes(network, self.spatial, self.channels, parts)
            result = (normalized(planar) if self.normalize else planar)(v)
        # The denoiser's own parameters show only in its result.
        return self._under_gradient_policy(result)

    def _level(self, index: int | Array, like: Array) -> Scalar:
        """The noise level of one call: a float, or a 0-d array beside `like`."""

        def operand(level: Any) -> Any:
            return level if isinstance(level, float) else beside(level, like, self._name, "sigma")

        levels: Any = 0.0 if self.sigma is None else self.sigma
        if not self._is_scheduled:
            return operand(levels)
        last = (len(levels) if isinstance(levels, tuple) else levels.shape[0]) - 1
        if isinstance(index, int):
            level = levels[min(index, last)]
            return float(level) if isinstance(level, np.generic) else operand(level)
        backend = backend_of(like)
        xp = backend.xp
        if isinstance(levels, tuple):
            levels = xp.stack(
                [backend.scalar(x, like) if isinstance(x, float) else operand(x) for x in levels]
            )
        return xp.take(operand(levels), xp.reshape(xp.clip(index, 0, last), (1,)), axis=0)[0]

    def _denoise(self, x: Array, sigma: Scalar, index: int | Array) -> Array:
        """The user's call, with its result held to the library, shape and dtype of `x`."""
        backend = backend_of(x)
        # Both ways go by a copy: a denoiser may write to its input, and reuse its output.
        own = backend.xp.astype(x, x.dtype, copy=True)
        arguments = (own,) if self.sigma is None else (own, sigma)
        try:
            result = self.denoiser(*arguments, **({"step": index} if self.step else {}))
        except Exception as error:
            error.add_note(
                f"ImplicitPrior gave its denoiser a {backend.name} array of shape "
                f"{tuple(x.shape)} and dtype {x.dtype}. sigma= decides whether a second argument "
                "follows, backend= names another library, and spatial= gives real planes."
            )
            raise
        if not is_array(result) or backend_of(result) is not backend:
            raise TypeError(
                f"ImplicitPrior: the denoiser got a {backend.name} array but returned a "
                f"{type(result).__name__}; return one array, and name its library with backend="
            )
        if tuple(result.shape) != tuple(x.shape):
            raise ValueError(
                f"ImplicitPrior: the denoiser got shape {tuple(x.shape)} but returned shape "
                f"{tuple(result.shape)}; it must keep the shape, leading axes included"
            )
        if backend.xp.isdtype(result.dtype, "complex floating") and not backend.is_complex(x):
            raise TypeError(
                f"ImplicitPrior: the denoiser got {x.dtype} but returned {result.dtype}; return "
                "real values, or pass complex data without spatial="
            )
        return backend.xp.astype(result, x.dtype, copy=True)


@final
class _Unknown(Function):
    """The function of which a denoiser is taken to be the prox."""

    uses_step = False

    def __init__(self, varies: bool) -> None:
        self._varies = varies

    @property
    def shifts(self) -> bool:
        return self._varies

    def value(self, v: Array, weight: Scalar) -> Array:
        raise ValueError(
            "ImplicitPrior has no value, so a solve with it has no objective; leave out history="
        )
