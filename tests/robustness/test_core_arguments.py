"""The compiled module checks its own arguments, whatever the Python above it lets through."""

import random
from contextlib import suppress

import numpy as np
import pytest

from bartorch import _native
from bartorch._backends import Primitive
from bartorch._ops import differences, shrink, vector
from bartorch._ops.clamp import ClampNegative
from bartorch._ops.contract import Contract
from bartorch._ops.imaginary import ZeroRealPart
from bartorch._ops.laplace import LaplaceStencil
from bartorch._ops.largest import KeepLargest
from bartorch._ops.lowrank import threshold
from bartorch._ops.wavelet import Lifting, WaveletShrink, transform_pair

from support import DTYPES, random_array

TRIALS = 400
MARGIN = 256  # bytes, which is four of the widest vectors

X = random_array(np.random.default_rng(0), (2, 3, 7, 9))
T, SHIFT = np.float32([0.5, 1.5]), np.int32([[1, 2], [-5, 30]])
SPACE, FRAMES = (-2, -1), (-3,)
ANALYSIS, SYNTHESIS = transform_pair("dau2", SPACE, (7, 9))
BLOCKS = SPACE, (3, 4), FRAMES

SOUND_CALLS = {
    primitive.kernel: (primitive, operands)
    for primitive, *operands in [
        (ClampNegative(), X),
        (ZeroRealPart(), X),
        (LaplaceStencil(SPACE), X),
        (differences.symmetrized_gradient(3, (-3, -1), (1.0, 2.0)), X),
        (Contract(FRAMES, True), X, X[:1]),
        (KeepLargest(SPACE, FRAMES, 5), X, X),
        (shrink.Shrink(FRAMES), X, T),
        (shrink.HardThreshold((-1,)), X, T),
        (shrink.ShrinkSlope(), X, T),
        (shrink.ShrinkTangent(SPACE), X, X, T),
        (vector.Combine(2), X, X, T, T),
        (vector.Inner(3), X, X, T),
        (vector.Norm(2), X),
        (Lifting(SPACE), X),
        (ANALYSIS, X, SHIFT),
        (SYNTHESIS, np.resize(X, ANALYSIS.shape_for(X.shape)), SHIFT),
        (WaveletShrink(ANALYSIS, shrink.Shrink(FRAMES), SYNTHESIS), X, T, SHIFT),
        (threshold.BlockShrink(*BLOCKS, False), X, T, SHIFT),
        (threshold.BlockShrinkSlope(*BLOCKS, True), X, T, SHIFT),
        (threshold.BlockShrinkTangent(*BLOCKS, False), X, X, T, SHIFT),
    ]
}
every_kernel = pytest.mark.parametrize("kernel", SOUND_CALLS)

ODD_NUMBERS = [*range(-5, 11), 33, 0.5, 2**31, -(2**31), 2**52, 2**63, 1e300, np.inf, np.nan]
ODD_LENGTHS = [0, 1, 1, 2, 3, 5, 16, 33]


def sound_call(kernel):
    """The settings, and the output followed by the operands."""
    primitive, operands = SOUND_CALLS[kernel]
    out = np.zeros(primitive.output_shape(*operands), operands[0].dtype)
    return list(primitive.settings), [out, *operands]


def change_item(chance, items, choices):
    """Replaces, inserts or removes one item of a list."""
    place = chance.randrange(len(items) + 1)
    removed, inserted = chance.choice([(1, 1), (1, 1), (1, 1), (0, 1), (1, 0)])
    items[place : place + removed] = chance.choices(choices, k=inserted)


def spoil(chance, settings, arrays):
    """Makes one change in place. Some change several arrays alike, to pass the first checks."""
    model = chance.choice(arrays)
    kind = chance.choice(["setting", "setting", "operands", "shape", "shapes", "dtype", "values"])
    if kind == "setting":
        change_item(chance, settings, ODD_NUMBERS)
    elif kind == "operands":
        operands = arrays[1:]
        change_item(chance, operands, arrays)
        arrays[1:] = operands
    elif kind in ("shape", "shapes"):
        shape = list(model.shape)
        change_item(chance, shape, ODD_LENGTHS)
        alike = [x is model or (kind == "shapes" and x.shape == model.shape) for x in arrays]
        arrays[:] = [np.resize(x, shape) if a else x for x, a in zip(arrays, alike, strict=True)]
    elif kind == "dtype":
        dtype, everywhere = chance.choice([*DTYPES, np.int32, np.int8]), chance.random() < 0.5
        alike = [x is model or (everywhere and x.dtype == model.dtype) for x in arrays]
        arrays[:] = [np.ones_like(x, dtype) if a else x for x, a in zip(arrays, alike, strict=True)]
    else:
        bits = np.frombuffer(chance.randbytes(model.nbytes), model.dtype).reshape(model.shape)
        arrays[:] = [bits if x is model else x for x in arrays]


