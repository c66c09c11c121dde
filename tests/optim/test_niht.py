import numpy as np
import pytest

from bartorch import apps, iwt, linop, optim, priors

from support import assert_close, random_array, recordings
from support.problems import from_matrix, main_backends, sense


@main_backends
def test_a_sparse_image_is_recovered_from_half_of_its_samples(backend, rng):
    image = np.zeros(64, np.complex64)
    image[rng.choice(64, 6, replace=False)] = 2 + random_array(rng, (6,))
    maps, pattern = np.ones((1, 8, 8), np.complex64), np.float32(rng.random((8, 8)) < 0.5)
    y = sense(maps, pattern)(image.reshape(8, 8))

    def solve(y, *model):
        return optim.niht(y, sense(*model), priors.ImageNIHT((-2, -1), 10))

    assert_close(backend.run(solve, y, maps, pattern).ravel(), image, 1e-4)


def test_an_image_that_is_sparse_in_wavelets_is_recovered(rng):
    coefficients = np.zeros(64)
    coefficients[rng.choice(64, 6, replace=False)] = 2 + rng.random(6)
    image, matrix = iwt(coefficients, (64,), 0, wavelet="haar"), rng.standard_normal((40, 64))
    term = priors.WaveletNIHT(0, 10, family="haar", randshift=False)
    assert_close(optim.niht(matrix @ image, from_matrix(matrix), term, maxiter=60), image)


def test_the_step_is_the_published_one():
    # On the support {0} the line search is exact, so one round fits that sample.
    A = linop.Diagonal(np.array([3.0, 1.0]), (2,))
    assert_close(optim.niht(np.array([6.0, 1.0]), A, priors.ImageNIHT(0, 50), maxiter=1), [2, 0])


def test_the_misfit_never_rises(rng):
    matrix = rng.standard_normal((20, 50)) * np.logspace(-1, 1, 50)
    solver = optim.NIHT(priors.ImageNIHT(0, 10))
    history = solver.solve(rng.standard_normal(20), from_matrix(matrix), history=True).history
    assert np.diff(history).max() <= 1e-3 * history[-1]
    assert history[-1] < history[0]


def term_of(case):
    (entry,) = case["terms"]
    return getattr(priors, entry["name"])(**entry["args"])


def is_unshifted_niht(case):
    """With shifts the misfit is mostly the luck of the last one, and BART draws them otherwise."""
    return case["solver"] == "niht" and term_of(case).settles(case["image_shape"])


@pytest.mark.parametrize("case", recordings("pics", where=is_unshifted_niht))
def test_pics_runs_where_bart_aborts_and_fits_as_well_as_a_patched_bart(case):
    kspace, maps = case.array("kspace"), case.array("maps")
    y, A = kspace / optim.data_scaling(kspace, spatial_ndim=2), sense(maps, (kspace != 0).any(0))

    rounds = case["args"]["maxiter"] + 1  # BART does not count its first threshold
    image = apps.pics(kspace, maps, regularizers=term_of(case), rescale=False, maxiter=rounds)

    assert np.linalg.norm(A(image) - y) <= 1.05 * np.linalg.norm(A(case.array("y")) - y)


@pytest.mark.parametrize("terms", [None, priors.L1(1.0), [priors.ImageNIHT(0, 50)] * 2], ids=repr)
def test_anything_but_one_sparsity_constraint_is_refused(terms):
    with pytest.raises(ValueError, match="one sparsity constraint"):
        optim.niht(np.ones(2), linop.Identity((2,)), terms)
