"""Runs the Python in a page of the manual."""

import re
import runpy
from pathlib import Path

_BLOCK = re.compile(r"(?:^<!-- needs: (\S+) -->\n)?^```python\n(.*?)^```$", re.M | re.S)


def script_of(page, needs=None):
    """The page's blocks, on their own line numbers. One marked `<!-- needs: x -->` is opt-in."""
    text, script = Path(page).read_text(encoding="utf-8"), ""
    for block in _BLOCK.finditer(text):
        if block[1] in (None, needs):
            script += "\n" * (text.count("\n", 0, block.start(2)) - script.count("\n")) + block[2]
    return script


def run_page(page, needs=None):
    """Runs the page's blocks in order, as one script written to the current directory."""
    script = Path(page).with_suffix(".py").name
    Path(script).write_text(script_of(page, needs), encoding="utf-8")
    runpy.run_path(script, run_name="__main__")
