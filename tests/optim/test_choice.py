import numpy as np
import pytest

from bartorch import linop, optim, priors

from support import random_array
from support import terms as catalogue
from support.problems import Pull

SHAPE, AXES = (8, 8), (-2, -1)
WAVELET, TV = priors.Wavelet(AXES, 0.1), priors.TotalVariation(AXES, 0.1)


@pytest.mark.parametrize(
    ("terms", "solver"),
    [
        (WAVELET, optim.FISTA),
        (priors.NonNegative(), optim.FISTA),
        (Pull(1.0), optim.FISTA),
        (priors.ImageNIHT(AXES, 10), optim.NIHT),
        (priors.WaveletNIHT(AXES, 10), optim.NIHT),
        (TV, optim.ADMM),
        (priors.FourierL1(AXES, 0.1), optim.ADMM),
        (priors.ImaginaryL2(0.1), optim.ADMM),
        (priors.TotalGeneralizedVariation(AXES, 0.1), optim.ADMM),
        ([WAVELET, priors.L2(0.1)], optim.ADMM),
    ],
    ids=repr,
)
def test_the_solver_fits_the_terms(terms, solver):
    assert optim.choose_solver(terms, SHAPE) == solver(terms)


@pytest.mark.parametrize("entry", catalogue.CATALOGUE, ids=lambda entry: entry.label)
@pytest.mark.parametrize("name", [None, "admm", "pridu"])
def test_every_term_acts_in_the_chosen_solver_and_in_those_that_take_any(entry, name, rng):
    y, A = random_array(rng, catalogue.SHAPE), linop.Identity(catalogue.SHAPE)
    image = optim.choose_solver(entry.term, A.ishape, name, maxiter=20)(y, A)
    assert (image.shape, image.dtype) == (y.shape, y.dtype)
    assert 0.1 < np.linalg.norm(image - y) / np.linalg.norm(y) < 1.05


def test_quadratic_terms_add_up_in_cg():
    assert optim.choose_solver(None, SHAPE) == optim.CG()
    assert optim.choose_solver([priors.L2(0.25), priors.L2(0.5)], SHAPE) == optim.CG(0.75)


def test_a_named_solver_gets_the_settings_that_are_given():
    chosen = optim.choose_solver(WAVELET, SHAPE, "pridu", step=0.1, maxiter=None, rho=None)
    assert chosen == optim.PRIDU(WAVELET, step=0.1)


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        ((WAVELET, SHAPE), {"rho": 0.5}, r"FISTA has no setting rho=0.5.*solver='admm'"),
        ((TV, SHAPE), {"step": 0.5}, r"ADMM has no setting step=0.5.*'pridu'"),
        ((TV, SHAPE), {"speed": 2}, "no other solver"),
        ((TV, SHAPE, "cg"), {}, "CG takes only"),
        ((TV, SHAPE, "newton"), {}, "solver='newton' must be one of"),
    ],
)
def test_what_the_solver_lacks_is_refused_by_name(arguments, settings, message):
    with pytest.raises(ValueError, match=message):
        optim.choose_solver(*arguments, **settings)
