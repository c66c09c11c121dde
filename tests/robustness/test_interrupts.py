"""Ctrl-C."""

import itertools

import jax
import numpy as np
import pytest
import scipy.sparse.linalg

from bartorch import linop, optim, priors
from bartorch._backends.jax.legs import run_in_legs

from support.process import run_script

# The signal comes from another process, as a terminal's does, and so needs no free interpreter.
INTERRUPTED = """
    import logging, subprocess

    logging.disable(logging.ERROR)  # JAX logs the exception that ends a callback
    signal.signal(signal.SIGINT, signal.default_int_handler)
    rng = np.random.default_rng(0)
    maps = xp.asarray(rng.standard_normal((4, 64, 64)).astype(np.complex64))
    traj = xp.asarray(rng.uniform(-32, 32, (100, 64, 2)).astype(np.float32))
    wavelet, grid = priors.Wavelet((-2, -1), 0.5), linop.CartesianSense(maps, (64, 64))

    def check(term, A):
        y = A(maps[0])
        expected = optim.FISTA(term, maxiter=2)(y, A)
        with subprocess.Popen(f"sleep 2; kill -INT {os.getpid()}", shell=True):
            try:
                optim.FISTA(term, maxiter=10**8)(y, A)
            except KeyboardInterrupt:
                print(np.allclose(optim.FISTA(term, maxiter=2)(y, A), expected, atol=1e-5))
"""
PROBLEMS = {
    "on a grid": "wavelet, grid",
    "along a trajectory": "wavelet, linop.NoncartesianSense(maps, (64, 64), traj)",
    "with a NumPy denoiser": "priors.ImplicitPrior(np.tanh, backend='numpy'), grid",
}


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("library", ["numpy", "torch", "jax.numpy"])
def test_ctrl_c_ends_a_solve_that_would_take_hours(library, problem):
    printed = run_script(f"import {library} as xp", INTERRUPTED, f"check({PROBLEMS[problem]})")
    assert printed == "True\n"


def solve_with_a_denoiser_that_raises(error, y):
    calls = itertools.count()

    def denoiser(x):
        if next(calls) == 5:
            raise error
        return x

    term = priors.ImplicitPrior(denoiser, backend="numpy")
    optim.FISTA(term, maxiter=10)(y, linop.Identity((4,)))


def test_ctrl_c_inside_a_denoiser_is_a_keyboard_interrupt(backend):
    with pytest.raises(KeyboardInterrupt):
        solve_with_a_denoiser_that_raises(KeyboardInterrupt, backend.asarray(np.ones(4)))


def test_another_error_inside_a_denoiser_keeps_its_message(backend):
    with pytest.raises(Exception, match="no KeyboardInterrupt"):
        solve_with_a_denoiser_that_raises(
            ValueError("no KeyboardInterrupt"), backend.asarray(np.ones(4))
        )


def test_ctrl_c_inside_an_operator_is_a_keyboard_interrupt_from_its_norm_too(backend):
    def interrupted(x):
        raise KeyboardInterrupt

    matrix = scipy.sparse.linalg.LinearOperator((4, 4), interrupted, interrupted, dtype=float)
    with pytest.raises(KeyboardInterrupt):
        linop.aslinearoperator(matrix).opnorm(backend.asarray(np.ones(4)))


def test_a_large_jax_solve_estimates_its_step_in_legs_too(monkeypatch):
    lengths = []

    def counted(step, carry, rounds, *others):
        lengths.append(rounds)
        return run_in_legs(step, carry, rounds, *others)

    monkeypatch.setattr("bartorch._backends.jax.run_in_legs", counted)
    monkeypatch.setattr(linop.Identity, "norm_bound", lambda self: None)
    y = jax.numpy.ones((401, 400))

    x = optim.IST(maxiter=7)(y, linop.Identity(y.shape))

    assert lengths == [29, 7]
    np.testing.assert_allclose(x, y, rtol=1e-6)
