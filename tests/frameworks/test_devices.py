"""What can be shown of accelerators without one."""

import jax
import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from bartorch.priors import ImplicitPrior

from support import random_array
from support.cases import SOLVERS, proxes, reconstruct, reweighted, small_scan
from support.terms import SHAPE, terms


def assert_lowers_to_the_device_alone(function, *arguments):
    traced = jax.jit(function).trace(*arguments)
    for platform in ("cuda", "tpu"):
        program = traced.lower(lowering_platforms=(platform,)).as_text()
        assert "@bartorch" not in program
        assert "callback" not in program


@pytest.mark.parametrize("term", terms())
def test_every_term_and_its_gradient_lower_for_cuda_and_tpu(term):
    def loss(term, x, iteration):
        return abs(proxes(term.differentiable(), x, iteration=iteration)).sum()

    x = np.zeros(SHAPE, np.complex64)
    with jax.enable_x64(False):
        assert_lowers_to_the_device_alone(jax.value_and_grad(loss, (0, 1)), term, x, 2)


@pytest.mark.parametrize("name", SOLVERS)
def test_every_solver_lowers_for_cuda_and_tpu(name, rng):
    with jax.enable_x64(False):
        scan = small_scan(rng, np.complex64)
        assert_lowers_to_the_device_alone(reconstruct, SOLVERS[name](0.1), *scan)


def test_a_jax_result_stays_on_the_device_of_its_input(rng):
    second = jax.devices("cpu")[1]
    scan = jax.device_put(small_scan(rng), second)
    assert reconstruct(SOLVERS["FISTA"](0.1), *scan).devices() == {second}
    term = ImplicitPrior(np.tanh, backend="numpy")
    assert term.prox(scan[0]).devices() == {second}


class HostTraffic(TorchFunctionMode):
    """Lists the torch calls that take or give a tensor on the host."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_function__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        tensors = [x for x in jax.tree.leaves((arguments, result)) if torch.is_tensor(x)]
        from_values = function in (torch.tensor, torch.asarray, torch.as_tensor)
        if any(x.is_cpu and x.ndim for x in tensors) or (
            from_values and not torch.is_tensor(arguments[0])
        ):
            self.calls.append(function.__name__)
        return result


# A meta tensor has no values, so any attempt to read one, or to wait for it, raises.


@pytest.mark.parametrize("iteration", [3, torch.tensor(3, device="meta")], ids=["int", "tensor"])
@pytest.mark.parametrize("term", terms())
def test_a_prox_on_a_device_neither_reads_it_nor_copies_to_it(term, iteration):
    x = torch.empty(SHAPE, dtype=torch.complex64, device="meta")
    proxes(term, x, iteration=iteration)  # may upload tables, once

    with HostTraffic() as traffic:
        result = proxes(term, x, iteration=iteration)

    assert (result.device, result.dtype) == (x.device, x.dtype)
    assert traffic.calls == []


@pytest.mark.parametrize("term", terms(constraint=False))
def test_a_backward_pass_stays_on_the_device(term):
    x = torch.empty(SHAPE, dtype=torch.complex64, device="meta", requires_grad=True)
    weight = torch.empty((), device="meta", requires_grad=True)
    proxes(reweighted(term, weight).differentiable(), x).abs().sum().backward()
    assert x.grad.is_meta
    assert weight.grad.is_meta


@pytest.mark.parametrize("name", SOLVERS)
def test_a_solve_can_run_without_reading_the_device(name, rng):
    scan = [torch.from_numpy(x).to("meta") for x in small_scan(rng)]
    assert reconstruct(SOLVERS[name](0.1, 2), *scan).is_meta


def test_a_denoiser_on_a_device_gets_its_planes_there(rng):
    network = torch.nn.Conv2d(2, 2, 3, padding=1, device="meta")
    x = torch.from_numpy(random_array(rng, SHAPE)).to("meta")
    assert ImplicitPrior(network, spatial=2, channels=2).prox(x).is_meta
