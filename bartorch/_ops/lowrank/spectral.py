"""Functions of the singular values of a stack of matrices A = U·diag(σ)·Vᴴ.

Thresholds broadcast against σ. A matrix that is not finite gives NaN, as does a negative threshold.
"""

import math
from typing import NamedTuple

from bartorch._backends import backend_of, namespace
from bartorch._ops.arrays import unit_scale, where_else_one
from bartorch._typing import Array

#: Singular values below this many epsilons of the largest are rounding errors, with no direction.
_NOISE_EPSILONS = 16


class _Factors(NamedTuple):
    u: Array
    values: Array
    vh: Array
    #: The threshold in the units of `values`, and the factor that takes both to the caller's.
    t: Array
    unit: Array
    #: 1 or NaN for each matrix.
    validity: Array

    @property
    def shrunk(self) -> Array:
        return namespace(self.values).where(self.values > self.t, self.values - self.t, 0.0)

    def compose(self, values: Array) -> Array:
        return backend_of(values).matmul(self.u * (values[..., None, :] * self.validity), self.vh)


def shrink(a: Array, t: Array) -> Array:
    """U·diag(max(σ − t, 0))·Vᴴ."""
    factors = _factorize(a, t)
    return factors.compose(factors.shrunk) * factors.unit


def shrink_slope(a: Array, t: Array) -> Array:
    """The derivative of `shrink` in t: −Σ uᵢvᵢᴴ over σᵢ > t."""
    factors = _factorize(a, t)
    xp, values = namespace(a), factors.values
    noise = _NOISE_EPSILONS * float(xp.finfo(values.dtype).eps) * values[..., :1]
    return factors.compose(-xp.astype((values > factors.t) & (values > noise), values.dtype))


def shrink_tangent(e: Array, a: Array, t: Array) -> Array:
    """The derivative of `shrink` in A, applied to E. It is self-adjoint.

    With F = UᴴEV and f = max(σ − t, 0), the Hermitian part of F is weighted by the divided
    differences (fᵢ − fⱼ)/(σᵢ − σⱼ), its skew part by (fᵢ + fⱼ)/(σᵢ + σⱼ), and what lies outside the
    range of U by fⱼ/σⱼ. All three are between 0 and 1, also where singular values repeat or vanish.
    """
    xp, matmul = namespace(a), backend_of(a).matmul
    if a.shape[-2] < a.shape[-1]:
        return shrink_tangent(e.mT, a.mT, t).mT
    factors = _factorize(a, t)
    # At t = 0 the threshold is the identity, at a singular matrix too.
    kept = (factors.values > factors.t) | (factors.t == 0)
    (si, sj), (fi, fj), (ki, kj) = (
        (x[..., :, None], x[..., None, :]) for x in (factors.values, factors.shrunk, kept)
    )
    hermitian = xp.where(ki & kj, 1.0, (fi - fj) / where_else_one(ki != kj, si - sj))
    skew = xp.where(ki & kj & (si + sj == 0), 1.0, (fi + fj) / where_else_one(si + sj > 0, si + sj))
    outside = xp.where(kj & (sj == 0), 1.0, fj / where_else_one(sj > 0, sj))

    ev = matmul(e, _adjoint(factors.vh))
    f = matmul(_adjoint(factors.u), ev)
    inside = f * ((hermitian + skew) / 2 - outside) + _adjoint(f) * ((hermitian - skew) / 2)
    return matmul(matmul(factors.u, inside) + ev * outside, factors.vh) * factors.validity


def _factorize(a: Array, t: Array) -> _Factors:
    xp = namespace(a)
    # Not every library's SVD takes NaN, or moduli whose squares overflow.
    finite = xp.all(xp.isfinite(a), axis=(-2, -1), keepdims=True)
    a = xp.where(finite, a, xp.zeros_like(a))
    scale = unit_scale(a, (-2, -1))
    u, values, vh = xp.linalg.svd(a * scale, full_matrices=False)
    validity = xp.where(finite & (t[..., None] >= 0), xp.ones_like(scale), math.nan)
    return _Factors(u, values, vh, t * scale[..., 0], 1 / scale, validity)


def _adjoint(a: Array) -> Array:
    return namespace(a).conj(a.mT) if backend_of(a).is_complex(a) else a.mT
