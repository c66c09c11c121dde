"""The limits on axes and block size. Past one, a call raises before it does any work."""

import numpy as np
import pytest

from bartorch import priors

from support import assert_close, random_array
from support.terms import SPACE


def test_differences_take_32_axes_and_no_more():
    x = np.reshape([1.0, 4.0], (1,) * 32 + (2,))
    gradient = priors.TotalVariation(tuple(range(1, 33)), 1.0).apply_transform(x)
    assert gradient.reshape(32, 2).tolist() == [[3, -3]] + [[0, 0]] * 31  # the last axis is first
    with pytest.raises(ValueError, match="at most 32 axes"):
        priors.TotalVariation(tuple(range(33)), 1.0).apply_transform(x)


def test_a_wavelet_transform_beyond_any_memory_is_refused():
    # Each axis of 2 becomes two bands of 5.
    with pytest.raises(ValueError, match="transform fewer axes"):
        priors.Wavelet(tuple(range(16)), 1.0, family="cdf44").prox(np.ones((2,) * 16))


@pytest.mark.parametrize("term", [priors.Wavelet, priors.LocallyLowRank])
def test_an_array_may_have_as_many_axes_as_numpy_allows(term, rng):
    x, prox = random_array(rng, (9, 10)), term(SPACE, 0.1, randshift=False).prox
    assert_close(prox(x.reshape((1,) * 62 + x.shape)).reshape(x.shape), prox(x))


@pytest.mark.parametrize("overlapping", [False, True])
def test_a_block_of_any_size_is_cut_to_its_axis(overlapping, rng):
    x = random_array(rng, (3, 9, 10))
    huge, whole = (
        priors.LocallyLowRank(SPACE, 0.5, block=block, overlapping=overlapping).prox(x)
        for block in (10**30, (9, 10))
    )
    assert np.array_equal(huge, whole)
