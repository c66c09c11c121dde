"""The NIHT terms."""

import numpy as np
import pytest

import bartorch
from bartorch.priors import ImageNIHT, WaveletNIHT

from support import assert_close, random_array, recordings


def largest(x, count, norms=None):
    """`x` without all but its `count` largest values."""
    norms = abs(x) if norms is None else norms
    return x * (norms >= np.sort(norms, axis=None)[-count])


def function_of(term, shape):
    return term.build(shape).penalties[0].function


@pytest.mark.parametrize("case", recordings("prox", "ImageNIHT", "WaveletNIHT"))
def test_prox_ranks_as_bart_does_but_keeps_the_stated_share_of_each_item(backend, case):
    x, mask, args = case.array("x"), case.array("y") != 0, case["args"]
    term = ImageNIHT((-2, -1), args["count"], args.get("joint_axes", ()))

    kept = backend.run(term.prox, x)

    np.testing.assert_array_equal(kept, x * (kept != 0))
    items = (array.reshape(-1, np.prod(x.shape[-2:])) for array in (kept != 0, mask))
    for ours, barts in zip(*items, strict=True):
        assert ours.sum() == args["count"] * ours.size // 100
        assert (ours >= barts).all() or (ours <= barts).all()


@pytest.mark.parametrize("case", recordings("transform", "WaveletNIHT"))
def test_wavelet_prox_thresholds_the_coefficients_that_bart_ranks(backend, case):
    term, coefficients = WaveletNIHT(**case["args"]), case.array("forward")
    norms = np.linalg.norm(coefficients, axis=0) if term.joint_axes else abs(coefficients)
    kept = largest(coefficients, term.count * norms.size // 100, norms)

    result = backend.run(term.prox, case.array("x"))

    assert_close(result, bartorch.iwt(kept, case["image_shape"], term.axes, wavelet=term.family))


@pytest.mark.parametrize(
    ("shape", "count", "kept"),
    [
        ((8, 8), 50, 32),
        ((14, 14), 50, 98),
        ((32, 32), 100, 1024),
        ((10, 10), 0, 0),
        ((3, 3), 20, 1),
    ],
)
def test_the_count_is_right_for_any_size(backend, shape, count, kept, rng):
    result = backend.run(ImageNIHT((0, 1), count).prox, random_array(rng, shape))
    assert np.count_nonzero(result) == kept


def test_of_equal_values_the_first_stay(backend):
    result = backend.run(ImageNIHT((1, 0), 50).prox, np.array([[1.0, -1.0, 1.0], [1.0, 2.0, 0.0]]))
    np.testing.assert_array_equal(result, [[1, -1, 0], [0, 2, 0]])


def test_every_nan_stays_and_ranks_with_infinity(backend):
    x = np.array([1, np.nan, np.inf, np.nan, np.inf, np.nan, 2, 3])
    expected = [0, np.nan, np.inf, np.nan, 0, np.nan, 0, 0]
    np.testing.assert_array_equal(backend.run(ImageNIHT(0, 25).prox, x), expected)


def test_ranking_is_right_across_the_whole_range_of_moduli(backend):
    x = np.complex64([1e-30, 2e30, 3e-30j, 1e30j, 2e-30])
    np.testing.assert_array_equal(backend.run(ImageNIHT(0, 20).prox, x), x * [0, 1, 0, 0, 0])
    np.testing.assert_array_equal(backend.run(ImageNIHT(0, 60).prox, x), x * [0, 1, 1, 1, 0])


def test_restrict_keeps_one_array_on_the_support_of_another(backend, rng):
    v, to = (random_array(rng, (6, 5)) for _ in range(2))
    function = function_of(ImageNIHT((0, 1), 20), (6, 5))

    result = backend.run(lambda v, to: function.restrict(v, to, 0), v, to)

    np.testing.assert_array_equal(result, v * (largest(to, 6) != 0))


def test_wavelet_restrict_is_an_orthogonal_projection_that_agrees_with_the_prox(rng):
    v, to = (random_array(rng, (8, 12), np.complex128) for _ in range(2))
    term = WaveletNIHT((0, 1), 25, family="haar")
    function = function_of(term, (8, 12))

    projected, sparse = function.restrict(v, to, 2), term.prox(to, iteration=2)

    assert_close(function.restrict(to.copy(), to, 2), sparse, 1e-12)
    assert_close(function.restrict(projected, to, 2), projected, 1e-12)
    assert abs(np.vdot(v - projected, sparse)) < 1e-12


@pytest.mark.parametrize(
    "term", [ImageNIHT((0, 1), 25), WaveletNIHT((0, 1), 25, family="haar", randshift=False)]
)
def test_value_is_zero_on_sparse_images_and_infinite_on_others(backend, term, rng):
    x = random_array(rng, (8, 12))
    assert backend.run(lambda x: term(term.prox(x)), x) == 0
    assert backend.run(lambda x: term(x), x) == np.inf


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: ImageNIHT(0, 0.5), TypeError, "count=0.5 must be an integer"),
        (lambda: ImageNIHT(0, 101), ValueError, "percentage"),
        (lambda: ImageNIHT((), 10), ValueError, "no axis|empty"),
        (lambda: ImageNIHT(0, 10, 0).build((4,)), ValueError, "share an axis"),
        (lambda: WaveletNIHT(0, 10, family="db4"), ValueError, "family='db4'"),
    ],
)
def test_bad_settings_are_refused(make, error, message):
    with pytest.raises(error, match=message):
        make()
