"""Total variation, TGV and the infimal convolutions."""

import numpy as np
import pytest

from bartorch import apps, linop, priors
from bartorch.priors import InfimalConvolutionTV, TotalGeneralizedVariation, TotalVariation

from support import assert_close, assert_derivatives_match, random_array
from support.backends import only_on
from support.terms import SHAPE, terms

# Eager JAX compiles each operation of a derivative by itself, which is slow and checks no more.
compiled = only_on("framework", "torch", "jit")


def test_value_is_the_sum_of_the_gradients_norms(backend, rng):
    x = random_array(rng, (3, 5, 7))
    down, across = np.roll(x, -1, 1) - x, np.roll(x, -1, 2) - x
    norms = np.sqrt(np.sum(abs(2 * down) ** 2 + abs(across) ** 2, axis=0))

    value = backend.run(lambda x: TotalVariation((1, 2), 0.3, 0, tvscales=(2, 1))(x), x)

    assert_close(value, 0.3 * norms.sum())


def test_scales_follow_the_axes_but_components_start_at_the_last_axis(backend):
    x = np.array([[0.0, 1.0], [10.0, 11.0]])
    expected = [[[3, -3], [3, -3]], [[20, 20], [-20, -20]]]
    for axes, scales in [((0, 1), (2, 3)), ((1, 0), (3, 2))]:
        assert_close(backend.run(linop.Gradient((2, 2), axes, scales), x), expected)


def test_a_flat_image_has_no_gradient_at_all(backend):
    term = TotalVariation((0, 1), 1.0, tvscales=(0.1, 0.7))
    assert not backend.run(term.apply_transform, np.full((9, 40), 0.3 + 0.1j, np.complex64)).any()


@pytest.mark.parametrize("term", [TotalVariation((0, 1), 0.5), priors.Laplace((0, 1), 0.5)])
@compiled
def test_derivatives_vanish_where_the_image_is_flat(framework, term):
    x = np.full((7, 7), 0.3 + 0.1j, np.complex64)

    def loss(x):
        v = term.differentiable().prox(term.apply_transform(x), image_shape=(7, 7))
        return term(x) + v.real.sum()

    gradient = framework.run(framework.grad(loss), x)

    assert np.isfinite(gradient).all()
    assert not gradient[2:-2, 2:-2].any()


@compiled
def test_value_and_prox_are_differentiable_in_the_image_and_the_weight(framework, rng):
    def function(x, weight):
        term = TotalVariation((0, 1), weight, tvscales=(2, 1)).differentiable()
        return term(x) * term.prox(term.apply_transform(x), image_shape=(4, 5))

    arrays = [random_array(rng, (4, 5), np.complex128), np.array(2.5)]
    assert_derivatives_match(framework, function, arrays, rng)


def test_the_symmetrized_gradient_is_differentiable(framework, rng):
    operator = linop.SymmetrizedGradient((4, 5), (0, 1), (2, 1))
    u = random_array(rng, operator.ishape, np.complex128)
    assert_derivatives_match(framework, lambda u: operator(u), [u], rng)


def test_complex_tv_is_not_two_real_ones(backend):
    term = TotalVariation(0, 1.0)
    result = backend.run(lambda x: apps.denoise(x, term), np.array([0, 3 + 4j]))
    assert_close(result, [1.2 + 1.6j, 1.8 + 2.4j], 5e-3)


def test_tgv_takes_its_second_norm_row_by_row_as_bart_does(backend):
    term = TotalGeneralizedVariation((0, 1), 1.0, alpha=(1, 1))
    v = np.diag([3.0, 4.0]).reshape(2, 2, 1, 1)

    result = backend.run(lambda v: term.penalty_prox(1, v, 1.0, image_shape=(1, 1), iteration=0), v)

    assert_close(result[..., 0, 0], np.diag([2, 3]))


def test_ictv_with_equal_scales_is_tv_at_the_smaller_gamma_on_any_axes(rng):
    x, settings = random_array(rng, (6, 7), np.complex128), {"maxiter": 8000, "tol": 1e-8}

    split = apps.denoise(x, InfimalConvolutionTV((0, 1), 0.4, gamma=(2, 0.5)), **settings)

    assert_close(split, apps.denoise(x, TotalVariation((0, 1), 0.2), **settings), 1e-4)


def test_a_zero_scale_leaves_an_axis_out(rng):
    x = random_array(rng, (5, 6))
    for axis, scales in enumerate([(1, 0), (0, 1)]):
        assert_close(TotalVariation((0, 1), 1.0, tvscales=scales)(x), TotalVariation(axis, 1.0)(x))


def test_prox_does_not_mistake_an_image_for_a_gradient():
    with pytest.raises(ValueError, match=r"TotalVariation: .*needs image_shape="):
        TotalVariation((-2, -1), 1.0).prox(np.ones((2, 4, 4)))


@pytest.mark.parametrize("term", terms(auxiliary=True))
def test_a_term_with_auxiliary_variables_has_no_prox_or_value_of_its_own(term):
    for call in (term.prox, term, term.apply_transform):
        with pytest.raises(ValueError, match=r"auxiliary variables.*optim\.admm"):
            call(np.ones(SHAPE))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: TotalVariation((), 1.0), ValueError, "axes=.. is empty"),
        (lambda: TotalVariation(3, 1.0).build((4, 4)), ValueError, "never BART's bit masks"),
        (lambda: TotalVariation((0, 1), 1.0, tvscales=[1]), ValueError, "one entry for each"),
        (lambda: TotalVariation(0, 1.0, tvscales=[-1]), ValueError, "at least 0"),
        (lambda: TotalVariation(0, 1.0, tvscales="1"), TypeError, "real numbers"),
        (lambda: TotalGeneralizedVariation(0, 1.0, alpha=1), ValueError, "two numbers"),
        (lambda: InfimalConvolutionTV(0, 1.0, tvscales2=(1, 2)), ValueError, "tvscales2="),
    ],
)
def test_bad_settings_are_refused(make, error, message):
    with pytest.raises(error, match=message):
        make()
