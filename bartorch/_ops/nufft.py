"""The Fourier transform at scattered points, on finufft."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bartorch import _native
from bartorch._backends import Partial, Primitive, backend_of, namespace
from bartorch._ops.arrays import real_product, sum_to
from bartorch._ops.contract import multiply
from bartorch._typing import Array, Namespace, Shape

_TOLERANCE = {np.dtype(np.complex64): 1e-6, np.dtype(np.complex128): 1e-12}
# Each thread has an oversampled grid of its own, so large volumes get fewer threads.
_GRID_BUDGET = 8 << 30


def require_finufft(owner: str) -> Any:
    try:
        import finufft
    except ImportError as error:
        raise ImportError(f"{owner} needs the package finufft: pip install finufft") from error
    return finufft


@dataclass(frozen=True)
class Nufft(Primitive):
    """x ↦ Σᵣ x[r]·exp(−2πi Σₐ points[s, a]·(rₐ − nₐ//2)/nₐ)/√voxels, or else its adjoint.

    Images are `(*batch, coils, *space)`, samples `(*batch, coils, count)` and the points
    `(*batch, count, len(space))`, with their components in the order of the axes.
    """

    space: Shape
    adjoint: bool = False

    def output_shape(self, x: Array, points: Array) -> Shape:
        return (*x.shape[: points.ndim - 1], *(self.space if self.adjoint else points.shape[-2:-1]))

    def formula(self, xp: Namespace, x: Array, points: Array) -> Array:
        shape = self.output_shape(x, points)
        return backend_of(x).call_on_host(self._on_host, shape, x.dtype, x, points)

    def partial(self, index: int, x: Array, points: Array) -> Partial:
        forward, adjoint = Nufft(self.space), Nufft(self.space, adjoint=True)
        if index == 0:
            other = forward if self.adjoint else adjoint
            return Partial(lambda v: self(v, points), lambda v: other(v, points))

        def push(moves: Array) -> Array:
            along = [moves[..., None, :, axis] for axis in range(len(self.space))]
            pairs = zip(along, self._rates(x), strict=True)
            first, *others = (
                multiply(adjoint(multiply(x, move), points), rate, conjugate=True)
                if self.adjoint
                else multiply(forward(multiply(x, rate), points), move)
                for move, rate in pairs
            )
            return sum(others, first)

        def pull(v: Array) -> Array:
            xp, (image, samples) = namespace(v), (v, x) if self.adjoint else (x, v)
            slopes = (forward(multiply(image, rate), points) for rate in self._rates(x))
            parts = [xp.sum(real_product(slope, samples), axis=-2) for slope in slopes]
            return sum_to(xp.stack(parts, axis=-1), points.shape)

        return Partial(push, pull)

    def _rates(self, like: Array) -> list[Array]:
        """The derivative of the exponent in each component of a point."""
        backend = backend_of(like)
        rates = np.ix_(*(-2j * np.pi * (np.arange(n) - n // 2) / n for n in self.space))
        return [backend.xp.astype(backend.from_numpy(rate, like), like.dtype) for rate in rates]

    def _on_host(self, x: np.ndarray, points: np.ndarray) -> np.ndarray:
        out = np.zeros(self.output_shape(x, points), x.dtype)
        if out.size == 0 or x.size == 0:
            return out
        # Items that share their points share a plan, as coils do.
        rank = points.ndim - 2
        while rank and points.shape[rank - 1] == 1:
            rank -= 1
        groups, items = x.shape[:rank], math.prod(x.shape[rank : points.ndim - 1])
        sources, targets = (a.reshape(*groups, items, -1) for a in (x, out))
        points = points.reshape(*points.shape[:rank], *points.shape[-2:])
        points = np.broadcast_to(points, (*groups, *points.shape[-2:]))

        # finufft's own threads would add in no fixed order, and would hang after a fork.
        grid_bytes = 16 * math.prod(2 * n for n in self.space if n > 1)
        threads = min(_native.get_num_threads(), max(1, _GRID_BUDGET // grid_bytes))
        cuts = min(items, -(-threads // math.prod(groups)))
        jobs = list(itertools.product(np.ndindex(groups), range(cuts)))

        def run(thread: int) -> None:
            for group, cut in jobs[thread::threads]:
                part = slice(cut, None, cuts)
                self._transform(sources[group][part], points[group], targets[group][part])

        _native.core.run_tasks(min(threads, len(jobs)), run)
        return out

    def _transform(self, sources: np.ndarray, points: np.ndarray, targets: np.ndarray) -> None:
        """Transforms flattened images or samples, one to a row."""
        if not np.isfinite(points).all():  # finufft would index with them
            targets[...] = np.nan
            return
        axes = [axis for axis, n in enumerate(self.space) if n > 1] or [0]
        modes = tuple(self.space[axis] for axis in axes)
        # Always in double precision: in single, the error grows with the size of the image.
        plan = require_finufft("NoncartesianSense").Plan(
            1 if self.adjoint else 2,
            modes,
            eps=_TOLERANCE[sources.dtype],
            isign=1 if self.adjoint else -1,
            nthreads=1,
        )
        turns = points[:, axes].T / np.array(modes, np.float64)[:, None]
        plan.setpts(*np.ascontiguousarray(2 * np.pi * (turns - np.round(turns))))
        with np.errstate(all="ignore"):
            for source, target in zip(sources, targets, strict=True):
                scaled = source * np.complex128(math.prod(modes) ** -0.5)
                target[...] = plan.execute(
                    scaled if self.adjoint else scaled.reshape(modes)
                ).ravel()
