"""Trains an unrolled ADMM in torch: a small CNN as an `ImplicitPrior`, beside a fixed TV term.

It learns to restore noisy, undersampled patches from the left half of a brain image, and is
shown on a patch from the right half.
"""

import matplotlib.pyplot as plt
import torch

from bartorch import apps, io, linop, optim
from bartorch.interop.torch import Module
from bartorch.priors import ImplicitPrior, TotalVariation, Wavelet

torch.manual_seed(0)
torch.set_num_threads(1)  # the patches are too small to share out
kspace, maps = map(torch.from_numpy, io.brain_scan())
brain = apps.pics(kspace, maps, regularizers=Wavelet((-2, -1), 0.005), maxiter=60)
brain /= brain.abs().max()

shape = (4, 48, 48)
frequency = torch.fft.fftshift(torch.fft.fftfreq(48))
pattern = torch.rand(48, 48) < torch.exp(-5 * torch.hypot(frequency, frequency[:, None])) * 1.8
A = linop.Diagonal(pattern.float(), shape) @ linop.FFT(shape, (-2, -1))


def patches(columns):
    rows = torch.randint(25, 110, (len(columns),))
    images = torch.stack(
        [brain[y : y + 48, x : x + 48] for y, x in zip(rows, columns, strict=True)]
    )
    return A(images + 0.08 * torch.randn_like(images)), images


class Denoiser(torch.nn.Sequential):
    def __init__(self):
        first, middle, last = (
            torch.nn.Conv2d(*widths, 3, padding=1) for widths in [(2, 16), (16, 16), (16, 2)]
        )
        super().__init__(first, torch.nn.ReLU(), middle, torch.nn.ReLU(), last)
        for parameter in last.parameters():
            torch.nn.init.zeros_(parameter)  # so that training starts from the identity

    def forward(self, planes):
        return planes - super().forward(planes)


terms = [ImplicitPrior(Denoiser(), spatial=2, channels=2), TotalVariation((-2, -1), 1e-3).detach()]
model = Module(optim.ADMM(terms, maxiter=5))
optimizer = torch.optim.Adam(model.parameters(), lr=4e-3)


def error(estimate, truth):
    return (estimate - truth).norm() / truth.norm()


y, truth = patches([120, 130, 140, 150])
with torch.no_grad():
    untrained = model(y, A)

losses = []
for _ in range(150):
    data, images = patches(torch.randint(25, 67, (4,)))
    loss = error(model(data, A), images)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())

with torch.no_grad():
    shown = {"untrained": untrained, "trained": model(y, A), "truth": truth}
figure, (curve, *panels) = plt.subplots(1, 4, figsize=(13, 3.5), layout="constrained")
curve.plot(losses)
curve.set(xlabel="training step", ylabel="relative error")
for panel, (name, image) in zip(panels, shown.items(), strict=True):
    title = name if image is truth else f"{name}, error {error(image, truth):.3f}"
    panel.imshow(image[0].abs(), cmap="gray", vmin=0, vmax=truth[0].abs().max())
    panel.set(title=title, xticks=[], yticks=[])
figure.savefig("unrolled_admm_torch.png")
