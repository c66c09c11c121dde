"""Random calls, on which every route must give what the formulas give in double precision.

`--hypothesis-profile long` runs more than 100,000 of them.
"""

import contextlib
from unittest import mock

import jax
import numpy as np
import pytest
from hypothesis import assume, given, note, settings
from hypothesis import strategies as st

import bartorch
from bartorch import _native
from bartorch._backends import backend_named
from bartorch._ops.arrays import group_norm
from bartorch._ops.largest import KeepLargest
from bartorch._ops.shrink import HardThreshold

from support import strategies, tolerance
from support.backends import BACKENDS
from support.layouts import NUMPY_LAYOUTS, TORCH_LAYOUTS
from support.terms import CATALOGUE

CORES = {isa: _native.load(isa) for isa in _native.core.supported_isas()}
LAYOUTS = {"numpy": NUMPY_LAYOUTS, "torch": TORCH_LAYOUTS}

TERMS = {type(entry.term).__name__: type(entry.term) for entry in CATALOGUE}
FUNCTIONS = ("soft_thresh", "hard_thresh", "fft", "ifft", "fwt", "iwt")
every_subject = pytest.mark.parametrize("subject", [*TERMS, *FUNCTIONS])

isas, thread_counts = st.sampled_from(list(CORES)), st.sampled_from([1, 2, 3, 7])


def share(fraction):
    """Settings for a costly test, which gets this fraction of the profile's cases."""
    return settings(max_examples=max(2, int(settings().max_examples * fraction)))


@st.composite
def term_calls(draw, cls, values, lengths):
    shape = draw(lengths(strategies.axis_counts(cls)[0]))
    term = draw(strategies.terms(cls, len(shape), values.scale))
    plan, iteration = term.build(shape), draw(st.integers(0, 5000))
    index = draw(st.integers(0, len(plan.penalties) - 1))
    penalty = plan.penalties[index]
    block = draw(st.sampled_from([block for block in penalty.blocks if block is not None]))
    note(f"{term}, {shape=}, {index=}, {iteration=}")

    def call(v, x):
        results = [term.penalty_prox(index, v, 0.5, image_shape=shape, iteration=iteration)]
        return results if plan.is_identity else [*results, block(x), block.adjoint(v)]

    gain = max(1.0, block.norm_bound())
    return call, [penalty.transform.oshape, block.ishape], gain


@st.composite
def function_calls(draw, name, values, lengths):
    shape = draw(lengths(0))
    axes, _ = draw(strategies.axes_and_joint_axes(len(shape), 0, 6))
    t = values.scale * draw(strategies.weights)
    wavelet = draw(st.sampled_from([*strategies.FAMILIES, "cdf97"]))
    note(f"{shape=}, {axes=}, {t=}, {wavelet=}")
    call = {
        "soft_thresh": lambda x: [bartorch.soft_thresh(t, x, joint_axes=axes)],
        "hard_thresh": lambda x: [bartorch.hard_thresh(t, x)],
        "fft": lambda x: [bartorch.fft(x, axes)],
        "ifft": lambda x: [bartorch.ifft(x, axes)],
        "fwt": lambda x: [bartorch.fwt(x, axes, wavelet=wavelet)],
        "iwt": lambda x: [bartorch.iwt(x, shape, axes, wavelet=wavelet)],
    }[name]
    if name == "iwt":
        return call, [bartorch.fwt(np.zeros(shape), axes, wavelet=wavelet).shape], 1.0
    return call, [shape], 1.0


def small(fewest_axes):
    return strategies.shapes(fewest_axes, largest=1200)


def large(_):
    """Shapes that are worth several threads."""
    shapes = [(131, 523), (3, 157, 149), (67, 2, 33, 17), (2, 37, 3, 5, 64), (4099, 17)]
    return st.sampled_from(shapes)


