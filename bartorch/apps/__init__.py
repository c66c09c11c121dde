"""Whole reconstructions, assembled from operators, terms and solvers."""
