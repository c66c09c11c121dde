import subprocess
import sys

import numpy as np
import pytest
import torch

import bartorch
from bartorch import linop, optim
from bartorch.interop.torch import Module
from bartorch.priors import L1, ImplicitPrior, Wavelet

from support import assert_close, random_array
from support.cases import reweighted
from support.denoisers import TorchCnn, cnn_parameters
from support.terms import SHAPE, SPACE, terms


@pytest.fixture
def x(rng):
    torch.compiler.reset()
    return torch.from_numpy(random_array(rng, SHAPE, np.complex128))


def whole_graph(function, backend="aot_eager"):
    return torch.compile(function, fullgraph=True, backend=backend)


def assert_same_values_and_gradients(compiled, function, x, parameters=()):
    def outcome(f):
        result = f(x.requires_grad_())
        return result.detach(), *torch.autograd.grad((result.real**2).sum(), (x, *parameters))

    for actual, expected in zip(outcome(compiled), outcome(function), strict=True):
        assert_close(actual.resolve_conj(), expected.resolve_conj(), 1e-10)


@pytest.mark.parametrize("term", terms(auxiliary=False))
def test_every_prox_and_its_gradient_compile_as_one_graph(term, x):
    weight = torch.nn.Parameter(torch.tensor(0.6, dtype=torch.float64))
    term = reweighted(term, weight).differentiable()

    def prox(v):
        return term.prox(term.apply_transform(v), 0.9, image_shape=v.shape, iteration=2)

    parameters = [weight] if hasattr(term, "weight") else []
    assert_same_values_and_gradients(whole_graph(prox), prox, x, parameters)


def test_inductor_compiles_a_prox_that_is_the_first_use_of_the_library():
    script = """
import torch
from bartorch.priors import L1
prox = torch.compile(lambda x, w: L1(w).differentiable().prox(x), fullgraph=True)
x, w = torch.tensor([3.0, -0.5], requires_grad=True), torch.tensor(1.0)
result = prox(x, w)
result.backward(torch.ones(2))
assert result.tolist() == [2, 0] and x.grad.tolist() == [1, 0]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("index", [int, torch.tensor])
def test_a_compiled_prox_takes_each_iterations_shift_without_recompiling(index, x):
    term = Wavelet(SPACE, 0.5)
    prox = whole_graph(lambda v, k: term.prox(v, iteration=k))
    for k in range(2, 8):
        with torch.compiler.set_stance("default" if k < 4 else "fail_on_recompile"):
            assert torch.equal(prox(x, index(k)), term.prox(x, iteration=k))


def test_a_compiled_function_follows_a_new_term_and_a_new_shape(x):
    prox = whole_graph(lambda term, v: term.prox(v, iteration=1))
    for term, v in [
        (Wavelet(-1, 0.5), x),
        (Wavelet(-1, 0.7), x),
        (Wavelet(-2, 0.7, seed=3), x),
        (Wavelet(-2, 0.7, seed=3), x[0, :2, 1:]),
    ]:
        assert torch.equal(prox(term, v), term.prox(v, iteration=1))


def test_compilation_neither_freezes_a_shift_nor_drops_a_gradient(x):
    with pytest.raises(RuntimeError, match="iteration=k"):
        whole_graph(Wavelet(SPACE, 0.5).prox)(x)
    with pytest.raises(RuntimeError, match="no backward pass"):
        whole_graph(L1(0.5).prox)(x.requires_grad_())


def test_function_transformations_compile(x):
    prox = L1(0.5).differentiable().prox

    def transformed(v):
        gradient = torch.func.grad(lambda u: prox(u).abs().sum())
        return torch.func.vmap(gradient)(v) + torch.func.jvp(prox, (v,), (v,))[1]

    assert_close(whole_graph(transformed)(x), transformed(x), 1e-12)


def test_functions_and_operators_compile_as_one_graph(x):
    A = linop.FFT(SHAPE, SPACE)

    def function(v):
        return bartorch.soft_thresh(0.5, bartorch.fwt(A.adjoint(v), SPACE))

    assert_same_values_and_gradients(whole_graph(function), function, x)


def test_a_held_denoiser_and_term_compile_as_one_graph(x):
    prior = Module(ImplicitPrior(TorchCnn(cnn_parameters()), [0.3, 0.1], spatial=2))
    term = Module(L1(torch.nn.Parameter(torch.tensor(0.5, dtype=torch.float64))).differentiable())

    def function(v):
        return term.held.prox(prior.held.prox(v, iteration=1))

    parameters = [*prior.parameters(), *term.parameters()]
    assert_same_values_and_gradients(whole_graph(function), function, x, parameters)


def test_a_solve_and_a_foreign_denoiser_run_between_graphs(x):
    solver, prior = (
        optim.FISTA(Wavelet(SPACE, 0.5), maxiter=2),
        ImplicitPrior(np.sin, backend="numpy"),
    )

    def function(y):
        return 2 * prior.prox(solver(y + 1, linop.FFT(SHAPE, SPACE)))

    compiled = torch.compile(function, backend="aot_eager")
    for y in (x, 2 * x):
        assert_close(compiled(y), function(y), 1e-12)
