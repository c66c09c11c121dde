import os
import random
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from bartorch.io import brain_scan, read_cfl, write_cfl

from support import random_array

VALUES = (np.arange(6) * (1 - 2j)).astype(np.complex64).reshape(2, 1, 3)


@pytest.fixture
def name(tmp_path):
    write_cfl(tmp_path / "x", VALUES)
    return tmp_path / "x"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("order", "CF")
def test_the_header_lists_the_axes_reversed_and_the_values_are_in_c_order(tmp_path, order):
    write_cfl(tmp_path / "x", np.array(VALUES, order=order))

    assert contents(tmp_path) == {"x.hdr": b"# Dimensions\n3 1 2\n", "x.cfl": VALUES.tobytes()}
    np.testing.assert_array_equal(read_cfl(tmp_path / "x"), VALUES, strict=True)


@pytest.mark.parametrize("shape", [(), (5,), (2, 1, 1, 3)])
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_an_array_of_any_library_comes_back_as_complex64(backend, tmp_path, rng, shape, dtype):
    x = random_array(rng, shape, dtype)
    write_cfl(tmp_path / "x", backend.asarray(x))
    np.testing.assert_array_equal(read_cfl(tmp_path / "x"), x.astype(np.complex64), strict=True)


def test_a_strided_array_longer_than_a_chunk_is_written_whole(tmp_path):
    x = np.arange(1025 * 1030, dtype=">f4").reshape(1025, 1030).T[::-1]
    write_cfl(tmp_path / "x", x)
    np.testing.assert_array_equal(read_cfl(tmp_path / "x"), x)


def test_ndim_restores_leading_axes_of_length_1(tmp_path):
    write_cfl(tmp_path / "x", np.ones((1, 2, 3)))
    assert read_cfl(tmp_path / "x").shape == (2, 3)
    assert read_cfl(tmp_path / "x", ndim=3).shape == (1, 2, 3)
    with pytest.raises(ValueError, match="more axes than ndim=1"):
        read_cfl(tmp_path / "x", ndim=1)


@pytest.mark.parametrize("extension", ["", ".cfl", ".hdr"])
def test_a_name_may_have_either_extension_and_other_dots(tmp_path, extension):
    write_cfl(f"{tmp_path}/scan 0.5{extension}", VALUES)
    assert sorted(contents(tmp_path)) == ["scan 0.5.cfl", "scan 0.5.hdr"]
    np.testing.assert_array_equal(read_cfl(f"{tmp_path}/scan 0.5{extension}"), VALUES)


