"""Learns the wavelet weight of a 20-step FISTA in JAX, from an undersampled scan alone.

A tenth of the measured samples is held out, and the weight follows the gradient of the error with
which the reconstruction predicts them.
"""

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np

from bartorch import io, linop, optim
from bartorch.priors import Wavelet

kspace, maps = io.brain_scan()
shape = kspace.shape[1:]
kspace = kspace / optim.data_scaling(kspace, spatial_ndim=2)
sampled = (kspace != 0).any(axis=0)
held_out = sampled & (np.random.default_rng(0).random(shape) < 0.1)
held_out[80:100, 105:125] = False  # the centre is needed for any image at all

fit = linop.CartesianSense(jnp.asarray(maps), shape, jnp.asarray(sampled & ~held_out))
test = linop.CartesianSense(jnp.asarray(maps), shape, jnp.asarray(held_out))
seen, unseen = jnp.asarray(kspace * ~held_out), jnp.asarray(kspace * held_out)


def error(log_weight):
    term = Wavelet((-2, -1), jnp.exp(log_weight)).differentiable()
    image = optim.fista(seen, fit, term, maxiter=20)
    return jnp.linalg.norm(test(image) - unseen) / jnp.linalg.norm(unseen), image


error_and_slope = jax.jit(jax.value_and_grad(error, has_aux=True))
log_weight, errors, images = jnp.log(0.1), [], []
for _ in range(10):
    (value, image), slope = error_and_slope(log_weight)
    print(f"weight {jnp.exp(log_weight):.4f}, error on the held-out samples {value:.4f}")
    errors.append(value)
    images.append((image, jnp.exp(log_weight)))
    log_weight -= 10 * slope

figure, (curve, *panels) = plt.subplots(1, 3, figsize=(12, 3.5), layout="constrained")
curve.plot(errors, marker="o")
curve.set(xlabel="gradient step", ylabel="relative error on held-out samples")
for panel, (image, weight) in zip(panels, (images[0], images[-1]), strict=True):
    panel.imshow(abs(image), cmap="gray", vmax=abs(images[-1][0]).max() * 0.7)
    panel.set(title=f"weight {weight:.3g}", xticks=[], yticks=[])
figure.savefig("learn_weight_jax.png")
