import random
from pathlib import Path

import numpy as np
import pytest

from bartorch import apps, priors
from bartorch.cli import main
from bartorch.io import brain_scan, read_cfl, write_cfl

from support import assert_close, random_array, recordings
from support.recordings import FOLDER

WAVELET = priors.Wavelet((-2, -1), 0.05)


def in_dimensions(values, dims):
    """`values` as `read_cfl` gives them from a file with their axes in these BART dimensions."""
    lengths = dict(zip(dims, values.shape, strict=True))
    return values.reshape([lengths.get(dim, 1) for dim in range(dims[0], -1, -1)])


@pytest.fixture
def scan(run, rng):
    """A small scan, which is also in the files k and m."""
    kspace, maps = (random_array(rng, (3, 18, 20)) for _ in range(2))
    kspace *= 100 * (rng.random((18, 20)) < 0.8)
    maps /= np.linalg.norm(maps, axis=0)
    write_cfl("k", kspace[:, None])
    write_cfl("m", maps[:, None])
    return kspace, maps


@pytest.mark.parametrize("case", recordings("pics"))
def test_each_recorded_command_runs_and_gives_barts_image_where_the_iterates_are_barts(run, case):
    dims = case["bart_dims"]
    frames, space = [d for d in dims if d > 2], [d for d in dims if d <= 2]
    layouts = {"kspace": [*frames, 3, *space], "maps": [3, *space], "pattern": dims}
    for role in case["inputs"]:
        write_cfl(role, in_dimensions(case.array(role), layouts[role]))

    run(case["command"].removeprefix("bart "))

    image, expected = read_cfl("out"), in_dimensions(case.array("y"), dims)
    assert image.shape == expected.shape
    assert np.isfinite(image).all()
    assert image.any()
    if case["solver"] in ("cg", "ist", "fista") and not case.get("quirks"):
        assert_close(image, expected, case["rtol"])


def test_the_brain_scan_gives_barts_image(run):
    for name, values in zip("km", brain_scan(), strict=True):
        write_cfl(name, values[:, None])
    assert run("pics -S -R W:3:0:0.005 k m out") == ""
    assert_close(read_cfl("out"), np.load(FOLDER / "brain_r8_wavelet.npy"), 1e-4)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("-S -w 0", {"rescale": True}),
        ("-Si5 -w2.", {"rescale": True, "maxiter": 5, "scaling": 2.0}),
        ("-l1 -r0.05", {"regularizers": WAVELET}),
        ("-r 0.05 -l 1", {"regularizers": WAVELET}),
        ("-RW:3:0:5e-2 -e", {"regularizers": WAVELET}),
        ("-l2 -r 0.3", {"regularizers": priors.L2(0.3)}),
        ("-r 0.3", {"regularizers": priors.L2(0.3)}),
        ("-I -s0.5 -R I:0:0.1", {"regularizers": priors.L1(0.1), "solver": "ist", "step": 0.5}),
        ("-a -i4 -R S", {"regularizers": priors.NonNegative(), "solver": "pridu", "maxiter": 4}),
        (
            "-m -i4 -u0.3 -C3 -l1 -r0.05",
            {"regularizers": WAVELET, "solver": "admm", "maxiter": 4, "rho": 0.3, "cg_maxiter": 3},
        ),
        (
            "-i4 --tvscales=0.5:2 --alpha 1:3 -R G:3:0:0.1 -l2 -r 0.3",
            {
                "regularizers": [
                    priors.TotalGeneralizedVariation((0, 1), 0.1, alpha=(1, 3), tvscales=(2, 0.5)),
                    priors.L2(0.3),
                ],
                "maxiter": 4,
            },
        ),
    ],
)
def test_flags_attached_or_not_mean_these_arguments(run, scan, flags, options):
    run(f"pics {flags} k.cfl m.hdr out")
    assert_close(read_cfl("out"), apps.pics(*scan, **{"rescale": False, **options}))


def test_a_flag_for_another_solver_gets_a_warning(run, scan):
    assert run("pics -S -u 1 -l1 -r 0.05 k m out") == (
        "bartorch: warning: -u has no effect on FISTA\n"
    )
    assert_close(read_cfl("out"), apps.pics(*scan, regularizers=WAVELET))


def test_an_option_that_no_term_has_gets_a_warning(run, scan):
    assert run("pics -S -b 4 --wavelet dau2 -l1 -r 0.05 k m out") == (
        "bartorch: warning: -b has no effect on these terms\n"
    )
    assert_close(read_cfl("out"), apps.pics(*scan, regularizers=WAVELET))


@pytest.mark.parametrize("scaled", ["", "-S"])
@pytest.mark.parametrize("first", ["first", "first.npy"])
def test_an_output_serves_as_a_starting_image(run, scan, scaled, first):
    run(f"pics {scaled} -I -i3 k m {first}")
    run(f"pics {scaled} -I -i2 -W {first} k m second")
    run(f"pics {scaled} -I -i5 k m whole")
    assert_close(read_cfl("second"), read_cfl("whole"))


def test_sets_and_frames_keep_their_dimensions(run, rng):
    kspace, maps = random_array(rng, (4, 2, 3, 6, 8)), random_array(rng, (2, 3, 6, 8))
    pattern = rng.random((4, 6))
    write_cfl("k", in_dimensions(kspace, [10, 5, 3, 1, 0]))
    write_cfl("m", in_dimensions(maps, [4, 3, 1, 0]))
    write_cfl("p", in_dimensions(pattern, [10, 1]))

    run("pics -S -p p -R I:1024:0.5 k m out")

    term, pattern = priors.L1(0.5, joint_axes=0), pattern[:, None, :, None]
    expected = apps.pics(kspace, maps, regularizers=term, pattern=pattern, sets=True)
    assert_close(read_cfl("out"), in_dimensions(expected, [10, 5, 4, 1, 0]))


