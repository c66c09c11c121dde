"""Scripts in an interpreter of their own, for what would harm the one that runs the tests."""

import subprocess
import sys
from textwrap import dedent

_PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
import bartorch
from bartorch import linop, optim, priors
"""


def run_script(*parts, **options):
    """What the parts print when run in turn. They must succeed, with nothing on standard error."""
    script = "\n".join(map(dedent, (_PRELUDE, *parts)))
    command = [sys.executable, "-W", "ignore:This process:DeprecationWarning", "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout
