"""A golden-angle radial scan of 32 spokes, simulated from the shipped brain and its eight coils.

Gridding leaves streaks. Iterative SENSE removes most of them but keeps the noise, and a wavelet
term removes both. Needs finufft.
"""

import matplotlib.pyplot as plt
import numpy as np

from bartorch import apps, io, linop, priors

space, spokes, samples = (-2, -1), 32, 460
kspace, maps = io.brain_scan()
truth = apps.pics(kspace, maps, regularizers=priors.Wavelet(space, 0.005), rescale=False)

# A trajectory is in grid units, from −n/2 to n/2, with x (the last image axis) first.
angle = np.arange(spokes)[:, None] * np.pi * (np.sqrt(5) - 1) / 2
radius = (np.arange(samples) + 0.5) / samples - 0.5
traj = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=-1) * truth.shape[::-1]

sense = linop.NoncartesianSense(maps, truth.shape, traj)
noise = np.random.default_rng(0).standard_normal((2, *sense.oshape), np.float32) * 0.02
kspace = sense(truth) + noise[0] + 1j * noise[1]

# Gridding weights each sample by the area of k-space that it stands for.
area = np.pi * abs(radius) / (spokes * samples) * truth.size
wavelet = priors.Wavelet(space, 0.0005)
images = {
    "Gridding": sense.adjoint(area * kspace),
    "Iterative SENSE": apps.pics(kspace, maps, traj=traj, maxiter=30),
    "Wavelet": apps.pics(kspace, maps, traj=traj, regularizers=wavelet, maxiter=100),
}

figure, panels = plt.subplots(2, 4, figsize=(14, 6), layout="constrained")
panels[0, 0].imshow(abs(truth), cmap="gray", vmin=0, vmax=1.6)
panels[0, 0].set(title="Truth", xticks=[], yticks=[])
panels[1, 0].plot(traj[..., 0].T, traj[..., 1].T, color="black", linewidth=0.4)
panels[1, 0].set(title=f"{spokes} spokes", aspect="equal")
for (picture, difference), (name, image) in zip(panels.T[1:], images.items(), strict=True):
    error = np.linalg.norm(image - truth) / np.linalg.norm(truth)
    picture.imshow(abs(image), cmap="gray", vmin=0, vmax=1.6)
    picture.set(title=name, xticks=[], yticks=[])
    difference.imshow(5 * abs(image - truth), cmap="gray", vmin=0, vmax=1.6)
    difference.set(title=f"5 × error; {error:.1%} overall", xticks=[], yticks=[])
figure.savefig("radial.png")
