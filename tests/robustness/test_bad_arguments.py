"""A mistake raises before any work is done, and the message names its owner and its cause."""

import dataclasses
import math
import re

import numpy as np
import pytest
import torch

import bartorch
from bartorch import apps, priors

from support.backends import BACKENDS
from support.cases import small_scan
from support.operations import OPERATIONS
from support.terms import CATALOGUE, SHAPE, SPACE

TERMS = {type(entry.term).__name__: entry.term for entry in CATALOGUE}
L1, TV = priors.L1(0.1), priors.TotalVariation(SPACE, 0.1)

BAD_NUMBERS = [
    (-0.5, ValueError, "=-0.5 must be finite and at least 0"),
    (math.nan, ValueError, "=nan must be finite"),
    (math.inf, ValueError, "=inf must be finite"),
    (1j, TypeError, "=1j must be a real number"),
    ("0.1", TypeError, "='0.1' must be a real number"),
    ([1, 2], TypeError, "=[1, 2] must be a number"),
]
BAD_ARRAYS = [
    (-0.5, ValueError, " must be finite and at least 0, but holds -0.5"),
    (math.nan, ValueError, " must be finite and at least 0, but holds nan"),
    (1j, TypeError, " must be real, but has dtype"),
]

on_the_host = pytest.mark.parametrize("backend", ["numpy", "torch", "jax"], indirect=True)


def terms_with(field):
    chosen = {name: term for name, term in TERMS.items() if hasattr(term, field)}
    return pytest.mark.parametrize("term", chosen.values(), ids=chosen)


def refused(error, owner, *phrases):
    """Expects a message that starts with its owner, a name or a term, and has these phrases."""
    name = owner if isinstance(owner, str) else type(owner).__name__
    return pytest.raises(error, match=f"^{name}: .*" + ".*".join(map(re.escape, phrases)))


def prox(term, backend, gamma=1.0):
    shape = term.build(SHAPE).penalties[0].transform.oshape
    v = backend.asarray(np.ones(shape, np.complex64))
    return term.penalty_prox(0, v, gamma, image_shape=SHAPE, iteration=0)


@terms_with("axes")
@pytest.mark.parametrize(
    ("axes", "error", "cause"),
    [
        ((-1, -1), ValueError, "repeats an axis"),
        ((3, -1), ValueError, "repeats an axis of shape (2, 3, 8, 10)"),
        ((2, 7), ValueError, "is out of range for shape (2, 3, 8, 10); axes are indices"),
        ((-5, -1), ValueError, "is out of range for shape (2, 3, 8, 10); name only axes"),
        ((2.0, 3.0), TypeError, "must be an integer or a sequence of integers"),
        ((True, False), TypeError, "must be an integer"),
        (None, TypeError, "must be an integer"),
    ],
)
def test_bad_axes_are_refused(term, axes, error, cause):
    with refused(error, term, f"axes={axes} {cause}"):
        type(term)(axes, 1).build(SHAPE)


@terms_with("joint_axes")
@pytest.mark.parametrize(
    ("axes", "cause"), [((0, 0), "repeats"), ((0, -4), "repeats"), ((4,), "is out of range")]
)
def test_bad_joint_axes_are_refused(term, axes, cause):
    with refused(ValueError, term, f"joint_axes={axes} {cause}"):
        dataclasses.replace(term, joint_axes=axes).build(SHAPE)


@terms_with("axes")
@pytest.mark.parametrize("axis", [-1, 3])
def test_an_axis_cannot_be_both_transformed_and_joint(term, axis):
    with refused(ValueError, term, f"joint_axes=({axis},) share an axis"):
        dataclasses.replace(term, joint_axes=axis).build(SHAPE)


@pytest.mark.parametrize("name", ["fft", "ifft", "fwt"])
@pytest.mark.parametrize(("axes", "cause"), [((1, -1), "repeats"), ((3,), "is out of range")])
def test_a_function_refuses_bad_axes(backend, name, axes, cause):
    with refused(ValueError, name, f"axes={axes} {cause}"):
        backend.run(lambda x: getattr(bartorch, name)(x, axes), np.ones((4, 4)))


