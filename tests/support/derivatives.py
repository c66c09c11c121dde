"""Checks derivatives against central differences in double precision."""

import numpy as np

from support.arrays import assert_close, random_array


def assert_derivatives_match(framework, function, arrays, rng, *, step=1e-6, rtol=1e-6):
    """Holds forward and reverse mode of `function`, in each argument, to finite differences."""
    count = len(arrays)
    result = framework.run(function, *arrays)
    probe = random_array(rng, result.shape, result.dtype)

    def loss(probe, *arguments):
        return (probe.conj() * function(*arguments)).real.sum()

    def forward_mode(*both):
        return framework.jvp(function, both[:count], both[count:])

    for index, x in enumerate(arrays):
        tangents = [np.zeros_like(other) for other in arrays]
        tangents[index] = random_array(rng, np.shape(x), x.dtype)
        ahead, behind = (
            framework.run(function, *(a + h * t for a, t in zip(arrays, tangents, strict=True)))
            for h in (step, -step)
        )
        expected = (ahead - behind) / (2 * step)

        assert_close(framework.run(forward_mode, *arrays, *tangents), expected, rtol)
        gradient = framework.run(framework.grad(loss, index + 1), probe, *arrays)
        error = np.vdot(gradient, tangents[index]).real - np.vdot(probe, expected).real
        assert abs(error) <= rtol * np.linalg.norm(probe.ravel()) * np.linalg.norm(expected.ravel())


def assert_derivatives_match_numpy(framework, function, arrays, rng, *, step=1e-6, rtol=1e-6):
    """The same check in one compilation: all arguments move at once, and NumPy takes the steps."""
    count = len(arrays)
    tangents = [random_array(rng, np.shape(x), x.dtype) for x in arrays]
    ahead, behind = (
        function(*(np.asarray(x + h * t) for x, t in zip(arrays, tangents, strict=True)))
        for h in (step, -step)
    )
    expected = (ahead - behind) / (2 * step)
    probe = random_array(rng, expected.shape, expected.dtype)

    def both_modes(probe, *both):
        def loss(*arguments):
            return (probe.conj() * function(*arguments)).real.sum()

        gradients = framework.grad(loss, tuple(range(count)))(*both[:count])
        return framework.jvp(function, both[:count], both[count:]), gradients

    operands = map(framework.asarray, (probe, *arrays, *tangents))
    pushed, gradients = framework.compile(both_modes)(*operands)

    assert_close(framework.to_numpy(pushed), expected, rtol)
    pairs = zip(gradients, tangents, strict=True)
    pulled = sum(np.vdot(framework.to_numpy(gradient), t).real for gradient, t in pairs)
    bound = rtol * np.linalg.norm(probe.ravel()) * np.linalg.norm(expected.ravel())
    assert abs(pulled - np.vdot(probe, expected).real) <= bound
