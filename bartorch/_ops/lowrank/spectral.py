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
#: From this ratio of its sides, a matrix is quicker to reduce by products than to decompose.
_OBLONG = 4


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
    rows, columns = a.shape[-2:]
    if rows >= _OBLONG * columns:
        return _shrink_wide(a.mT, t).mT
    if columns >= _OBLONG * rows:
        return _shrink_wide(a, t)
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


def _shrink_wide(a: Array, t: Array) -> Array:
    """`shrink` by way of a square matrix L with LLᴴ = AAᴴ.

    One Gram matrix would lose the singular values below √ε of the largest. But its eigenvectors
    turn A so that those lie in rows of their own, which a second one resolves once they are scaled.
    """
    xp, matmul = namespace(a), backend_of(a).matmul
    a, t, unit, validity = _normalize(a, t)
    turn = xp.linalg.eigh(matmul(a, _adjoint(a)))[1]

    a = matmul(_adjoint(turn), a)
    gram = matmul(a, _adjoint(a))
    least = float(xp.finfo(a.dtype).eps) ** 2
    norms = xp.sqrt(xp.real(xp.linalg.diagonal(gram)))[..., None] + least
    squares, vectors = xp.linalg.eigh(gram / (norms * norms.mT))
    square = norms * vectors * xp.sqrt(xp.clip(squares, min=0.0))[..., None, :]

    u, values, _ = xp.linalg.svd(square)
    gains = (xp.clip(values - t, min=0.0) / (values + least))[..., None, :]
    return matmul(matmul(matmul(turn, u) * (gains * unit * validity), _adjoint(u)), a)


def _factorize(a: Array, t: Array) -> _Factors:
    a, t, unit, validity = _normalize(a, t)
    u, values, vh = namespace(a).linalg.svd(a, full_matrices=False)
    return _Factors(u, values, vh, t, unit, validity)


def _normalize(a: Array, t: Array) -> tuple[Array, Array, Array, Array]:
    """A finite A of order 1, which any LAPACK takes, with the `t`, `unit` and `validity` for it."""
    xp = namespace(a)
    finite = xp.all(xp.isfinite(a), axis=(-2, -1), keepdims=True)
    a = xp.where(finite, a, 0.0)
    scale = unit_scale(a, (-2, -1))
    validity = xp.where(finite & (t[..., None] >= 0), xp.ones_like(scale), math.nan)
    return a * scale, t * scale[..., 0], 1 / scale, validity


def _adjoint(a: Array) -> Array:
    return namespace(a).conj(a.mT) if backend_of(a).is_complex(a) else a.mT
