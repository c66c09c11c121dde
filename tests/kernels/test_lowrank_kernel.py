import numpy as np
import pytest

import bartorch
from bartorch import _native
from bartorch._backends import backend_of
from bartorch._ops.lowrank.threshold import BlockShrink, BlockShrinkSlope, BlockShrinkTangent

from support import DTYPES, assert_close, random_array, tolerance
from support.lowrank import shrink_matrix

# shape, axes, edges, joint axes
LAYOUTS = [
    ((4, 24, 40), (-2, -1), (8, 8), (-3,)),
    ((13, 19, 29), (-2, -1), (4, 5), (-3,)),
    ((19, 29, 3), (-3, -2), (5, 7), (-1,)),
    ((3, 11, 13, 2), (-3, -2), (4, 4), (-4,)),
    ((9, 2, 10, 3), (-4, -2), (4, 3), (-3, -1)),
    ((2, 3, 7, 6, 9), (-3, -2, -1), (3, 2, 4), (-4,)),
    ((2, 40, 7, 5, 1), (-3, -2, -1), (3, 2, 1), (-4,)),
    ((5, 300), (-1,), (35,), (-2,)),
    ((30, 9), (-2,), (4,), ()),
    ((6, 5, 7), (-2, -1), (1, 7), (-3,)),
]


def shrink_stack(matrices, t, primitive=BlockShrink):
    """Each matrix as one block, with a threshold of its own."""
    t = np.asarray(t, matrices.real.dtype)
    return primitive((-2,), matrices.shape[-2:-1], (-1,), False)(matrices, t, (0,))


def with_singular_values(rng, rows, values, dtype):
    u, v = (
        np.linalg.qr(random_array(rng, (n, len(values)), np.result_type(dtype, float)))[0]
        for n in (rows, len(values))
    )
    return ((u * values) @ v.conj().T).astype(dtype)


def hard_matrices(rng, rows, n, dtype):
    """Matrices whose largest singular value is 1, and one of zeros."""
    spectra = [
        np.ones(n),
        np.zeros(n),
        np.arange(n) < 1,
        np.arange(n) < n // 2,
        np.logspace(0, -6, n),
        np.logspace(0, -20, n),
        np.where(np.arange(n) < 1, 1, 1e-6),
        np.where(np.arange(n) % 2, 1, 0.3),
        1 - 1e-6 * np.arange(n),
        np.linspace(1, 0.1, n),
    ]
    noise = random_array(rng, (rows, n), dtype)
    patterns = [
        np.ones((rows, n)),
        np.eye(rows, n),
        np.eye(rows, n, 1),
        np.eye(rows, n) * 1e-4 + np.eye(rows, n, 1),
        np.eye(rows, n) * np.logspace(-12, 0, n),
        noise * np.logspace(-30, 0, n),
        noise * (np.arange(n) % 3 == 1),
        noise * (rng.random((rows, n)) < 0.1),
    ]
    spectral = [with_singular_values(rng, rows, values, dtype) for values in spectra]
    return np.stack([a / (np.linalg.norm(a, 2) or 1) for a in spectral + patterns]).astype(dtype)


@pytest.fixture
def threads():
    before = bartorch.get_num_threads()
    yield bartorch.set_num_threads
    bartorch.set_num_threads(before)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("overlapping", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_kernels_equal_their_formulas(layout, overlapping, dtype, isa, rng):
    shape, axes, edges, joint = layout
    if overlapping:
        edges = tuple(min(edge, 3) for edge in edges)
    x, v = random_array(rng, (2, *shape), dtype), random_array(rng, (2, *shape), dtype)
    tiling = axes, edges, joint, overlapping
    level = sum(np.sqrt(BlockShrink(*tiling).matrix_shape(shape)))
    t = (level * np.array([0.3, 0.7])).astype(x.real.dtype)
    shift = rng.integers(-20, 20, (2, len(axes)), np.int32)

    for primitive, arrays, slack in [
        (BlockShrink(*tiling), [x], 1),
        (BlockShrinkSlope(*tiling), [x], 1),
        (BlockShrinkTangent(*tiling), [v, x], 3),
    ]:
        operands = [a.astype(np.result_type(a, float)) for a in (*arrays, t)]
        expected = backend_of(x).apply_formula(primitive, [*operands, shift])
        assert primitive.kernel_suits(*arrays, t, shift)
        assert_close(primitive(*arrays, t, shift), expected, slack * tolerance(dtype))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("rows", "n"), [(2, 2), (64, 4), (64, 12), (16, 15), (70, 32), (64, 64)])
