"""The array libraries, behind one interface for tests.

`BARTORCH_TEST_GPU=1` adds torch, JAX and any installed CuPy on the first GPU, whose tests fail if
there is none.
"""

import importlib.util
import os

import array_api_strict
import jax
import numpy as np
import pytest
import torch

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_default_device", "cpu")
# JAX would otherwise take most of a GPU's memory, and leave torch too little.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


class NumPy:
    name = "numpy"

    def asarray(self, values):
        array = np.array(values)
        array.flags.writeable = False
        return array

    def owns(self, x):
        return isinstance(x, np.ndarray | np.generic)

    def to_numpy(self, x):
        return np.asarray(x)

    def compile(self, function):
        return function

    def run(self, function, *arrays):
        """Calls `function` on this library's copies of NumPy arrays, and returns a NumPy result."""
        result = self.compile(function)(*map(self.asarray, arrays))
        assert self.owns(result), f"{self.name} went in, and {type(result)} came out"
        return self.to_numpy(result)


class Torch(NumPy):
    name = "torch"

    def __init__(self, device="cpu"):
        self.device = device

    def asarray(self, values):
        return torch.from_numpy(np.array(values)).to(self.device)

    def owns(self, x):
        return isinstance(x, torch.Tensor) and x.device.type == self.device

    def to_numpy(self, x):
        return x.detach().resolve_conj().resolve_neg().cpu().numpy()

    def vmap(self, function, in_axes=0):
        return torch.func.vmap(function, in_dims=in_axes)

    def jvp(self, function, primals, tangents):
        return torch.func.jvp(function, primals, tangents)[1]

    def grad(self, function, argnums=0):
        """The gradient under Re⟨·,·⟩, which is torch's convention."""
        return torch.func.grad(function, argnums)


class Jax(NumPy):
    name = "jax"

    def __init__(self, platform="cpu"):
        self.platform = platform

    def asarray(self, values):
        device = None if self.platform == "cpu" else jax.devices(self.platform)[0]
        return jax.device_put(np.array(values), device)

    def owns(self, x):
        if isinstance(x, jax.core.Tracer):
            return True
        return isinstance(x, jax.Array) and {d.platform for d in x.devices()} == {self.platform}

    def vmap(self, function, in_axes=0):
        return jax.vmap(function, in_axes)

    def jvp(self, function, primals, tangents):
        return jax.jvp(function, primals, tangents)[1]

    def grad(self, function, argnums=0):
        return lambda *args: jax.tree.map(jax.numpy.conj, jax.grad(function, argnums)(*args))


class JittedJax(Jax):
    name = "jit"

    def compile(self, function):
        return jax.jit(function)


class Strict(NumPy):
    """Takes the formulas, on a device that is not the default one."""

    name = "strict"

    def asarray(self, values):
        return array_api_strict.asarray(np.array(values), device=array_api_strict.Device("device1"))

    def owns(self, x):
        return getattr(x, "device", None) == array_api_strict.Device("device1")

    def to_numpy(self, x):
        return np.from_dlpack(x.to_device(array_api_strict.Device("CPU_DEVICE")))


class CuPy(NumPy):
    name = "cupy"

    def __init__(self):
        self.xp = importlib.import_module("cupy")

    def asarray(self, values):
        return self.xp.asarray(np.array(values))

    def owns(self, x):
        return isinstance(x, self.xp.ndarray)

    def to_numpy(self, x):
        return x.get()


BACKENDS = {backend.name: backend for backend in (NumPy(), Torch(), Jax(), JittedJax(), Strict())}
if os.environ.get("BARTORCH_TEST_GPU", "0") not in ("", "0"):
    BACKENDS |= {"torch-gpu": Torch("cuda"), "jax-gpu": Jax("gpu"), "jit-gpu": JittedJax("gpu")}
    if importlib.util.find_spec("cupy"):
        BACKENDS["cupy-gpu"] = CuPy()

#: The backends that have `grad`, `jvp` and `vmap`.
FRAMEWORKS = [key for key, backend in BACKENDS.items() if hasattr(backend, "grad")]


def keys_of(*names):
    """The keys of the backends of these names, on every device."""
    return [key for key, backend in BACKENDS.items() if backend.name in names]


def only_on(fixture, *names):
    return pytest.mark.parametrize(fixture, keys_of(*names), indirect=True)
