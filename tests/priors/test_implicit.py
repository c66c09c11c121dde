import pickle

import numpy as np
import pytest

from bartorch import linop
from bartorch._backends import namespace
from bartorch.priors import L1, ImplicitPrior

from support import DTYPES, assert_close, random_array, tolerance


def scale(x, sigma):
    return x * sigma


def square(x):
    return x * x


def test_the_denoiser_gets_the_whole_array_under_a_new_axis_and_no_gamma(backend, rng):
    x, shapes = 100 * random_array(rng, (3, 5, 4)), []

    def denoiser(v, sigma):
        shapes.append(tuple(v.shape))
        return v * v * sigma

    result = backend.run(lambda v: ImplicitPrior(denoiser, 0.25).prox(v, 7.0), x)

    assert shapes == [(1, 3, 5, 4)]
    assert_close(result, x * x / 4)


def squared_parts(x):
    return x.real**2 + 1j * x.imag**2 if np.iscomplexobj(x) else x**2


@pytest.mark.parametrize("dtype", [np.complex64, np.float64])
@pytest.mark.parametrize(
    ("options", "complex_planes", "real_planes", "expected"),
    [
        ({"spatial": 2}, (12, 1, 5, 4), (6, 1, 5, 4), squared_parts),
        ({"spatial": 3, "channels": 3}, (4, 3, 3, 5, 4), (2, 3, 3, 5, 4), squared_parts),
        ({"spatial": 2, "channels": 2}, (6, 2, 5, 4), (6, 2, 5, 4), squared_parts),
        ({"spatial": 2, "parts": "magnitude"}, (6, 1, 5, 4), (6, 1, 5, 4), lambda x: x * abs(x)),
    ],
    ids=["separate", "three channels", "two channels", "magnitude"],
)
def test_a_network_gets_real_planes_of_order_unity(
    backend, options, complex_planes, real_planes, expected, dtype, rng
):
    x, shapes = 50 * random_array(rng, (2, 3, 5, 4), dtype), []
    x[0, 0, 0, 0] = 0

    def network(planes):
        assert namespace(planes).isdtype(planes.dtype, "real floating")
        shapes.append(tuple(planes.shape))
        return planes * planes

    result = backend.run(ImplicitPrior(network, **options).prox, x)

    assert shapes == [complex_planes if np.iscomplexobj(x) else real_planes]
    assert result.dtype == dtype
    assert_close(result, expected(x) / abs(x).max(), tolerance(dtype))


def test_two_channels_are_real_then_imaginary_and_three_are_averaged(backend, rng):
    x = random_array(rng, (2, 5, 4))

    def weigh_channels(planes):
        xp = namespace(planes)
        return xp.stack([planes[:, c, ...] * (c + 1) for c in range(planes.shape[1])], axis=1)

    two, three = (ImplicitPrior(weigh_channels, spatial=2, channels=n) for n in (2, 3))

    assert_close(backend.run(two.prox, x), x.real + 2j * x.imag)
    assert_close(backend.run(three.prox, x), 2 * x)


def test_normalize_false_leaves_the_scale_alone(backend, rng):
    x = 50 * random_array(rng, (5, 4))
    term = ImplicitPrior(square, spatial=2, normalize=False)
    assert_close(backend.run(term.prox, x), squared_parts(x))


@pytest.mark.parametrize(("parts", "expected"), [("separate", 1 + 1j), ("magnitude", 1)])
def test_an_all_zero_array_is_divided_by_one(backend, parts, expected):
    term = ImplicitPrior(lambda planes: planes + 1, spatial=2, parts=parts)
    result = backend.run(term.prox, np.zeros((3, 4), np.complex64))
    assert_close(result, np.full((3, 4), expected))


@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_planes_are_the_same_at_any_modulus(backend, size, rng):
    x = random_array(rng, (5, 4))
    term = ImplicitPrior(square, spatial=2, parts="magnitude")
    assert_close(backend.run(term.prox, x * size), size * x * abs(x) / abs(x).max())


