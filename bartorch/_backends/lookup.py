"""Finds an array's backend, without importing a library that the caller has not."""

import sys
from functools import cache

import array_api_compat
import numpy as np

from bartorch._backends.base import Backend
from bartorch._typing import Array, Namespace

_FRAMEWORKS = {"torch": "Tensor", "jax": "Array"}  # and the name of each one's array class
_by_type: dict[type, Backend] = {}


def backend_named(name: str) -> Backend:
    """The backend of "numpy", "torch" or "jax"; this imports the library."""
    # `torch.compile` can follow these statements, but not `import_module`.
    if name == "torch":
        from bartorch._backends.torch import backend as torch_backend

        return torch_backend
    if name == "jax":
        from bartorch._backends.jax import backend as jax_backend

        return jax_backend
    from bartorch._backends.numpy import backend as numpy_backend

    return numpy_backend


def backend_of(x: object) -> Backend:
    """The backend of an array; NumPy's for lists and numbers."""
    # `torch.compile` guards on every key of a table that it sees written, or read with `get`, and
    # fails on the classes in this one.
    try:
        return _by_type[type(x)]
    except KeyError:
        return _find_and_remember(x)


def namespace(x: Array) -> Namespace:
    """The array-API module of an array."""
    return backend_of(x).xp


def is_array(x: object) -> bool:
    """Whether `x` is an array of any library. NumPy's scalars are numbers, not arrays."""
    return isinstance(x, np.ndarray) or backend_of(x).name != "numpy"


def loaded_backends() -> list[Backend]:
    """The backends of the frameworks that the caller has imported."""
    return [backend_named(name) for name in _FRAMEWORKS if sys.modules.get(name)]


def is_transforming() -> bool:
    """Whether this call is being traced or compiled, so that it will not be run anew each time."""
    return any(backend.is_tracing() for backend in loaded_backends())


def _find_and_remember(x: object) -> Backend:
    backend, torch = _find_backend(x), sys.modules.get("torch")
    if not (torch and torch.compiler.is_dynamo_compiling()):
        _by_type[type(x)] = backend
    return backend


def _find_backend(x: object) -> Backend:
    for name, array_class in _FRAMEWORKS.items():
        if isinstance(x, getattr(sys.modules.get(name), array_class, ())):
            return backend_named(name)
    if (
        hasattr(x, "dtype")
        and not isinstance(x, np.ndarray | np.generic)
        and array_api_compat.is_array_api_obj(x)
    ):
        return _backend_for(array_api_compat.array_namespace(x))
    return backend_named("numpy")


@cache
def _backend_for(xp: Namespace) -> Backend:
    return Backend(xp.__name__.rpartition(".")[2], xp)
