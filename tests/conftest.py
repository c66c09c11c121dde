import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from bartorch import _native

from support.backends import BACKENDS, FRAMEWORKS

# Property tests draw the same few cases each time; `--hypothesis-profile long` draws many new ones.
_UNTIMED = settings(deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow])
settings.register_profile("quick", _UNTIMED, max_examples=30, derandomize=True)
settings.register_profile("long", _UNTIMED, max_examples=5000, derandomize=False)
settings.load_profile("quick")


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
