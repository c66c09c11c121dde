import numpy as np
import pytest

from bartorch import linop, optim

from support import assert_close, random_array


def brightness(moduli):
    v = np.sort(moduli, axis=None)
    median, upper = v[v.size // 2], v[int(0.9 * v.size)]
    return upper if v[-1] - upper < 2 * (upper - median) else v[-1]


def centred(edges, shape):
    return tuple(slice((n - c) // 2, (n - c) // 2 + c) for c, n in zip(edges, shape, strict=True))


def scale_by_definition(kspace):
    """BART's rule as it is stated, one step at a time, for `(coils, *space)`."""
    space = kspace.shape[1:]
    axes = range(-len(space), 0)
    for axis in axes:
        n, c = space[axis], space[axis] // 2
        factors = np.exp(2j * np.pi * (np.arange(n) - c / 2) * c / n)
        kspace = kspace * factors.conj().reshape((-1,) + (1,) * (-1 - axis))
    slab = kspace[:, *centred([min(32, n) for n in space[:-1]], space[:-1])]
    sampled = np.any(slab != 0, axis=0)
    edges, growing = [1] * len(space), list(reversed(axes))
    while growing:
        for axis in list(growing):
            edges[axis] += 1
            if (
                edges[axis] > min(32, space[axis])
                or not sampled[centred(edges, sampled.shape)].all()
            ):
                edges[axis] -= 1
                growing.remove(axis)
    rows = slab[:, *centred(edges[:-1], sampled.shape[:-1])]
    boxes = [rows[..., start : start + edges[-1]] for start in range(space[-1] - edges[-1] + 1)]
    box = max(boxes, key=np.linalg.norm)
    images = np.fft.ifftn(box, axes=axes, norm="ortho")
    return brightness(np.linalg.norm(images, axis=0)) * np.sqrt(np.prod(edges) / np.prod(space))


def scan(rng, space, missing=0.01, dtype=np.complex128):
    return random_array(rng, (3, *space), dtype) * (rng.random(space) >= missing)


@pytest.mark.parametrize("space", [(37, 40), (6, 35, 9)])
def test_the_scale_follows_barts_rule(backend, rng, space):
    kspace = scan(rng, space, dtype=np.complex64)
    frames = np.stack([kspace, 5 * kspace])

    scale = backend.run(lambda y: optim.data_scaling(y, spatial_ndim=len(space)), frames)

    assert scale.dtype == np.float32
    assert_close(scale, scale_by_definition(kspace))


def test_the_box_is_barts_for_any_shape_and_pattern(rng):
    for _ in range(200):
        space = tuple(rng.choice([1, 2, 5, 8, 32, 33, 46], rng.integers(1, 4)))
        kspace = scan(rng, space, rng.choice([0, 0.003, 0.05, 0.4]))
        if expected := scale_by_definition(kspace):
            assert_close(optim.data_scaling(kspace, spatial_ndim=len(space)), expected, 1e-10)


def test_an_empty_centre_gives_the_scale_of_the_zero_filled_image(backend, rng):
    kspace = scan(rng, (32, 32), 0)
    kspace[:, 1::2] = 0  # BART's box starts on line 15
    images = np.fft.ifft2(kspace, norm="ortho")

    scale = backend.run(lambda y: optim.data_scaling(y, spatial_ndim=2), kspace)

    assert_close(scale, brightness(np.linalg.norm(images, axis=0)))


@pytest.mark.parametrize(("peak", "expected"), [(20.0, 2 * 18.0), (99.0, 2 * 99.0)])
def test_an_operator_gives_the_90th_percentile_unless_the_peak_stands_out(backend, peak, expected):
    def scale(y, diagonal):
        return optim.data_scaling(y, A=linop.Diagonal(diagonal, (20,)))

    assert backend.run(scale, np.array([-peak, *range(19)]), np.full(20, 2.0)) == expected


@pytest.mark.parametrize("shape", [(2, 4, 6), (0, 2, 4, 6)])
def test_no_signal_gives_1(shape):
    assert optim.data_scaling(np.zeros(shape), spatial_ndim=2) == 1
    assert optim.data_scaling(np.zeros(shape), A=linop.Identity(shape)) == 1


def test_the_scale_is_proportional_to_the_data_at_extreme_moduli(backend, rng):
    kspace = scan(rng, (40,))
    scale = backend.compile(lambda y: optim.data_scaling(y, spatial_ndim=1))
    for factor in (1e-30, 1e30):
        found = scale(backend.asarray((factor * kspace).astype(np.complex64)))
        assert_close(backend.to_numpy(found), factor * scale_by_definition(kspace))


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.ones((2, 4)), {}, "either spatial_ndim"),
        (np.ones((2, 4)), {"spatial_ndim": 1, "A": linop.Identity((2, 4))}, "not both"),
        (np.ones((2, 4)), {"spatial_ndim": 2}, "needs a coil axis"),
        (np.full((2, 4), np.nan), {"spatial_ndim": 1}, "NaN"),
    ],
)
def test_bad_arguments_are_refused(y, options, message):
    with pytest.raises(ValueError, match=message):
        optim.data_scaling(y, **options)
