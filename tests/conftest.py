import numpy as np
import pytest

from bartorch import _native

from support.backends import BACKENDS, FRAMEWORKS


@pytest.fixture(params=BACKENDS)
def backend(request):
    """NumPy (read-only), torch, JAX, jitted JAX, and array-api-strict for the formulas."""
    return BACKENDS[request.param]


@pytest.fixture(params=FRAMEWORKS)
def framework(request):
    """The backends that have `grad`, `jvp` and `vmap`."""
    return BACKENDS[request.param]


@pytest.fixture(params=[key for key in FRAMEWORKS if BACKENDS[key].name != "jax"])
def fast_framework(request):
    """torch and jitted JAX, for long functions, whose every step eager JAX would compile."""
    return BACKENDS[request.param]


@pytest.fixture(params=_native.core.supported_isas())
def isa(request, monkeypatch):
    """Sends NumPy's and torch's calls to each instruction set that this CPU has."""
    core = _native.load(request.param)
    core.set_thread_count(_native.get_num_threads())
    monkeypatch.setattr(_native, "core", core)
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)
