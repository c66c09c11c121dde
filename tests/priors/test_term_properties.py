"""What holds for every term, or for every term with some trait."""

import dataclasses
import pickle

import jax
import numpy as np
import pytest

from bartorch import priors

from support import DTYPES, assert_close, assert_derivatives_match, random_array
from support.backends import only_on
from support.terms import CATALOGUE, SHAPE, entries, terms

GAMMA = 0.8


def proxes(term, shape=SHAPE):
    """For each penalty: the shape it acts on, its prox, and its weighted value."""
    for index, penalty in enumerate(term.build(shape).penalties):
        yield (
            penalty.transform.oshape,
            lambda v, i=index: term.penalty_prox(i, v, GAMMA, image_shape=shape, iteration=3),
            lambda v, i=index: term.penalty_value(i, v, image_shape=shape),
        )


def operators(term):
    """The distinct operators in a term's transforms."""
    blocks = (block for penalty in term.build(SHAPE).penalties for block in penalty.blocks)
    return list(dict.fromkeys(block for block in blocks if block is not None))


def round_trip(term, x):
    """Gᴴ·prox·G."""
    shape = tuple(x.shape)
    v = term.prox(term.apply_transform(x), GAMMA, image_shape=shape, iteration=3)
    return term.apply_transform(v, shape, "adjoint")


def test_the_catalogue_has_every_term():
    exported = [getattr(priors, name) for name in priors.__all__]
    classes = {cls for cls in exported if priors.Regularizer in getattr(cls, "__mro__", ())[1:]}
    assert {type(entry.term) for entry in CATALOGUE} == classes - {priors.ImplicitPrior}


@pytest.mark.parametrize("entry", entries())
def test_a_plan_has_the_traits_of_its_entry(entry):
    plan = entry.term.build(SHAPE)

    assert entry.term.transform_is_identity(SHAPE) == entry.identity
    assert entry.term.settles(SHAPE) != entry.shifting
    assert bool(plan.auxiliary_shapes) == entry.auxiliary
    assert plan.penalties[0].function.is_sparsity_constraint == entry.sparsity
    assert hasattr(entry.term, "weight") != entry.constraint


@pytest.mark.parametrize("term", terms(identity=False))
def test_transforms_satisfy_the_adjoint_and_normal_identities(backend, term, rng):
    for operator in operators(term):
        x, v = (random_array(rng, s, np.complex128) for s in (operator.ishape, operator.oshape))

        def apply(x, v, operator=operator):
            return operator(x), operator.adjoint(v), operator.normal(x)

        results = backend.compile(apply)(backend.asarray(x), backend.asarray(v))
        forward, adjoint, normal = map(backend.to_numpy, results)

        assert np.vdot(forward, v).real == pytest.approx(np.vdot(x, adjoint).real, rel=1e-11)
        assert_close(normal, operator.adjoint(forward), 1e-13)


@pytest.mark.parametrize("term", terms(identity=False))
def test_norm_bounds_hold_and_are_nearly_attained(term):
    for operator in operators(term):
        found = operator.opnorm(np.zeros((), np.complex128), maxiter=100)
        assert found * (1 - 1e-12) <= operator.norm_bound() <= 1.25 * found


@pytest.mark.parametrize("term", terms(exact=True))
def test_prox_minimises_its_objective(backend, term, rng):
    for shape, prox, value in proxes(term):
        v = random_array(rng, shape, np.complex128)
        best = backend.run(prox, v)

        def objective(u, v=v, value=value):
            return np.linalg.norm(u - v) ** 2 / 2 + GAMMA * value(u)

        # The objective is strongly convex, so it grows at least as ½‖u − best‖².
        noise = random_array(rng, shape, np.complex128)
        for other in (v, 0 * v, best + noise, prox(v + noise)):
            for u in (other, best + 1e-3 * (other - best)):
                growth = np.linalg.norm(u - best) ** 2 / 2
                assert objective(u) >= objective(best) * (1 - 1e-12) + growth
        assert np.isfinite(objective(best))


@pytest.mark.parametrize("term", terms(exact=True))
def test_prox_is_firmly_nonexpansive(backend, term, rng):
    for shape, prox, _ in proxes(term):
        u, compiled = random_array(rng, shape), backend.compile(prox)
        for distance in (1.0, 0.01):
            v = u + distance * random_array(rng, shape)
            moved = backend.to_numpy(compiled(backend.asarray(u)) - compiled(backend.asarray(v)))
            slack = 1e-4 * np.linalg.norm(u - v) ** 2
            assert np.linalg.norm(moved) ** 2 <= np.vdot(moved, u - v).real + slack


