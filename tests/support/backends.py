"""The array libraries, behind one interface for tests."""

import array_api_strict
import jax
import numpy as np
import torch

jax.config.update("jax_enable_x64", True)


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

    def asarray(self, values):
        return torch.from_numpy(np.array(values))

    def owns(self, x):
        return isinstance(x, torch.Tensor)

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

    def asarray(self, values):
        return jax.numpy.asarray(np.array(values))

    def owns(self, x):
        return isinstance(x, jax.Array)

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


BACKENDS = {backend.name: backend for backend in (NumPy(), Torch(), Jax(), JittedJax(), Strict())}
