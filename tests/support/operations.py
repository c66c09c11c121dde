"""Every prox, transform and public function, as a function of one array."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

import bartorch
from bartorch import priors

from support.terms import CATALOGUE, FRAMES, SHAPE, SPACE


class Operation(NamedTuple):
    """`call(x, unit)` takes an array of `shape`, whose moduli are about `unit`.

    Its axis −4 is a batch axis, and keeps that place in the result.
    """

    shape: tuple[int, ...]
    call: Callable


def in_units(term, unit):
    """The term that does to `unit`·x what `term` does to x."""
    if not hasattr(term, "weight") or isinstance(term, priors.L2 | priors.ImaginaryL2):
        return term
    return dataclasses.replace(term, weight=term.weight * unit)


def _prox(term):
    """The prox of the term's last penalty, whose range has the most axes."""
    *others, last = term.build(SHAPE).penalties

    def call(v, unit=1.0):
        return in_units(term, unit).penalty_prox(
            len(others), v, 0.8, image_shape=SHAPE, iteration=3
        )

    return Operation(last.transform.oshape, call)


def _linear(function, *arguments, shape=SHAPE, **options):
    return Operation(shape, lambda x, unit=1.0: function(x, *arguments, **options))


def _threshold(function, **options):
    return Operation(SHAPE, lambda x, unit=1.0: function(0.7 * unit, x, **options))


_TERMS = {entry.label: entry.term for entry in CATALOGUE} | {
    "LowRank-overlapping": priors.LocallyLowRank(SPACE, 0.3, FRAMES, block=2, overlapping=True),
    "Implicit": priors.ImplicitPrior(lambda x: -x),
}
_TRANSFORMS = {e.label: e.term for e in CATALOGUE if not (e.identity or e.auxiliary)}

PROXES = {label: _prox(term) for label, term in _TERMS.items()}
OPERATIONS = {
    **PROXES,
    **{f"{label}-forward": _linear(term.apply_transform) for label, term in _TRANSFORMS.items()},
    **{
        f"{label}-adjoint": _linear(
            term.apply_transform, SHAPE, "adjoint", shape=term.prox_shape(SHAPE)
        )
        for label, term in _TRANSFORMS.items()
    },
    "soft_thresh": _threshold(bartorch.soft_thresh, joint_axes=FRAMES),
    "hard_thresh": _threshold(bartorch.hard_thresh),
    "fft": _linear(bartorch.fft, SPACE),
    "ifft": _linear(bartorch.ifft, SPACE),
    "fwt": _linear(bartorch.fwt, SPACE),
    "fwt-cdf97": _linear(bartorch.fwt, SPACE, wavelet="cdf97"),
    "iwt": _linear(bartorch.iwt, SHAPE, SPACE, shape=bartorch.fwt(np.zeros(SHAPE), SPACE).shape),
}


def each(operations):
    """Runs a test with `operation` as each of these."""
    return pytest.mark.parametrize("operation", operations.values(), ids=operations)
