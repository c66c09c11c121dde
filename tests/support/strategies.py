"""Hypothesis strategies for shapes, axes, values and terms."""

import math
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

from bartorch import priors

from support.arrays import DTYPES, random_array

# Short, odd and prime lengths, and those around the widths of SIMD vectors.
_lengths = st.sampled_from([5, 1, 2, 3, 1, 2, 4, 7, 8, 9, 13, 15, 16, 17, 31, 32, 33, 37, 64, 67])
FAMILIES = ("haar", "dau2", "cdf44")

weights = st.sampled_from([0.5, 0.0, 2.0**-10, 0.125, 1.0, 3.0, 64.0])
_factors = st.sampled_from([1.0, 0.0, 0.3, 2.0])


@st.composite
def shapes(draw, fewest_axes, largest):
    """Up to six axes and `largest` elements. About one shape in ten is empty."""
    ndim = draw(st.sampled_from([n for n in (3, 2, 4, 1, 5, 6, 0) if n >= fewest_axes]))
    shape = [draw(_lengths) for _ in range(ndim)]
    while math.prod(shape) > largest:
        shape[shape.index(max(shape))] //= 2
    emptied = draw(st.sampled_from(range(31, -1, -1)))
    return tuple(0 if axis == emptied else length for axis, length in enumerate(shape))


@st.composite
def axes_and_joint_axes(draw, ndim, fewest, most):
    """Two disjoint tuples of axes in any order, each axis counted from either end."""
    order = [axis - ndim * draw(st.booleans()) for axis in draw(st.permutations(range(ndim)))]
    count = draw(
        st.sampled_from([n for n in (2, 1, 3, 4, 5, 6, 0) if fewest <= n <= min(most, ndim)])
    )
    return tuple(order[:count]), tuple(order[count : draw(st.integers(count, ndim))])


@dataclass(frozen=True)
class Values:
    """A recipe for random arrays, whose moduli are about `scale`."""

    dtype: type
    texture: str
    scale: float
    seed: int

    def array(self, shape):
        rng = np.random.default_rng(self.seed)
        x = random_array(rng, shape, self.dtype)
        textures = {
            "noise": lambda: x,
            "sparse": lambda: x * (rng.random(shape) < 0.3),
            "flat": lambda: np.full(shape, random_array(rng, (), self.dtype)),
            "nearly flat": lambda: 1 + x / 1000,
            "graded": lambda: x * 10 ** rng.uniform(-5, 0, shape),
        }
        return np.array(textures[self.texture]() * self.scale, self.dtype)


values = st.builds(
    Values,
    st.sampled_from(DTYPES[2:] + DTYPES[:2]),
    st.sampled_from(["noise", "noise", "sparse", "flat", "nearly flat", "graded"]),
    st.sampled_from([1.0, 1.0, 1.0, 2.0**-90, 2.0**-63, 2.0**63, 2.0**90]),
    st.integers(0, 2**16),
)


def _options(axis_count):
    """A strategy for each keyword that some term has."""
    scales = st.none() | st.tuples(*[_factors] * axis_count)
    edge = st.sampled_from([2, 1, 3, 4, 5, 8, None])
    return {
        "count": st.sampled_from([30, 0, 1, 50, 67, 99, 100]),
        "family": st.sampled_from(FAMILIES),
        "randshift": st.booleans(),
        "seed": st.sampled_from([1, 2]),
        "block": edge | st.tuples(*[edge] * axis_count),
        "overlapping": st.booleans() if axis_count < 3 else st.just(False),
        "alpha": st.tuples(_factors, _factors),
        "gamma": st.tuples(_factors, _factors),
        "tvscales": scales,
        "tvscales2": scales,
    }


_OPTIONS = [_options(count) for count in range(7)]


def axis_counts(cls):
    """The fewest and most `axes` to give a class of terms."""
    if "axes" not in cls.__dataclass_fields__:
        return 0, 0
    if cls is priors.Laplace:
        return 2, 2
    if cls in (priors.Wavelet, priors.FourierL1):
        return 0, 6
    return 1, 3 if "alpha" in cls.__dataclass_fields__ else 6


@st.composite
def terms(draw, cls, ndim, scale=1.0):
    """A term of a class, for images of `ndim` axes and moduli of about `scale`."""
    axes, joint_axes = draw(axes_and_joint_axes(ndim, *axis_counts(cls)))
    unit = 1.0 if cls in (priors.L2, priors.ImaginaryL2) else scale
    fields = cls.__dataclass_fields__
    given = {"axes": axes, "joint_axes": joint_axes, "weight": unit * draw(weights)}
    options = {name: draw(each) for name, each in _OPTIONS[len(axes)].items() if name in fields}
    return cls(**{name: value for name, value in given.items() if name in fields}, **options)
