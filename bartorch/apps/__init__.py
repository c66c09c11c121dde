"""Whole reconstructions, assembled from operators, terms and solvers."""

from bartorch.apps.denoise import denoise
from bartorch.apps.pics import pics

__all__ = ["denoise", "pics"]