def run_between_margins(kernel, settings, arrays, margin, filler):
    """The output's bytes, or None if refused. Nothing but the output may have changed."""
    blocks = [np.full(x.nbytes + 2 * margin, filler, np.uint8) for x in arrays]
    out, *operands = (
        np.ndarray(x.shape, x.dtype, block, margin) for x, block in zip(arrays, blocks, strict=True)
    )
    for operand, x in zip(operands, arrays[1:], strict=True):
        operand[...] = x
    before, result = [block.tobytes() for block in blocks], None

    with suppress(ValueError, TypeError):
        _native.core.run(kernel, settings, out, *operands)
        result = out.tobytes()

    blocks[0][margin : margin + out.nbytes] = filler
    assert [block.tobytes() for block in blocks] == before
    return result


def test_every_kernel_has_a_sound_call():
    def kernels(cls):
        return {cls.kernel}.union(*map(kernels, cls.__subclasses__()))

    assert kernels(Primitive) - {None} == set(SOUND_CALLS)


@every_kernel
def test_any_call_is_refused_or_keeps_within_its_arrays(kernel, isa):
    chance, refusals = random.Random(kernel), 0
    for _ in range(TRIALS):
        settings, arrays = sound_call(kernel)
        for _ in range(chance.randint(1, 3)):
            spoil(chance, settings, arrays)

        # ASan watches the first, which has no margins. A stray read, or a part of the output left
        # unwritten, makes the two differ.
        bare = run_between_margins(kernel, settings, arrays, 0, 0x00)
        padded = run_between_margins(kernel, settings, arrays, MARGIN, 0xFF)
        assert bare == padded, (settings, [(x.shape, x.dtype) for x in arrays])
        refusals += bare is None
    assert 0.05 * TRIALS < refusals < 0.95 * TRIALS


@every_kernel
def test_a_missing_operand_or_setting_is_refused(kernel):
    settings, arrays = sound_call(kernel)
    _native.core.run(kernel, settings, *arrays)
    for count in range(1, len(arrays)):
        with pytest.raises(ValueError, match="an operand is missing"):
            _native.core.run(kernel, settings, *arrays[:count])
    for count in range(len(settings)):
        with pytest.raises(ValueError, match="a setting is missing"):
            _native.core.run(kernel, settings[:count], *arrays)


@every_kernel
@pytest.mark.parametrize(
    "mismatch",
    [lambda x: np.ones(x.shape, np.float64), lambda x: np.concatenate([x, x, x], axis=-1)],
    ids=["dtype", "shape"],
)
def test_each_array_must_fit_the_others(kernel, mismatch):
    settings, arrays = sound_call(kernel)
    for index, x in enumerate(arrays):
        if kernel == "norm" and index == 1 and mismatch(x).dtype == x.dtype:
            continue  # the summed axes may have any length
        with pytest.raises(ValueError, match=r"match|wrong|broadcast|int32"):
            _native.core.run(kernel, settings, *arrays[:index], mismatch(x), *arrays[index + 1 :])


@pytest.mark.parametrize(
    "bad",
    [
        np.zeros(16, np.float32)[::2],
        np.zeros(8, np.float32)[::-1],
        np.broadcast_to(np.float32(0), 8),
        np.zeros(8, np.dtype(np.float32).newbyteorder()),
        np.zeros(8, np.float16),
        np.zeros(8, object),
        np.zeros(33, np.uint8)[1:].view(np.float32),
        [0.0] * 8,
        (2**31,),
        None,
    ],
)
def test_memory_in_another_form_is_refused_as_operand_and_as_output(bad):
    good = np.zeros(8, np.float32)
    for out, x in [(good, bad), (bad, good)]:
        with pytest.raises((TypeError, ValueError)):
            _native.core.run("clamp_negative", (), out, x)


def test_a_read_only_output_is_refused():
    with pytest.raises(TypeError):
        _native.core.run("clamp_negative", (), np.frombuffer(bytes(32)), np.ones(4))


def test_an_output_that_overlaps_an_input_is_refused():
    x = np.zeros(15)
    with pytest.raises(ValueError, match="overlaps"):
        _native.core.run("clamp_negative", (), x[:8], x[7:])


def test_an_empty_input_overlaps_nothing():
    out = np.ones(3)
    _native.core.run("norm", (1,), out, np.ndarray((3, 0), out.dtype, out, offset=8))
    assert out.tolist() == [0, 0, 0]


def test_an_unknown_kernel_is_named():
    with pytest.raises(ValueError, match="no kernel sharpen"):
        _native.core.run("sharpen", (), np.zeros(1))