@pytest.mark.parametrize(
    "header",
    [
        b"# Dimensions\r\n3 1 2 \r\n",
        b"\xef\xbb\xbf# Dimensions\n\n3\t1  2",
        b"# Dimensions\n3 1 2" + b" 1" * 13 + b" \n# Command\nones 3 3 1 2 caf\xe9\n# Files\n >x\n",
        b"# Creator\nBART v1.0\n# Dimensions\n3 1 2" + b" 1" * 29 + b"\n",
    ],
)
def test_headers_that_differ_only_in_form_read_alike(name, header):
    name.with_suffix(".hdr").write_bytes(header)
    np.testing.assert_array_equal(read_cfl(name), VALUES, strict=True)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("", "x.hdr: is not a BART header"),
        ("# Dimensions\n6\n# Dimensions\n3 2", "x.hdr: is not a BART header"),
        ("# Dimensions\n# Command\n3 1 2", "x.hdr: no dimensions"),
        ("# Dimensions\n3 -1 -2", "x.hdr: dimension '-1'"),
        ("# Dimensions\n3 0 2", "x.hdr: dimension '0'"),
        ("# Dimensions\n3.0 2", "x.hdr: dimension '3.0'"),
        ("# Dimensions\n" + "9" * 5000, "x.hdr: dimension '999"),
        ("# Dimensions\n3" + " 1" * 15 + " 2", "x.hdr: has 17 dimensions"),
        ("# Dimensions\n3 1 3", "x.cfl: is truncated.* 48 bytes.* 3 1 3 in x.hdr take 72"),
        ("# Dimensions\n4294967296 4294967296 6", "x.cfl: is truncated"),
        ("# Dimensions\n3", "x.cfl: is too long"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(name, header, message):
    name.with_suffix(".hdr").write_text(header)
    with pytest.raises(ValueError, match=message) as error:
        read_cfl(name)
    assert "\n" not in str(error.value)


def test_a_mangled_header_gives_the_same_values_or_one_line(name):
    draw = random.Random(0)
    pieces = [b"#", b" ", b"\n", b"\r", b"\0", b"-", b"1", b"9" * 19, b"\xff", "٣²".encode(), b""]
    refused = []
    for _ in range(500):
        header = bytearray(b"# Dimensions\n3 1 2 1\n# Command\nones\n")
        for _ in range(draw.randint(1, 3)):
            start = draw.randrange(len(header))
            header[start : start + draw.randint(0, 2)] = draw.choice(pieces)
        name.with_suffix(".hdr").write_bytes(header)
        try:
            np.testing.assert_array_equal(read_cfl(name).ravel(), VALUES.ravel())
        except ValueError as error:
            refused.append(str(error))
    assert 100 < len(refused) < 480
    assert all(message.startswith(str(name)) and message.isprintable() for message in refused)


def test_a_file_larger_than_memory_can_be_mapped(name):
    name.with_suffix(".hdr").write_text("# Dimensions\n65536 65536 2\n")
    os.truncate(name.with_suffix(".cfl"), 8 * 2**33)  # sparse, so it takes no space

    mapped = read_cfl(name, mmap=True)

    assert mapped.shape == (2, 65536, 65536)
    assert not mapped.flags.writeable
    np.testing.assert_array_equal(mapped[0, 0, :6], VALUES.ravel())


def test_a_file_may_be_overwritten_from_its_own_map(name):
    write_cfl(name, read_cfl(name, mmap=True).T)
    np.testing.assert_array_equal(read_cfl(name), VALUES.T)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
@pytest.mark.parametrize(("owner", "step"), [(os, "fsync"), (Path, "replace")])
@pytest.mark.parametrize("calls_before", [0, 1])
@pytest.mark.parametrize("output", ["x", "new"])
def test_a_failed_write_leaves_the_folder_as_it_was(
    name, monkeypatch, failure, owner, step, calls_before, output
):
    before, original, calls = contents(name.parent), getattr(owner, step), []

    def fail_once(*arguments):
        calls.append(arguments)
        if len(calls) == calls_before + 1:
            raise failure
        return original(*arguments)

    monkeypatch.setattr(owner, step, fail_once)
    with pytest.raises(type(failure)):
        write_cfl(name.with_name(output), np.ones(7))
    assert contents(name.parent) == before


@pytest.mark.parametrize(
    ("array", "message"),
    [(np.array([1e39]), "too large"), (np.ones((0, 2)), "length 0"), (np.ones((1,) * 17), "16")],
)
def test_an_array_that_the_format_cannot_hold_is_refused(name, array, message):
    with pytest.raises(ValueError, match=message):
        write_cfl(name, array)
    np.testing.assert_array_equal(read_cfl(name), VALUES)


def test_a_write_goes_through_a_link_and_keeps_the_permissions(name):
    data = name.with_suffix(".cfl")
    data.chmod(0o600)
    name.with_name("link.cfl").symlink_to(data)

    write_cfl(name.with_name("link"), 2 * VALUES)

    np.testing.assert_array_equal(read_cfl(name), 2 * VALUES)
    assert data.stat().st_mode & 0o777 == 0o600


def test_a_missing_folder_is_reported_by_the_name_that_was_given(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere/x\.cfl"):
        write_cfl(tmp_path / "nowhere" / "x", VALUES)


@pytest.mark.skipif(not shutil.which("bart"), reason="BART is not installed")
def test_bart_reads_our_files_and_we_read_its(name):
    subprocess.run(["bart", "transpose", "0", "10", name, name.with_name("y")], check=True)
    expected = np.swapaxes(VALUES.reshape((1,) * 8 + VALUES.shape), -1, -11)
    np.testing.assert_array_equal(read_cfl(name.with_name("y")), expected, strict=True)


def test_the_shipped_scan_is_undersampled_eight_fold_with_normalised_maps():
    kspace, maps = brain_scan()

    assert kspace.shape == maps.shape == (8, 180, 230)
    assert kspace.dtype == maps.dtype == np.complex64
    assert np.mean(kspace != 0) == pytest.approx(0.124, abs=0.005)
    gain = np.linalg.norm(maps, axis=0)
    np.testing.assert_allclose(gain[gain > 0], 1, rtol=1e-4)
