import numpy as np
import pytest

from bartorch import apps, priors

from support import assert_close, random_array, recordings
from support.problems import main_backends


@main_backends
def test_a_step_edge_loses_the_height_that_its_weight_asks_for(backend):
    y, term = np.repeat(np.float32([0, 1]), 32), priors.TotalVariation(0, 4.0)
    image = backend.run(lambda y: apps.denoise(y, term), y)
    assert np.abs(image - np.repeat([0.25, 0.75], 32)).max() < 0.01


@main_backends
def test_total_variation_keeps_the_phase(backend):
    image = backend.run(lambda y: apps.denoise(y, priors.TotalVariation(0, 1.0)), [0, 3 + 4j])
    assert_close(image, [1.2 + 1.6j, 1.8 + 2.4j], 1e-3)


def test_one_term_on_the_image_gives_its_prox_each_time(backend, rng):
    y, term = random_array(rng, (9, 10)), priors.Wavelet((-2, -1), 0.5)
    for _ in range(2):
        assert_close(backend.run(lambda y: apps.denoise(y, term), y), term.prox(y, iteration=0))


@pytest.mark.parametrize("solver", [None, "pridu"])
def test_several_terms_act_together(solver):
    image = apps.denoise([5, -1], [priors.L1(1.0), priors.L2(1.0)], solver=solver, tol=1e-7)
    assert_close(image, [2, 0])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.complex64, np.float64])
def test_the_image_keeps_its_dtype(dtype, rng):
    y = random_array(rng, (5, 6), dtype)
    assert apps.denoise(y, priors.TotalVariation((-2, -1), 0.1)).dtype == dtype


@pytest.mark.parametrize("case", recordings("function", "rof"))
def test_total_variation_ends_no_higher_than_barts_rof(case):
    y, term = case.array("x"), priors.TotalVariation(**case["args"])

    def objective(x):
        return np.linalg.norm(x - y) ** 2 / 2 + term(x)

    assert objective(apps.denoise(y, term)) <= 1.001 * objective(case.array("y"))


def test_an_image_with_nan_is_refused_by_a_solve():
    with pytest.raises(ValueError, match="denoise: image holds NaN"):
        apps.denoise([0, np.nan], priors.TotalVariation(0, 1.0))
