"""What docs/arrays.md promises, for every term and function."""

import ctypes
import ctypes.util
import dataclasses
import platform
from unittest import mock

import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse
import torch
from jax.experimental.sparse import BCOO

from bartorch import _native, apps, priors
from bartorch._backends import namespace

from support import DTYPES, assert_close, random_array, tolerance
from support.backends import only_on
from support.cases import small_scan
from support.layouts import NUMPY_LAYOUTS, TORCH_LAYOUTS
from support.operations import OPERATIONS, PROXES, each, in_units
from support.terms import SHAPE, SPACE, terms

LAYOUTS = {"numpy": NUMPY_LAYOUTS, "torch": TORCH_LAYOUTS}
HALF_DTYPES = {
    "numpy": [np.float16],
    "torch": [torch.float16, torch.bfloat16, torch.complex32],
    "jax": [jnp.float16, jnp.bfloat16],
}

#: Eager JAX compiles each kernel once for all tests, and a jitted function would for each.
eager = only_on("backend", "numpy", "torch", "jax", "strict", "cupy")


def assert_same(actual, expected):
    """Requires one dtype, and values that differ at most as two orders of summation would."""
    assert actual.dtype == expected.dtype
    assert_close(actual, expected, 4 * np.finfo(expected.dtype).eps)


def run_with_faults(backend, operation, x):
    """Allows the warnings of array-api-strict, whose arithmetic is NumPy's own."""
    with np.errstate(invalid="ignore" if backend.name == "strict" else "raise"):
        return backend.run(operation.call, x)


@each(OPERATIONS)
@eager
def test_the_dtype_is_kept_unless_the_result_is_complex(backend, operation, rng):
    for dtype in DTYPES:
        x = random_array(rng, operation.shape, dtype)
        exact = operation.call(x.astype(np.result_type(x, np.float64)))

        result = backend.run(operation.call, x)

        assert np.finfo(result.dtype).bits == np.finfo(dtype).bits
        assert np.iscomplexobj(result) == bool(np.iscomplexobj(x) or np.any(exact.imag))
        assert_close(result, exact, tolerance(dtype))


@each(OPERATIONS)
@pytest.mark.parametrize("backend", HALF_DTYPES, indirect=True)
@pytest.mark.filterwarnings("ignore:ComplexHalf support is experimental")
def test_half_precision_is_single_precision_cast_back(backend, operation, rng):
    for half in HALF_DTYPES[backend.name]:
        dtype = np.complex64 if half is torch.complex32 else np.float32
        single = backend.asarray(random_array(rng, operation.shape, dtype))
        xp = namespace(single)
        x = xp.astype(single, half)
        expected = operation.call(xp.astype(x, single.dtype))

        result = operation.call(x)

        if expected.dtype == single.dtype:
            assert result.dtype == half
            result, expected = (
                xp.astype(xp.astype(y, half), single.dtype) for y in (result, expected)
            )
        assert result.dtype == expected.dtype
        assert xp.all(result == expected)


@each(OPERATIONS)
@eager
def test_integers_and_booleans_become_the_default_float(backend, operation, rng):
    default = np.float32 if backend.name == "torch" else np.float64
    for dtype in (np.int64, np.int16, np.uint8, np.bool):
        x = rng.integers(-3, 4, operation.shape).astype(dtype)
        assert_same(backend.run(operation.call, x), backend.run(operation.call, x.astype(default)))


@each(OPERATIONS)
def test_a_list_becomes_a_numpy_array(operation, rng):
    for x in (rng.integers(-3, 4, operation.shape), random_array(rng, operation.shape, complex)):
        assert_same(operation.call(x.tolist()), operation.call(x * 1.0))


@each(OPERATIONS)
@pytest.mark.parametrize("backend", LAYOUTS, indirect=True)
def test_any_layout_gives_the_result_of_a_clean_copy_and_is_not_written(backend, operation, rng):
    for dtype in DTYPES:
        x = random_array(rng, operation.shape, dtype)
        expected = backend.run(operation.call, x)
        for layout in LAYOUTS[backend.name].values():
            laid_out = layout(x)
            assert_same(backend.to_numpy(operation.call(laid_out)), expected)
            assert np.array_equal(backend.to_numpy(laid_out), x)


@each(OPERATIONS)
@eager
def test_a_broadcast_array_gives_the_result_of_a_clean_copy(backend, operation, rng):
    row = backend.asarray(random_array(rng, operation.shape[-1:]))
    x = namespace(row).broadcast_to(row, operation.shape)
    assert_same(
        backend.to_numpy(operation.call(x)), backend.run(operation.call, backend.to_numpy(x).copy())
    )


