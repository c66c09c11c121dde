import pytest

from bartorch import optim, priors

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