@terms_with("weight")
@on_the_host
def test_a_bad_weight_is_refused_when_the_term_is_made(backend, term):
    arrays = [(backend.asarray([1, value]), *rest) for value, *rest in BAD_ARRAYS]
    for weight, error, cause in BAD_NUMBERS + arrays:
        with refused(error, term, f"weight{cause}"):
            dataclasses.replace(term, weight=weight)


@pytest.mark.parametrize("term", [*TERMS.values(), priors.ImplicitPrior(abs)], ids=[*TERMS, "abs"])
@on_the_host
def test_a_bad_step_is_refused(backend, term):
    arrays = [(backend.asarray(value), *rest) for value, *rest in BAD_ARRAYS]
    for gamma, error, cause in BAD_NUMBERS + arrays:
        with refused(error, term, f"gamma{cause}"):
            prox(term, backend, gamma)


@pytest.mark.parametrize("name", ["soft_thresh", "hard_thresh"])
def test_a_bad_threshold_is_refused(backend, name):
    threshold, x = getattr(bartorch, name), backend.asarray(np.ones(3, np.complex64))
    for lamda, error, cause in BAD_NUMBERS:
        with refused(error, name, f"lamda{cause}"):
            threshold(lamda, x)
    with refused(ValueError, name, f"the order is {name}(lamda, input)"):
        threshold(x, 0.1)


@terms_with("weight")
def test_a_weight_must_broadcast_against_the_input(backend, term):
    with refused(ValueError, term, "weight has shape (7,), which does not broadcast to"):
        prox(dataclasses.replace(term, weight=backend.asarray(np.ones(7))), backend)


@terms_with("weight")
@on_the_host
def test_a_weight_or_step_of_another_library_is_refused(backend, term):
    for other in {"numpy", "torch", "jax"} - {backend.name}:
        one = BACKENDS[other].asarray(1.0)
        cause = f"is a {other} array but the input is a {backend.name} array"
        with refused(TypeError, term, f"weight {cause}"):
            prox(dataclasses.replace(term, weight=one), backend)
        with refused(TypeError, term, f"gamma {cause}"):
            prox(term, backend, one)


@terms_with("weight")
def test_a_weight_on_another_device_is_refused(term):
    with refused(TypeError, term, "weight is on device meta but the input is on cpu"):
        prox(dataclasses.replace(term, weight=torch.ones((), device="meta")), BACKENDS["torch"])


@pytest.mark.parametrize(
    ("x", "error", "cause"),
    [
        (None, TypeError, "must be an array of numbers, but is None"),
        ("scan.cfl", TypeError, "must be an array of numbers, but is 'scan.cfl'"),
        (L1, TypeError, "must be an array of numbers, but is L1"),
        ([[1, 2], [3]], ValueError, "is not an array of numbers"),
        ([torch.ones(3, requires_grad=True)], TypeError, "is a list of torch arrays; stack them"),
        (np.array(["a"]), TypeError, "has dtype <U1; cast it"),
    ],
    ids=["None", "string", "term", "ragged", "tensors", "letters"],
)
def test_what_is_not_an_array_of_numbers_is_refused(x, error, cause):
    for operation in OPERATIONS.values():
        with pytest.raises(error, match=rf"^\w+: (x|v|input) {cause}"):
            operation.call(x)
    with refused(error, "denoise", f"image {cause}"):
        apps.denoise(x, np.ones(3))


@pytest.mark.parametrize(
    ("block", "error", "cause"),
    [
        (0, ValueError, "block=0 must be at least 1"),
        (np.array([4, -1]), ValueError, "block=-1 must be at least 1"),
        (2.5, TypeError, "block=2.5 must be an integer"),
        ((2, 2, 2), ValueError, "block=(2, 2, 2) does not match axes=(-2, -1)"),
    ],
)
def test_a_bad_block_is_refused(block, error, cause):
    with refused(error, "LocallyLowRank", cause):
        priors.LocallyLowRank(SPACE, 0.1, block=block)