@pytest.mark.parametrize("term", terms(auxiliary=False))
def test_a_batch_item_equals_that_item_alone(backend, term, rng):
    x = random_array(rng, SHAPE) * np.float32([1, 3]).reshape(2, 1, 1, 1)

    together = backend.run(lambda x: round_trip(term, x), x)

    assert together.dtype == x.dtype
    for item, result in zip(x, together, strict=True):
        assert_close(result, round_trip(term, item))


@pytest.mark.parametrize("term", terms(auxiliary=True))
def test_a_batch_item_of_each_penalty_equals_that_item_alone(term, rng):
    def through(shape, index, unknowns):
        row = term.build(shape).penalties[index].transform
        v = term.penalty_prox(index, row(unknowns), GAMMA, image_shape=shape, iteration=0)
        return row.adjoint(v)

    unknowns = [random_array(rng, s) for s in (SHAPE, *term.build(SHAPE).auxiliary_shapes)]
    for index in range(len(term.build(SHAPE).penalties)):
        alone = through(SHAPE[1:], index, [x[..., 1, :, :, :] for x in unknowns])
        for whole, item in zip(through(SHAPE, index, unknowns), alone, strict=True):
            assert_close(whole[..., 1, :, :, :], item)


@pytest.mark.parametrize("term", terms(auxiliary=False))
@only_on("framework", "torch", "jit")
def test_vmap_equals_a_batch_axis(framework, term, rng):
    x = random_array(rng, SHAPE)
    mapped = framework.run(framework.vmap(lambda item: round_trip(term, item)), x)
    assert_close(mapped, round_trip(term, x))


@pytest.mark.parametrize("term", terms(auxiliary=False, constraint=False))
def test_each_batch_item_can_have_its_own_weight(term, rng):
    x, weights = random_array(rng, SHAPE), np.array([0.3, 0.9])
    each = dataclasses.replace(term, weight=weights.reshape(2, 1, 1, 1))
    alone = [dataclasses.replace(term, weight=float(weight)) for weight in weights]

    assert_close(round_trip(each, x), [round_trip(*pair) for pair in zip(alone, x, strict=True)])
    assert_close(each(x), alone[0](x[0]) + alone[1](x[1]))


@pytest.mark.parametrize("term", terms(auxiliary=False, constraint=False))
@only_on("backend", "numpy", "torch", "jit", "strict", "cupy")
def test_all_libraries_agree_on_the_value(backend, term, rng):
    x = random_array(rng, SHAPE)
    value = backend.run(lambda x: term(x), x)
    assert value.dtype == np.float32
    assert_close(value, term(x.astype(np.complex128)))


@pytest.mark.parametrize("term", terms())
@pytest.mark.parametrize("dtype", DTYPES)
def test_prox_keeps_the_dtype_and_nan(term, dtype, rng):
    for shape, prox, _ in proxes(term):
        v = random_array(rng, shape, dtype)
        v.flat[7] = np.nan
        assert prox(v).dtype == dtype
        assert np.isnan(prox(v).flat[7])


@pytest.mark.parametrize("term", terms(auxiliary=False))
@pytest.mark.parametrize("scale", [2.0**-100, 2.0**100])
def test_results_scale_with_the_data_at_extreme_moduli(term, scale, rng):
    x, scaled = random_array(rng, SHAPE), term
    if hasattr(term, "weight") and not isinstance(term, priors.L2 | priors.ImaginaryL2):
        scaled = dataclasses.replace(term, weight=term.weight * scale)
    assert_close(round_trip(scaled, x * scale) / scale, round_trip(term, x))


@pytest.mark.parametrize("term", terms(auxiliary=False))
@pytest.mark.parametrize("shape", [(0, 3, 8, 10), (2, 3, 0, 10)])
def test_an_empty_image_gives_an_empty_result(term, shape):
    assert round_trip(term, np.zeros(shape, np.complex64)).shape == shape
    assert term(np.zeros(shape, np.complex64)) == 0


@pytest.mark.parametrize("term", terms(auxiliary=False, identity=False) + terms(constraint=True))
@only_on("framework", "torch", "jit")
def test_derivatives_in_the_image_match_finite_differences(framework, term, rng):
    x, exact = random_array(rng, SHAPE[1:], np.complex128), term.differentiable()
    assert_derivatives_match(framework, lambda x: round_trip(exact, x), [x], rng)


@pytest.mark.parametrize("term", terms())
def test_terms_compare_print_and_pickle_as_values(term):
    copy = pickle.loads(pickle.dumps(term))
    leaves, structure = jax.tree.flatten(term)

    assert copy == term
    assert hash(copy) == hash(term)
    assert eval(repr(term), vars(priors).copy()) == term
    assert jax.tree.unflatten(structure, leaves) == term
    assert leaves == ([term.weight] if hasattr(term, "weight") else [])
    assert sum(entry.term == term for entry in CATALOGUE) == 1
    assert copy.build(SHAPE) is term.build(SHAPE)
    with pytest.raises(dataclasses.FrozenInstanceError):
        term.weight = 2.0
