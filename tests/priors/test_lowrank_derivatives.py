import numpy as np
import pytest

from bartorch._ops.lowrank.threshold import BlockShrinkSlope, BlockShrinkTangent
from bartorch.priors import LocallyLowRank

from support import assert_close, assert_derivatives_match, random_array
from support.backends import only_on
from support.lowrank import noise_level, shrink_matrix

PLANE = (-2, -1)
# Eager JAX takes the same rules as jitted JAX, and compiles each operation by itself.
compiled = only_on("framework", "torch", "jit")


def prox_of(**options):
    def prox(x, weight):
        return LocallyLowRank(PLANE, weight, **options).differentiable().prox(x, iteration=0)

    return prox


@pytest.mark.parametrize(
    ("shape", "dtype", "options"),
    [
        ((3, 8, 8), np.complex128, {"block": 4}),
        ((3, 7, 5), np.complex128, {"block": (3, 4)}),
        ((9, 5, 4), np.float64, {"block": 2}),
        ((2, 5, 7), np.complex128, {"block": 3, "overlapping": True}),
        ((30, 20, 20), np.complex128, {"block": None}),
    ],
)
@compiled
def test_derivatives_match_finite_differences(framework, shape, dtype, options, rng):
    arrays = [random_array(rng, shape, dtype), np.array(0.7)]
    assert_derivatives_match(framework, prox_of(**options), arrays, rng)


@compiled
def test_each_batch_item_has_its_own_derivative_in_the_weight(framework, rng):
    arrays = [random_array(rng, (3, 2, 5, 6), np.complex128), np.reshape([0.3, 0.7], (2, 1, 1))]
    assert_derivatives_match(framework, prox_of(joint_axes=0, block=3), arrays, rng)


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        (2 * np.eye(2), np.ones((2, 2))),
        (np.diag([3.0, 0, 0]), [[1, 2 / 3, 2 / 3], [2 / 3, 0, 0], [2 / 3, 0, 0]]),
        (np.zeros((2, 2)), np.zeros((2, 2))),
    ],
)
def test_the_gradient_is_finite_at_repeated_and_zero_singular_values(framework, matrix, expected):
    term = LocallyLowRank(-1, 1 / noise_level(len(matrix), len(matrix), 1)).differentiable()
    gradient = framework.run(framework.grad(lambda x: term.prox(x).sum()), matrix)
    assert_close(gradient, expected, 1e-11)


@pytest.mark.parametrize("t", [0.0, 1.0])
@pytest.mark.parametrize("values", [(2, 2, 2), (3, 0, 0), (0, 0, 0), (3, 3, 0.5)])
def test_formulas_and_kernels_are_exact_at_degenerate_blocks(backend, values, t, rng):
    u, v = (np.linalg.qr(random_array(rng, (n, 3), np.complex128))[0] for n in (5, 3))
    a, direction = (u * values) @ v, random_array(rng, (5, 3), np.complex128)
    tiling, step = ((-2,), (5,), (-1,), False), 1e-6
    ahead, behind = (shrink_matrix(a + h * direction, t) for h in (step, -step))

    tangent = backend.run(lambda v, a: BlockShrinkTangent(*tiling)(v, a, t, (0,)), direction, a)
    slope = backend.run(lambda a: BlockShrinkSlope(*tiling)(a, t, (0,)), a)

    assert_close(tangent, (ahead - behind) / (2 * step), 1e-8)
    assert_close(slope, -(u * (np.array(values) > t)) @ v, 1e-11)


@compiled
def test_second_derivatives_match_finite_differences(framework, rng):
    x, probe = (random_array(rng, (2, 4, 3), np.complex128) for _ in range(2))

    def gradient(x, probe):
        return framework.grad(lambda x: (probe * prox_of(block=2)(x, 0.3)).real.sum())(x)

    assert_derivatives_match(framework, gradient, [x, probe], rng)


def test_a_gradient_is_refused_by_default(framework):
    term = LocallyLowRank(PLANE, 0.1, randshift=False)
    with pytest.raises(ValueError, match="no backward pass"):
        framework.run(framework.grad(lambda x: term.prox(x).sum()), np.ones((2, 4, 4)))


@pytest.mark.parametrize("overlapping", [False, True])
@compiled
def test_the_value_has_the_derivatives_of_finite_differences(framework, overlapping, rng):
    def value(x, weight):
        return LocallyLowRank(PLANE, weight, block=3, overlapping=overlapping)(x)

    arrays = [random_array(rng, (2, 5, 6), np.complex128), np.array(0.7)]
    assert_derivatives_match(framework, value, arrays, rng)


@pytest.mark.parametrize("values", [(2.0, 2, 2), (3.0, 0, 0), (0.0, 0, 0)])
def test_the_value_has_the_least_subgradient_at_a_degenerate_block(framework, values):
    term = LocallyLowRank(-1, 1 / noise_level(3, 3, 1))
    assert_close(framework.run(framework.grad(term), np.diag(values)), np.diag(np.sign(values)))
