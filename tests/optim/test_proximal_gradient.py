import numpy as np
import pytest

from bartorch import linop, optim, priors

from support import assert_close


@pytest.mark.parametrize("solver", [optim.IST, optim.FISTA])
def test_the_data_term_has_its_factor_of_one_half(backend, solver):
    def solve(y):
        return solver(priors.L1(1.0)).solve(y, linop.Identity((2,)), history=True)

    y = np.array([3, -0.5])
    assert_close(backend.run(lambda y: solve(y).x, y), [2, 0])
    assert_close(backend.run(lambda y: solve(y).history[-1], y), 2.625)
