"""How each array library calls a kernel, records a derivative and runs a loop."""

from bartorch._backends.base import Backend
from bartorch._backends.lookup import (
    backend_named,
    backend_of,
    is_array,
    is_transforming,
    namespace,
)
from bartorch._backends.memo import cached_property
from bartorch._backends.opaque import opaque, uncompiled
from bartorch._backends.primitive import Partial, Primitive
from bartorch._backends.value import Value, static, traced

__all__ = [
    "Backend",
    "Partial",
    "Primitive",
    "Value",
    "backend_named",
    "backend_of",
    "cached_property",
    "is_array",
    "is_transforming",
    "namespace",
    "opaque",
    "static",
    "traced",
    "uncompiled",
]
