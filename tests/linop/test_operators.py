"""What holds for every operator, and the algebra that joins them."""

import pickle

import jax
import numpy as np
import pytest
import torch

from bartorch.linop import (
    FFT,
    CartesianSense,
    Diagonal,
    Identity,
    LinearOperator,
    MultiplySum,
    NoncartesianSense,
    dot_test,
)

from support import assert_close, assert_derivatives_match, random_array
from support.backends import BACKENDS

SHAPE = (2, 3, 4)
TRAJ = np.random.default_rng(1).uniform(-2, 2, (2, 5, 2)).tolist()

# Each is built from one complex array of SHAPE.
OPERATORS = {
    "Identity": lambda a: Identity(SHAPE),
    "Diagonal": lambda a: Diagonal(a[0, :, :1], SHAPE),
    "FFT": lambda a: FFT(SHAPE, (0, 1)),
    "MultiplySum": lambda a: MultiplySum(a, (2, 1, 4), (5, 1, 3, 1)),
    "CartesianSense": lambda a: CartesianSense(a, SHAPE, a[0, :, :1]),
    "adjoint": lambda a: CartesianSense(a, (3, 4)).H,
    "product": lambda a: FFT(SHAPE, 2) @ CartesianSense(a, (3, 4), a[1, ...]) * (1 - 2j),
    "sum": lambda a: FFT(SHAPE, 1) * a[0, 0, 0] - Diagonal(a, SHAPE) + Identity(SHAPE),
    "subspace": lambda a: (
        CartesianSense(a, SHAPE, a) @ MultiplySum(a[:, :2, :1, None], (2, 1, 3, 4), SHAPE)
    ),
    "callbacks": lambda a: LinearOperator.from_callbacks(
        SHAPE, SHAPE, Diagonal(a, SHAPE), Diagonal(a, SHAPE).H
    ),
}


@pytest.fixture(params=OPERATORS)
def build(request):
    return OPERATORS[request.param]


@pytest.fixture
def array(rng):
    return random_array(rng, SHAPE, np.complex128)


def dense(A):
    basis = np.eye(np.prod(A.ishape), dtype=complex).reshape(-1, *A.ishape)
    return np.stack([A(column).ravel() for column in basis], axis=1)


@pytest.mark.parametrize("name", ["numpy", "torch", "jit", "strict"])
def test_an_operator_is_one_matrix_in_every_library(name, build, array, rng):
    backend, A = BACKENDS[name], build(array)
    x, y = (random_array(rng, shape, np.complex128) for shape in (A.ishape, A.oshape))
    matrix = dense(A)

    def apply_all(array, x, y):
        A = build(array)
        return A(x), A.adjoint(y), A.normal(x)

    results = backend.compile(apply_all)(*map(backend.asarray, (array, x, y)))

    forward = matrix @ x.ravel()
    expected = forward, matrix.conj().T @ y.ravel(), matrix.conj().T @ forward
    for result, values, like in zip(results, expected, (y, x, x), strict=True):
        assert_close(backend.to_numpy(result), values.reshape(like.shape), 1e-12)


def test_the_norm_is_found_from_below_and_bounded_from_above(build, array):
    A = build(array)
    norm, bound = np.linalg.norm(dense(A), 2), A.norm_bound()

    assert 0.98 * norm <= A.opnorm() <= norm * (1 + 1e-6)
    assert bound is None or bound >= norm * (1 - 1e-12)


def test_the_input_decides_the_precision_and_is_not_written(build, array, rng):
    A = build(array)
    x = BACKENDS["numpy"].asarray(random_array(rng, A.ishape))

    assert {A(x).dtype, A.normal(x).dtype, A.gram()(x).dtype} == {x.dtype}
    assert_close(A(x.real), A(x.real + 0j))
    assert dot_test(A, x) < 1e-5


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_extreme_moduli_scale_the_result(scale, rng):
    maps, x = random_array(rng, SHAPE), random_array(rng, (3, 4))
    for A in (CartesianSense(maps, (3, 4), maps[0]), NoncartesianSense(maps, (3, 4), TRAJ)):
        assert_close(A.normal(x * scale) / scale, A.normal(x))
        assert_close(A.adjoint(A(x * scale)) / scale, A.normal(x))


def test_an_empty_batch_gives_an_empty_result(backend):
    def both_ways(maps, x):
        A = CartesianSense(maps, (0, 3, 4)) @ Diagonal(maps[0, ...], (0, 3, 4))
        return A.adjoint(A(x)) + A.normal(x)

    assert backend.run(both_ways, np.ones(SHAPE), np.ones((0, 3, 4))).shape == (0, 3, 4)


def test_an_operator_has_derivatives_in_its_input_and_its_array(build, array, rng):
    def function(array, x):
        A = build(array)
        return A.adjoint(A(x)) + 2 * A.normal(x)

    x = random_array(rng, build(array).ishape, np.complex128)

    assert_derivatives_match(BACKENDS["torch"], function, [array, x], rng)


def test_an_operator_is_a_pytree_that_new_values_do_not_recompile(build, array, rng):
    x, traces = random_array(rng, build(array).ishape, np.complex128), []

    @jax.jit
    def apply(A, x):
        traces.append(A)
        return A(x)

    for values in (array, 2j * array):
        assert_close(apply(build(jax.numpy.asarray(values)), x), build(values)(x), 1e-12)
    assert len(traces) == 1


def test_an_operator_survives_pickling(build, array):
    assert pickle.loads(pickle.dumps(build(array))) == build(array)


def test_the_algebra_is_that_of_matrices(array):
    A, B = FFT(SHAPE, (1, 2)), Diagonal(array, SHAPE)
    a, b = dense(A), dense(B)

    assert_close(dense(A @ B), a @ b, 1e-12)
    assert_close(dense(-A + B * 2j - np.float64(3) * A.H), -a + 2j * b - 3 * a.conj().T, 1e-12)
    assert_close(dense((2j * B).gram()), 4 * b.conj().T @ b, 1e-12)
    assert_close(A @ array, A(array), 0)


def test_multiply_sum_applies_a_temporal_basis(backend, rng):
    basis, x = random_array(rng, (2, 5)), random_array(rng, SHAPE)

    def apply(basis, x):
        return MultiplySum(basis[..., None, None], (2, 1, 3, 4), (5, 3, 4))(x[:, None, ...])

    assert_close(backend.run(apply, basis, x), np.einsum("kt,kyx->tyx", basis, x))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Identity((2,)) @ Identity((3,)), ValueError, r"B gives shape \(3,\)"),
        (lambda: Identity((2,)) - Identity((3,)), ValueError, "must agree"),
        (lambda: Identity((2,)) * Identity((2,)), TypeError, "A @ B"),
        (lambda: np.ones(2) * Identity((2,)), TypeError, "Diagonal"),
        (lambda: torch.ones(2) * Identity((2,)), TypeError, "Diagonal"),
        (lambda: Identity((2,)) + 1, TypeError, "unsupported operand"),
        (lambda: Diagonal(np.ones((2, 3)), (3,)), ValueError, "does not broadcast"),
        (lambda: MultiplySum(np.ones(2), (3,), (1,)), ValueError, "do not broadcast"),
        (lambda: FFT((2, 3), 3), ValueError, "out of range"),
        (lambda: FFT((2, 3), 0).adjoint(np.ones(3)), ValueError, r"y has shape \(3,\)"),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()
