"""Any `-R` string or `.hdr` file is either read as it is meant, or refused in one line."""

import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bartorch import io, priors

many = settings(max_examples=max(300, settings().max_examples))

LETTERS = [*"WLTGCVFPNHIQS", "R1", "R2"]
masks = st.sampled_from([0, 1, 3, 7, 1024, 65535]) | st.integers(0, 65535)
fields = st.one_of(
    masks.map(str),
    st.floats().map(repr),
    st.integers().map(str),
    st.sampled_from(["", " 3", "+3", "0x3", "1_0", "٣", "²", "1e999", "9" * 5000, "3\n", "\0"]),
    st.text(max_size=3),
)
specs = st.text(max_size=12) | st.builds(
    lambda letter, rest: ":".join([letter, *rest]),
    st.sampled_from([*LETTERS, "M", "TF", "w", "", "-R W"]),
    st.lists(fields, max_size=4) | st.tuples(masks.map(str), masks.map(str), fields),
)


@many
@given(specs, st.none() | st.lists(st.integers(0, 15), unique=True))
def test_a_string_gives_a_term_or_one_line_that_quotes_it(spec, dims):
    try:
        outcome = priors.from_bart(spec, dims=dims)
    except ValueError as error:
        outcome = str(error)

    if isinstance(outcome, str):
        assert outcome.startswith(f"from_bart: in {spec!r}, ")
        assert outcome.isprintable()
    else:
        assert re.fullmatch(r"[A-Z][12]?(:[0-9]+)*(:\s*[-+.0-9eE]+)?", spec.strip())
        assert 0 <= getattr(outcome, "weight", 0) < math.inf


@many
@given(st.sampled_from("WTGCVF"), masks.filter(bool), masks, st.floats(0, 1e300))
def test_a_valid_string_means_its_bits_and_comes_back(letter, axes, joint, weight):
    def as_axes(mask):
        return tuple(-1 - bit for bit in reversed(range(16)) if mask >> bit & 1)

    spec = f"{letter}:{axes}:{joint & ~axes}:{weight!r}"

    term = priors.from_bart(spec)

    assert (term.axes, term.joint_axes) == (as_axes(axes), as_axes(joint & ~axes))
    assert term.weight == weight
    assert term.to_bart(16) == spec


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("-R W:3:0:0.1", "the flag -R must be left out"),
        ("W:3:0:1_0", "weight '1_0' is not a number"),
        ("W:3:0:٣", "weight '٣' is not a number"),
    ],
)
def test_a_string_that_bart_would_not_read_is_refused(spec, cause):
    with pytest.raises(ValueError, match=cause):
        priors.from_bart(spec)


def test_a_low_rank_string_takes_whole_axes_as_its_block():
    assert priors.from_bart("L:3:1:0.1", block=None).block == (None, None)


VALUES = np.arange(12, dtype=np.complex64)
pieces = st.binary(max_size=3) | st.sampled_from(
    [b"# Dimensions\n", b"# Command\n", b"#", b" ", b"\n", b"\r", b"1 ", b"0", b"-", b"9" * 5000]
)


@pytest.fixture(scope="module")
def name(tmp_path_factory):
    """A file of twelve values, whose header the tests write."""
    name = tmp_path_factory.mktemp("headers") / "scan"
    io.write_cfl(name, VALUES)
    return name


@st.composite
def mangled_headers(draw):
    header = bytearray(b"# Dimensions\n3 1 2 2 1\n# Command\nones 5\n")
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(header)))
        header[start : start + draw(st.integers(0, 3))] = draw(pieces)
    return bytes(header)


@many
@given(header=mangled_headers() | st.lists(pieces).map(b"".join), mmap=st.booleans())
def test_a_header_gives_all_the_values_or_one_line_that_names_the_file(name, header, mmap):
    name.with_suffix(".hdr").write_bytes(header)
    try:
        outcome = io.read_cfl(name, mmap=mmap)
    except ValueError as error:
        outcome = str(error)

    if isinstance(outcome, str):
        assert outcome.startswith(str(name))
        assert outcome.isprintable()
    else:
        np.testing.assert_array_equal(outcome.ravel(), VALUES)


@many
@given(
    dimensions=st.permutations([2, 2, 3, 1, 1, 1]),
    gap=st.sampled_from([" ", "  ", "\t", "\n", "\r\n"]),
    command=st.binary().filter(lambda line: b"#" not in line),
)
def test_a_valid_header_gives_its_dimensions_reversed(name, dimensions, gap, command):
    text = f"# Dimensions\n{gap.join(map(str, dimensions))}\n# Command\n"
    name.with_suffix(".hdr").write_bytes(text.encode() + command)
    assert io.read_cfl(name, ndim=6).shape == tuple(reversed(dimensions))
