"""Reconstruct an image from multi-coil k-space, like `bart pics`."""

import argparse
import sys
from typing import Any

import numpy as np

from bartorch import apps
from bartorch._typing import Shape
from bartorch.cli import options, output
from bartorch.cli.files import COILS, FIRST_FRAME, SETS, Dims, Stored, X, Y, Z

# Along a trajectory, BART keeps the coordinates in dimension 0 and the samples in the next two.
_SAMPLES = (Z, Y)


def declare(parser: options.Parser) -> None:
    add = parser.add_argument
    add("kspace", help="dimensions 0 to 2 are space, 3 is coils, and 5 and up are frames")
    add("maps", help="coil sensitivities; dimension 4 is sets of them")
    output.declare(parser)
    add("-t", dest="traj", metavar="FILE", help="k-space trajectory; needs finufft")
    add("-p", dest="pattern", metavar="FILE", help="sampling pattern or weights")
    add("-W", dest="start", metavar="FILE", help="starting image, in the units of the output")
    add("-w", dest="scaling", type=options.number, help="divide the data by this, not an estimate")
    add("-S", dest="rescale", action="store_true", help="scale the image back to the data's units")
    add(
        "-e",
        dest="eigen_step",
        action="store_true",
        help="divide -s by the largest eigenvalue; unlike in BART, not needed without -s",
    )
    options.declare_terms(parser)
    options.declare_solver(parser)
    parser.refuse_other_letters()


def run(arguments: argparse.Namespace) -> None:
    output.check(arguments)
    data, dims, shape = _load(arguments)
    terms = options.terms_of(arguments, dims)
    image = apps.pics(
        **data,
        regularizers=terms,
        eigen_step=arguments.eigen_step,
        scaling=arguments.scaling or None,  # 0 asks BART for its estimate
        rescale=arguments.rescale,
        progress=sys.stderr.isatty(),
        **options.solver_settings(arguments, terms, shape),
    )
    output.write(arguments, image, dims)


def _load(arguments: argparse.Namespace) -> tuple[dict[str, Any], Dims, Shape]:
    """The arrays for `apps.pics`, and the dimensions and shape of its image."""
    maps = Stored.load(arguments.maps)
    if maps.values.ndim <= 3:
        maps = maps.ending_in((COILS, Y, X))
    space = (Z, Y, X) if maps.length(Z) > 1 else (Y, X)
    sets = (SETS,) if maps.length(SETS) > 1 else ()
    data: dict[str, Any] = {"maps": maps.select((*sets, COILS, *space), "maps"), "sets": bool(sets)}

    on_grid = arguments.traj is None
    samples = space if on_grid else _SAMPLES
    kspace = _samples(arguments.kspace, samples, maps.length(COILS))
    for dim in (*(space if on_grid else ()), COILS):
        kspace.require(dim, [maps.length(dim)], maps.name)
    frames = kspace.used(FIRST_FRAME)
    data["kspace"] = kspace.select((*frames, COILS, *samples), "k-space")

    if arguments.pattern is not None:
        pattern = _samples(arguments.pattern, samples, 1)
        for dim in pattern.used():
            pattern.require(dim, [1, kspace.length(dim)], kspace.name)
        data["pattern"] = _real_if_possible(pattern.select((*frames, COILS, *samples), "a pattern"))
    if not on_grid:
        data["traj"] = _trajectory(arguments.traj, kspace, frames)
    dims = (*frames, *sets, *space)
    if arguments.start is not None:
        start = Stored.load(arguments.start).ending_in((*sets, *space))
        for dim in dims:
            source = kspace if dim in frames else maps
            start.require(dim, [source.length(dim)], source.name)
        data["x0"] = start.select(dims, "the starting image")
    return data, dims, kspace.lengths(frames) + maps.lengths((*sets, *space))


def _samples(name: str, samples: Dims, coils: int) -> Stored:
    """K-space or a pattern. As `.npy`, it may lack the one of dimensions 0 to 2 that is unused."""
    stored = Stored.load(name)
    has_all = stored.length(COILS) == coils and set(stored.used()) & {X, Y, Z} <= set(samples)
    return stored.ending_in((COILS, Z, Y, X) if has_all else (COILS, *samples))


def _trajectory(name: str, kspace: Stored, frames: Dims) -> np.ndarray:
    traj = Stored.load(name).ending_in((*_SAMPLES, X))
    traj.require(X, [2, 3], "-t, as it holds the coordinates")
    for dim in _SAMPLES:
        traj.require(dim, [kspace.length(dim)], kspace.name)
    for dim in traj.used(FIRST_FRAME):
        traj.require(dim, [1, kspace.length(dim)], kspace.name)
    own = frames if traj.used(FIRST_FRAME) else ()
    points = _real_if_possible(traj.select((*own, *_SAMPLES, X), "a trajectory"))
    return np.broadcast_to(points, (*kspace.lengths((*own, *_SAMPLES)), traj.length(X)))


def _real_if_possible(values: np.ndarray) -> np.ndarray:
    """A `.cfl` file holds complex values even where real ones are meant."""
    return values if values.imag.any() else values.real
