"""The kernel that multiplies and sums."""

import numpy as np
import pytest

from bartorch import _native
from bartorch._ops.contract import Contract

from support import DTYPES, assert_close, assert_derivatives_match, random_array, tolerance


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_kernel_is_the_broadcast_product_and_sum(isa, dtype, rng):
    for _ in range(100):
        whole = rng.permutation([rng.choice([1, 17, 4200]), 3, rng.choice([0, 1, 2, 5])])
        a_shape, b_shape = (np.where(rng.random(3) < 0.3, 1, whole) for _ in range(2))
        a, b = random_array(rng, a_shape, dtype), random_array(rng, b_shape, dtype)
        b = b.real if rng.random() < 0.3 else b
        summed = tuple(axis for axis in (-3, -2, -1) if rng.random() < 0.3)
        conjugate = bool(rng.integers(2))

        result = Contract(summed, conjugate)(a, b)

        products = a.astype(complex) * (b.conj() if conjugate else b)
        assert result.dtype == dtype
        assert_close(result, products.sum(summed, keepdims=True), 10 * tolerance(dtype))


def test_nan_stays_in_its_element(isa):
    a = np.ones((2, 37), np.complex64)
    a[1, 20] = np.nan

    result = Contract((-2,))(a, np.zeros((2, 37), np.float32))

    assert np.flatnonzero(np.isnan(result)).tolist() == [20]


@pytest.mark.parametrize(
    ("conjugate", "dtype"), [(False, np.complex128), (True, np.complex128), (False, np.float64)]
)
def test_derivatives_match_finite_differences(framework, conjugate, dtype, rng):
    arrays = [
        random_array(rng, (2, 1, 4, 3), np.complex128),
        random_array(rng, (1, 3, 1, 3), dtype),
    ]

    assert_derivatives_match(framework, Contract((-4, -1), conjugate), arrays, rng)


@pytest.mark.parametrize(
    ("settings", "out", "a", "b"),
    [
        ((0, 0), np.empty(4), np.ones(3), np.ones(4)),
        ((0, 0), np.empty(4), np.ones(4), np.ones(4, complex)),
        ((0, 0), np.empty(4), np.ones(4), np.ones((1, 4))),
        ((1, -1, 0), np.empty(4), np.ones(4), np.ones(4)),
        ((1, -1, 0), np.empty(1), np.ones(4), np.ones(3)),
        ((1, -2, 0), np.empty(1), np.ones(4), np.ones(4)),
    ],
)
def test_the_kernel_checks_its_own_arguments(settings, out, a, b):
    with pytest.raises(ValueError, match=r"match|broadcast|axis"):
        _native.core.run("contract", settings, out, a, b)


def test_an_error_in_a_task_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        _native.core.run_tasks(8, lambda index: 1 / (index - 6))
