"""Reconstructs the brain scan with scikit-image's non-local means in place of a prox.

Needs scikit-image.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage.restoration import denoise_nl_means

from bartorch import apps, io
from bartorch.priors import ImplicitPrior, Wavelet


def non_local_means(planes, sigma):
    """Denoises `(n, 2, y, x)` real and imaginary planes, whose peak modulus is 1."""
    options = {"patch_size": 5, "patch_distance": 3, "h": sigma, "channel_axis": 0}
    return np.stack([denoise_nl_means(pair, **options) for pair in planes])


# Strong denoising clears the aliasing first, and weak denoising then keeps the detail.
schedule = np.geomspace(0.02, 0.007, 15)
prior = ImplicitPrior(non_local_means, schedule, spatial=2, channels=2)

kspace, maps = io.brain_scan()
images = {
    "no prior": apps.pics(kspace, maps),
    "wavelet": apps.pics(kspace, maps, regularizers=Wavelet((-2, -1), 0.005)),
    "non-local means": apps.pics(kspace, maps, regularizers=prior, solver="admm", maxiter=25),
}

figure, panels = plt.subplots(1, 3, figsize=(13, 3.8), layout="constrained")
for panel, (name, image) in zip(panels, images.items(), strict=True):
    panel.imshow(abs(image), cmap="gray", vmax=0.7 * abs(images["wavelet"]).max())
    panel.set(title=name, xticks=[], yticks=[])
figure.savefig("plug_and_play.png")
