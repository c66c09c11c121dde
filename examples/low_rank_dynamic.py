"""A simulated contrast-enhanced series, undersampled eightfold, with a locally low-rank term.

Each frame has samples of its own. Nearby voxels follow a few curves of enhancement, so a block of
them over time is a matrix of low rank, and the frames fill each other's gaps. A wavelet term takes
each frame alone, and cannot do that.
"""

import matplotlib.pyplot as plt
import numpy as np

from bartorch import apps, io, linop, priors

rng = np.random.default_rng(0)
space, frames = (-2, -1), 20

# The anatomy and the coils are those of the shipped scan. A lesion and a vessel take up contrast.
kspace, maps = io.brain_scan()
anatomy = apps.pics(kspace, maps, regularizers=priors.Wavelet(space, 0.005), rescale=False)
anatomy, maps = anatomy[::2, ::2], maps[:, ::2, ::2]
y, x = np.indices(anatomy.shape)
lesion, vessel = np.hypot(y - 60, x - 28) < 5, np.hypot(y - 33, x - 72) < 1.5
time = np.maximum(np.arange(frames) - 3, 0)[:, None, None]
uptake, bolus = 1 - np.exp(-time / 5), (time / 3) ** 3 * np.exp(3 - time)
enhancement = 1 + 0.1 * bolus + 0.8 * lesion * uptake + 1.5 * vessel * bolus
truth = (anatomy * enhancement).astype(np.complex64)

radius = np.hypot(y / 45 - 1, x / 57 - 1)
pattern = rng.random(truth.shape) < 0.045 / (radius**2 + 0.035)
noise = rng.standard_normal((2, frames, *maps.shape), np.float32) * 0.01
sense = linop.CartesianSense(maps, truth.shape, pattern)
kspace = sense(truth) + pattern[:, None] * (noise[0] + 1j * noise[1])

terms = {
    "Wavelet": priors.Wavelet(space, 0.003),
    "Locally low rank": priors.LocallyLowRank(space, 0.002, block=8),
}
series = {"Truth": truth, f"Zero-filled, R = {1 / pattern.mean():.0f}": sense.adjoint(kspace)}
for name, term in terms.items():
    series[name] = apps.pics(kspace, maps, regularizers=term, maxiter=60)

figure, panels = plt.subplots(3, 4, figsize=(13, 8.4), layout="constrained")
for (picture, difference, curve), (name, images) in zip(panels.T, series.items(), strict=True):
    error = np.linalg.norm(images - truth) / np.linalg.norm(truth)
    picture.imshow(abs(images[6]), cmap="gray", vmin=0, vmax=2)
    picture.set(title=f"{name}, frame 6", xticks=[], yticks=[])
    difference.imshow(5 * abs(images - truth)[6], cmap="gray", vmin=0, vmax=2)
    difference.set(title=f"5 × error; {error:.1%} over the series", xticks=[], yticks=[])
    for label, region in {"lesion": lesion, "vessel": vessel}.items():
        curve.plot(abs(truth[:, region]).mean(axis=1), color="silver")
        curve.plot(abs(images[:, region]).mean(axis=1), "o", markersize=4, label=label)
    curve.set(xlabel="frame", xticks=range(0, frames, 5), ylim=(0, 2.2), yticks=range(3))
panels[1, 0].imshow(np.where(pattern[6], 2, 0), cmap="gray")
panels[1, 0].set(title="Samples of this frame")
panels[2, 0].legend()
figure.savefig("low_rank_dynamic.png")
