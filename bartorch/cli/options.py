"""The options for terms and solvers, which `pics` and `denoise` share, in BART's spelling."""

import argparse
import inspect
import math
import string
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from bartorch._typing import Shape
from bartorch.optim import choose_solver
from bartorch.priors import Regularizer, from_bart

_TERMS = """\
terms for -R, where A (axes) and B (joint axes) are BART's bit masks and w is the weight:
  W:A:B:w  wavelet                  T:A:B:w  total variation
  L:A:B:w  locally low rank         G:A:B:w  total generalized variation
  I:B:w    l1 norm                  C:A:B:w  infimal convolution of TVs
  Q:w      squared l2 norm          V:A:B:w  infimal convolution of TGVs
  S        no negative parts        F:A:B:w  l1 norm of the Fourier transform
  R1:B:w   l1 of imaginary part     P:A:B:w  l1 norm of the Laplacian
  R2:B:w   l2 of imaginary part     N:A:B:p, H:A:B:p  keep p% of voxels, of wavelets
"""
_SOLVERS = {
    "ist": (["-I"], "iterative soft thresholding"),
    "fista": ([], "IST with momentum"),
    "admm": (["-m"], "ADMM"),
    "pridu": (["-a"], "primal-dual; unlike BART's, its default steps always converge"),
}
_SOLVER_FLAGS = {"maxiter": "-i", "step": "-s", "rho": "-u", "cg_maxiter": "-C"}
_TERM_FLAGS = {
    "randshift": "-n",
    "overlapping": "-N",
    "block": "-b",
    "family": "--wavelet",
    **{name: f"--{name}" for name in ("alpha", "gamma", "tvscales", "tvscales2")},
}


class UsageError(ValueError):
    """The command line itself is wrong."""


class Parser(argparse.ArgumentParser):
    """Takes no abbreviations, and raises its errors so that they are reported like any other."""

    def __init__(self, prog: str, **options: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(prog, allow_abbrev=False, formatter_class=formatter, **options)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        namespace, extra = super().parse_known_args(args, namespace)
        for word in extra:
            if word.startswith("-"):
                self.error(f"option {word.partition('=')[0]} is not supported")
        return namespace, extra

    def refuse_other_letters(self) -> None:
        """Has each unused letter refused by name, also within a group such as -Sg."""
        for letter in string.ascii_letters:
            with suppress(argparse.ArgumentError):  # the letter is in use
                self.add_argument(f"-{letter}", nargs="?", action=_Refuse, help=argparse.SUPPRESS)


class _Refuse(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        parser.error(f"option {self.option_strings[0]} is not supported")


class _Shorthand(argparse.Action):
    """-l1 and -l2, which take their place among the terms and their weight from -r."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        namespace.terms = [*namespace.terms, {"1": "W:7:0:", "2": "Q:"}[values]]
        namespace.shorthands = [*namespace.shorthands, len(namespace.terms) - 1]


def declare_terms(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _TERMS
    parser.set_defaults(terms=[], shorthands=[])
    add = parser.add_argument_group("terms").add_argument
    add("-R", dest="terms", action="append", metavar="TERM", help="add a term, as listed below")
    add("-Rh", action="help", help=argparse.SUPPRESS)
    add("-l", action=_Shorthand, choices="12", help="-l1 is -R W:7:0:w and -l2 is -R Q:w")
    add("-r", dest="weight", type=number, metavar="w", help="weight of -l1 or -l2; alone, -R Q:w")
    add("-n", dest="randshift", action="store_false", default=None, help="no random shifts")
    add(
        "-N",
        dest="overlapping",
        action="store_true",
        default=None,
        help="overlapping low-rank blocks; unlike BART's, they do not darken the edges",
    )
    add("-b", dest="block", type=count, metavar="EDGE", help="low-rank block (default: 8)")
    add("--wavelet", dest="family", choices=("haar", "dau2", "cdf44"), help="default: dau2")
    add("--alpha", type=numbers, metavar="A1:A2", help="TGV's factors (default: 1:1.732)")
    add("--gamma", type=numbers, metavar="G1:G2", help="factors of C and V (default: 1:1)")
    add("--tvscales", type=numbers, metavar="S:S...", help="scale of each difference, by dimension")
    add("--tvscales2", type=numbers, metavar="S:S...", help="the same, in the 2nd part of C and V")


def declare_solver(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("solver (by default, one that fits the terms)")
    add = group.add_argument
    for name, (letters, summary) in _SOLVERS.items():
        add(*letters, f"--{name}", dest="solver", action="store_const", const=name, help=summary)
    add(
        "-i",
        dest="maxiter",
        type=count,
        metavar="ROUNDS",
        help="default: 30, or until ADMM or primal-dual converges. Unlike in BART, it counts "
        "ADMM's rounds and not its inner CG steps",
    )
    add("-s", dest="step", type=number, help="unlike in BART, the default is always a safe one")
    add("-u", dest="rho", type=number, help="ADMM's rho; unlike in BART, the default adapts")
    add("-C", dest="cg_maxiter", type=count, metavar="STEPS", help="most CG steps in an ADMM round")


def terms_of(arguments: argparse.Namespace, dims: Sequence[int]) -> list[Regularizer]:
    """The terms, for an image whose axes are BART's dimensions `dims`."""
    specs, weight = list(arguments.terms), arguments.weight
    for index in arguments.shorthands:
        specs[index] += repr(weight or 0.0)
    if weight is not None and not specs:
        specs = [f"Q:{weight!r}"]
    elif weight is not None and not arguments.shorthands:
        raise UsageError("-r weights -l1 and -l2, not -R; add -R Q:w for a squared l2 norm")
    options = _given(arguments, _TERM_FLAGS)
    try:
        terms = [from_bart(spec, dims=dims, **options) for spec in specs]
    except ValueError as error:
        raise UsageError(f"argument -R: {str(error).removeprefix('from_bart: ')}") from None
    for name in options:
        if not any(hasattr(term, name) for term in terms):
            warnings.warn(f"{_TERM_FLAGS[name]} has no effect on these terms", stacklevel=1)
    return terms


def solver_settings(
    arguments: argparse.Namespace, terms: Sequence[Regularizer], shape: Shape
) -> dict[str, Any]:
    """The solver's keywords. A flag for another solver, common in BART scripts, only warns."""
    solver = type(choose_solver(terms, shape, arguments.solver))
    settings = _given(arguments, _SOLVER_FLAGS)
    for name in sorted(settings.keys() - inspect.signature(solver).parameters.keys()):
        warnings.warn(f"{_SOLVER_FLAGS[name]} has no effect on {solver.__name__}", stacklevel=1)
        del settings[name]
    return {"solver": arguments.solver, **settings}


def _given(arguments: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def number(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} must be finite and at least 0")
    return float(text)


def numbers(text: str) -> tuple[float, ...]:
    return tuple(map(number, text.split(":")))


def count(text: str) -> int:
    if not 0 <= int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text} must be from 0 to {2**31 - 1}")
    return int(text)
