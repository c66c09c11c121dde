"""Calls a denoiser that belongs to another array library than the caller's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from bartorch._backends import Backend, Primitive, backend_of, uncompiled
from bartorch._typing import Array, Namespace, Scalar

Denoise = Callable[[Array, Scalar, int | Array], Array]


@uncompiled
def call_in(
    library: Backend, denoise: Denoise, x: Array, sigma: Scalar, step: int | Array
) -> Array:
    """`denoise` of a copy of `x` in `library`, with `sigma` and `step` as Python numbers."""

    def on_host(values: np.ndarray, level: np.ndarray, index: np.ndarray) -> np.ndarray:
        # The copy is writable, as compiled denoisers often need, and the denoiser may keep it.
        with library.without_gradients():
            result = denoise(library.xp.asarray(np.array(values)), float(level), int(index))
        return np.array(library.to_numpy(result), values.dtype)

    backend = backend_of(x)
    if isinstance(sigma, float):
        sigma = backend.scalar(sigma, x)
    if isinstance(step, int):
        step = backend.from_numpy(np.array(step, np.int32), x)
    if all(backend.is_concrete(v) and backend.is_plain(v) for v in (x, sigma, step)):
        return backend.call_on_host(on_host, x.shape, x.dtype, x, sigma, step)
    return _ForeignCall(on_host, x.ndim, library.name)(x, sigma, step)


@dataclass(frozen=True)
class _ForeignCall(Primitive):
    """(x, sigma, step) ↦ a NumPy function of each batch item, whose derivative is an error."""

    function: Callable[..., np.ndarray]
    item_ndim: int
    library: str

    def formula(self, xp: Namespace, x: Array, sigma: Array, step: Array) -> Array:
        return backend_of(x).call_on_host(self._each_item, x.shape, x.dtype, x, sigma, step)

    def _each_item(self, x: np.ndarray, *numbers: np.ndarray) -> np.ndarray:
        batch = x.shape[: x.ndim - self.item_ndim]
        spread = [np.broadcast_to(number.T, batch[::-1]).T for number in numbers]
        result = np.empty_like(x)
        for item in np.ndindex(batch):
            result[item] = self.function(x[item], *(number[item] for number in spread))
        return result

    def partial(self, index: int, x: Array, sigma: Array, step: Array) -> NoReturn:
        raise ValueError(
            f"ImplicitPrior has no backward pass from {backend_of(x).name} into a denoiser with "
            f"backend={self.library!r}. Write the denoiser in {backend_of(x).name}, or use "
            "term.detach() to hold it constant in ADMM or PRIDU"
        )
