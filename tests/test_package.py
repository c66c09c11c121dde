import subprocess
import sys
from importlib import import_module
from importlib.resources import files

import pytest

import bartorch


def python(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_importing_loads_no_framework_and_nothing_else_that_is_slow():
    loaded = python("-c", "import sys, bartorch, bartorch.cli; print(*sys.modules)").split()
    assert not {"torch", "jax", "scipy", "matplotlib", "finufft"} & set(loaded)


def test_a_reconstruction_needs_none_of_the_extras():
    script = """
import sys
sys.modules.update(dict.fromkeys(["torch", "jax", "matplotlib", "finufft"]))  # cannot be imported
from bartorch import apps, io, priors
print(apps.pics(*io.brain_scan(), regularizers=priors.Wavelet((-2, -1), 0.005), maxiter=2).shape)
"""
    assert python("-c", script) == "(180, 230)\n"


def test_the_package_runs_as_the_command():
    assert python("-m", "bartorch", "--version") == f"bartorch {bartorch.__version__}\n"


@pytest.mark.parametrize("package", ["", ".apps", ".io", ".linop", ".optim", ".priors"])
def test_every_public_name_exists_and_is_documented(package):
    module = import_module(f"bartorch{package}")
    assert [name for name in module.__all__ if not getattr(module, name).__doc__] == []


def test_the_type_marker_and_the_scans_licence_are_in_the_package():
    assert (files("bartorch") / "py.typed").is_file()
    assert "mikgroup" in (files("bartorch.io") / "data" / "brain_r8.LICENSE").read_text()
