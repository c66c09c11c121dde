"""BART's recorded outputs; tests/recordings/README.md describes them."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from bartorch import priors

FOLDER = Path(__file__).parents[1] / "recordings"


class Recording(dict):
    """One entry of cases.json."""

    def array(self, role):
        with np.load(FOLDER / self["file"]) as archive:
            return archive[{**self["inputs"], **self["outputs"]}[role]]


@cache
def _all():
    return [Recording(case) for case in json.loads((FOLDER / "cases.json").read_text())]


def term_of(entry):
    """The term that an entry of a `pics` case's "terms" describes."""
    arguments = dict(entry["args"])
    if entry["name"] == "LocallyLowRank":
        arguments["axes"] = arguments.pop("block_axes")
        del arguments["row_axes"]
    return getattr(priors, entry["name"])(**arguments)


def recordings(kind, *names, where=lambda case: True):
    """The cases of a kind, and of these names if any, as pytest parameters."""
    chosen = [c for c in _all() if c["kind"] == kind and (not names or c["name"] in names)]
    parameters = [pytest.param(case, id=case["id"]) for case in chosen if where(case)]
    assert parameters, f"no recording of {kind} {names}"
    return parameters
