import numpy as np
import pytest

from bartorch import fwt, iwt, soft_thresh
from bartorch.priors import Wavelet

from support import assert_close, assert_derivatives_match, random_array, recordings

FAMILIES = ["haar", "dau2", "cdf44"]
BARTS_SHIFTS = {
    (64, 64): [(8, 11), (1, 4), (14, 4), (13, 5), (15, 7), (2, 3), (8, 9), (5, 4), (15, 16)],
    (256, 192): [(30, 22), (3, 8), (56, 9), (51, 9), (60, 14), (9, 6), (30, 18), (21, 8)],
}


@pytest.mark.parametrize("case", recordings("prox", "Wavelet"))
def test_prox_gives_barts_image(backend, case):
    term, calls = Wavelet(**case["args"]), case.get("calls")
    prox = backend.compile(lambda x, k: term.prox(x, case["gamma"], iteration=k))
    x = backend.asarray(case.array("x"))
    results = [backend.to_numpy(prox(x, backend.asarray(k))) for k in range(calls or 1)]
    assert_close(results if calls else results[0], case.array("y"), case["rtol"])


@pytest.mark.parametrize("case", recordings("transform", "Wavelet"))
def test_the_transform_is_the_identity(backend, case):
    result = backend.run(Wavelet(**case["args"]).apply_transform, case.array("x"))
    assert_close(result, case.array("forward"), case["rtol"])


@pytest.mark.parametrize("shape", BARTS_SHIFTS)
def test_successive_calls_take_barts_shifts_until_rewound(shape, rng):
    term, x, axes = Wavelet((0, 1), 0.5), random_array(rng, shape), (0, 1)
    for shift in BARTS_SHIFTS[shape]:
        shrunk = soft_thresh(0.5, fwt(np.roll(x, shift, axes), axes))
        assert_close(term.prox(x), np.roll(iwt(shrunk, shape, axes), np.negative(shift), axes))
    term.rewind()
    assert np.array_equal(term.prox(x), term.prox(x, iteration=0))


def test_another_seed_gives_other_shifts(rng):
    x = random_array(rng, (64, 64))
    first, second = (Wavelet((0, 1), 0.5, seed=seed).prox(x) for seed in (1, 2))
    assert not np.allclose(first, second)


def test_the_coarse_band_is_thresholded_too(backend):
    term = Wavelet((0, 1), 0.4, family="haar", randshift=False)
    assert_close(backend.run(term.prox, np.ones((32, 32))), np.full((32, 32), 0.9))


def test_an_axis_of_length_one_is_left_out(backend, rng):
    x = random_array(rng, (8, 8))
    flat, deep = (Wavelet(axes, 0.3, family="haar") for axes in [(0, 1), (0, 1, 2)])
    result = backend.run(lambda x: deep.prox(x, iteration=2), x[..., None])
    assert_close(result[..., 0], flat.prox(x, iteration=2))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("shape", [(5, 7), (2, 3), (1, 1)])
def test_weight_zero_returns_a_short_or_odd_image(backend, family, shape, rng):
    term, x = Wavelet((0, 1), 0.0, family=family), random_array(rng, shape)
    assert_close(backend.run(lambda x: term.prox(x, iteration=1), x), x)


def test_the_value_is_the_weighted_norm_of_the_unshifted_coefficients(backend, rng):
    x = random_array(rng, (3, 20, 17))
    expected = 0.3 * np.linalg.norm(fwt(x, (1, 2)), axis=0).sum()
    assert_close(backend.run(Wavelet((1, 2), 0.3, joint_axes=0), x), expected)


@pytest.mark.parametrize(("family", "joint_axes"), [("dau2", ()), ("cdf44", (1,))])
def test_the_derivative_is_exact_in_image_and_weight(framework, family, joint_axes, rng):
    def prox(x, weight):
        term = Wavelet((0, 2), weight, joint_axes, family=family).differentiable()
        return term.prox(x, 0.8, iteration=3)

    x = random_array(rng, (33, 2, 7), np.complex128)
    assert_derivatives_match(framework, prox, [x, np.array(0.9)], rng)


def test_each_batch_item_may_have_its_own_weight_and_shift(framework, rng):
    def prox(x, weight, k):
        return Wavelet((0, 1), weight).prox(x, iteration=k)

    x, weights = random_array(rng, (3, 18, 21)), np.float32([0.1, 0.5, 0.9])
    expected = [prox(x[k], float(weights[k]), k) for k in range(3)]
    assert_close(framework.run(framework.vmap(prox), x, weights, np.arange(3)), expected)


def test_an_axis_is_either_transformed_or_joint():
    with pytest.raises(ValueError, match=r"Wavelet: .* either transformed or joint"):
        Wavelet((0, 1), 0.1, joint_axes=-1).prox(np.ones((8, 8)))
