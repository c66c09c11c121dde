"""An array in no special direction, from which to probe an operator."""

import math

from bartorch._backends import backend_of
from bartorch._typing import Array, Shape


def scrambled(shape: Shape, like: Array) -> Array:
    """Noise-like values, made on the device in integers so that all libraries get the same."""
    backend, prime = backend_of(like), 46337  # the largest whose square fits in int32
    xp = backend.xp
    count = xp.arange(1, math.prod(shape) + 1, device=backend.device(like))
    k = (count + count // prime * 977) % prime
    values = xp.astype(k * k % prime * 31337 % prime - prime // 2, like.dtype)
    return xp.reshape(values * (1 + 0.5j) if backend.is_complex(like) else values, shape)
