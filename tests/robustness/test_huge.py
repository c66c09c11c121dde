"""Arrays of more than 2³¹ elements. `BARTORCH_TEST_HUGE=1` runs these, in 9 GB of memory."""

import os

import numpy as np
import pytest

import bartorch
from bartorch import linop, priors
from bartorch._ops.vector import combine, norm

from support import assert_close, random_array
from support.terms import SPACE

pytestmark = pytest.mark.skipif(
    os.environ.get("BARTORCH_TEST_HUGE", "0") in ("", "0"), reason="needs BARTORCH_TEST_HUGE=1"
)

SHAPE = (2050, 1024, 1024)
#: The planes that are not zero: the first, and those on both sides of element 2³¹.
MARKED = [0, 2047, 2048, 2049]


@pytest.fixture(scope="module")
def x():
    x = np.zeros(SHAPE, np.float32)  # whose pages take no memory until they are written
    x[MARKED] = random_array(np.random.default_rng(0), (len(MARKED), *SHAPE[1:]), np.float32)
    return x


@pytest.mark.parametrize(
    "function",
    [
        pytest.param(priors.L1(0.5).prox, id="L1"),
        pytest.param(priors.L1(0.5, 0).prox, id="L1-joint"),
        pytest.param(priors.NonNegative().prox, id="NonNegative"),
        pytest.param(priors.ImageNIHT(SPACE, 10).prox, id="ImageNIHT"),
        pytest.param(priors.Laplace(SPACE, 1.0).apply_transform, id="Laplace"),
        pytest.param(priors.Wavelet(SPACE, 0.5, randshift=False).prox, id="Wavelet"),
        pytest.param(priors.LocallyLowRank(SPACE, 0.5, (), randshift=False).prox, id="LowRank"),
        pytest.param(lambda x: bartorch.hard_thresh(0.5, x), id="hard_thresh"),
        pytest.param(lambda x: combine((2.0, x), (0.5, x)), id="combine"),
        pytest.param(lambda x: linop.Diagonal(x[0], x.shape)(x), id="Diagonal"),
    ],
)
def test_planes_come_out_as_they_do_without_the_zeros_between_them(function, x):
    result = function(x)
    assert_close(result[MARKED], function(x[MARKED]))
    assert not result[1:2047].any()


def test_differences_wrap_around_one_axis_of_that_length(x):
    flat = x.reshape(-1)
    (result,) = priors.TotalVariation(0, 1.0).apply_transform(flat)
    places = np.r_[:100, 2**31 - 100 : 2**31 + 100, flat.size - 100 : flat.size]
    assert np.array_equal(result[places], flat[(places + 1) % flat.size] - flat[places])


def test_a_norm_reaches_the_last_element(x):
    assert_close(norm(x), np.linalg.norm(x[MARKED].astype(np.float64)))
