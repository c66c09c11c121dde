"""Solvers under differentiation, batching and compilation, and on devices."""

import jax
import numpy as np
import pytest
import torch

from bartorch import linop, optim, priors

from support import assert_close, random_array
from support.backends import only_on
from support.problems import sense, small_scan

AXES = (-2, -1)


def tv(weight):
    return priors.TotalVariation(AXES, weight).differentiable()


def l1(weight):
    return priors.L1(weight).differentiable()


MAKERS = {
    "cg": lambda weight, **settings: optim.CG(weight, **settings),
    "fista": lambda weight, **settings: optim.FISTA(l1(weight), **settings),
    "admm": lambda weight, **settings: optim.ADMM(tv(weight), **settings),
    "pridu": lambda weight, **settings: optim.PRIDU(tv(weight), **settings),
    "niht": lambda weight, **settings: optim.NIHT(
        priors.ImageNIHT(AXES, 60).differentiable(), **settings
    ),
}
each_solver = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
# Eager JAX compiles a solve too, and so would only repeat the work of "jit".
frameworks = only_on("framework", "torch", "jit")


def energy(x):
    return (x.real**2 + x.imag).sum()


@frameworks
@each_solver
def test_derivatives_from_a_zero_start_match_finite_differences(framework, make, rng):
    y, maps, pattern = small_scan(rng, (4, 5))
    point = (y, maps, np.array(0.1))
    tangents = [random_array(rng, x.shape, x.dtype) for x in point]

    def loss(y, maps, weight, pattern):
        return energy(make(weight, maxiter=3)(y, sense(maps, pattern)))

    def both_modes(pattern, *arrays):
        def partial(*point):
            return loss(*point, pattern)

        gradients = framework.grad(partial, (0, 1, 2))(*arrays[:3])
        reverse = sum((g.conj() * t).real.sum() for g, t in zip(gradients, arrays[3:], strict=True))
        return framework.jvp(partial, arrays[:3], arrays[3:]) + 1j * reverse

    slopes = framework.run(both_modes, pattern, *point, *tangents)

    ahead, behind = (
        loss(*(x + h * t for x, t in zip(point, tangents, strict=True)), pattern)
        for h in (1e-7, -1e-7)
    )
    assert_close(slopes, (1 + 1j) * (ahead - behind) / 2e-7)


@frameworks
@pytest.mark.parametrize("name", ["cg", "admm", "pridu"])
def test_the_gradient_after_convergence_is_that_of_the_minimiser(framework, name):
    y = np.repeat(np.float32([[0, 1]]), 4, axis=1)

    def last_sample(weight, y):
        solver = MAKERS[name](weight, maxiter=300, **({} if name == "cg" else {"tol": 0}))
        return solver(y, linop.Identity((1, 8)))[0, -1]

    # The minimiser's upper plateau is 1/(1 + w) for CG, and 1 − w/2 for total variation.
    slope = framework.run(framework.grad(last_sample), np.float32(0.25), y)
    assert_close(slope, -0.64 if name == "cg" else -0.5, 1e-3)


@frameworks
@pytest.mark.parametrize("solver", [optim.ADMM, optim.PRIDU])
def test_a_default_solve_has_the_minimisers_gradient_in_a_small_weight(framework, solver):
    def total(weight, y):
        return solver(l1(weight))(y, linop.Identity((3,))).sum()

    assert_close(framework.run(framework.grad(total), 1e-3, [1.0, 2.0, 4.0]), -3, 1e-2)


@frameworks
def test_a_detached_quadratic_term_keeps_its_weight_constant_in_cg(framework):
    def total(weights, y):
        terms = [priors.L2(weights[0]).detach(), priors.L2(weights[1]).differentiable()]
        return optim.choose_solver(terms, (1,))(y, linop.Identity((1,))).sum()

    assert_close(framework.run(framework.grad(total), [0.5, 0.5], [1.0]), [0, -0.25])


@frameworks
@pytest.mark.parametrize("solver", [optim.ADMM, optim.PRIDU])
def test_a_detached_term_does_not_cut_the_image_off_from_the_data(framework, solver):
    def total(y):
        return solver(priors.NonNegative().detach(), maxiter=3)(y, linop.Identity((2,))).sum()

    assert framework.run(framework.grad(total), [1.0, 2.0]).all()


