"""Type aliases shared by all layers."""

from collections.abc import Sequence
from typing import Any, TypeAlias

Array: TypeAlias = Any  # of NumPy, torch, JAX or any other array-API library
DType: TypeAlias = Any
Namespace: TypeAlias = Any  # an array-API module, `xp`
Scalar: TypeAlias = float | Array  # an array may be traced, learned or differ per batch item
Shape: TypeAlias = tuple[int, ...]
Axes: TypeAlias = tuple[int, ...]
AxesLike: TypeAlias = int | Sequence[int]
