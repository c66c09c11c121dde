"""The SENSE models against their defining sums, in double precision."""

import sys
import tracemalloc

import jax
import numpy as np
import pytest
import torch

import bartorch
from bartorch._ops import coils
from bartorch.linop import CartesianSense, NoncartesianSense

from support import assert_close, assert_derivatives_match, random_array
from support.backends import BACKENDS, keys_of


@pytest.fixture(params=keys_of("numpy", "torch", "jit", "strict", "cupy"))
def backend(request):
    """Eager JAX compiles each step of an operator apart, which is slow, so one test has it."""
    return BACKENDS[request.param]


@pytest.fixture(params=keys_of("torch", "jit"))
def framework(request):
    return BACKENDS[request.param]


def fourier_matrix(points, space):
    """exp(−2πi k·(r − n//2)/n)/√voxels, for points whose components follow the axes."""
    voxels = (np.indices(space).reshape(len(space), -1).T - np.array(space) // 2) / space
    return np.exp(-2j * np.pi * points @ voxels.T) / np.sqrt(len(voxels))


def direct_model(maps, matrix, weights, sets):
    """A and Aᴴ on flattened arrays; `matrix` is ([*frames,] samples, voxels)."""
    maps = maps.reshape(*(maps.shape[:2] if sets else (1, len(maps))), -1).astype(complex)
    return (
        lambda x: weights * np.einsum("...kr,scr,...sr->...ck", matrix, maps, x, optimize=True),
        lambda y: np.einsum(
            "...kr,scr,...ck->...sr", matrix.conj(), maps.conj(), weights.conj() * y, optimize=True
        ),
    )


def assert_matches(backend, build, arrays, model, frames, rng, rtol):
    A, (forward, adjoint) = build(*arrays), model
    x, y = (random_array(rng, shape, arrays[0].dtype) for shape in (A.ishape, A.oshape))
    sets, coils = arrays[0].shape[:2] if A.sets else (1, len(arrays[0]))
    flat_x, flat_y = x.reshape(*frames, sets, -1), y.reshape(*frames, coils, -1)

    def apply_all(x, y, *arrays):
        A = build(*arrays)
        return A(x), A.adjoint(y), A.gram()(x)

    results = backend.compile(apply_all)(*map(backend.asarray, (x, y, *arrays)))

    expected = forward(flat_x), adjoint(flat_y), adjoint(forward(flat_x))
    for result, values, like in zip(results, expected, (y, x, x), strict=True):
        assert backend.owns(result)
        assert backend.to_numpy(result).dtype == x.dtype
        assert_close(backend.to_numpy(result), values.reshape(like.shape), rtol)


@pytest.mark.parametrize(
    ("frames", "sets", "space", "given", "meant", "dtype"),
    [
        ((), (), (6, 9), (6, 9), (1, 6, 9), np.complex64),
        ((3,), (), (7, 10), (3, 7, 1), (3, 1, 7, 1), np.complex64),  # as many frames as coils
        ((2, 1), (2,), (5, 3, 4), (5, 3, 1), (1, 5, 3, 1), np.complex128),
        ((2,), (2,), (11,), (2, 3, 11), (2, 3, 11), np.complex64),
        ((2,), (), (1, 5), (), (1, 1, 1), np.complex128),
    ],
)
def test_cartesian_sense_is_its_sum(backend, frames, sets, space, given, meant, dtype, rng):
    maps, pattern = random_array(rng, (*sets, 3, *space), dtype), random_array(rng, given, dtype)
    grid = np.indices(space).reshape(len(space), -1).T - np.array(space) // 2
    weights = np.broadcast_to(pattern.reshape(meant), (*frames, 3, *space)).reshape(*frames, 3, -1)
    model = direct_model(maps, fourier_matrix(grid, space), weights, sets)

    def build(maps, pattern):
        return CartesianSense(maps, (*frames, *sets, *space), pattern, sets=bool(sets))

    rtol = 1e-6 if dtype == np.complex64 else 1e-13
    assert_matches(backend, build, (maps, pattern), model, frames, rng, rtol)


@pytest.mark.parametrize(
    ("frames", "sets", "space", "traj_frames", "weight_shape", "dtype"),
    [
        ((), (), (12, 9), (), None, np.complex64),
        ((2,), (2,), (7, 10), (2,), (5,), np.complex128),
        ((2,), (), (5, 6, 3), (), (2, 4, 5), np.complex64),
        ((2, 3), (), (1, 4, 7), (3,), (4, 5), np.complex128),
    ],
)
def test_noncartesian_sense_is_its_sum(
    backend, frames, sets, space, traj_frames, weight_shape, dtype, rng
):
    maps, real = random_array(rng, (*sets, 3, *space), dtype), np.finfo(dtype).dtype
    # Some points lie beyond the grid's ±n/2.
    points = (rng.uniform(-0.7, 0.7, (*traj_frames, 4, 5, len(space))) * space).astype(real)
    weights = np.ones(()) if weight_shape is None else random_array(rng, weight_shape, dtype)
    matrix = fourier_matrix(points.reshape(*traj_frames, 20, -1).astype(float), space)
    flat_weights = np.broadcast_to(weights, (*frames, 4, 5)).reshape(*frames, 1, 20)
    arrays = (maps, points[..., ::-1], *([] if weight_shape is None else [weights]))

    def build(maps, traj, weights=None):
        shape = (*frames, *sets, *space)
        return NoncartesianSense(maps, shape, traj, weights=weights, sets=bool(sets))

    model = direct_model(maps, matrix, flat_weights, sets)
    assert_matches(backend, build, arrays, model, frames, rng, 1e-5 if real == "f4" else 1e-10)


@pytest.mark.parametrize("name", ["numpy", "jax"])
def test_a_trajectory_on_the_grid_gives_the_cartesian_model(name, rng):
    maps, x = random_array(rng, (2, 6, 7)), random_array(rng, (6, 7))
    ky, kx = np.indices((6, 7)) - 3
    traj = np.stack([kx, ky, 0 * kx], axis=-1)

    def apply(maps, traj, x):
        A, B = NoncartesianSense(maps, (6, 7), traj), CartesianSense(maps, (6, 7))
        return A(x) + A.normal(x) + B(x) + B.normal(x)

    expected = bartorch.fft(maps * x, (1, 2)) + (abs(maps) ** 2).sum(0) * x
    assert_close(BACKENDS[name].run(apply, maps, traj, x), 2 * expected)


def test_single_precision_stays_accurate_on_a_large_image(rng):
    maps, x = np.ones((1, 3, 1001), np.complex64), random_array(rng, (3, 1001))
    points = (rng.uniform(-0.5, 0.5, (1, 50, 2)) * x.shape).astype(np.float32)

    result = NoncartesianSense(maps, x.shape, points[..., ::-1])(x)

    assert_close(result[0], fourier_matrix(points.astype(float), x.shape) @ x.ravel(), 3e-6)


def test_the_normal_operator_is_prepared_in_the_precision_of_the_maps(rng):
    A = CartesianSense(random_array(rng, (2, 4, 5)), (4, 5), np.eye(4, 5, dtype=bool))

    assert {np.finfo(leaf.dtype).bits for leaf in jax.tree.leaves(A.gram())} == {32}


def test_torch_compiles_code_that_uses_both_models(rng):
    maps, x = (torch.from_numpy(random_array(rng, shape)) for shape in [(2, 4, 5), (4, 5)])
    A = 2j * CartesianSense(maps, (4, 5), x.real > 0)
    B = NoncartesianSense(maps, (4, 5), torch.view_as_real(x))

    for operator, fullgraph in ((A, True), (B, False)):
        compiled = torch.compile(both_ways, backend="aot_eager", fullgraph=fullgraph)
        assert_close(compiled(operator, x), both_ways(operator, x))


@pytest.mark.parametrize("wave_images", [1, 2, 7])
def test_the_normal_operator_is_the_same_in_waves_of_any_size(
    backend, wave_images, rng, monkeypatch
):
    shape = (3, 2, 5, 4 + wave_images)  # a new shape each time, so that JAX compiles afresh
    monkeypatch.setattr(coils, "_WAVE_BYTES", wave_images * 8 * 5 * shape[-1])
    monkeypatch.setattr(coils, "_TASK_BYTES", 2 * 8 * 5 * shape[-1])
    maps, x = random_array(rng, (2, 5, *shape[2:])), random_array(rng, shape)
    pattern = rng.random((3, 5, *shape[2:]), np.float32)
    A = CartesianSense(maps, shape, pattern, sets=True)

    result = backend.run(
        lambda m, p, x: CartesianSense(m, shape, p, sets=True).normal(x), maps, pattern, x
    )

    assert_close(result, A.adjoint(A(x)))


def test_results_do_not_depend_on_the_thread_count(rng):
    maps, x = random_array(rng, (7, 90, 110)), random_array(rng, (90, 110))
    traj = rng.uniform(-45, 45, (10, 200, 2)).astype(np.float32)
    operators = (
        CartesianSense(maps, x.shape, rng.random(x.shape) < 0.3),
        NoncartesianSense(maps, x.shape, traj),
    )
    threads, results = bartorch.get_num_threads(), []
    try:
        for count in (1, 2, 5):
            bartorch.set_num_threads(count)
            results.append([(A.normal(x), A.adjoint(A(x))) for A in operators])
    finally:
        bartorch.set_num_threads(threads)

    assert np.array_equal(results[0], results[1])
    assert np.array_equal(results[0], results[2])


def test_the_normal_operator_does_not_hold_all_coil_images(rng, monkeypatch):
    monkeypatch.setattr(coils, "_WAVE_BYTES", 1)
    maps, x = random_array(rng, (32, 16, 32, 32)), random_array(rng, (16, 32, 32))
    pattern = rng.random((16, 32, 1), np.float32)
    gram = CartesianSense(maps, x.shape, pattern).gram()
    gram(x)

    tracemalloc.start()
    gram(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    compiled = jax.jit(lambda gram, x: gram(x)).lower(gram, x).compile()

    assert peak < 6 * x.nbytes
    assert compiled.memory_analysis().temp_size_in_bytes < 8 * x.nbytes


def test_no_fft_is_done_along_an_axis_where_a_mask_is_constant(rng):
    maps, x = jax.numpy.asarray(random_array(rng, (2, 6, 7))), random_array(rng, (6, 7))
    lines = np.broadcast_to(np.arange(6)[:, None] % 2 == 0, (6, 7))
    A = CartesianSense(maps, (6, 7), jax.numpy.asarray(lines))

    program = jax.jit(lambda A, x: A.normal(x)).lower(A, x).as_text()

    assert "length = [6]" in program
    assert "length = [6, 7]" not in program


@pytest.mark.parametrize("sets", [1, 2])
def test_normalised_maps_have_a_bound_of_exactly_one(backend, sets, rng):
    columns = np.linalg.qr(random_array(rng, (6, 5, 4, sets)))[0]
    maps, mask = columns.transpose(3, 2, 0, 1), rng.random((6, 5)) < 0.5

    def bound(maps, mask):
        return CartesianSense(maps, (sets, 6, 5), mask, sets=True).norm_bound()

    assert backend.run(bound, maps, mask) == 1


def test_the_bound_holds_for_sets_that_are_not_orthogonal(rng):
    maps = np.stack([random_array(rng, (3, 4, 5), np.complex128)] * 2)
    A = CartesianSense(maps, (2, 4, 5), np.full((4, 5), 3.0), sets=True)

    assert A.norm_bound() == pytest.approx(3 * np.sqrt(2 * (abs(maps[0]) ** 2).sum(0).max()))


def both_ways(A, x):
    return A.adjoint(A(x)) + 2 * A.normal(x)


def test_cartesian_sense_has_derivatives_in_every_array(framework, rng):
    arrays = [random_array(rng, shape, np.complex128) for shape in [(2, 2, 3, 4), (2, 2, 3, 4)]]

    def function(x, maps, pattern):
        return both_ways(CartesianSense(maps, (2, 2, 3, 4), pattern, sets=True), x)

    # All ones: a learned pattern must not be taken for a constant one.
    assert_derivatives_match(framework, function, [*arrays, np.ones((3, 4))], rng)


def test_noncartesian_sense_has_derivatives_in_every_array(framework, rng):
    arrays = [random_array(rng, shape, np.complex128) for shape in [(2, 3, 4), (2, 3, 4)]]
    traj, weights = rng.uniform(-2, 2, (2, 3, 2)), rng.random(3)

    def function(x, maps, traj, weights):
        return both_ways(NoncartesianSense(maps, (2, 3, 4), traj, weights=weights), x)

    assert_derivatives_match(framework, function, [*arrays, traj, weights], rng, step=1e-5)


@pytest.mark.parametrize("in_axes", [(0, None, None), (None, 0, None), (None, None, 0)])
def test_vmap_over_any_array_equals_a_loop(framework, in_axes, rng):
    def function(x, maps, traj):
        cartesian = CartesianSense(maps, (3, 3, 4), traj[..., 0])
        return both_ways(cartesian, x) + both_ways(NoncartesianSense(maps, (3, 3, 4), traj), x)

    stacks = random_array(rng, (2, 3, 3, 4)), random_array(rng, (2, 2, 3, 4))
    stacks += (random_array(rng, (2, 3, 4, 2), np.float32),)
    pairs = list(zip(stacks, in_axes, strict=True))

    result = framework.run(
        framework.vmap(function, in_axes), *(a if axis == 0 else a[0] for a, axis in pairs)
    )

    expected = [function(*(a[i if axis == 0 else 0] for a, axis in pairs)) for i in range(2)]
    assert_close(result, expected)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_torchscript_does_not_freeze_a_result(rng):
    maps, x = (torch.from_numpy(random_array(rng, shape)) for shape in [(2, 4, 5), (4, 5)])
    gram = CartesianSense(maps, (4, 5), x.real > 0).gram()
    A = NoncartesianSense(maps, (4, 5), torch.view_as_real(x))

    assert_close(torch.jit.trace(lambda x: gram(x), x)(2 * x), 2 * gram(x))
    with pytest.raises(TypeError, match="as a constant"):
        torch.jit.trace(lambda x: A(x), x)


def test_models_can_be_built_from_constants_inside_a_gradient(rng):
    maps, x = (torch.from_numpy(random_array(rng, shape)) for shape in [(2, 4, 5), (4, 5)])
    mask, traj = x.real > 0, torch.view_as_real(x)

    def build():
        return CartesianSense(maps, (4, 5), mask), NoncartesianSense(maps, (4, 5), traj)

    gradient = torch.func.grad(lambda x: sum((x.conj() * A.normal(x)).real.sum() for A in build()))

    assert_close(gradient(x), 2 * sum(A.normal(x) for A in build()))


def test_a_traced_trajectory_that_holds_nan_gives_nan(rng):
    maps, x = random_array(rng, (2, 4, 4)), random_array(rng, (4, 4))
    forward = jax.jit(lambda maps, traj, x: NoncartesianSense(maps, (4, 4), traj)(x))

    assert np.isnan(forward(maps, np.full((1, 3, 2), np.nan), x)).all()


def test_without_finufft_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "finufft", None)

    with pytest.raises(ImportError, match="pip install finufft"):
        NoncartesianSense(np.ones((1, 4, 4)), (4, 4), np.zeros((1, 3, 2)))


MAPS, TRAJ = np.ones((2, 4, 5)), np.zeros((3, 6, 2))


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: CartesianSense(np.ones(4), (4,)), ValueError, "1 to 3 spatial axes"),
        (lambda: CartesianSense(MAPS, (5, 4)), ValueError, r"must end in \(4, 5\)"),
        (lambda: CartesianSense(np.ones((2, 3, 4, 5)), (2, 4, 5)), ValueError, "sets=True"),
        (lambda: CartesianSense(MAPS[None], (4, 5), sets=True), ValueError, r"end in \(1, 4, 5\)"),
        (lambda: CartesianSense(MAPS, (4, 5), np.ones(4)), ValueError, "pattern has shape"),
        (lambda: CartesianSense(MAPS, (4, 5), MAPS[None]), ValueError, "pattern has shape"),
        (lambda: CartesianSense(MAPS, (4, 5), sets=2), TypeError, "True or False"),
        (lambda: CartesianSense(MAPS, (4, 5))(MAPS), ValueError, r"must have shape \(4, 5\)"),
        (lambda: CartesianSense(MAPS, (4, 5))(jax.numpy.ones((4, 5))), TypeError, "one library"),
        (lambda: NoncartesianSense(MAPS, (4, 5), TRAJ[0]), ValueError, "shots, samples"),
        (
            lambda: NoncartesianSense(MAPS, (4, 5), np.zeros((2, 3, 6))),
            ValueError,
            "a component for each",
        ),
        (lambda: NoncartesianSense(MAPS, (3, 4, 5), [TRAJ] * 2), ValueError, r"frames \(3,\)"),
        (lambda: NoncartesianSense(MAPS, (4, 5), TRAJ + 0j), TypeError, "traj.real"),
        (lambda: NoncartesianSense(MAPS, (4, 5), TRAJ + np.nan), ValueError, "NaN"),
        (lambda: NoncartesianSense(MAPS, (4, 5), np.ones((1, 1, 3))), ValueError, "component 2"),
        (lambda: NoncartesianSense(MAPS, (4, 5), TRAJ, weights=[1, 2]), ValueError, "weights has"),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(build, error, message):
    with pytest.raises(error, match=message):
        build()