class Case:
    """A random call of a term or function, with its arguments."""

    def __init__(self, data, subject, lengths=small):
        self.values = data.draw(strategies.values)
        if subject in TERMS:
            calls = term_calls(TERMS[subject], self.values, lengths)
        else:
            calls = function_calls(subject, self.values, lengths)
        self.call, shapes, self.gain = data.draw(calls)
        self.arrays = [self.values.array(shape) for shape in shapes]

    def by_formulas(self):
        """The results in double precision, from NumPy operations alone."""
        backend = backend_named("numpy")

        def apply(primitive, operands):
            assume(not turns_on_rounding(primitive, operands, tolerance(self.values.dtype)))
            return backend.apply_formula(primitive, operands)

        with mock.patch.object(backend, "apply", apply):
            return self.call(*(x.astype(np.result_type(x, np.float64)) for x in self.arrays))

    def assert_matches(self, results, expected):
        """Rounding errors are relative to the input, of which a threshold may leave little."""
        dtype, scale = self.values.dtype, self.values.scale
        input_size = self.gain * max(size(x, scale) for x in self.arrays)
        for result, reference in zip(results, expected, strict=True):
            assert result.shape == reference.shape
            assert result.dtype == np.result_type(dtype, 1j if np.iscomplexobj(reference) else 1)
            allowed = tolerance(dtype) * max(input_size, size(reference, scale))
            assert size(result - reference, scale) <= allowed


def size(x, unit):
    return np.linalg.norm(np.ravel(x).astype(np.complex128) / unit)


def turns_on_rounding(primitive, operands, precision):
    """Whether a hard threshold is so close to a value that either outcome is right."""
    if isinstance(primitive, HardThreshold):
        x, t = operands
        return np.any(np.abs(np.abs(x) - t) < precision * t / 10)
    if not isinstance(primitive, KeepLargest) or 0 in operands[0].shape:
        return False
    norms = group_norm(operands[1], primitive.joint_axes)
    kept = primitive.formula(np, np.ones_like(norms), norms) == 1
    least_kept = np.min(norms, primitive.axes, where=kept, initial=np.inf)
    most_dropped = np.max(norms, primitive.axes, where=~kept, initial=0)
    noise = precision * norms.max() / 10
    return np.any((least_kept - most_dropped < noise) & (most_dropped > noise))


@contextlib.contextmanager
def running_on(isa, threads):
    core, before = CORES[isa], CORES[isa].thread_count()
    core.set_thread_count(threads)
    try:
        with mock.patch.object(_native, "core", core):
            yield
    finally:
        core.set_thread_count(before)


@every_subject
@given(data=st.data(), isa=isas, threads=thread_counts)
def test_kernels_equal_the_formulas_in_numpy_and_torch(subject, data, isa, threads):
    case = Case(data, subject)
    expected = case.by_formulas()

    for library, layouts in LAYOUTS.items():
        backend = BACKENDS[library]
        layout = data.draw(st.sampled_from(list(layouts)), label=f"{library} layout")
        inputs = [layouts[layout](x) for x in case.arrays]
        with running_on(isa, threads):
            results = case.call(*inputs)

        assert all(map(backend.owns, results))
        case.assert_matches(map(backend.to_numpy, results), expected)
        assert all(map(np.array_equal, map(backend.to_numpy, inputs), case.arrays))


@every_subject
@share(1 / 30)
@given(data=st.data(), library=st.sampled_from(["jit", "jax"]))
def test_jax_equals_the_formulas(subject, data, library):
    case, backend = Case(data, subject), BACKENDS[library]
    expected = case.by_formulas()

    results = backend.compile(case.call)(*map(backend.asarray, case.arrays))

    assert all(isinstance(result, jax.Array) for result in results)
    case.assert_matches(map(backend.to_numpy, results), expected)


@every_subject
@pytest.mark.parametrize("library", ["strict", *(key for key in BACKENDS if "-gpu" in key)])
@share(1 / 10)
@given(data=st.data())
def test_the_formulas_keep_their_accuracy_in_the_callers_precision(subject, library, data):
    case, backend = Case(data, subject), BACKENDS[library]
    expected = case.by_formulas()

    with np.errstate(over="ignore"):  # the threshold of an all-zero block is scaled to infinity
        results = backend.compile(case.call)(*map(backend.asarray, case.arrays))

    case.assert_matches(map(backend.to_numpy, results), expected)


@every_subject
@share(1 / 100)
@given(data=st.data(), isa=isas, threads=st.sampled_from([3, 2, 7]))
def test_no_bit_of_a_large_result_depends_on_the_thread_count(subject, data, isa, threads):
    case = Case(data, subject, large)

    with running_on(isa, 1):
        alone = case.call(*case.arrays)
    with running_on(isa, threads):
        together = case.call(*case.arrays)

    assert all(map(np.array_equal, alone, together))
    case.assert_matches(together, case.by_formulas())
