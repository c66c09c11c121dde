"""BART's files, and a scan to try things on."""

from bartorch.io.cfl import read_cfl, write_cfl
from bartorch.io.scan import brain_scan

__all__ = ["brain_scan", "read_cfl", "write_cfl"]
