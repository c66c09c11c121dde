"""BART's -R strings."""

import numpy as np
import pytest

from bartorch import priors
from bartorch.priors import from_bart

from support import assert_close, recordings

TERMS = {
    "I:4:0.5": priors.L1(0.5, -3),
    "Q:0.5": priors.L2(0.5),
    "S": priors.NonNegative(),
    "R1:0:0.5": priors.ImaginaryL1(0.5),
    "R2:4:0.5": priors.ImaginaryL2(0.5, -3),
    "F:4:1:0.5": priors.FourierL1(-3, 0.5, -1),
    "P:5:0:0.5": priors.Laplace((-3, -1), 0.5),
    "W:3:4:1e-05": priors.Wavelet((-2, -1), 1e-5, -3),
    "L:3:3:0.5": priors.LocallyLowRank((-2, -1), 0.5, ...),
    "L:3:1:0.5": priors.LocallyLowRank((-2, -1), 0.5, ..., block=(None, 8)),
    "L:3:0:0.5": priors.LocallyLowRank((-2, -1), 0.5, ..., block=(None, None)),
    "T:7:0:0.5": priors.TotalVariation((-3, -2, -1), 0.5),
    "G:3:0:0.5": priors.TotalGeneralizedVariation((-2, -1), 0.5),
    "C:11:0:0.5": priors.InfimalConvolutionTV((-4, -2, -1), 0.5),
    "V:9:4:0.5": priors.InfimalConvolutionTGV((-4, -1), 0.5, -3),
    "N:3:4:30": priors.ImageNIHT((-2, -1), 30, -3),
    "H:3:0:25": priors.WaveletNIHT((-2, -1), 25),
}


def options_of(flags):
    """The keywords for a recording's command-line flags."""
    options, words = {}, iter(flags.split())
    for flag in words:
        if flag == "-n":
            options["randshift"] = False
        elif flag == "-N":
            options["overlapping"] = True
        elif flag == "-b":
            options["block"] = int(next(words))
        elif flag == "--wavelet":
            options["family"] = next(words)
        else:
            options[flag.removeprefix("--")] = [float(x) for x in next(words).split(":")]
    return options


@pytest.mark.parametrize("spec", TERMS)
def test_every_letter_gives_its_term_and_comes_back(spec):
    assert from_bart(spec) == TERMS[spec]
    assert TERMS[spec].to_bart(4) == spec


@pytest.mark.parametrize(
    "case", recordings("prox", where=lambda case: not {3, 4, 5, 11} & set(case.get("quirks", ())))
)
def test_a_recorded_string_gives_the_recorded_prox(case):
    term, shape = from_bart(case["R"], **options_of(case["pics_options"])), case["image_shape"]

    result = term.penalty_prox(
        case.get("penalty", 0), case.array("x"), case["gamma"], image_shape=shape, iteration=0
    )

    assert_close(result, case.array("y")[0] if "calls" in case else case.array("y"), case["rtol"])


def test_to_bart_counts_positive_axes_from_the_first_of_ndim():
    term = priors.TotalVariation((0, 2), 0.25, 1)
    assert (term.to_bart(3), term.to_bart(4)) == ("T:5:2:0.25", "T:10:4:0.25")


def test_to_bart_takes_a_weight_from_any_library(backend):
    assert priors.L2(backend.asarray(0.25)).to_bart(2) == "Q:0.25"


def test_scales_are_converted_from_barts_order():
    term = from_bart("C:11:0:1", tvscales=(1, 2, 3), tvscales2=(4, 5, 6), gamma=(1, 2))
    assert term == priors.InfimalConvolutionTV(
        (-4, -2, -1), 1.0, gamma=(1, 2), tvscales=(3, 2, 1), tvscales2=(6, 5, 4)
    )


def test_options_reach_only_the_terms_that_have_them():
    options = {"family": "haar", "block": 4, "randshift": False, "tvscales": (1, 2)}
    assert from_bart("I:0:1", **options) == priors.L1(1.0)
    assert from_bart("W:1:0:1", **options) == priors.Wavelet(-1, 1, family="haar", randshift=False)
    assert from_bart("L:3:1:1", **options).block == (None, 4)


def test_dims_place_the_masks_and_drop_absent_dimensions_with_their_scales():
    term = from_bart("T:1031:8:1", dims=(10, 1, 0), tvscales=(1, 2, 3, 4))
    assert term == priors.TotalVariation((-3, -2, -1), 1.0, tvscales=(4, 2, 1))


def test_map_sets_are_batch_items_of_the_low_rank_term():
    assert from_bart("L:7:7:1", dims=(5, 4, 1, 0)) == priors.LocallyLowRank((-2, -1), 1.0, -4)


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("", {}, "names no term; the letters are I, Q"),
        ("w:3:0:1", {}, "names no term"),
        ("M:3:3:1", {}, "LocallyLowRank"),
        ("TF:{graph}:1", {}, "ImplicitPrior"),
        ("W:3:1", {}, "must be W:axes:joint_axes:weight"),
        ("Q:0:1", {}, "must be Q:weight"),
        ("W:-1:0:1", {}, "axes '-1' must be a bit mask"),
        ("W:3:65536:1", {}, "joint_axes '65536' must be a bit mask"),
        ("W:3:0:much", {}, "weight 'much' is not a number"),
        ("W:3:0:-1", {}, "at least 0"),
        ("W:3:0:nan", {}, "finite"),
        ("N:3:0:0.5", {}, "whole percentage"),
        ("N:3:0:101", {}, "at most 100"),
        ("T:0:0:1", {}, "empty"),
        ("P:7:0:1", {}, "exactly two axes"),
        ("L:4:3:1", {}, "must be within the first"),
        ("T:3:0:1", {"tvscales": (1, 2, 3)}, "one entry for each"),
        ("T:3:0:1", {"dims": (1, 1)}, "distinct"),
        ("T:3:0:1", {"dims": (16, 0)}, "from 0 to 15"),
    ],
)
def test_a_malformed_string_is_explained(spec, options, message):
    with pytest.raises(ValueError, match=f"from_bart: .*{message}"):
        from_bart(spec, **options)


def test_unknown_options_and_other_types_are_refused():
    with pytest.raises(TypeError, match=r"wavelet is no option.*family"):
        from_bart("W:3:0:1", wavelet="haar")
    with pytest.raises(TypeError, match="one string"):
        from_bart(["W:3:0:1"])


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (priors.L1(np.ones(3)), "one number"),
        (priors.L1(1.0, 4), "out of range"),
        (priors.LocallyLowRank((-2, -1), 1.0, 1), "batch axes"),
        (priors.LocallyLowRank((-2, -1), 1.0, block=(4, 8)), "several edges"),
        (priors.ImplicitPrior(abs), "no -R string"),
    ],
)
def test_to_bart_refuses_what_bart_cannot_say(term, message):
    with pytest.raises(ValueError, match=message):
        term.to_bart(4)
