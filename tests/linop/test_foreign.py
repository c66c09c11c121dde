"""Users' own functions, and other libraries' operators."""

import jax
import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
import torch

from bartorch import optim
from bartorch.linop import (
    CartesianSense,
    Diagonal,
    Identity,
    LinearOperator,
    NoncartesianSense,
    aslinearoperator,
    dot_test,
)

from support import assert_close, assert_derivatives_match, random_array
from support.backends import BACKENDS

MATRIX = random_array(np.random.default_rng(1), (7, 4), np.complex128)


def in_library(name, *, adjoint=True):
    matrix = BACKENDS[name].asarray(MATRIX)

    def forward(x):
        assert BACKENDS[name].owns(x)
        return matrix @ x

    backward = (lambda y: matrix.conj().T @ y) if adjoint else None
    return LinearOperator.from_callbacks((7,), (4,), forward, backward, backend=name)


@pytest.mark.parametrize(("library", "adjoint"), [("numpy", True), ("torch", False)])
def test_functions_of_one_library_serve_a_solve_in_any(backend, library, adjoint, rng):
    A, y = in_library(library, adjoint=adjoint), random_array(rng, (7,), np.complex128)

    result = backend.run(lambda y: optim.cg(y, A, maxiter=4), y)

    assert_close(result, np.linalg.lstsq(MATRIX, y)[0], 1e-9)


def test_jax_functions_serve_numpy_arrays(rng):
    y = random_array(rng, (7,), np.complex128)

    assert_close(in_library("jax", adjoint=False).adjoint(y), MATRIX.conj().T @ y, 1e-12)


def test_numpy_functions_have_derivatives_and_batches(framework, rng):
    A, batch = in_library("numpy"), random_array(rng, (4, 3), np.complex128)

    assert_derivatives_match(framework, A.normal, [batch[:, 0]], rng)
    assert_close(framework.run(framework.vmap(A, 1), batch), (MATRIX @ batch).T, 1e-12)


@pytest.mark.parametrize("matrix", [MATRIX, MATRIX.real], ids=["complex", "real"])
def test_a_real_input_becomes_complex_only_where_the_result_is(backend, matrix, rng):
    x = random_array(rng, (4,), np.float32)

    result = backend.run(aslinearoperator(matrix), x)

    assert result.dtype == (np.complex64 if matrix is MATRIX else np.float32)
    assert_close(result, matrix @ x)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_an_adjoint_left_out_is_derived_and_stays_differentiable(framework, dtype, rng):
    gains, y = random_array(rng, (5,), np.complex128), random_array(rng, (3,), dtype)

    def adjoint(gains, y):
        return LinearOperator.from_callbacks((3,), (5,), lambda x: (gains * x)[1:4]).adjoint(y)

    assert_close(framework.run(adjoint, gains, y), gains.conj() * np.pad(y, 1), 1e-12)
    assert_derivatives_match(framework, adjoint, [gains, y], rng)


def test_a_given_normal_function_is_the_one_used():
    A = LinearOperator.from_callbacks((2,), (2,), np.flip, np.flip, lambda x: 5 * x)

    assert_close(A.normal([1.0, 2.0]), [5, 10])


def fft_with(adjoint, normal=None, size=1 << 16):
    return LinearOperator.from_callbacks((size,), (size,), np.fft.fft, adjoint, normal)


def true_adjoint(y):
    return np.fft.ifft(y, norm="forward")


def test_the_dot_test_passes_a_true_adjoint():
    assert 0 < dot_test(fft_with(true_adjoint)) < 1e-5


@pytest.mark.parametrize(
    "adjoint",
    [
        np.fft.ifft,
        np.fft.fft,
        lambda y: 1.001 * true_adjoint(y),
        lambda y: np.roll(true_adjoint(y), 1),
        lambda y: true_adjoint(y) * (np.arange(y.size) > 0),  # one element in 65,536
        lambda y: y * np.nan,
        np.zeros_like,
    ],
)
def test_the_dot_test_catches_a_wrong_adjoint(adjoint):
    with pytest.raises(ValueError, match="the adjoint is wrong"):
        dot_test(fft_with(adjoint))


def test_the_dot_test_catches_a_wrong_normal_operator():
    with pytest.raises(ValueError, match="the normal operator is wrong"):
        dot_test(fft_with(true_adjoint, np.copy))


@pytest.mark.parametrize(
    "wrap", [np.asarray, scipy.sparse.csr_array, scipy.sparse.linalg.aslinearoperator]
)
def test_scipy_operators_take_images(wrap, rng):
    A, x = aslinearoperator(wrap(MATRIX), ishape=(2, 2)), random_array(rng, (2, 2))

    assert_close(A(torch.from_numpy(x)), MATRIX @ x.ravel())
    dot_test(A)


def test_a_sigpy_sense_operator_is_ours(rng):
    import sigpy.mri

    maps, mask = random_array(rng, (3, 6, 7)), (rng.random((6, 7)) < 0.6).astype(np.float32)
    theirs = aslinearoperator(sigpy.mri.linop.Sense(maps, weights=mask))
    ours, y = CartesianSense(maps, (6, 7), mask), random_array(rng, (3, 6, 7))

    solve = jax.jit(lambda y: optim.cg(y, theirs, 0.1, maxiter=5))

    assert_close(solve(y), optim.cg(y, ours, 0.1, maxiter=5))
    assert_close(theirs(y[0].real), ours(y[0].real))


def test_an_mri_nufft_operator_is_ours_up_to_its_scale(rng):
    import mrinufft

    maps, y = random_array(rng, (3, 8, 8)), random_array(rng, (3, 5, 20))
    samples = rng.uniform(-0.5, 0.5, (5, 20, 2)).astype(np.float32)
    build = mrinufft.get_operator("finufft")
    op = build(2 * np.pi * samples.reshape(-1, 2), (8, 8), n_coils=3, smaps=maps, eps=1e-5)
    theirs = (op.norm_factor / 8) * aslinearoperator(op, oshape=y.shape)
    ours = NoncartesianSense(maps, (8, 8), 8 * samples[..., ::-1])

    solve = jax.jit(lambda y: optim.cg(y, theirs, 0.1, maxiter=5))

    assert_close(solve(y), optim.cg(y, ours, 0.1, maxiter=5), 1e-4)
    op.density = np.ones(100, np.float32)
    with pytest.raises(ValueError, match="density=False"):
        aslinearoperator(op)


def test_one_of_our_operators_passes_through():
    A = Identity((2,))

    assert aslinearoperator(A) is A


def callbacks(forward=np.copy, **options):
    return LinearOperator.from_callbacks((2,), (2,), forward, **options)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: callbacks(forward=3), TypeError, "forward must be a function"),
        (lambda: callbacks(backend="cupy"), ValueError, "must be one of"),
        (lambda: callbacks().adjoint([1, 2]), TypeError, "cannot derive an adjoint"),
        (lambda: callbacks(np.diag)([1, 2]), ValueError, r"forward has shape \(2, 2\)"),
        (lambda: callbacks(print)([1, 2]), TypeError, "must return an array"),
        (lambda: callbacks(np.asarray)(torch.ones(2)), TypeError, "pass backend='numpy'"),
        (lambda: aslinearoperator(MATRIX, ishape=(5,)), ValueError, "must have the size"),
        (lambda: aslinearoperator(torch.ones(2, 2)), TypeError, "use MultiplySum"),
        (lambda: aslinearoperator(np.fft.fft), TypeError, "from_callbacks"),
        (lambda: aslinearoperator(Diagonal(1, (4,)), (2, 2)), ValueError, "keeps its shapes"),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()
