"""Terms in deepinv's solvers, which work on `(batch, channels, *space)` tensors."""

from typing import Any

import deepinv
import torch

from bartorch._typing import Scalar, Shape
from bartorch.interop._binding import Binding, bind_on_image
from bartorch.interop.torch import Module
from bartorch.priors import Regularizer

_OWNER = "interop.deepinv.adapt"


def adapt(term: Regularizer, shape: Shape) -> deepinv.optim.Prior:
    """A term on a batch of images of `shape`, each taken alone, as a solver's `prior`.

    A tensor is `(batch, *shape)`, `(batch, 1, *shape)`, or `(batch, 2, *shape)` with the real and
    imaginary parts as channels. `prox(v, gamma=gamma)` is argmin ½‖x − v‖² + gamma·weight·g(x), so
    a solver's `lambda_reg` multiplies the weight; its `g_param` is not used. The term's parameters
    are the prior's.

    There is no `split`: deepinv takes the value of a prior at the image, even with an operator K.
    """
    remedy = "deepinv applies a prior to the image, so use bartorch.optim.admm or pridu"
    return _Prior(bind_on_image(term, shape, _OWNER, remedy))


class _Prior(deepinv.optim.Prior):
    def __init__(self, binding: Binding) -> None:
        super().__init__()
        self.explicit_prior = binding.has_value
        self.binding = Module(binding)

    def fn(self, x: torch.Tensor, *unused: Any, **options: Any) -> torch.Tensor:
        binding = self.binding.held
        return torch.stack([binding.value(image) for image in _images(x, binding.shape)])

    def prox(
        self, x: torch.Tensor, *unused: Any, gamma: Scalar = 1.0, **options: Any
    ) -> torch.Tensor:
        binding = self.binding.held
        images = _images(x, binding.shape)
        iteration = binding.next_iteration(images, gamma)
        pairs = zip(images, _steps(gamma, len(x)), strict=True)
        result = torch.stack([binding.prox(image, step, iteration) for image, step in pairs])
        if images.numel() < x.numel():
            return torch.stack((result.real, result.imag), dim=1)
        return result.reshape(x.shape)


def _images(x: torch.Tensor, shape: Shape) -> torch.Tensor:
    """`x` as `(batch, *shape)`."""
    if x.shape[1:] in (shape, (1, *shape)):
        return x.reshape(len(x), *shape)
    if x.shape[1:] == (2, *shape) and not x.is_complex():
        return torch.complex(x[:, 0], x[:, 1])
    raise ValueError(
        f"{_OWNER}: a {x.dtype} tensor of shape {tuple(x.shape)} is no batch of images of "
        f"shape={shape}. Between the two there may be one channel, or two real ones for a complex "
        "image; make other channels part of shape"
    )


def _steps(gamma: Scalar, batch: int) -> Any:
    """One step for each image."""
    if not isinstance(gamma, torch.Tensor):
        return [gamma] * batch
    if gamma.numel() != 1 and not gamma.numel() == len(gamma) == batch:
        raise ValueError(
            f"{_OWNER}: gamma has shape {tuple(gamma.shape)}, but must be one number, or one for "
            f"each of the {batch} images; give the term an array as its weight instead"
        )
    return gamma.reshape(-1).expand(batch)
