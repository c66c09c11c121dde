import sys

import numpy as np
import pytest
from matplotlib.image import imread

import bartorch
from bartorch.cli import main
from bartorch.io import read_cfl, write_cfl

from support import assert_close


def test_the_demo_prints_its_time_and_saves_two_panels(run):
    output = run("demo")

    assert "rounds of FISTA" in output
    assert "it/s" not in output  # no progress bar, off a terminal
    assert "Saved bartorch-demo.png" in output
    left, right = np.array_split(imread("bartorch-demo.png")[..., 0], 2, axis=1)
    assert min(left.std(), right.std()) > 0.1


def test_denoise_finds_the_minimiser_and_keeps_a_npy_files_shape_and_dtype(run):
    # Each plateau has two edges, so it moves by 2·weight/length.
    np.save("step.npy", np.repeat([0.0, 1.0], 32).reshape(1, 64, 1))

    run("denoise -R T:2:0:4 step.npy out.npy")

    assert np.load("out.npy").dtype == np.float64
    assert_close(np.load("out.npy"), np.repeat([0.25, 0.75], 32).reshape(1, 64, 1), 1e-2)


def test_denoise_takes_barts_dimension_numbers(run):
    write_cfl("in", np.reshape([3, 4j], (2, 1, 1, 1, 1, 1)))
    run("denoise -R I:32:1 in out")
    assert_close(read_cfl("out"), np.reshape([2.4, 3.2j], (2, 1, 1, 1, 1, 1)))


def test_denoise_without_a_term_is_refused(run):
    write_cfl("in", [1, 2])
    assert "needs a term" in run("denoise in out", 2)


def test_the_picture_shows_the_middle_slice_of_each_frame(run):
    image = np.zeros((3, 1, 1, 5, 4, 6))
    image[:, 0, 0, 2] = np.reshape([0.2, 0.6, 1], (3, 1, 1))
    write_cfl("in", -1j * image)

    run("denoise -R I:0:0 --png out.png in out")

    expected = np.kron([[0.2, 0.6], [1, 0]], np.ones((4, 6)))
    assert_close(imread("out.png")[..., 0], expected, 0.01)


def test_without_matplotlib_the_message_says_what_to_install(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "pip install matplotlib" in run("demo", 1)


@pytest.mark.parametrize("terminal", [False, True])
def test_a_progress_bar_is_shown_only_on_a_terminal(run, monkeypatch, terminal):
    write_cfl("ones", np.ones((4, 4)))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    assert ("FISTA" in run("pics -R I:0:0.1 ones ones out")) == terminal


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("--version", f"bartorch {bartorch.__version__}"),
        ("--help", "denoise"),
        ("pics -h", "unlike in BART"),
        ("pics -Rh", "W:A:B:w"),
        ("denoise --help", "--tvscales2"),
    ],
)
def test_the_command_describes_itself(capsys, line, text):
    with pytest.raises(SystemExit, match="0"):
        main(line.split())
    assert text in capsys.readouterr().out


@pytest.mark.parametrize("line", ["", "ecalib k m"])
def test_a_missing_or_unknown_command_points_to_the_help(run, line):
    assert "bartorch --help" in run(line, 2)