def test_hard_spectra_match_a_double_precision_svd(rows, n, dtype, isa, rng):
    matrices = hard_matrices(rng, rows, n, dtype)
    u, values, vh = np.linalg.svd(matrices.astype(np.result_type(dtype, float)), False)
    for t in (0, 2e-6, 3e-4, 0.2):
        expected = (u * np.maximum(values - t, 0)[:, None]) @ vh
        for result, exact in zip(shrink_stack(matrices, t), expected, strict=True):
            assert_close(result, exact, tolerance(dtype))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("rows", "n"), [(20, 12), (64, 12), (3000, 16)])
def test_the_formula_matches_a_double_precision_svd_on_hard_spectra(rows, n, dtype, rng):
    matrices = hard_matrices(rng, rows, n, dtype)
    u, values, vh = np.linalg.svd(matrices.astype(np.result_type(dtype, float)), False)
    shrink = BlockShrink((-2,), (rows,), (-1,), False)
    for t in (0.0, 1e-9, 2e-6, 3e-4, 0.2):
        expected = (u * np.maximum(values - t, 0)[:, None]) @ vh
        results = backend_of(matrices).apply_formula(shrink, [matrices, t, (0,)])
        for result, exact in zip(results, expected, strict=True):
            assert_close(result, exact, tolerance(dtype))


@pytest.mark.parametrize("scale", [1e-30, 1e-19, 1e19, 1e30])
def test_extreme_moduli_keep_their_accuracy(scale, isa, rng):
    matrices, v = hard_matrices(rng, 20, 6, np.complex64), random_array(rng, (18, 20, 6))
    scaled, t = matrices * np.float32(scale), np.float32(0.2)
    tangent = BlockShrinkTangent((-2,), (20,), (-1,), False)

    assert_close(shrink_stack(scaled, t * scale), [scale * shrink_matrix(a, t) for a in matrices])
    assert_close(
        shrink_stack(scaled, t * scale, BlockShrinkSlope),
        shrink_stack(matrices, t, BlockShrinkSlope),
    )
    assert_close(tangent(v, scaled, float(t * scale), (0,)), tangent(v, matrices, float(t), (0,)))


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("primitive", [BlockShrink, BlockShrinkSlope])
@pytest.mark.parametrize(("rows", "n"), [(30, 7), (12, 11)])
def test_a_block_does_not_depend_on_its_neighbours(rows, n, primitive, dtype, isa, rng):
    matrices = hard_matrices(rng, rows, n, dtype)
    t = rng.choice([0, 1e-3, 0.4, 1, 5], len(matrices))
    matrices[3, 1, 2], matrices[8, 0, 0], t[11], t[14] = np.nan, np.inf, -1, np.nan

    results = shrink_stack(matrices, t, primitive)

    assert np.flatnonzero(np.isnan(results).any((1, 2))).tolist() == [3, 8, 11, 14]
    assert np.isnan(results[[3, 8, 11, 14]]).all()
    for a, threshold, result in zip(matrices, t, results, strict=True):
        np.testing.assert_array_equal(shrink_stack(a, threshold, primitive), result)


@pytest.mark.parametrize("overlapping", [False, True])
def test_the_result_does_not_depend_on_the_thread_count(overlapping, threads, rng):
    x, shrink = random_array(rng, (6, 70, 90)), BlockShrink((-2, -1), (4, 4), (-3,), overlapping)
    results = []
    for count in (1, 2, 5):
        threads(count)
        results.append(shrink(x, 4.0, (1, 3)))
    assert all(np.array_equal(result, results[0]) for result in results)


@pytest.mark.parametrize(
    ("tiling", "t", "shift", "message"),
    [
        (((-1,), (0,), (-2,)), 1.0, (0,), "an edge must be"),
        (((-1,), (9,), (-2,)), 1.0, (0,), "an edge must be"),
        (((-1,), (2, 2), ()), 1.0, (0,), "needs an edge"),
        (((), (), ()), 1.0, (0,), "must ascend"),
        (((-1, -2), (2, 2), ()), 1.0, (0, 0), "must ascend"),
        (((-1,), (2,), (-1,)), 1.0, (0,), "both tiled and joint"),
        (((-3,), (2,), ()), 1.0, (0,), "out of range"),
        (((-1,), (2,), ()), 1.0, (0, 0), "int32 shift"),
        (((-1,), (2,), ()), 1.0, np.zeros(1, np.float32), "int32 shift"),
        (((-1,), (2,), ()), np.ones(1), (0,), "wrong dtype"),
        (((-1,), (2,), ()), np.ones(4, np.float32), (0,), "does not broadcast"),
        (((-1,), (2,), (-2,)), np.ones(3, np.float32), (0,), "constant within"),
    ],
)
def test_the_kernel_refuses_arguments_that_do_not_fit(tiling, t, shift, message):
    x = np.ones((3, 8), np.float32)
    settings = BlockShrink(*tiling, False).settings
    with pytest.raises(ValueError, match=message):
        _native.core.run("block_shrink", settings, np.empty_like(x), x, t, shift)
