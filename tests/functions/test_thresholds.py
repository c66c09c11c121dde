import numpy as np
import pytest

from bartorch import hard_thresh, soft_thresh

from support import (
    DTYPES,
    assert_close,
    assert_derivatives_match,
    random_array,
    recordings,
    tolerance,
)

GROUPINGS = [
    ((37,), ()),
    ((37,), (0,)),
    ((5, 19), (0,)),
    ((19, 5), (-1,)),
    ((3, 4, 5, 7), (0, 2)),
    ((3, 4, 5, 7), (1, 3)),
    ((3, 4, 1, 7), (2,)),
    ((300, 70), (0,)),
    ((2, 8, 1024), (1,)),
    ((7, 2, 6, 131), (0, 2)),
    ((3, 5000), (1,)),
    ((), ()),
    ((0, 3), (0,)),
]


def soft_by_definition(t, x, joint_axes=()):
    x = x.astype(np.complex128)
    norm = np.sqrt(np.sum(abs(x) ** 2, axis=joint_axes, keepdims=True))
    return x * np.maximum(norm - t, 0) / np.where(norm == 0, 1, norm)


def thresholds_for(rng, shape, joint_axes):
    """One per group, around the groups' norms."""
    joint = [axis % len(shape) for axis in joint_axes]
    kept = [1 if axis in joint else n for axis, n in enumerate(shape)]
    return rng.uniform(0, 1.5, kept) * np.sqrt(np.prod([shape[axis] for axis in joint]))


@pytest.mark.parametrize("case", recordings("function", "soft_thresh", "hard_thresh"))
def test_thresholds_give_barts_numbers(backend, case):
    options = dict(case["args"])
    weight = options.pop("weight")
    function = {"soft_thresh": soft_thresh, "hard_thresh": hard_thresh}[case["name"]]

    result = backend.run(lambda x: function(weight, x, **options), case.array("x"))

    assert result.dtype == np.complex64
    assert_close(result, case.array("y"), case["rtol"])


@pytest.mark.parametrize(("shape", "joint_axes"), GROUPINGS)
def test_each_group_takes_its_own_threshold(backend, shape, joint_axes, rng):
    x, t = random_array(rng, shape), thresholds_for(rng, shape, joint_axes)

    result = backend.run(lambda t, x: soft_thresh(t, x, joint_axes=joint_axes), t, x)

    assert result.dtype == x.dtype
    assert_close(result, soft_by_definition(t, x, joint_axes))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_instruction_set_follows_the_definition(isa, dtype, rng):
    for shape, joint_axes in GROUPINGS:
        x, t = random_array(rng, shape, dtype), thresholds_for(rng, shape, joint_axes)
        for threshold in (t, 0.4):
            result = soft_thresh(threshold, x, joint_axes=joint_axes)
            assert_close(result, soft_by_definition(threshold, x, joint_axes), tolerance(dtype))
        assert np.array_equal(hard_thresh(0.7, x), np.where(abs(x) > 0.7, x, 0))


@pytest.mark.parametrize("modulus", [1e-30, 1e-25, 2e19, 1e30])
@pytest.mark.parametrize("joint_axes", [(), (0,)])
def test_extreme_moduli_shrink_like_ordinary_ones(backend, modulus, joint_axes):
    x = (modulus * np.array([[0.6 + 0.8j, -1], [0, 0]])).astype(np.complex64)

    result = backend.run(lambda x: soft_thresh(modulus / 2, x, joint_axes=joint_axes), x)

    assert_close(result, x / 2)


def test_a_zero_threshold_changes_nothing(backend):
    x = np.array([0, 1 + 1j, -2, 1e-30], np.complex64)
    assert np.array_equal(backend.run(lambda x: soft_thresh(0, x), x), x)


@pytest.mark.parametrize("function", [soft_thresh, hard_thresh])
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_nan_stays_nan_and_spares_its_neighbours(backend, function, dtype):
    result = backend.run(lambda x: function(1.0, x), np.array([np.nan, 0.5, np.inf], dtype))
    assert np.isnan(result[0])
    assert result[1] == 0
    assert result[2].real == np.inf


def test_a_value_at_the_hard_threshold_goes(backend):
    x = np.array([3 + 4j, 6j], np.complex64)
    assert np.array_equal(backend.run(lambda x: hard_thresh(5, x), x), [0, 6j])


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("joint_axes", [(), (0,), (2,)])
def test_derivatives_match_finite_differences(framework, dtype, joint_axes, rng):
    arguments = rng.uniform(0.5, 1.5, (5, 1)), random_array(rng, (3, 5, 4), dtype)
    assert_derivatives_match(
        framework, lambda t, x: soft_thresh(t, x, joint_axes=joint_axes), arguments, rng
    )


def test_derivatives_of_groups_with_many_members_match_finite_differences(fast_framework, rng):
    x = random_array(rng, (40, 131), np.complex128)
    t = np.linalg.norm(x, axis=0) * rng.choice([0.5, 2], 131)
    assert_derivatives_match(
        fast_framework, lambda t, x: soft_thresh(t, x, joint_axes=0), (t, x), rng
    )


def test_second_derivatives_match_finite_differences(framework, rng):
    def energy(t, x):
        return (soft_thresh(t, x, joint_axes=0).real ** 3).sum()

    arguments = np.array(0.8), random_array(rng, (2, 5), np.complex128)
    assert_derivatives_match(framework, framework.grad(energy, 1), arguments, rng)


def test_an_all_zero_group_has_zero_gradients(framework):
    def total(t, x):
        return soft_thresh(t, x, joint_axes=0).real.sum()

    for argnum in (0, 1):
        gradient = framework.run(framework.grad(total, argnum), 0.5, np.zeros((3, 2), complex))
        assert not gradient.any()


@pytest.mark.parametrize("in_axes", [(0, None), (None, 1), (0, 1)])
def test_vmap_equals_a_loop(framework, in_axes, rng):
    t, x = rng.uniform(0, 2, 4), random_array(rng, (3, 4, 5))
    items = [(t[i * (in_axes[0] == 0)], x[:, i * (in_axes[1] == 1)]) for i in range(4)]
    mapped = framework.vmap(lambda t, x: soft_thresh(t, x, joint_axes=0), in_axes)

    result = framework.run(mapped, t if in_axes[0] == 0 else t[0], x if in_axes[1] else x[:, 0])

    assert_close(result, [soft_by_definition(*item, (0,)) for item in items])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: soft_thresh(-1, x), ValueError, "soft_thresh: lamda=-1 must be finite"),
        (lambda x: soft_thresh(np.nan, x), ValueError, "lamda=nan"),
        (lambda x: hard_thresh(1j, x), TypeError, "hard_thresh: lamda=1j must be a real"),
        (lambda x: soft_thresh(1, x, joint_axes=3), ValueError, "never BART's bit masks"),
        (lambda x: soft_thresh(1, x, joint_axes=(1, -1)), ValueError, "repeats an axis"),
        (lambda x: soft_thresh(x, x, joint_axes=0), ValueError, r"broadcast to \(1, 3\)"),
    ],
)
def test_bad_arguments_are_named(backend, call, error, message):
    with pytest.raises(error, match=message):
        backend.run(call, np.ones((2, 3)))
