"""Every term and solver as a plain function of arrays, for frameworks to transform."""

import dataclasses

import numpy as np

from bartorch import linop, optim, priors
from bartorch._backends import namespace

from support.arrays import random_array
from support.terms import SHAPE, SPACE


def reweighted(term, weight):
    """`term` with another weight, if it has one."""
    return dataclasses.replace(term, weight=weight) if hasattr(term, "weight") else term


def proxes(term, x, gamma=1.0, iteration=3):
    """The prox of each of the term's penalties at the transform of an image, as one vector."""
    xp, plan = namespace(x), term.build(SHAPE)
    unknowns = (x, *(xp.broadcast_to(x / 2, shape) for shape in plan.auxiliary_shapes))
    results = []
    for index, penalty in enumerate(plan.penalties):
        v = penalty.transform(x if plan.is_simple else unknowns)
        moved = term.penalty_prox(index, v, gamma, image_shape=SHAPE, iteration=iteration)
        results.append(xp.reshape(moved, (-1,)))
    return xp.concat(results)


def small_scan(rng, dtype=np.complex128, slices=()):
    """The k-space, maps and pattern of a random scan with two coils."""
    maps = random_array(rng, (2, 8, 6), dtype)
    maps /= np.linalg.norm(maps, axis=0)
    pattern = (rng.random((8, 6)) < 0.7).astype(maps.real.dtype)
    return pattern * random_array(rng, (*slices, 2, 8, 6), dtype), maps, pattern


def reconstruct(solver, y, maps, pattern):
    return solver(y, linop.CartesianSense(maps, maps.shape[1:], pattern))


def _wavelet(weight):
    return priors.Wavelet(SPACE, weight).differentiable()


def _variation(weight):
    return priors.TotalVariation(SPACE, weight).differentiable()


#: Each makes a differentiable solver from a weight.
SOLVERS = {
    "FISTA": lambda weight, maxiter=3: optim.FISTA(_wavelet(weight), maxiter=maxiter),
    "CG": lambda weight, maxiter=3: optim.CG(weight, maxiter=maxiter),
    "ADMM": lambda weight, maxiter=3: optim.ADMM(_variation(weight), maxiter=maxiter),
    "PRIDU": lambda weight, maxiter=3: optim.PRIDU(_variation(weight), maxiter=maxiter),
    "NIHT": lambda _, maxiter=3: optim.NIHT(
        priors.ImageNIHT(SPACE, 40).differentiable(), maxiter=maxiter
    ),
}
