"""Pictures of images, as PNG files."""

import math
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from bartorch.cli.files import SETS, Dims, Z, require_folder
from bartorch.io.atomic import replacing

_MOST_TILES = 16
_WHITE_PERCENTILE = 99.8  # a few bright voxels should not darken the rest


def check(name: str) -> None:
    """Fails now if a picture could not be saved later."""
    require_folder(name)
    if find_spec("matplotlib") is None:
        raise ModuleNotFoundError("a picture needs matplotlib; run: pip install matplotlib")


def save_image(name: str, image: np.ndarray, dims: Dims) -> None:
    """One pixel per voxel: sets combined, the middle slice of a volume, and frames side by side."""
    from matplotlib.image import imsave

    modulus = np.abs(image).astype(np.float64)
    if SETS in dims:
        modulus = np.linalg.norm(modulus, axis=dims.index(SETS), keepdims=True)
    space = [n for dim, n in zip(dims, modulus.shape, strict=True) if dim <= Z and n > 1]
    depth, height, width = (1,) * (3 - len(space)) + tuple(space)
    frames = modulus.reshape(-1, depth, height, width)[:, depth // 2]
    tiles = frames[np.linspace(0, len(frames) - 1, min(len(frames), _MOST_TILES), dtype=int)]
    columns = math.ceil(math.sqrt(len(tiles)))
    padded = np.pad(tiles, ((0, -len(tiles) % columns), (0, 0), (0, 0)))
    sheet = padded.reshape(-1, columns, height, width).swapaxes(1, 2).reshape(-1, columns * width)
    with replacing(Path(name)) as file:
        imsave(file, sheet, vmin=0, vmax=_white(tiles), cmap="gray", format="png")


def save_panels(name: str, panels: Mapping[str, np.ndarray]) -> None:
    """2-D images side by side under their titles, each in a grey scale of its own."""
    from matplotlib.figure import Figure

    height, width = next(iter(panels.values())).shape
    size = (4 * len(panels), 4 * height / width + 0.2)
    figure = Figure(size, facecolor="black", layout="tight")
    for position, (title, image) in enumerate(panels.items(), start=1):
        axes, modulus = figure.add_subplot(1, len(panels), position), np.abs(image)
        axes.imshow(modulus, cmap="gray", vmin=0, vmax=_white(modulus), interpolation="lanczos")
        axes.set_title(title, color="white")
        axes.set_axis_off()
    with replacing(Path(name)) as file:
        figure.savefig(file, format="png", dpi=110)


def _white(modulus: np.ndarray) -> float:
    return float(np.percentile(modulus, _WHITE_PERCENTILE) or modulus.max() or 1)