@pytest.mark.parametrize("layout", ["pics", "cfl"])
@pytest.mark.parametrize("maps_file", ["m", "m.npy"])
def test_npy_files_may_be_laid_out_for_pics_or_as_read_from_cfl(run, scan, layout, maps_file):
    kspace, maps = np.stack([scan[0], 2j * scan[0].conj()]).astype(complex), scan[1]
    np.save("k.npy", kspace if layout == "pics" else in_dimensions(kspace, [5, 3, 1, 0]))
    np.save("m.npy", np.asfortranarray(maps if layout == "pics" else maps[:, None]))

    run(f"pics -S -R I:32:0.1 k.npy {maps_file} out.npy")

    image = np.load("out.npy")
    assert image.dtype == np.complex128
    assert_close(image, apps.pics(kspace, maps, regularizers=priors.L1(0.1, joint_axes=0)))


@pytest.mark.parametrize("moving", [False, True])
@pytest.mark.parametrize("extension", [".cfl", ".npy"])
def test_a_trajectory_is_read_in_barts_layout(run, scan, rng, moving, extension):
    kspace = random_array(rng, (2, 3, 7, 30))
    traj = (rng.uniform(-9, 9, (2, 7, 30, 3)) * [1, 1, 0]).astype(np.float32)
    traj = traj if moving else traj[0]
    if extension == ".cfl":
        write_cfl("k", in_dimensions(kspace, [10, 3, 2, 1]))
        write_cfl("t", in_dimensions(traj, [10, 2, 1, 0][-traj.ndim :]))
    else:
        np.save("k.npy", kspace)
        np.save("t.npy", traj)

    run(f"pics -S -i5 -t t{extension} k{extension} m out.npy")

    assert_close(np.load("out.npy"), apps.pics(kspace, scan[1], traj=traj, maxiter=5), 1e-4)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("-g k m out", 2, "option -g is not supported"),
        ("-Sc k m out", 2, "option -c is not supported"),
        ("-d5 k m out", 2, "option -d is not supported"),
        ("-B basis k m out", 2, "option -B is not supported"),
        ("--psf_export f k m out", 2, "option --psf_export is not supported"),
        ("--wave haar k m out", 2, "option --wave is not supported"),
        ("k m", 2, "required: output"),
        ("k m out more", 2, "more"),
        ("-i many k m out", 2, "-i"),
        ("-s nan k m out", 2, "-s: nan must be finite"),
        ("-l3 k m out", 2, "-l"),
        ("-r 1 -R S k m out", 2, "-r weights -l1 and -l2"),
        ("-R W:3 k m out", 2, "W:3"),
        ("--fista -R T:3:0:1 k m out", 1, "FISTA cannot take"),
        ("-s 50 -l1 -r 0.1 k m out", 1, "diverged"),
        ("missing m out", 1, "missing.hdr: No such file"),
        ("k m nowhere/out", 1, "nowhere: no such folder"),
        ("--png nowhere/out.png k m out", 1, "nowhere: no such folder"),
        ("k small out", 1, "k: dimension 1 has length 18, but must have length 4 to go with small"),
        ("-p small k m out", 1, "small: dimension 1 has length 4, but must have length 1 or 18"),
        ("-W small k m out", 1, "small: dimension 1 has length 4"),
        ("-t small k m out", 1, "k: dimension 0 has length 20"),
        ("k sliced out", 1, "sliced: dimension 5 has length 2"),
        ("nan m out", 1, "kspace holds NaN"),
        ("short.npy m out", 1, "short.npy: is truncated"),
        ("mangled.npy m out", 1, "mangled.npy: is truncated or not a .npy file"),
        ("k m -", 1, "only .cfl files"),
        ("k.ra m out", 1, "k.ra: of BART's formats"),
        ("-S -w 1e300 k m out", 1, "scaling=1e+300 must be from"),
        ("empty.npy m out", 1, "empty.npy: is truncated"),
        ("text.npy m out", 1, "text.npy: holds a <U1 array"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_the_output_alone(run, scan, line, status, message):
    write_cfl("small", np.ones((4, 5)))
    write_cfl("nan", np.nan * read_cfl("k"))
    write_cfl("sliced", in_dimensions(np.stack([scan[1]] * 2), [5, 3, 1, 0]))
    np.save("text.npy", ["a"])
    Path("short.npy").write_bytes(Path("text.npy").read_bytes()[:-1])
    Path("mangled.npy").write_bytes(Path("text.npy").read_bytes().replace(b"}", b"("))
    Path("empty.npy").touch()
    write_cfl("out", [7])

    assert message in run(f"pics {line}", status)
    assert read_cfl("out") == 7


def test_any_term_string_gives_an_image_or_one_line(scan, capsys):
    draw = random.Random(0)
    letters = [*"WLTGCVFPNHIQSM", "R1", "R2", "", "w", "h"]
    fields = [*"0123734", "0.1", "1024", "65536", "9" * 30, "-1", "1e99", "nan", "", "x", "٣", "\n"]
    statuses = []
    for _ in range(300):
        spec = ":".join([draw.choice(letters), *draw.choices(fields, k=draw.choice([1, 2, 3, 3]))])
        statuses.append(main(["pics", "-i1", "-R", spec, "k", "m", "out"]))
        assert capsys.readouterr().err.count("\n") == (statuses[-1] != 0), spec
        assert statuses[-1] or np.isfinite(read_cfl("out")).all(), spec
    assert 10 < statuses.count(0) < 290
