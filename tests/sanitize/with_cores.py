"""Runs pytest on another build of the compiled core: `with_cores.py BUILD/ISA... -- ARGUMENTS`."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import pytest

divide = sys.argv.index("--")
folders = [Path(folder) for folder in sys.argv[1:divide]]
for folder in folders:
    (library,) = folder.glob("_core.*.so")
    spec = spec_from_file_location(f"bartorch._native.{folder.name}._core", library)
    core = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(core)
    # The `isa` fixture would otherwise run the installed build of the others.
    core.supported_isas = lambda: [folder.name for folder in folders]

sys.exit(pytest.main(sys.argv[divide + 1 :]))