@frameworks
@pytest.mark.parametrize(
    "solver",
    [optim.ADMM(priors.L1(0.1)), optim.PRIDU(priors.L1(0.1)), optim.FISTA(priors.L1(0.1).detach())],
    ids=repr,
)
def test_a_gradient_is_never_dropped_in_silence(framework, solver):
    with pytest.raises(ValueError, match="no backward pass"):
        framework.run(framework.grad(lambda y: solver(y, linop.Identity((2,))).sum()), [1.0, 2.0])


@frameworks
@each_solver
def test_vmap_over_weights_and_data_solves_each_problem_as_if_alone(framework, make, rng):
    y, *model = small_scan(rng, (4, 5))
    data, weights = np.stack([y, 0 * y, y[::-1]]), np.array([0.1, 0.2, 0.3])

    def solve(y, weight, *model):
        return make(weight, maxiter=12)(y, sense(*model))

    images = framework.run(framework.vmap(solve, (0, 0, None, None)), data, weights, *model)

    assert_close(images, [solve(*item, *model) for item in zip(data, weights, strict=True)], 1e-8)


@pytest.mark.parametrize("transform", [torch.func.grad, torch.func.vmap])
def test_a_solve_under_torch_func_stops_when_it_has_converged(transform):
    calls = []
    A = linop.LinearOperator.from_callbacks((), (), lambda x: calls.append(x) or x, lambda y: y)
    y = torch.ones((2,) if transform is torch.func.vmap else ())
    transform(lambda y: optim.cg(y, A, maxiter=100))(y)
    assert len(calls) < 10


@each_solver
def test_a_solve_stays_on_the_meta_device(make, rng):
    y, *model = (torch.from_numpy(x).to("meta") for x in small_scan(rng, dtype=np.complex64))
    image = make(0.1, maxiter=2)(y, sense(*model))
    assert (image.device.type, image.shape, image.dtype) == ("meta", (6, 8), torch.complex64)


@each_solver
def test_the_program_does_not_grow_with_maxiter(make, rng):
    y, *model = map(jax.numpy.asarray, small_scan(rng))
    short, long = (
        str(jax.make_jaxpr(make(0.1, maxiter=rounds))(y, sense(*model))) for rounds in (100, 10_000)
    )
    assert long.count("=") == short.count("=")


def test_a_generous_maxiter_costs_a_backward_pass_little_memory():
    y = jax.numpy.ones(1000)

    def loss(y):
        return optim.cg(y, linop.Diagonal(y, y.shape), maxiter=2500).sum()

    used = jax.jit(jax.grad(loss)).lower(y).compile().memory_analysis().temp_size_in_bytes
    assert used < 2500 * y.nbytes  # less than one image for each round


@pytest.mark.parametrize(
    "make",
    [
        lambda value: optim.FISTA(priors.L1(value), step=value),
        lambda value: optim.ADMM(priors.TotalVariation(0, value), rho=value, tol=value / 100),
        lambda value: optim.PRIDU(priors.TotalVariation(0, value), step=value, tol=value / 100),
    ],
)
def test_a_new_weight_step_or_array_is_not_compiled_anew(make, caplog):
    def solve(value):
        return make(value)(jax.numpy.asarray(np.arange(4) * value), linop.Identity((4,)))

    first = solve(0.1)
    with jax.log_compiles():
        second = solve(0.15)
    assert not caplog.records
    assert not np.allclose(first, second)


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("solver", [optim.FISTA, optim.ADMM])
def test_an_eager_solve_with_a_denoiser_compiles_its_rounds_once(solver, committed, caplog):
    y = jax.device_put(np.ones(4), jax.devices("cpu")[1] if committed else None)
    solve = solver(priors.ImplicitPrior(jax.numpy.tanh), maxiter=5)
    solve(y, linop.Identity((4,)))
    with jax.log_compiles():
        x = solve(y, linop.Identity((4,)))
    assert sum(message.startswith("Compiling") for message in caplog.messages) == 1
    assert (x.committed, x.devices()) == (committed, y.devices())


@each_solver
def test_a_state_can_be_the_carry_of_a_users_own_scan(make, rng):
    arrays = small_scan(rng, (4, 5))
    y, *model = map(jax.numpy.asarray, arrays)
    solver = make(0.1, maxiter=3)

    state, _ = jax.lax.scan(
        lambda state, _: (solver.step(state), None), solver.init(y, sense(*model)), length=3
    )

    assert_close(solver.output(state), solver(arrays[0], sense(*arrays[1:])))
