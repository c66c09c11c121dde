"""Tikhonov, wavelet, TV and TGV on one eightfold undersampled brain scan, each at three weights.

Too small a weight leaves noise and aliasing. Too large a one shows what a term favours: Tikhonov
blurs, wavelets drop fine texture, TV makes flat patches, and TGV makes ramps.
"""

import matplotlib.pyplot as plt
import numpy as np

from bartorch import apps, io, priors

kspace, maps = io.brain_scan()
space = (-2, -1)
sweeps = {
    "Tikhonov": [priors.L2(weight) for weight in (0.001, 0.01, 0.1)],
    "Wavelet": [priors.Wavelet(space, weight) for weight in (0.0005, 0.005, 0.05)],
    "TV": [priors.TotalVariation(space, weight) for weight in (0.0005, 0.005, 0.05)],
    "TGV": [priors.TotalGeneralizedVariation(space, weight) for weight in (0.0005, 0.005, 0.05)],
}

figure, panels = plt.subplots(3, 4, figsize=(13, 8.4), layout="constrained")
for column, (name, terms) in zip(panels.T, sweeps.items(), strict=True):
    for panel, term in zip(column, terms, strict=True):
        # pics scales the data, so that a weight means the same for any scan, and picks the solver.
        image = apps.pics(kspace, maps, regularizers=term, maxiter=50, rescale=False)
        panel.imshow(np.abs(image), cmap="gray", vmin=0, vmax=1.6)
        panel.set(title=f"{name}, weight {term.weight}", xticks=[], yticks=[])
figure.savefig("compare_regularizers.png")
