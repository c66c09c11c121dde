from functools import partial

import numpy as np
import pytest
import torch
from torch.utils.checkpoint import checkpoint

import bartorch
from bartorch.priors import L1, LocallyLowRank, Wavelet

from support import assert_close, random_array
from support.terms import SPACE


@pytest.fixture
def x(rng):
    return torch.from_numpy(random_array(rng, (3, 12, 10), np.complex128))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_nothing_is_refused_while_gradients_are_off(mode, x):
    term = Wavelet(SPACE, torch.nn.Parameter(torch.tensor(0.5)))
    with mode():
        results = [term.prox(x.clone().requires_grad_()) for _ in range(2)]
    for k, result in enumerate(results):
        assert not result.requires_grad
        assert_close(result, Wavelet(SPACE, 0.5).prox(x.numpy(), iteration=k), 1e-12)


def test_a_parameter_as_weight_is_refused_until_the_term_is_differentiable():
    weight, x = torch.nn.Parameter(torch.tensor(1.0)), torch.tensor([3.0, 0.5, 2.0])
    with pytest.raises(ValueError, match="no backward pass"):
        L1(weight).prox(x)
    L1(weight).differentiable().prox(x, 0.75).sum().backward()
    assert weight.grad == -1.5


def test_one_term_gives_the_same_gradient_twice_and_follows_its_parameter(x):
    weight = torch.nn.Parameter(torch.tensor(0.5))
    term = Wavelet(SPACE, weight).differentiable()
    x.requires_grad_()

    first, second = (
        torch.autograd.grad(term.prox(x, iteration=0).abs().sum(), (x, weight)) for _ in range(2)
    )
    assert all(map(torch.equal, first, second))

    with torch.no_grad():
        weight.zero_()
        assert_close(term.prox(x), x, 1e-9)


def test_a_write_to_the_input_before_the_backward_pass_is_noticed(x):
    v = x.requires_grad_() * 1
    result = L1(0.5).differentiable().prox(v)
    v.zero_()
    with pytest.raises(RuntimeError, match="inplace"):
        result.abs().sum().backward()


def test_a_checkpoint_repeats_the_forward_passs_shift(x):
    prox = partial(Wavelet(SPACE, 0.5).differentiable().prox, iteration=4)
    x.requires_grad_()
    (expected,) = torch.autograd.grad(prox(x).abs().sum(), x)
    (gradient,) = torch.autograd.grad(checkpoint(prox, x, use_reentrant=False).abs().sum(), x)
    assert torch.equal(gradient, expected)


@pytest.mark.filterwarnings("ignore")  # each tracer has remarks of its own
@pytest.mark.parametrize(
    "record",
    [
        lambda model, x: torch.export.export(model, (x,)).module(),
        torch.jit.trace,
        lambda model, x: torch.fx.experimental.proxy_tensor.make_fx(model)(x),
    ],
    ids=["export", "jit.trace", "make_fx"],
)
def test_a_recorded_program_holds_the_prox_and_not_its_result(record, x):
    class Model(torch.nn.Module):
        def forward(self, v):
            return L1(0.5).prox(v)

    assert_close(record(Model(), x)(2 * x), L1(0.5).prox(2 * x), 1e-12)


@pytest.mark.filterwarnings("ignore:.*fork", "ignore:This DataLoader will create")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_data_loader_workers_run_threaded_kernels(start, rng):
    images = torch.from_numpy(random_array(rng, (2, 256, 256)))
    prox = partial(Wavelet(SPACE, 0.5).prox, iteration=2)
    threads = bartorch.get_num_threads()
    bartorch.set_num_threads(2)
    try:
        expected = prox(images)  # the parent's pool is running when it forks
        loader = torch.utils.data.DataLoader(
            images, None, num_workers=1, collate_fn=prox, multiprocessing_context=start, timeout=120
        )
        assert torch.equal(torch.stack(list(loader)), expected)
    finally:
        bartorch.set_num_threads(threads)


def test_a_zero_gradient_without_memory_passes_through_a_kernel():
    x = torch.ones(8, 8, requires_grad=True)
    torch.sgn(bartorch.soft_thresh(0.1, x)).sum().backward()
    assert torch.equal(x.grad, torch.zeros(8, 8))


def test_autocast_leaves_the_precision_of_a_formula_alone(rng):
    images = random_array(rng, (4, 300, 300), np.float32)  # one block, too tall for the kernel
    prox = LocallyLowRank(SPACE, 0.5, block=None).prox
    with torch.autocast("cpu"):
        result = prox(torch.from_numpy(images))
    assert result.dtype == torch.float32
    assert_close(result, prox(images.astype(np.float64)))
