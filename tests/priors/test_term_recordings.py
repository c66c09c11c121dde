"""The terms against BART's recorded proximal operators and transforms."""

import numpy as np
import pytest

from bartorch import priors

from support import assert_close, recordings

SIMPLE = (
    "L1",
    "L2",
    "NonNegative",
    "ImaginaryL1",
    "ImaginaryL2",
    "FourierL1",
    "Laplace",
    "TotalVariation",
)
AUXILIARY = ("TotalGeneralizedVariation", "InfimalConvolutionTV", "InfimalConvolutionTGV")


def term_and_shape(case):
    return getattr(priors, case["name"])(**case["args"]), tuple(case["image_shape"])


@pytest.mark.parametrize("case", recordings("prox", *SIMPLE, *AUXILIARY))
def test_prox_matches_bart(backend, case):
    term, shape = term_and_shape(case)

    def prox(v):
        index = case.get("penalty", 0)
        return term.penalty_prox(index, v, case["gamma"], image_shape=shape, iteration=0)

    assert_close(backend.run(prox, case.array("x")), case.array("y"), case["rtol"])


@pytest.mark.parametrize("case", recordings("transform", *SIMPLE))
def test_transform_and_its_adjoint_match_bart(backend, case):
    term, shape = term_and_shape(case)

    forward = backend.run(term.apply_transform, case.array("x"))
    adjoint = backend.run(lambda v: term.apply_transform(v, shape, "adjoint"), case.array("v"))

    assert forward.shape == term.prox_shape(shape)
    assert_close(forward, case.array("forward"), case["rtol"])
    assert_close(adjoint, case.array("adjoint"), case["rtol"])


@pytest.mark.parametrize("case", recordings("transform", *AUXILIARY))
def test_transform_of_several_unknowns_and_its_adjoint_match_bart(backend, case):
    term, shape = term_and_shape(case)
    row = term.build(shape).penalties[case["penalty"]].transform

    def unstack(stacked):
        ends = np.cumsum([np.prod(ishape) for ishape in row.ishapes])
        parts = np.split(stacked.ravel(), ends[:-1])
        return [part.reshape(ishape) for part, ishape in zip(parts, row.ishapes, strict=True)]

    forward = backend.run(lambda *unknowns: row(unknowns), *unstack(case.array("x")))
    adjoints = backend.compile(lambda v: row.adjoint(v))(backend.asarray(case.array("v")))

    assert_close(forward, case.array("forward"), case["rtol"])
    adjoint = np.concatenate([backend.to_numpy(part).ravel() for part in adjoints])
    assert_close(adjoint, case.array("adjoint").ravel(), case["rtol"])
