"""The kernels of the terms' transforms and of the top-k threshold against their formulas."""

import numpy as np
import pytest

import bartorch
from bartorch import _native
from bartorch._backends import backend_named
from bartorch._ops.differences import gradient, gradient_gram, symmetrized_gradient
from bartorch._ops.imaginary import ZeroRealPart
from bartorch._ops.laplace import LaplaceStencil
from bartorch._ops.largest import KeepLargest

from support import DTYPES, assert_close, random_array, tolerance

# Rows shorter than a vector and longer than a tile, wide and narrow edges, and axes of 1 and 2.
LAYOUTS = [
    ((1, 1), (-1, -2)),
    ((2, 2), (-1, -2)),
    ((5, 1), (-1, -2)),
    ((37, 131), (-1, -2)),
    ((3, 4099), (-1, -2)),
    ((1500, 3), (-1, -2)),
    ((41, 29, 3), (-2, -3)),
    ((6, 7, 53), (-2, -3)),
    ((9, 4, 70), (-1, -3)),
    ((5000,), (-1,)),
    ((4, 2100), (-2,)),
    ((11, 3, 2, 67), (-1, -2, -3, -4)),
]


def by_formula(primitive, *operands):
    return backend_named("numpy").apply_formula(primitive, operands)


def difference_sums(shape, axes):
    scales = (1.0, 0.3, 2.0, 0.0)[: len(axes)]
    for build in (gradient, gradient_gram, symmetrized_gradient):
        forward = build(len(shape), axes, scales)
        yield from (forward, forward.adjoint())


@pytest.mark.parametrize(("shape", "axes"), LAYOUTS, ids=str)
def test_difference_kernel_matches_its_formula(isa, shape, axes, rng):
    for dtype in DTYPES:
        for primitive in difference_sums(shape, axes):
            x = random_array(rng, (2, *primitive.sources, *shape), dtype)
            assert_close(primitive(x), by_formula(primitive, x), tolerance(dtype) / 10)


@pytest.mark.parametrize(("shape", "axes"), [row for row in LAYOUTS if len(row[1]) == 2], ids=str)
def test_laplace_kernel_matches_its_formula(isa, shape, axes, rng):
    for dtype in DTYPES:
        x, stencil = random_array(rng, (2, *shape), dtype), LaplaceStencil(axes)
        assert_close(stencil(x), by_formula(stencil, x), tolerance(dtype) / 10)


@pytest.mark.parametrize("dtype", DTYPES)
def test_imaginary_part_kernel_matches_its_formula(isa, dtype, rng):
    x = random_array(rng, (7, 19), dtype)
    np.testing.assert_array_equal(ZeroRealPart()(x), by_formula(ZeroRealPart(), x))


@pytest.mark.parametrize(
    ("shape", "axes", "joint_axes"),
    [
        ((7,), (-1,), ()),
        ((61, 67), (-2, -1), ()),
        ((3, 20, 21), (-1, -2), ()),
        ((20, 21, 3), (-3, -2), ()),
        ((3, 20, 21), (-2, -1), (-3,)),
        ((20, 2, 21, 5), (-4, -2), (-1,)),
        ((4, 1, 6), (-2,), (-3,)),
    ],
    ids=str,
)
@pytest.mark.parametrize("tied", [False, True])
def test_top_k_kernel_matches_its_formula(isa, shape, axes, joint_axes, tied, rng):
    groups = np.prod([shape[axis] for axis in axes])
    for dtype in DTYPES:
        v, x = (random_array(rng, shape, dtype) for _ in range(2))
        x = np.round(x) if tied else x
        for count in (0, 1, groups // 3, groups - 1, groups):
            keep = KeepLargest(axes, joint_axes, int(count))
            np.testing.assert_array_equal(keep(v, x), by_formula(keep, v, x))


def test_results_do_not_depend_on_the_thread_count(rng):
    x = random_array(rng, (5, 301, 403))
    calls = [
        lambda: gradient(3, (-1, -2, -3), (1.0, 0.3, 2.0))(x),
        lambda: LaplaceStencil((-2, -1))(x),
        lambda: KeepLargest((-2, -1), (), 1000)(x, x),
    ]
    before = bartorch.get_num_threads()
    try:
        results = []
        for threads in (1, 3):
            bartorch.set_num_threads(threads)
            results.append([call() for call in calls])
    finally:
        bartorch.set_num_threads(before)

    for alone, threaded in zip(*results, strict=True):
        np.testing.assert_array_equal(alone, threaded)


@pytest.mark.parametrize(
    ("kernel", "settings", "message"),
    [
        ("difference_sum", (3, 1, 1, 1, -1, 0), "rank is out of range"),
        ("difference_sum", (2, 1, 2, 1, -1, 0), "components do not match"),
        ("difference_sum", (2, 1, 1, 1, -1, 1, 0, 1, 0, 1, 1.0), "component is out of range"),
        ("difference_sum", (2, 1, 1, 1, -1, 1, 0, 0, 0, 2, 1.0), "step is out of range"),
        ("laplace", (1, -1), "two axes"),
        ("keep_largest", (1, -1, 0, 5), "count is out of range"),
        ("keep_largest", (1, -1, 1, -1, 1), "both ranked and joint"),
    ],
)
def test_kernels_refuse_settings_that_do_not_fit_the_arrays(kernel, settings, message):
    x = np.ones((3, 4))
    with pytest.raises(ValueError, match=message):
        _native.core.run(kernel, settings, np.empty_like(x), x, x)
