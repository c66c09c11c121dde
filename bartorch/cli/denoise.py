"""Find the image x that minimises |x - input|^2 / 2 plus the terms."""

import argparse
import sys

from bartorch import apps
from bartorch.cli import options, output
from bartorch.cli.files import Stored, X


def declare(parser: options.Parser) -> None:
    parser.add_argument("input", help="a .cfl or .npy image; weights are in its units")
    output.declare(parser)
    options.declare_terms(parser)
    options.declare_solver(parser)
    parser.refuse_other_letters()


def run(arguments: argparse.Namespace) -> None:
    output.check(arguments)
    noisy = Stored.load(arguments.input)
    dims = noisy.used() or (X,)
    terms = options.terms_of(arguments, dims)
    if not terms:
        raise options.UsageError("denoise needs a term, such as -R T:3:0:0.1")
    settings = options.solver_settings(arguments, terms, noisy.lengths(dims))
    image = apps.denoise(
        noisy.select(dims, "the image"), terms, progress=sys.stderr.isatty(), **settings
    )
    output.write(arguments, image.reshape(noisy.values.shape), noisy.dims)