def test_an_image_is_not_taken_for_a_shape_nor_for_another_image(backend):
    x = backend.asarray(np.ones((3, 8, 8)))
    with refused(TypeError, TV, "shape, an array of shape (3, 8, 8)", "must be an integer"):
        TV.transform(x)
    with refused(ValueError, TV, "x has shape (3, 8, 8), but must have shape (8, 8)"):
        TV.apply_transform(x, (8, 8))
    with refused(TypeError, TV, "image_shape='adjoint' must be an integer"):
        TV.apply_transform(x, "adjoint")


@pytest.mark.parametrize(
    "spoil",
    [lambda k: k[:1, ...], lambda k: k[..., :5], lambda k: k[0, ...], lambda k: k.mT],
    ids=["coils", "width", "no-coils", "transposed"],
)
def test_kspace_and_maps_must_match(backend, spoil, rng):
    kspace, maps, _ = small_scan(rng)
    with refused(ValueError, "pics", "kspace has shape", "need (*frames, 2, 8, 6)"):
        backend.run(apps.pics, spoil(kspace), maps)


@pytest.mark.parametrize("name", ["kspace", "maps", "pattern", "x0"])
@pytest.mark.parametrize("fault", [np.nan, np.inf])
@pytest.mark.parametrize("backend", ["numpy", "torch", "jax", "strict"], indirect=True)
def test_pics_refuses_data_that_are_not_finite(backend, name, fault, rng):
    kspace, maps, pattern = small_scan(rng)
    arrays = {"kspace": kspace, "maps": maps, "pattern": pattern, "x0": np.zeros((8, 6))}
    arrays[name].flat[11] = fault
    with refused(ValueError, "pics", f"{name} holds NaN or infinity"):
        apps.pics(**{key: backend.asarray(x) for key, x in arrays.items()})


@pytest.mark.parametrize("framework", ["jit"], indirect=True)
@pytest.mark.parametrize("term", [None, L1, TV, priors.ImageNIHT(SPACE, 30)], ids=repr)
def test_under_a_trace_nan_in_kspace_gives_no_plausible_image(framework, term, rng):
    kspace, maps, _ = small_scan(rng)
    kspace.flat[11] = np.nan
    image = framework.run(lambda *scan: apps.pics(*scan, regularizers=term), kspace, maps)
    assert np.isnan(image).all()


@pytest.mark.parametrize("name", ["maps", "pattern", "x0"])
@on_the_host
def test_pics_refuses_arrays_of_two_libraries(backend, name, rng):
    kspace, maps, pattern = small_scan(rng)
    arrays = {"kspace": kspace, "maps": maps, "pattern": pattern, "x0": np.zeros((8, 6))}
    ours = {key: backend.asarray(x) for key, x in arrays.items()}
    for other in {"numpy", "torch", "jax"} - {backend.name}:
        with refused(TypeError, "pics", f"{name} is a {other} array"):
            apps.pics(**ours | {name: BACKENDS[other].asarray(arrays[name])})


def test_pics_refuses_arrays_on_two_devices(rng):
    kspace, maps, _ = map(torch.from_numpy, small_scan(rng))
    with refused(TypeError, "pics", "maps is on device meta but the input is on cpu"):
        apps.pics(kspace, maps.to("meta"))


@pytest.mark.parametrize("solver", ["ist", "fista"])
def test_pics_refuses_a_bad_step(solver, rng):
    kspace, maps, _ = small_scan(rng)
    for step, error, _ in [*BAD_NUMBERS, (0.0, ValueError, "")]:
        with refused(error, solver.upper(), f"step={step!r} must be"):
            apps.pics(kspace, maps, regularizers=L1, solver=solver, step=step)


@pytest.mark.parametrize("solver", ["fista", "admm", "pridu"])
def test_a_denoiser_that_changes_the_shape_is_refused(backend, solver, rng):
    kspace, maps, _ = small_scan(rng)
    term = priors.ImplicitPrior(lambda x: x[0, ...])
    with refused(ValueError, term, "got shape (1, 8, 6) but returned shape (8, 6)"):
        backend.run(lambda *scan: apps.pics(*scan, regularizers=term, solver=solver), kspace, maps)
