from functools import partial

import numpy as np
import pytest

import bartorch
from bartorch import apps, io, optim, priors

from support import assert_close, random_array, recordings
from support.recordings import FOLDER, term_of

WAVELET = priors.Wavelet((-2, -1), 0.005)


def follows_barts_iterates(case):
    return case["solver"] in ("cg", "ist", "fista") and not case.get("quirks")


def normalised_maps(rng, shape, dtype=np.complex64):
    maps = random_array(rng, shape, dtype)
    return maps / np.linalg.norm(maps, axis=0)


@pytest.fixture
def scan(rng):
    """K-space with a quarter of its samples missing, and its maps."""
    maps = normalised_maps(rng, (3, 18, 21))
    kspace = bartorch.fft(maps * random_array(rng, (18, 21)), (-2, -1))
    return kspace * (rng.random((18, 21)) < 0.75), maps


@pytest.mark.parametrize("case", recordings("pics", where=follows_barts_iterates))
def test_pics_gives_barts_image(backend, case):
    roles = list(case["inputs"])
    terms, options = list(map(term_of, case["terms"])), {"rescale": False, **case["args"]}

    def pics(*arrays):
        return apps.pics(**dict(zip(roles, arrays, strict=True)), regularizers=terms, **options)

    image = backend.run(pics, *map(case.array, roles))

    assert image.dtype == np.complex64
    assert_close(image, case.array("y"), case["rtol"])


def test_the_brain_scan_gives_barts_image(backend):
    image = backend.run(partial(apps.pics, regularizers=WAVELET), *io.brain_scan())
    assert_close(image, np.load(FOLDER / "brain_r8_wavelet.npy"), 1e-4)


def test_doubled_maps_give_half_the_image_and_do_not_diverge():
    kspace, maps = io.brain_scan()
    # With x = u/2 the term at twice the weight is the old one, and so is each step.
    image = apps.pics(kspace, 2 * maps, regularizers=priors.Wavelet((-2, -1), 0.01))
    assert_close(2 * image, np.load(FOLDER / "brain_r8_wavelet.npy"), 1e-4)


def test_the_image_is_proportional_to_the_data(backend, scan):
    pics = backend.compile(partial(apps.pics, regularizers=priors.L1(0.1), maxiter=5))
    kspace, maps = scan
    one, *others = (
        backend.to_numpy(pics(backend.asarray(factor * kspace), backend.asarray(maps)))
        for factor in (1, 1e-20, 2000, 1e20)
    )
    for factor, image in zip((1e-20, 2000, 1e20), others, strict=True):
        assert_close(image, factor * one)


def test_a_scan_whose_centre_line_is_missing_is_scaled_by_the_adjoint_image(backend, rng):
    maps = normalised_maps(rng, (3, 32, 8))
    kspace = 1e4 * random_array(rng, (3, 32, 8))
    kspace[:, 1::2] = 0
    adjoint = np.sum(maps.conj() * bartorch.ifft(kspace, (-2, -1)), axis=0)
    scale = optim.data_scaling(adjoint, A=bartorch.linop.Identity(adjoint.shape))

    image = backend.run(partial(apps.pics, solver="ist", maxiter=1, rescale=False), kspace, maps)

    assert_close(image, 0.95 * adjoint / scale)


def test_vmap_reconstructs_each_scan_as_if_alone(framework, scan, rng):
    kspace, maps = scan
    batch = np.stack([kspace, 100 * kspace * (rng.random(kspace.shape[1:]) < 0.7)])
    pics = partial(apps.pics, regularizers=WAVELET, maxiter=3)

    images = framework.run(framework.vmap(pics, (0, None)), batch, maps)

    for image, alone in zip(images, batch, strict=True):
        assert_close(image, pics(alone, maps))


def test_the_gradient_in_the_data_includes_that_of_the_scale(framework, scan, rng):
    kspace, maps = (x.astype(np.complex128) for x in scan)
    direction = random_array(rng, kspace.shape, np.complex128) * (kspace != 0)

    def loss(kspace, maps):
        image = apps.pics(kspace, maps, regularizers=priors.L1(0.1).differentiable(), maxiter=2)
        return (image.real**2 + image.imag).sum()

    gradient = framework.run(framework.grad(loss), kspace, maps)

    ahead, behind = (loss(kspace + h * direction, maps) for h in (1e-7, -1e-7))
    assert_close(np.vdot(gradient, direction).real, (ahead - behind) / 2e-7)


def test_the_gradient_in_the_data_does_not_depend_on_their_units(fast_framework, scan):
    def loss(kspace, maps):
        term = priors.L1(0.1).differentiable()
        return apps.pics(kspace, maps, regularizers=term, maxiter=2).real.sum()

    kspace, maps = scan
    gradient = fast_framework.compile(fast_framework.grad(loss))
    usual, faint, bright = (
        fast_framework.run(gradient, (kspace * unit).astype(np.complex64), maps)
        for unit in (1, 1e-20, 1e20)
    )
    assert_close(faint, usual, 1e-4)
    assert_close(bright, usual, 1e-4)


