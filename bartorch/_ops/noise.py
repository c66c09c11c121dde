"""An array in no special direction, from which to probe an operator."""

import math

from bartorch._backends import backend_of
from bartorch._ops.vector import combine, norm, ratio
from bartorch._typing import Array, Shape


def unit_noise(shape: Shape, like: Array) -> Array:
    """Noise of norm 1, made on the device in integers so that all libraries get the same."""
    backend, prime = backend_of(like), 46337  # the largest whose square fits in int32
    xp = backend.xp
    count = xp.arange(1, math.prod(shape) + 1, device=backend.device(like))
    k = (count + count // prime * 977) % prime
    values = xp.astype(k * k % prime * 31337 % prime - prime // 2, like.dtype)
    noise = xp.reshape(values * (1 + 0.5j) if backend.is_complex(like) else values, shape)
    return combine((ratio(1.0, norm(noise)), noise))