@pytest.mark.parametrize("term", terms(constraint=False, auxiliary=False))
@pytest.mark.parametrize("backend", LAYOUTS, indirect=True)
def test_a_weight_or_step_may_have_any_layout_and_precision(backend, term, rng):
    v = backend.asarray(random_array(rng, term.prox_shape(SHAPE)))
    weights = np.array([0.5, 0.75]).reshape(2, 1, 1, 1)

    def prox(weight, gamma):
        weighted = dataclasses.replace(term, weight=weight)
        return backend.to_numpy(weighted.prox(v, gamma, image_shape=SHAPE, iteration=3))

    expected = prox(backend.asarray(weights), 1.0)
    assert_same(prox(backend.asarray(weights.astype(np.float16)), 1.0), expected)
    for layout in LAYOUTS[backend.name].values():
        for dtype in (np.float32, np.float64):
            assert_same(prox(layout(weights.astype(dtype)), 1.0), expected)
            assert_same(prox(1.0, layout(weights.astype(dtype))), expected)


@pytest.mark.parametrize("term", terms(auxiliary=False))
@pytest.mark.parametrize("shape", [(0, 3, 8, 10), (2, 0, 8, 10), (2, 3, 8, 0)], ids=str)
def test_an_empty_image_gives_an_empty_prox_and_the_value_zero(backend, term, shape):
    def prox(x):
        return term.prox(term.apply_transform(x), image_shape=shape, iteration=3)

    x = np.zeros(shape, np.complex64)
    assert backend.run(prox, x).shape == term.prox_shape(shape)
    assert backend.run(lambda x: term(x), x) == 0


@each({label: prox for label, prox in PROXES.items() if label != "Implicit"})
@pytest.mark.parametrize("backend", LAYOUTS, indirect=True)
def test_a_kernel_reads_a_contiguous_input_where_it_is(backend, operation, rng):
    x = LAYOUTS[backend.name]["contiguous"](random_array(rng, operation.shape))

    with mock.patch.object(_native, "core") as core:
        operation.call(x)

    _, _, _, *operands = core.run.call_args_list[0].args
    buffers = [torch.from_dlpack(y) for y in operands if not isinstance(y, float | tuple)]
    assert torch.from_dlpack(x).data_ptr() in [buffer.data_ptr() for buffer in buffers]


@each(OPERATIONS)
@eager
@pytest.mark.parametrize("fault", [np.nan, np.inf])
def test_nan_and_infinity_show_in_the_result_and_spare_the_other_items(
    backend, operation, fault, rng
):
    x = random_array(rng, operation.shape)
    clean = backend.run(operation.call, x)
    x[..., 0, 1, 0, 7] = complex(fault, fault)

    result = run_with_faults(backend, operation, x)

    assert np.any((np.isnan if np.isnan(fault) else lambda y: ~np.isfinite(y))(result))
    assert_same(result[..., 1, :, :, :], clean[..., 1, :, :, :])


@each(PROXES)
@eager
def test_a_nan_in_either_part_stays_in_its_place(backend, operation, rng):
    for fault in (complex(np.nan, 0), complex(0, np.nan), complex(np.nan, np.inf)):
        x = random_array(rng, operation.shape) / 100  # so that all else is thresholded away
        x.flat[7] = fault
        assert np.isnan(run_with_faults(backend, operation, x).flat[7])


@pytest.mark.parametrize("term", terms(auxiliary=False))
@eager
def test_the_value_of_an_image_with_nan_is_nan(backend, term, rng):
    x = random_array(rng, SHAPE)
    x.flat[7] = complex(np.nan, np.nan)
    assert np.isnan(backend.run(lambda x: term(x), x))


@pytest.mark.parametrize("fault", [np.nan, np.inf])
@pytest.mark.parametrize("frames", [1, 2, 5, 24])
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_low_rank_block_with_nan_spares_the_blocks_in_its_simd_vector(
    isa, fault, frames, dtype, rng
):
    term = priors.LocallyLowRank(SPACE, 0.2, 0, block=4, randshift=False)
    x = random_array(rng, (frames, 4, 4 * 19), dtype)
    expected = term.prox(x)
    for block in (0, 5, 18):
        x[-1, 2, 4 * block + 1] = fault
        expected[..., 4 * block : 4 * block + 4] = np.nan

    np.testing.assert_array_equal(term.prox(x), expected)


@each(OPERATIONS)
@eager
def test_single_precision_is_right_for_moduli_from_1e_minus_30_to_1e30(backend, operation, rng):
    for dtype in (np.float32, np.complex64):
        x = random_array(rng, operation.shape, dtype)
        expected = operation.call(x.astype(np.result_type(x, np.float64)))
        for unit in (1e-30, 1e-20, 1e20, 1e30):
            result = operation.call(backend.asarray(x * unit), unit)
            assert_close(backend.to_numpy(result) / unit, expected)


@each(OPERATIONS)
@eager
def test_a_tiny_batch_item_is_right_beside_a_huge_one(backend, operation, rng):
    x, units = random_array(rng, operation.shape), np.float32([1e-30, 1e30]).reshape(2, 1, 1, 1)
    result = backend.run(operation.call, x * units, units)
    assert_close(result / units, operation.call(x.astype(np.complex128)))


