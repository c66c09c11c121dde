"""One small residual CNN, with the same parameters in torch and in JAX."""

import jax
import numpy as np
import torch


def cnn_parameters(channels=1, dtype=np.float64):
    rng = np.random.default_rng(7)
    shapes = [(4, channels, 3, 3), (channels, 4, 3, 3)]
    return [(0.2 * rng.standard_normal(shape)).astype(dtype) for shape in shapes]


class TorchCnn(torch.nn.Module):
    def __init__(self, parameters):
        super().__init__()
        self.filters = torch.nn.ParameterList(map(torch.tensor, parameters))

    def forward(self, x, sigma):
        return torch_cnn(self.filters, x, sigma)


def torch_cnn(filters, x, sigma):
    convolve = torch.nn.functional.conv2d
    return x - sigma * convolve(convolve(x, filters[0], padding=1).tanh(), filters[1], padding=1)


def jax_cnn(filters, x, sigma):
    def convolve(planes, weights):
        return jax.lax.conv(planes, weights, (1, 1), "SAME")

    return x - sigma * convolve(jax.numpy.tanh(convolve(x, filters[0])), filters[1])
