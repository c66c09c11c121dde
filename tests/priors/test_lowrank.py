import numpy as np
import pytest

from bartorch.priors import LocallyLowRank
from bartorch.priors.lowrank_shifts import shift_table

from support import DTYPES, assert_close, random_array, recordings, tolerance
from support.lowrank import noise_level, shrink_blocks, shrink_matrix

PLANE = (-2, -1)


def recorded_term(case):
    args = case["args"]
    return LocallyLowRank(
        args["row_axes"],
        args["weight"],
        ...,
        block=args["block"] if args["block_axes"] else None,
        randshift=args["randshift"],
        overlapping=args.get("overlapping", False),
    )


def with_quirks(*quirks):
    return recordings(
        "prox", "LocallyLowRank", where=lambda case: case.get("quirks", []) == list(quirks)
    )


@pytest.mark.parametrize("case", with_quirks())
def test_prox_matches_bart(backend, case):
    term, x = recorded_term(case), case.array("x")
    prox = backend.compile(lambda x, k: term.prox(x, case["gamma"], iteration=k))

    for k, expected in enumerate(case.array("y").reshape(-1, *x.shape)):
        result = backend.to_numpy(prox(backend.asarray(x), backend.asarray(k)))
        assert_close(result, expected, case["rtol"])


@pytest.mark.parametrize("case", with_quirks(4))
def test_overlapping_blocks_match_bart_but_for_its_dark_edges(backend, case):
    term, x, edge = recorded_term(case), case.array("x"), case["args"]["block"]
    rows, columns = (
        np.convolve(np.ones(n + -n % edge - edge + 1), np.ones(edge))[:n] for n in x.shape[1:]
    )

    result = backend.run(lambda x: term.prox(x, case["gamma"]), x)

    assert_close(result, case.array("y") * edge**2 / np.outer(rows, columns), case["rtol"])


@pytest.mark.parametrize("case", recordings("transform", "LocallyLowRank"))
def test_the_transform_is_the_identity_as_in_bart(case):
    term = recorded_term(case)
    assert_close(term.apply_transform(case.array("x")), case.array("forward"))
    assert_close(term.apply_transform(case.array("v"), mode="adjoint"), case.array("adjoint"))


def test_blocks_whose_squares_cancel_are_not_zeroed(backend):
    x = np.broadcast_to(10 * np.exp(2j * np.pi * np.arange(16) / 8), (6, 1, 16, 16))
    term = LocallyLowRank(PLANE, 0.05, randshift=False)
    pair = np.array([1, 1j])

    assert_close(backend.run(term.prox, x), 0.9969 * x, 1e-4)
    assert_close(backend.run(LocallyLowRank(-1, 0.01).prox, pair), 0.9829 * pair, 1e-4)


def test_the_block_size_is_honoured(backend, rng):
    x = random_array(rng, (3, 8, 8))
    term = LocallyLowRank((-1, -2), 0.3, block=4, randshift=False)
    assert_close(backend.run(term.prox, x), shrink_blocks(x, 0.3 * noise_level(16, 3, 4), (4, 4)))


def test_rows_along_a_leading_axis_are_not_scrambled(backend):
    x = np.array([[1.0, 2, 3], [2, 4, 6]])
    assert_close(backend.run(LocallyLowRank(0, 0.5).prox, x), 0.7622 * x, 1e-4)


@pytest.mark.parametrize("block", [4, None])
def test_overlapping_blocks_do_not_darken_edges(backend, block):
    term = LocallyLowRank(PLANE, 0.0, block=block, overlapping=True)
    assert_close(backend.run(term.prox, np.ones((2, 8, 8))), np.ones((2, 8, 8)), 1e-11)