@pytest.mark.parametrize("form", ["list", "array"])
def test_a_schedule_repeats_its_last_level(backend, form):
    levels, x = [3.0, 2.0, 0.5], np.ones(2, np.float32)
    term = ImplicitPrior(scale, levels if form == "list" else backend.asarray(levels))
    by_array = backend.compile(lambda v, k: term.prox(v, iteration=k))

    for k, level in [(0, 3.0), (1, 2.0), (2, 0.5), (9, 0.5)]:
        assert backend.to_numpy(by_array(backend.asarray(x), backend.asarray(k)))[0] == level
        assert backend.to_numpy(term.prox(backend.asarray(x), iteration=k))[0] == level


def test_plain_calls_count_the_steps_until_rewound():
    term = ImplicitPrior(lambda x, sigma, step: x * sigma + step, (10.0, 20.0), step=True)
    assert [term.prox([1.0])[0] for _ in range(3)] == [10, 21, 22]
    term.rewind()
    assert term.prox([1.0])[0] == 10


def test_a_transformed_call_cannot_count_the_steps(framework):
    term = ImplicitPrior(scale, [1.0, 2.0])
    with pytest.raises(ValueError, match=r"iteration=k.*one sigma"):
        framework.run(framework.vmap(term.prox), np.ones((2, 3)))


def test_a_transform_is_the_terms_own():
    G = linop.FFT((4, 6), (-1,))
    term = ImplicitPrior(square, transform=G)
    assert term.transform((4, 6)) == G
    assert not term.transform_is_identity((4, 6))
    assert ImplicitPrior(square).transform_is_identity((4, 6))


@pytest.mark.parametrize("dtype", [*DTYPES, np.float16])
def test_the_result_has_the_dtype_of_the_input(dtype):
    term = ImplicitPrior(lambda x: np.abs(x).astype(np.float64))
    assert term.prox(np.ones(3, dtype)).dtype == dtype


def test_an_empty_array_stays_empty(backend):
    assert backend.run(ImplicitPrior(square, spatial=2).prox, np.ones((0, 3, 3))).shape == (0, 3, 3)


def test_the_term_is_a_value():
    term = ImplicitPrior(np.tanh, spatial=2, channels=3)
    assert repr(term) == "ImplicitPrior(denoiser=<ufunc 'tanh'>, spatial=2, channels=3)"
    assert pickle.loads(pickle.dumps(term)) == term == term.differentiable() != term.detach()


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ((0.1,), {}, TypeError, "denoiser=0.1 must be callable"),
        ((L1(0.1),), {}, TypeError, "is a term"),
        ((scale, -1.0), {}, ValueError, "sigma=-1.0"),
        ((scale, []), {}, ValueError, "at least one number"),
        ((scale, np.ones((2, 2))), {}, ValueError, "noise map"),
        ((square,), {"transform": np.eye(3)}, TypeError, "LinearOperator"),
        ((square,), {"transform": linop.Identity((4,))}, ValueError, r"shape \(4,\)"),
        ((square,), {"spatial": 1}, ValueError, "spatial=1"),
        ((square,), {"spatial": 2}, ValueError, "needs that many axes"),
        ((square,), {"channels": 2}, ValueError, "need spatial"),
        ((square,), {"spatial": 2, "channels": 8}, ValueError, "channels=8"),
        ((square,), {"spatial": 2, "parts": "channels"}, ValueError, "needs channels=2"),
        ((square,), {"backend": "cupy"}, ValueError, "backend='cupy'"),
        ((lambda x: x[0],), {}, ValueError, r"got shape \(1, 3\) but returned shape \(3,\)"),
        ((lambda x: (x, x),), {}, TypeError, "returned a tuple"),
        ((lambda x: x * 1j,), {}, TypeError, "returned complex128"),
    ],
)
def test_bad_arguments_and_results_are_named(arguments, options, error, message):
    with pytest.raises(error, match=f"ImplicitPrior.*{message}"):
        ImplicitPrior(*arguments, **options).prox(np.ones(3))


def test_the_term_has_no_value():
    with pytest.raises(ValueError, match="ImplicitPrior has no value"):
        ImplicitPrior(square)(np.ones(3))
