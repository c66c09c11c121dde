"""Presents a real or complex array to a network that takes real planes of order unity."""

import math
from collections.abc import Callable
from typing import Literal

from bartorch._backends import backend_of, namespace
from bartorch._ops.arrays import times, where_else_one
from bartorch._typing import Array

Parts = Literal["separate", "channels", "magnitude"]
Network = Callable[[Array], Array]


def normalized(network: Network) -> Network:
    """`network` on arrays divided by their peak modulus, with the result scaled back."""

    def apply(x: Array) -> Array:
        xp = namespace(x)
        peak = xp.max(xp.abs(x))
        peak = where_else_one(peak != 0, peak)
        return times(network(times(x, 1 / peak)), peak)

    return apply


def on_planes(network: Network, spatial: int, channels: int, parts: Parts) -> Network:
    """`network`, of real `(n, channels, *space)` arrays, as a function of `(..., *space)` ones."""

    def on_real(x: Array) -> Array:
        xp = namespace(x)
        planes = xp.reshape(x, (math.prod(x.shape[:-spatial]), 1, *x.shape[-spatial:]))
        if channels == 1:
            return xp.reshape(network(planes), x.shape)
        return xp.reshape(xp.mean(network(xp.concat([planes] * channels, axis=1)), axis=1), x.shape)

    def separately(x: Array) -> Array:
        backend = backend_of(x)
        if not backend.is_complex(x):
            return on_real(x)
        both = on_real(backend.xp.stack([backend.xp.real(x), backend.xp.imag(x)]))
        return backend.make_complex(both[0, ...], both[1, ...])

    def as_channels(x: Array) -> Array:
        backend = backend_of(x)
        xp, is_complex = backend.xp, backend.is_complex(x)
        items = xp.reshape(x, (math.prod(x.shape[:-spatial]), *x.shape[-spatial:]))
        pair = [xp.real(items), xp.imag(items)] if is_complex else [items, xp.zeros_like(items)]
        both = network(xp.stack(pair, axis=1))
        real, imag = both[:, 0, ...], both[:, 1, ...]
        return xp.reshape(backend.make_complex(real, imag) if is_complex else real, x.shape)

    def by_magnitude(x: Array) -> Array:
        xp = namespace(x)
        modulus = xp.abs(x)
        has_phase = modulus != 0
        phase = where_else_one(has_phase, times(x, 1 / where_else_one(has_phase, modulus)))
        return times(phase, on_real(modulus))

    return {"separate": separately, "channels": as_channels, "magnitude": by_magnitude}[parts]
