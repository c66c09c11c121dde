"""Where the result of `pics` or `denoise` goes."""

import argparse

import numpy as np

from bartorch.cli import picture
from bartorch.cli.files import Dims, require_folder, require_format, save


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", help="a .cfl file, with or without its extension, or a .npy")
    parser.add_argument("--png", metavar="FILE", help="also save a picture of the modulus")


def check(arguments: argparse.Namespace) -> None:
    require_folder(arguments.output)
    require_format(arguments.output)
    if arguments.png is not None:
        picture.check(arguments.png)


def write(arguments: argparse.Namespace, image: np.ndarray, dims: Dims) -> None:
    save(arguments.output, image, dims)
    if arguments.png is not None:
        picture.save_image(arguments.png, image, dims)
