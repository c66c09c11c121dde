import subprocess
import sys

import jax
import numpy as np
import pytest
import torch

from bartorch import priors
from bartorch.interop._binding import bind, bind_on_image

from support.inverse_problem import FOURIER, SHAPE, SPUN, TV, WAVELET


def test_importing_the_package_imports_no_other_library():
    libraries = {"sigpy", "pyproximal", "pylops", "deepinv", "scico", "mrpro", "torch", "jax"}
    script = f"import sys, bartorch.interop; assert not {libraries} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("term", [TV, FOURIER], ids=repr)
def test_a_term_with_a_transform_is_not_applied_to_the_image(term):
    with pytest.raises(ValueError, match=r"adapter: .* acts on a transform Gx.*split"):
        bind_on_image(term, SHAPE, "adapter")


def test_a_term_with_auxiliary_variables_is_refused():
    with pytest.raises(ValueError, match="auxiliary variables"):
        bind(priors.TotalGeneralizedVariation((0, 1), 0.1), SHAPE, "adapter")


def test_several_terms_are_refused():
    with pytest.raises(TypeError, match=r"adapter: term must be one term .* list"):
        bind([TV, WAVELET], SHAPE, "adapter")


def test_a_compiled_prox_does_not_freeze_the_shift():
    binding, v = bind(SPUN, SHAPE, "adapter"), jax.numpy.ones(SHAPE)
    with pytest.raises(ValueError, match="randshift=False"):
        jax.jit(lambda x: binding.prox(x, 1.0))(v)


def test_a_differentiated_weight_does_not_redraw_the_shift():
    term = priors.Wavelet((0, 1), torch.tensor(0.1, requires_grad=True)).differentiable()
    with pytest.raises(ValueError, match="randshift=False"):
        bind(term, SHAPE, "adapter").prox(torch.ones(SHAPE), 1.0)


def test_a_gradient_is_not_dropped():
    with pytest.raises(ValueError, match="no backward pass"):
        bind(WAVELET, SHAPE, "adapter").prox(torch.ones(SHAPE, requires_grad=True), 1.0)


def test_a_schedule_advances_with_the_calls():
    term = priors.ImplicitPrior(lambda x, sigma: sigma * x, [3.0, 2.0])
    binding = bind(term, (1,), "adapter")
    assert [binding.prox(np.ones(1), 1.0).item() for _ in range(3)] == [3, 2, 2]


def test_only_a_term_with_a_formula_has_a_value():
    class Halving(priors.Regularizer):
        def prox(self, x, gamma=1.0, *, image_shape=None, iteration=None):
            return x / 2

    terms = [TV, priors.ImplicitPrior(abs), Halving()]
    assert [bind(term, SHAPE, "adapter").has_value for term in terms] == [True, False, False]
