import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

from bartorch.priors import TotalVariation, Wavelet

from support import assert_close, random_array
from support.cases import SOLVERS, reconstruct, small_scan
from support.terms import SPACE

COLLECTIVES = re.compile("all-gather|all-reduce|all-to-all|collective-permute")


@pytest.fixture
def mesh():
    return jax.make_mesh((2,), ("slices",), devices=jax.devices("cpu"))


def sharded(mesh, values):
    return jax.device_put(values, NamedSharding(mesh, P("slices")))


def over_shards(mesh, function, in_specs):
    return jax.shard_map(function, mesh=mesh, in_specs=in_specs, out_specs=P("slices"))


@pytest.mark.parametrize("name", SOLVERS)
def test_sharded_slices_are_reconstructed_without_communication(mesh, name, rng):
    kspace, maps, pattern = small_scan(rng, slices=(4,))
    solver = SOLVERS[name](0.1)
    slices = jax.vmap(lambda *scan: reconstruct(solver, *scan), (0, None, None))
    arguments = sharded(mesh, kspace), maps, pattern

    program = (
        jax.jit(over_shards(mesh, slices, (P("slices"), P(), P()))).lower(*arguments).compile()
    )

    assert not COLLECTIVES.search(program.as_text())
    assert_close(program(*arguments), [reconstruct(solver, y, maps, pattern) for y in kspace], 1e-9)


def test_a_sweep_may_shard_the_weights_and_share_the_data(mesh, rng):
    scan, weights = small_scan(rng), np.array([0.05, 0.3])

    def solve(weight, *scan):
        return reconstruct(SOLVERS["ADMM"](weight[0]), *scan)[None]

    sweep = jax.jit(over_shards(mesh, solve, (P("slices"), P(), P(), P())))
    expected = [solve([weight], *scan)[0] for weight in weights]
    assert_close(sweep(sharded(mesh, weights), *scan), expected, 1e-9)


@pytest.mark.parametrize("shared", ["weight", "image"])
def test_the_gradient_in_a_shared_argument_sums_over_all_shards(mesh, shared, rng):
    arguments = {"weight": np.full((2, 1, 1), 0.3), "image": random_array(rng, (2, 8, 6), float)}
    arguments[shared] = arguments[shared][:1]
    specs = tuple(P() if name == shared else P("slices") for name in arguments)

    def prox(weight, image):
        image = jnp.broadcast_to(image, jnp.broadcast_shapes(image.shape, weight.shape))
        return Wavelet(SPACE, weight).differentiable().prox(image, iteration=1)

    def gradient(function):
        index = list(arguments).index(shared)
        return jax.jit(jax.grad(lambda *both: (function(*both) ** 2).sum(), index))

    expected = gradient(prox)(*arguments.values())
    with jax.set_mesh(mesh):
        placed = map(jax.device_put, arguments.values(), specs)
        assert_close(gradient(over_shards(mesh, prox, specs))(*placed), expected, 1e-10)


@pytest.mark.parametrize("name", SOLVERS)
def test_a_solve_takes_coils_that_are_sharded_without_shard_map(mesh, name, rng):
    y, maps, pattern = small_scan(rng)
    y, maps = y[:2], maps[:2]
    expected = reconstruct(SOLVERS[name](0.1), y, maps, pattern)

    with jax.set_mesh(mesh):
        arrays = sharded(mesh, y), sharded(mesh, maps), jnp.asarray(pattern)
        assert_close(reconstruct(SOLVERS[name](0.1), *arrays), expected, 1e-9)


def test_a_terms_value_and_its_gradient_take_a_sharded_image(mesh, rng):
    x, term = random_array(rng, (2, 8, 6), float), TotalVariation(SPACE, 0.1)
    value_and_gradient = jax.value_and_grad(term.differentiable())
    expected = value_and_gradient(jnp.asarray(x))

    with jax.set_mesh(mesh):
        for found, wanted in zip(value_and_gradient(sharded(mesh, x)), expected, strict=True):
            assert_close(found, wanted, 1e-12)