def test_frames_on_the_fifth_axis_are_joint(backend, rng):
    x = random_array(rng, (3, 1, 1, 8, 8))
    expected = shrink_matrix(x.reshape(3, 64), 0.5 * noise_level(64, 3, 1)).reshape(x.shape)
    assert_close(backend.run(LocallyLowRank(PLANE, 0.5).prox, x), expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_edges_follow_the_order_of_the_axes_and_the_dtype_is_kept(backend, dtype, rng):
    x = random_array(rng, (4, 7, 11), dtype)
    term = LocallyLowRank((1, 0), 0.3, block=(5, 3), randshift=False)

    result = backend.run(term.prox, np.moveaxis(x, 0, -1))

    assert result.dtype == dtype
    expected = shrink_blocks(x, 0.3 * noise_level(15, 4, 9), (3, 5))
    assert_close(np.moveaxis(result, -1, 0), expected, tolerance(dtype))


@pytest.mark.parametrize("overlapping", [False, True])
@pytest.mark.parametrize("place", [0, 1, 3])
def test_a_batch_item_equals_that_item_alone(backend, place, overlapping, rng):
    items, weights = random_array(rng, (2, 3, 7, 9)), np.float32([0.2, 0.5])
    frames, *axes = (axis for axis in range(4) if axis != place)

    def prox(x, weight):
        term = LocallyLowRank(axes, weight, frames, block=3, overlapping=overlapping)
        return term.prox(x, iteration=1)

    stacked = (np.moveaxis(a, 0, place) for a in (items, weights.reshape(2, 1, 1, 1)))
    results = np.moveaxis(backend.run(prox, *stacked), place, 0)

    for item, weight, result in zip(items, weights, results, strict=True):
        alone = LocallyLowRank(PLANE, float(weight), block=3, overlapping=overlapping)
        assert_close(result, alone.prox(item, iteration=1))


def test_vmap_takes_a_weight_and_a_shift_per_item(framework, rng):
    x, weights, calls = random_array(rng, (3, 7, 9)), np.float32([0.2, 0.5]), np.array([0, 2])

    def prox(x, weight, k):
        return LocallyLowRank(PLANE, weight, block=4).prox(x, iteration=k)

    results = framework.run(framework.vmap(prox, (None, 0, 0)), x, weights, calls)

    for weight, k, result in zip(weights, calls, results, strict=True):
        assert_close(result, prox(x, weight, int(k)))


def test_calls_take_barts_shifts_in_turn(rng):
    x, term = random_array(rng, (6, 16, 16)), LocallyLowRank(PLANE, 0.5)
    for shift in [(3, 6), (5, 5), (2, 4), (7, 0)]:
        assert_close(term.prox(x), shrink_blocks(x, 0.5 * noise_level(64, 6, 4), (8, 8), shift))


def test_each_seed_has_its_own_shifts_which_cover_the_block():
    tables = [shift_table(seed, (1, 0), (3, 8)) for seed in (0, 1, 2, 2**40)]
    assert len({table.tobytes() for table in tables}) == len(tables)
    assert all(len(np.unique(table, axis=0)) == 3 * 8 for table in tables)


def test_a_draw_above_the_limit_is_drawn_again():
    count = 2**31 // 300 + 1  # leaves one word in 300 beyond the last choice
    assert shift_table(1, (0,), (count,)).max() < count


@pytest.mark.parametrize("overlapping", [False, True])
def test_the_value_sums_the_singular_values_of_the_blocks(backend, overlapping, rng):
    x = random_array(rng, (3, 7))
    extended = np.pad(x, [(0, 0), (0, 1)], mode="wrap")
    starts, grids = (range(5), 4) if overlapping else ((0, 4), 1)
    norms = sum(np.linalg.norm(extended[:, k : k + 4], "nuc") for k in starts)

    value = backend.run(LocallyLowRank(-1, 0.3, block=4, overlapping=overlapping), x)

    assert value.dtype == np.float32
    assert_close(value, 0.3 * noise_level(4, 3, len(starts)) * norms / grids)


def test_the_prox_minimises_its_objective(rng):
    x = random_array(rng, (4, 8, 12), np.complex128)
    term = LocallyLowRank(PLANE, 0.6, block=4, randshift=False)
    best = term.prox(x, 0.8)

    def objective(v):
        return np.linalg.norm(v - x) ** 2 / 2 + 0.8 * term(v)

    directions = [x, -x, *random_array(rng, (20, *x.shape), x.dtype)]
    assert all(objective(best + 1e-4 * direction) > objective(best) for direction in directions)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_extreme_moduli_scale_the_result(backend, scale, rng):
    x, term = random_array(rng, (3, 8, 8)), LocallyLowRank(PLANE, 0.4, block=4, randshift=False)
    result = backend.run(lambda x: term.prox(x, scale), x * np.float32(scale))
    assert_close(result, scale * shrink_blocks(x, 0.4 * noise_level(16, 3, 4), (4, 4)))


@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_block_that_is_not_finite_gives_nan_and_spares_the_others(backend, poison, rng):
    x, term = random_array(rng, (3, 8, 8)), LocallyLowRank(PLANE, 0.4, block=4, randshift=False)
    expected = shrink_blocks(x, 0.4 * noise_level(16, 3, 4), (4, 4))
    x[1, 2, 3] = poison

    result = backend.run(term.prox, x)

    assert np.isnan(result[:, :4, :4]).all()
    assert_close(result[:, 4:], expected[:, 4:])
    assert np.isnan(backend.run(term, x))


@pytest.mark.parametrize("shape", [(0, 8, 8), (3, 0, 8)])
def test_an_empty_array_stays_empty(backend, shape):
    term, x = LocallyLowRank(PLANE, 0.4, 0, block=4), np.zeros(shape, np.complex64)
    assert backend.run(lambda x: term.prox(x, iteration=0), x).shape == shape
    assert backend.run(term, x) == 0


def test_no_joint_axes_makes_every_other_axis_a_batch_axis(rng):
    x = random_array(rng, (3, 8, 8))
    result = LocallyLowRank(PLANE, 0.4, (), block=4, randshift=False).prox(x)
    assert_close(result[1:2], shrink_blocks(x[1:2], 0.4 * noise_level(16, 1, 4), (4, 4)))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, ValueError, r"joint_axes must say which of \(-4, -3\)"),
        ({"joint_axes": (1, 2)}, ValueError, "share an axis"),
        ({"axes": ()}, ValueError, "names no axis"),
        ({"axes": (3, 7)}, ValueError, "out of range"),
        ({"block": 0}, ValueError, "block=0 must be at least 1"),
        ({"block": 2.5}, TypeError, "block=2.5 must be an integer"),
        ({"block": (4, 4, 4)}, ValueError, "does not match axes"),
        ({"seed": -1}, ValueError, "seed=-1"),
        ({"weight": np.ones((3, 1, 1)), "joint_axes": 1}, ValueError, "does not broadcast"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=f"LocallyLowRank: .*{message}"):
        LocallyLowRank(**{"axes": PLANE, "weight": 0.1, **options}).prox(np.ones((2, 3, 8, 8)))


@pytest.mark.parametrize("decades", [0, 3, 6, 12])
def test_the_value_keeps_its_accuracy_in_an_ill_conditioned_block(backend, decades, rng):
    u, v = (np.linalg.qr(random_array(rng, (n, 12), np.complex128))[0] for n in (64, 12))
    values = np.logspace(0, -decades, 12)
    term = LocallyLowRank(0, 1 / noise_level(64, 12, 1), block=None)
    assert_close(backend.run(term, np.complex64((u * values) @ v)), values.sum())


@pytest.mark.parametrize("shape", [(5, 110, 110), (130, 12, 12), (600, 5, 5)])
def test_one_large_block_is_the_global_threshold(backend, shape, rng):
    x, term = random_array(rng, shape), LocallyLowRank(PLANE, 0.7, block=None)
    t = 0.7 * noise_level(x[0].size, len(x), 1)
    assert_close(backend.run(term.prox, x), shrink_blocks(x, t, shape[1:]))