def test_sets_and_frames_with_patterns_of_their_own_are_recovered(backend, rng):
    maps = random_array(rng, (2, 8, 6, 5), np.complex128)
    image = random_array(rng, (3, 2, 6, 5), np.complex128)
    kspace = bartorch.fft(np.einsum("scyx,fsyx->fcyx", maps, image), (-2, -1))
    kspace *= rng.random((3, 1, 6, 5)) < 0.8

    assert_close(backend.run(partial(apps.pics, sets=True, maxiter=100), kspace, maps), image)


@pytest.mark.parametrize("shape", [(5,), (6, 5), (3, 6, 5), (3, 1, 6, 5)])
def test_a_pattern_weights_both_the_model_and_the_data(rng, shape):
    maps, kspace = normalised_maps(rng, (3, 6, 5)), random_array(rng, (3, 3, 6, 5))
    pattern = rng.random(shape)
    weights = pattern[:, None] if len(shape) == 3 else pattern  # as many frames as coils

    image = apps.pics(kspace, maps, pattern=pattern, solver="ist", maxiter=1, step=1.0)

    assert_close(image, np.sum(maps.conj() * bartorch.ifft(weights**2 * kspace, (-2, -1)), axis=1))


@pytest.mark.parametrize("weighted", [False, True])
def test_samples_along_a_trajectory_give_the_regularized_least_squares_image(rng, weighted):
    maps, traj = normalised_maps(rng, (2, 6, 8)), rng.uniform(-3, 3, (5, 20, 2))
    y, x = np.meshgrid(np.arange(6) - 3, np.arange(8) - 4, indexing="ij")
    phase = traj[..., :1] * x.ravel() / 8 + traj[..., 1:] * y.ravel() / 6
    pattern = rng.random((5, 20)) if weighted else np.ones((5, 20))
    rows = pattern[..., None] * np.exp(-2j * np.pi * phase) / np.sqrt(48)
    A = (maps.reshape(2, 1, 1, 48) * rows).reshape(-1, 48)
    kspace = random_array(rng, (2, 5, 20))
    data = (pattern * kspace).ravel()
    expected = np.linalg.solve(A.conj().T @ A + 0.5 * np.eye(48), A.conj().T @ data)

    image = apps.pics(
        kspace, maps, regularizers=priors.L2(0.5), traj=traj, pattern=pattern if weighted else None
    )

    assert_close(image, expected.reshape(6, 8), 1e-3)


@pytest.mark.parametrize("rescale", [True, False])
def test_a_solve_can_be_continued_from_its_own_result(scan, rescale):
    kspace, maps = scan
    pics = partial(
        apps.pics, 50 * kspace, maps, regularizers=priors.L1(0.0), solver="ist", rescale=rescale
    )
    assert_close(pics(maxiter=2, x0=pics(maxiter=3)), pics(maxiter=5))


def test_eigen_step_makes_the_step_relative(scan):
    kspace, maps = scan
    pics = partial(apps.pics, kspace, 3 * maps, regularizers=WAVELET, maxiter=3)
    assert_close(pics(step=0.5, eigen_step=True), pics(step=0.5 / 9))


def test_empty_kspace_gives_an_empty_image(scan):
    kspace, maps = scan
    assert not apps.pics(0 * kspace, maps, regularizers=WAVELET).any()


def test_progress_goes_to_standard_error_only_on_request(scan, capsys):
    apps.pics(*scan, regularizers=WAVELET)
    assert capsys.readouterr() == ("", "")
    apps.pics(*scan, regularizers=WAVELET, progress=True)
    assert "FISTA" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"kspace": np.full((3, 18, 21), np.nan)}, "pics: kspace holds NaN"),
        ({"maps": np.full((3, 18, 21), np.inf)}, "pics: maps holds NaN or infinity"),
        ({"x0": np.full((18, 21), np.nan)}, "pics: x0 holds NaN"),
        ({"maps": np.ones((1, 18, 21))}, r"need \(\*frames, 1, 18, 21\)"),
        ({"maps": np.ones((3, 21, 18))}, r"need \(\*frames, 3, 21, 18\)"),
        ({"maps": np.ones((2, 3, 18, 21))}, "sets=True"),
        ({"maps": np.ones(3)}, r"must be \(coils, \*space\)"),
        ({"traj": np.zeros((18, 20, 2))}, "kspace has shape"),
        ({"x0": np.ones((21, 18))}, "x0 has shape"),
        ({"pattern": np.ones((21, 18))}, "pattern has shape"),
        ({"scaling": 0}, "scaling=0.0 must be above 0"),
        ({"solver": "newton"}, "solver='newton'"),
        ({"rho": 1.0}, "rho"),
    ],
)
def test_bad_arguments_are_refused_by_name(scan, changes, message):
    with pytest.raises(ValueError, match=message):
        apps.pics(**{"kspace": scan[0], "maps": scan[1], **changes})
