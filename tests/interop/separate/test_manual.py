from pathlib import Path

import jax

from support.snippets import run_page


def test_every_snippet_on_other_libraries_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with jax.enable_x64(False):  # as a reader has it
        run_page(Path(__file__).parents[3] / "docs" / "other-libraries.md", needs="interop")
