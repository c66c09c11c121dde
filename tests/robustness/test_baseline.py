"""No module holds an instruction that the CPUs it is chosen for lack."""

import platform
import re
import subprocess
from functools import cache
from importlib.util import find_spec

import pytest

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="AVX is x86's")

# In 64-bit code, these first bytes start the encodings of AVX and FMA, and of AVX-512.
VEX, EVEX = "c4|c5", "62"


@cache
def disassembly(isa):
    library = find_spec(f"bartorch._native.{isa}._core").origin
    command = ["objdump", "--disassemble", "--wide", library]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def instructions(isa, first_byte):
    return re.findall(rf"^ *\w+:\s(?:{first_byte}) .*", disassembly(isa), re.MULTILINE)


@pytest.mark.parametrize(
    ("isa", "encoding"), [("baseline", VEX), ("baseline", EVEX), ("avx2", EVEX)]
)
def test_a_module_has_no_wider_instructions_than_its_own(isa, encoding):
    assert instructions(isa, encoding)[:3] == []


@pytest.mark.parametrize(("isa", "encoding"), [("avx2", VEX), ("avx512", EVEX)])
def test_a_module_uses_its_instruction_set(isa, encoding):
    assert len(instructions(isa, encoding)) > 1000
