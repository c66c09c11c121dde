import numpy as np
import pytest

import bartorch
from bartorch import _native
from bartorch._ops.vector import combine, inner, norm

from support import DTYPES, assert_close, assert_derivatives_match, random_array, tolerance

FACTORS = (0.5, -2.0, 1.0, 3.0, -0.25, 0.0)


def everything(a, b, t):
    """Each operation, in one array."""
    return combine((t, a), (inner(a, b, 0.5), b), (norm(a), a))


def expected_of(a, b, t):
    a, b = (x.astype(np.complex128) for x in (a, b))
    return (t + np.linalg.norm(a.ravel())) * a + np.vdot(a, b).real / 4 * b


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 3), (1,), (7, 11), (3, 2049)])
def test_the_kernels_equal_their_definitions(isa, dtype, shape, rng):
    vectors = [random_array(rng, shape, dtype) for _ in FACTORS]
    exact = np.array(vectors, np.complex128)
    for count in range(1, len(FACTORS) + 1):
        result = combine(*zip(FACTORS[:count], vectors[:count], strict=True))
        assert result.dtype == dtype
        assert_close(result, np.tensordot(FACTORS[:count], exact[:count], 1), tolerance(dtype))
    size = np.linalg.norm(exact[0].ravel())
    assert_close(norm(vectors[0]), size, tolerance(dtype))
    error = inner(*vectors[:2]) - np.vdot(*exact[:2]).real
    assert abs(error) <= tolerance(dtype) * size * np.linalg.norm(exact[1].ravel())


def test_every_backend_gives_the_same_values(backend, rng):
    a, b = random_array(rng, (2, 5, 7))
    assert_close(backend.run(everything, a, b, np.float32(0.3)), expected_of(a, b, 0.3))


@pytest.mark.parametrize("modulus", [1e-30, 1e30])
def test_sums_are_right_for_extreme_moduli(backend, modulus, rng):
    unit = random_array(rng, (3000,))
    unit[:1100] = 0
    x, size = unit * np.float32(modulus), np.linalg.norm(unit)
    assert_close(backend.run(norm, x), modulus * size)
    assert_close(backend.run(lambda x: inner(x, x, 1 / modulus), x), size**2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_norm_passes_on_what_is_not_finite(isa, dtype, value):
    x = np.zeros(5000, dtype)
    x[2500] = value
    np.testing.assert_equal(norm(x), value)


def test_results_do_not_depend_on_the_thread_count(rng):
    a, b = random_array(rng, (2, 300_001))
    before, results = bartorch.get_num_threads(), []
    try:
        for threads in (1, 2, 5):
            bartorch.set_num_threads(threads)
            results.append(everything(a, b, 0.3).tobytes())
    finally:
        bartorch.set_num_threads(before)
    assert len(set(results)) == 1


def test_real_and_complex_vectors_combine(backend):
    result = backend.run(lambda a, b: combine((2.0, a), (1.0, b)), [1.0], [1j])
    assert_close(result, [2 + 1j])


def test_derivatives_match_finite_differences(framework, rng):
    arrays = [*random_array(rng, (2, 3, 4), np.complex128), np.array(0.3)]
    assert_derivatives_match(framework, everything, arrays, rng)


def test_the_norm_has_gradient_zero_at_zero(framework):
    assert not framework.run(framework.grad(norm), np.zeros(3, np.complex64)).any()


def test_vmap_gives_each_item_its_own_sums_and_factors(framework, rng):
    a, b, t = random_array(rng, (2, 5)), random_array(rng, (5,)), np.float32([1, 2, 3])
    nested = framework.vmap(framework.vmap(everything, (None, None, 0)), (0, None, None))
    expected = [[expected_of(item, b, factor) for factor in t] for item in a]
    assert_close(framework.run(nested, a, b, t), expected)


@pytest.mark.parametrize(
    ("kernel", "setting", "out", "operands"),
    [
        ("combine", 0, (3,), []),
        ("combine", 5, (3,), [np.ones(3)] * 5 + [1.0] * 5),
        ("combine", 1, (3,), [np.ones(3)]),
        ("combine", 1, (3,), [np.ones(2), 1.0]),
        ("combine", 1, (3,), [np.ones(3), np.ones(2)]),
        ("combine", 1, (3,), [np.ones(3), np.ones((3, 1))]),
        ("combine", 1, (3,), [np.ones(3), np.ones(3, np.float32)]),
        ("inner", 1, (), [np.ones(3), np.ones(2), 1.0]),
        ("inner", 1, (), [np.ones(3), np.ones(3), np.ones(3)]),
        ("norm", 2, (), [np.ones(3)]),
        ("norm", -1, (), [np.ones(3)]),
        ("norm", 1, (4,), [np.ones((3, 2))]),
        ("norm", 1, (), [np.ones(3, np.float32)]),
    ],
)
def test_the_kernels_check_their_own_arguments(kernel, setting, out, operands):
    with pytest.raises(ValueError, match=r"range|missing|match|broadcast|axes|dtype"):
        _native.core.run(kernel, (setting,), np.empty(out), *operands)
