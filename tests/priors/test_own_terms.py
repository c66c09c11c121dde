"""Terms written by users, in the ways that come naturally."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

from bartorch import linop, priors

from support import assert_close


@dataclass(frozen=True)
class HalfSquaredDistance(priors.Function):
    target: Any

    def prox(self, v, t, iteration):
        return (v + t * self.target) / (1 + t)


@dataclass(frozen=True)
class Towards(priors.Regularizer):
    target: Any
    weight: float = 1.0

    def penalties(self, shape):
        return (priors.Penalty(HalfSquaredDistance(self.target), linop.Identity(shape)),)


@pytest.mark.parametrize("field", [priors.static(default=0.0), 0.0], ids=["shared", "own"])
def test_a_weight_that_the_penalties_repeat_counts_once(backend, field):
    @dataclass(frozen=True)
    class Ridge(priors.Regularizer):
        weight: float = 5.0
        target: float = field

        def penalties(self, shape):
            function = HalfSquaredDistance(self.target)
            return (priors.Penalty(function, linop.Identity(shape), self.weight),)

    assert_close(backend.run(Ridge(3.0).prox, [4.0, 8.0]), [1, 2])


def test_the_gradient_policy_covers_every_field(framework):
    def slope(policy):
        def total(target, x):
            return policy(Towards(target)).prox(x).sum() + target.sum()

        return framework.run(framework.grad(total), np.ones(2), np.ones(2))

    assert_close(slope(Towards.differentiable), [1.5, 1.5])
    assert_close(slope(Towards.detach), [1, 1])
    with pytest.raises(ValueError, match="no backward pass"):
        slope(lambda term: term)
