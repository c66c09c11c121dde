"""Reconstruct the brain scan that comes with bartorch, and save a picture."""

import argparse
import sys
import time

from bartorch import apps, io, linop, priors
from bartorch.cli import picture

_ROUNDS = 100


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--png", metavar="FILE", default="bartorch-demo.png", help="default: %(default)s"
    )


def run(arguments: argparse.Namespace) -> None:
    picture.check(arguments.png)
    kspace, maps = io.brain_scan()
    coils, height, width = maps.shape
    print(f"A {height}x{width} brain slice from {coils} coils, undersampled 8-fold", flush=True)
    zero_filled = linop.CartesianSense(maps, (height, width)).adjoint(kspace)

    start = time.perf_counter()
    term = priors.Wavelet((-2, -1), 0.005)
    image = apps.pics(
        kspace, maps, regularizers=term, maxiter=_ROUNDS, progress=sys.stderr.isatty()
    )
    print(f"{_ROUNDS} rounds of FISTA with {term}: {time.perf_counter() - start:.2f} s")

    picture.save_panels(arguments.png, {"Zero-filled": zero_filled.T, "Wavelet": image.T})
    print(f"Saved {arguments.png}")
