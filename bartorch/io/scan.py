"""The measured scan that ships with the package."""

from importlib.resources import files

import numpy as np


def brain_scan() -> tuple[np.ndarray, np.ndarray]:
    """The k-space and coil maps of a brain slice, each complex64 of shape (8, 180, 230).

    The axes are (coils, y, x). A Poisson disc keeps one sample in eight, and the others are 0. The
    maps are ESPIRiT's, and are 0 outside the head.

    The k-space comes from the SigPy MRI tutorial (github.com/mikgroup/sigpy-mri-tutorial) under the
    BSD 3-Clause licence, which is in `bartorch/io/data/brain_r8.LICENSE`.
    """
    with (files(__package__) / "data" / "brain_r8.npz").open("rb") as file, np.load(file) as scan:
        return scan["kspace"], scan["maps"]
