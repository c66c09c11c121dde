import subprocess
import sys
from pathlib import Path

import jax
import pytest

from support.snippets import run_page, script_of

ROOT = Path(__file__).parents[1]
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if script_of(page)]
SCRIPTS = sorted([*ROOT.glob("examples/*.py"), *ROOT.glob("docs/figures/*.py")])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_snippet_of_the_manual_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with jax.enable_x64(False):  # as a reader has it
        run_page(page)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_every_example_ends_in_a_picture(script, tmp_path):
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True)
    assert list(tmp_path.glob("*.png"))
