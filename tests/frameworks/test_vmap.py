import numpy as np
import pytest

from bartorch import linop, optim
from bartorch.priors import L1

from support import assert_close, random_array
from support.cases import SOLVERS, proxes, reconstruct, reweighted, small_scan
from support.terms import SHAPE, terms


@pytest.mark.parametrize("term", terms())
def test_every_term_maps_over_an_inner_axis_and_weights_and_shifts(fast_framework, term, rng):
    images = random_array(rng, (2, *SHAPE), np.complex128)
    weights, iterations = np.array([0.2, 0.9]), np.array([1, 4])

    def function(x, weight, iteration):
        return proxes(reweighted(term, weight), x, iteration=iteration)

    over_weights = fast_framework.vmap(function, (None, 0, 0))
    over_both = fast_framework.vmap(over_weights, (2, None, None))
    result = fast_framework.run(over_both, np.moveaxis(images, 0, 2), weights, iterations)

    pairs = list(zip(weights, iterations, strict=True))
    assert_close(result, [[function(x, *pair) for pair in pairs] for x in images], 1e-10)


@pytest.mark.parametrize("name", SOLVERS)
def test_one_call_sweeps_a_solvers_weight(fast_framework, name, rng):
    kspace, maps, pattern = small_scan(rng, slices=(2,))
    weights = np.array([0.05, 0.3])

    def solve(weight, *scan):
        return reconstruct(SOLVERS[name](weight), *scan)

    sweep = fast_framework.vmap(solve, (0, 0, None, None))
    expected = [solve(w, y, maps, pattern) for w, y in zip(weights, kspace, strict=True)]
    assert_close(fast_framework.run(sweep, weights, kspace, maps, pattern), expected, 1e-9)


def test_each_item_of_a_mapped_solve_stops_when_it_would_alone(fast_framework, rng):
    y, weights = random_array(rng, (12,), np.float64), np.array([0.0, 0.3, 1.0])

    def solve(weight, y):
        return optim.ADMM(L1(weight), maxiter=40, tol=1e-3).solve(y, linop.Identity((12,)))[:2]

    sweep = fast_framework.compile(fast_framework.vmap(solve, (0, None)))
    images, rounds = map(fast_framework.to_numpy, sweep(*map(fast_framework.asarray, (weights, y))))

    alone = [solve(weight, y) for weight in weights]
    assert len({count for _, count in alone}) > 1
    assert list(rounds) == [count for _, count in alone]
    assert_close(images, [x for x, _ in alone], 1e-9)