@pytest.mark.parametrize("term", terms(auxiliary=False, constraint=False))
@eager
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_a_value_is_right_at_extreme_moduli(backend, term, unit, rng):
    x = random_array(rng, SHAPE) * np.float32(unit)
    # This weight keeps a sum of squares in range too.
    term = dataclasses.replace(term, weight=1 / unit)
    assert_close(backend.run(lambda x: term(x), x), term(x.astype(np.complex128)))


@pytest.mark.parametrize("term", terms())
@pytest.mark.parametrize("backend", ["numpy", "torch"], indirect=True)
def test_pics_is_proportional_to_kspace_from_1e_minus_20_to_1e20(backend, term, rng):
    kspace, maps, _ = small_scan(rng, np.complex64, slices=(3,))
    term = in_units(term, 0.1)

    def pics(kspace, maps):
        return apps.pics(kspace, maps, regularizers=term, maxiter=4)

    image = backend.run(pics, kspace, maps)

    assert np.any(image)
    for factor in (1e-20, 1e20):
        assert_close(backend.run(pics, factor * kspace, maps) / factor, image, 1e-4)


NOT_DENSE = {
    "numpy-masked": (lambda x: np.ma.masked_less(x, 0), "masked array"),
    "list-of-masked": (lambda x: list(np.ma.masked_less(x, 0)), "masked array"),
    "scipy-sparse": (lambda x: scipy.sparse.coo_array(x.reshape(len(x), -1)), "sparse array"),
    "torch-sparse": (lambda x: torch.from_numpy(x).to_sparse(), "sparse tensor"),
    "torch-masked": (
        lambda x: torch.masked.masked_tensor(torch.from_numpy(x), torch.from_numpy(x > 0)),
        "masked tensor",
    ),
    "torch-nested": (
        lambda x: torch.nested.as_nested_tensor(torch.from_numpy(x), layout=torch.jagged),
        "nested tensor",
    ),
    "jax-sparse": (BCOO.fromdense, "sparse array"),
}


@pytest.mark.parametrize(("convert", "name"), NOT_DENSE.values(), ids=NOT_DENSE)
def test_masked_and_sparse_arrays_are_refused_by_name(convert, name, rng):
    x = convert(random_array(rng, SHAPE, np.float32))
    for operation in OPERATIONS.values():
        with pytest.raises(TypeError, match=name):
            operation.call(x)
    with pytest.raises(TypeError, match=f"pics: kspace .*{name}"):
        apps.pics(x, np.ones(SHAPE[1:]))


def _doubled_in_place(x):
    x *= 2
    return x


@pytest.mark.parametrize("options", [{}, {"spatial": 2, "normalize": False}], ids=str)
def test_a_denoiser_that_works_in_place_does_not_write_the_input(backend, options):
    x, term = backend.asarray(np.ones((4, 4))), priors.ImplicitPrior(_doubled_in_place, **options)

    assert_close(backend.to_numpy(backend.compile(term.prox)(x)), np.full((4, 4), 2))
    assert_close(backend.to_numpy(x), np.ones((4, 4)))


@pytest.mark.parametrize("solver", ["fista", "admm", "pridu"])
def test_a_denoiser_that_reuses_memory_gives_the_image_of_one_that_does_not(solver, rng):
    kspace, maps, _ = small_scan(rng)
    buffer = np.empty((1, *maps.shape[1:]), complex)
    fresh, in_place, buffered = (
        apps.pics(kspace, maps, regularizers=priors.ImplicitPrior(halve), solver=solver, maxiter=5)
        for halve in (
            lambda x: x / 2,
            lambda x: np.divide(x, 2, out=x),
            lambda x: np.divide(x, 2, out=buffer),
        )
    )
    assert_same(in_place, fresh)
    assert_same(buffered, fresh)


LIBM = ctypes.CDLL(ctypes.util.find_library("m"))
TO_NEAREST, TOWARD_ZERO = 0, 0xC00 if platform.machine() == "x86_64" else 0xC00000


def floating_point_mode(tiny=2.0**-1022, least=5e-324, small=2.0**-54):
    """This thread's mode, as it shows in subnormal results, subnormal inputs and rounding."""
    return repr(tiny / 2), repr(least / tiny), 1 + 3 * small, np.geterr()


@pytest.mark.parametrize("backend", ["numpy", "torch", "jax"], indirect=True)
@pytest.mark.parametrize(("flush", "rounding"), [(False, TO_NEAREST), (True, TOWARD_ZERO)])
def test_the_callers_floating_point_mode_is_left_as_it_was(backend, flush, rounding, rng):
    calls = [(op.call, backend.asarray(random_array(rng, op.shape))) for op in OPERATIONS.values()]
    for call, x in calls:
        call(x)  # threads that start now would keep the unusual mode
    try:
        torch.set_flush_denormal(flush)
        assert LIBM.fesetround(rounding) == 0
        mode = floating_point_mode()
        for call, x in calls:
            call(x)
            assert floating_point_mode() == mode
    finally:
        torch.set_flush_denormal(False)
        LIBM.fesetround(TO_NEAREST)
    assert (floating_point_mode() == mode) == (not flush)
