import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bartorch import linop, optim
from bartorch.priors import L1, ImplicitPrior, LocallyLowRank, Wavelet

from support import assert_close, random_array
from support.cases import SOLVERS, proxes, reconstruct, small_scan
from support.terms import SHAPE, SPACE, terms


@pytest.mark.parametrize("term", terms())
def test_every_term_is_a_pytree_whose_leaf_is_its_weight(term):
    leaves, structure = jax.tree.flatten(term)
    assert leaves == ([term.weight] if hasattr(term, "weight") else [])
    assert jax.tree.unflatten(structure, leaves) == term


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize("term", terms())
def test_every_term_keeps_single_precision_with_x64_on_or_off(term, x64):
    with jax.enable_x64(x64):
        result = jax.eval_shape(proxes, term, np.zeros(SHAPE, np.complex64), 0.5, 2)
    assert result.dtype == np.complex64


@pytest.mark.parametrize("name", SOLVERS)
def test_a_solver_and_an_operator_are_arguments_that_need_no_new_trace(name, rng):
    traces = []

    @jax.jit
    def solve(solver, y, A):
        traces.append(name)
        return solver(y, A)

    for weight in (0.1, 0.3):
        y, maps, pattern = small_scan(rng, np.complex64)
        solver, A = SOLVERS[name](weight), linop.CartesianSense(maps, (8, 6), pattern)
        with jax.enable_x64(False):
            assert_close(solve(solver, y, A), solver(y, A), 1e-4)
    assert len(traces) == 1


def test_eager_calls_with_a_new_weight_step_shift_or_array_compile_nothing(rng, caplog):
    def call(weight, step, iteration):
        y, maps, pattern = map(jnp.asarray, small_scan(rng))
        term = Wavelet(SPACE, weight)
        term.prox(y, step, iteration=iteration)
        reconstruct(optim.FISTA(term, maxiter=2, step=step), y, maps, pattern)

    with jax.log_compiles():
        call(0.1, 0.5, 0)
        assert "Compiling" in caplog.text
        caplog.clear()
        call(0.2, 0.7, 5)
    assert "Compiling" not in caplog.text


@pytest.mark.parametrize("name", SOLVERS)
def test_a_program_does_not_grow_with_maxiter(name, rng):
    scan = small_scan(rng)
    short, long = (
        str(jax.make_jaxpr(reconstruct)(SOLVERS[name](0.1, maxiter), *scan)).count(" = ")
        for maxiter in (5, 500)
    )
    assert short == long


@pytest.mark.parametrize(
    ("make", "wrap"),
    [
        (lambda w: Wavelet(SPACE, w), lambda f: f),
        (lambda w: Wavelet(SPACE, w), jax.checkpoint),
        (lambda w: LocallyLowRank(SPACE, w / 3, block=4), jax.checkpoint),
    ],
    ids=["wavelet", "wavelet, checkpoint", "low rank, checkpoint"],
)
def test_shifts_advance_under_the_gradient_of_a_scan(make, wrap, rng):
    x = random_array(rng, (3, 12, 16), np.float64)

    def scanned(weight):
        term = make(weight).differentiable()
        step = wrap(lambda v, k: (term.prox(v, iteration=k), None))
        return (jax.lax.scan(step, x, jnp.arange(4))[0] ** 2).sum()

    def counted(weight):
        term, v = make(weight), x
        for _ in range(4):
            v = term.prox(v)
        return (v**2).sum()

    value, slope = jax.jit(jax.value_and_grad(scanned))(0.2)
    assert value == pytest.approx(counted(0.2), rel=1e-10)
    assert slope == pytest.approx((counted(0.2 + 1e-7) - counted(0.2 - 1e-7)) / 2e-7, rel=1e-5)


@pytest.mark.parametrize("library", [np, jnp])
def test_a_trace_never_freezes_a_shift_even_of_a_constant(library):
    term, constant = Wavelet(-1, 0.1), library.ones(8)
    with pytest.raises(ValueError, match="iteration=k"):
        jax.jit(lambda x: x + term.prox(constant))(1.0)
    with pytest.raises(ValueError, match="iteration=k"):
        jax.lax.fori_loop(0, 2, lambda _, x: x + term.prox(constant), jnp.zeros(8))


def test_a_mapped_solve_skips_the_rounds_after_its_last_item_has_stopped():
    rounds_run = []

    def counted(x):
        jax.debug.callback(lambda: rounds_run.append(1))
        return x

    def solve(y):
        A = linop.LinearOperator.from_callbacks((2,), (2,), lambda x: x, lambda x: x, counted)
        return optim.ADMM(L1(1.0)).solve(y, A).converged

    assert jax.vmap(solve)(jnp.array([[3.0, -0.5], [9.0, 4.0]])).all()
    jax.effects_barrier()
    assert 0 < len(rounds_run) < 500


def test_a_denoisers_error_reaches_the_caller_of_a_compiled_program():
    term = ImplicitPrior(lambda x: x[0], backend="numpy")
    with pytest.raises(Exception, match="it must keep the shape"):
        jax.jit(term.prox)(np.ones(3)).block_until_ready()


@pytest.mark.parametrize(("route", "cores"), [("ffi", 1), ("callback", 1), ("callback", 2)])
def test_no_route_hangs_or_differs_on_few_cores(route, cores):
    script = Path(__file__).with_name("chained_calls.py")
    environment = {**os.environ, "BARTORCH_JAX_ROUTE": route}
    command = [sys.executable, script, str(cores)]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stderr
    assert f"jax route: {route}" in run.stdout
