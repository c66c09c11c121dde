import numpy as np
import pytest

import bartorch
from bartorch._backends import backend_named
from bartorch._ops.shrink import Shrink
from bartorch._ops.wavelet import FAMILIES, Lifting, WaveletShrink, transform_pair

from support import DTYPES, assert_close, random_array, tolerance

NUMPY = backend_named("numpy")
LAYOUTS = [
    ((2,), (-1,)),
    ((4301,), (-1,)),
    ((3, 5), (-2, -1)),
    ((3, 67, 45), (-2, -1)),
    ((70, 3), (-2,)),
    ((33, 40, 2), (-3, -2)),
    ((35, 8), (-2,)),
    ((37, 50), (-2,)),
    ((34, 9, 41), (-3, -2, -1)),
    ((66, 2, 3, 31), (-4, -2, -1)),
    ((2, 33, 2, 2, 5), (-5, -4, -2)),
]


def pair_for(family, shape, axes):
    return transform_pair(family, axes, tuple(shape[axis] for axis in axes))


def by_formula(primitive, x, *others):
    return NUMPY.apply_formula(primitive, (x.astype(np.result_type(x, np.float64)), *others))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("shape", "axes"), LAYOUTS)
def test_the_transforms_and_their_adjoints_equal_the_formulas(isa, family, shape, axes, rng):
    analysis, synthesis = pair_for(family, shape, axes)
    for dtype in DTYPES:
        shift = rng.integers(-70, 70, len(axes), np.int32)
        x, coefficients = (random_array(rng, s, dtype) for s in (shape, analysis.shape_for(shape)))
        for primitive, operand in [
            (analysis, x),
            (synthesis.adjoint(), x),
            (synthesis, coefficients),
            (analysis.adjoint(), coefficients),
        ]:
            expected = by_formula(primitive, operand, shift)
            assert_close(primitive(operand, shift), expected, tolerance(dtype))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("shape", "axes", "joint_axes", "threshold_shape"),
    [
        ((3, 67, 45), (-2, -1), (), (3,)),
        ((3, 40, 33), (-2, -1), (-3,), ()),
        ((3, 2, 40, 33, 3), (-3, -2), (-1, -4), (3, 1)),
        ((3, 70, 5), (-2,), (), (1, 1, 5)),
        ((3, 70, 50), (-2,), (), ()),
    ],
)
def test_the_fused_threshold_equals_its_three_steps(
    isa, family, dtype, shape, axes, joint_axes, threshold_shape, rng
):
    (analysis, synthesis), shrink = pair_for(family, shape, axes), Shrink(joint_axes)
    x, t = random_array(rng, shape, dtype), rng.uniform(0.5, 1.5, threshold_shape)
    shift = rng.integers(0, 50, (3, len(axes)) if -len(shape) not in joint_axes else len(axes))
    shift = shift.astype(np.int32)

    shrunk = NUMPY.apply_formula(shrink, (by_formula(analysis, x, shift), t))
    result = WaveletShrink(analysis, shrink, synthesis)(x, t.astype(x.real.dtype), shift)
    assert_close(result, by_formula(synthesis, shrunk, shift), tolerance(dtype))


@pytest.mark.parametrize("inverse", [False, True])
@pytest.mark.parametrize(("shape", "axes"), LAYOUTS)
def test_lifting_equals_its_formula(isa, inverse, shape, axes, rng):
    for dtype in DTYPES:
        lifting, x = Lifting(axes, inverse), random_array(rng, shape, dtype)
        assert_close(lifting(x), by_formula(lifting, x), tolerance(dtype))


@pytest.mark.parametrize("shape", [(200_001,), (301, 299), (3, 150, 201)])
def test_no_bit_depends_on_the_thread_count(shape, rng):
    axes = (-2, -1)[-len(shape) :]
    analysis, synthesis = pair_for("dau2", shape, axes)
    x, shift = random_array(rng, shape), (5, 12)[: len(axes)]
    threads, results = bartorch.get_num_threads(), []
    try:
        for count in (1, 2, 5):
            bartorch.set_num_threads(count)
            shrunk = WaveletShrink(analysis, Shrink(), synthesis)(x, 0.7, shift)
            results.append(analysis.adjoint()(analysis(shrunk, shift), shift))
    finally:
        bartorch.set_num_threads(threads)
    assert all(np.array_equal(results[0], other) for other in results[1:])
