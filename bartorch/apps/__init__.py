"""Whole reconstructions, assembled from operators, terms and solvers."""

from bartorch.apps.denoise import denoise

__all__ = ["denoise"]
