import copy
import pickle

import numpy as np
import pytest
import torch

from bartorch import linop, optim
from bartorch.interop.torch import Module
from bartorch.priors import L1, ImplicitPrior, Wavelet

from support import assert_close, random_array
from support.denoisers import TorchCnn, cnn_parameters
from support.terms import SPACE

A = linop.Identity((6, 8))


@pytest.fixture
def y(rng):
    return torch.from_numpy(random_array(rng, (6, 8), np.complex128))


def unrolled():
    weight = torch.nn.Parameter(torch.tensor(0.2))
    prior = ImplicitPrior(TorchCnn(cnn_parameters()), torch.tensor([0.5, 0.2]), spatial=2)
    return Module(optim.ADMM([L1(weight).differentiable(), prior], maxiter=3))


def test_parameters_buffers_and_denoisers_are_named_by_their_path():
    model = unrolled()
    assert {name for name, _ in model.named_parameters()} == {
        "regularizers_0_weight",
        "regularizers_1_denoiser.filters.0",
        "regularizers_1_denoiser.filters.1",
    }
    assert [name for name, _ in model.named_buffers()] == ["regularizers_1_sigma"]


def test_a_trained_module_saves_loads_copies_and_pickles(y):
    model = unrolled()
    before = copy.deepcopy(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    (model(y, A) - y).abs().square().sum().backward()
    optimizer.step()

    assert not any(map(torch.equal, model.parameters(), before.parameters()))
    assert (model(y, A) - y).norm() < (before(y, A) - y).norm()
    before.load_state_dict(model.state_dict(), assign=True)
    for other in (before, pickle.loads(pickle.dumps(model))):
        assert torch.equal(other(y, A), model(y, A))


def test_everything_held_moves_with_the_module(y):
    model = torch.nn.ModuleList([unrolled(), Module(linop.Diagonal(y, y.shape))]).to("meta")
    assert model[0](y.to("meta"), model[1].held).is_meta


def test_functional_call_and_parametrizations_reach_the_term():
    model, x = Module(L1(torch.nn.Parameter(torch.tensor(0.0)))), torch.tensor([3.0, -1.0])
    assert torch.func.functional_call(model, {"weight": torch.tensor(2.0)}, x) == 8
    torch.nn.utils.parametrize.register_parametrization(model, "weight", torch.nn.Softplus())
    assert model(x).item() == pytest.approx(4 * np.log(2))


def test_the_shifts_of_a_held_term_advance(y):
    term = Wavelet(SPACE, 0.5)
    model = Module(term)
    for k in range(3):
        assert_close(model.held.prox(y), term.prox(y, iteration=k), 0)


def test_what_could_not_train_is_refused():
    with pytest.raises(ValueError, match=r"weight requires a gradient but is no nn\.Parameter"):
        Module(L1(torch.zeros((), requires_grad=True).exp()))
    with pytest.raises(TypeError, match="not a list"):
        Module([L1(0.1)])
