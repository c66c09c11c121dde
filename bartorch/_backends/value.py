"""Objects that compare by content, print as their constructor and are JAX pytrees."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

import numpy as np
import wrapt

from bartorch._backends.lookup import backend_of, is_array
from bartorch._typing import Array

Items = tuple[tuple[str, Any], ...]
Check = Callable[[Any, str, str], Any]


def static(check: Check | None = None, *, argument: str | None = None, **options: Any) -> Any:
    """A dataclass field that is a hashable setting, never traced or differentiated.

    `check(value, owner, name)` validates the argument and returns what to store. `argument` is its
    name in the constructor, if that differs. The other options are those of `dataclasses.field`.
    """
    return _field({"static": True, "check": check, "argument": argument}, options)


def traced(check: Check, *, argument: str | None = None, **options: Any) -> Any:
    """A dataclass field of data, which may be traced or learned; otherwise like `static`."""
    return _field({"check": check, "argument": argument}, options)


def _field(metadata: dict[str, Any], options: dict[str, Any]) -> Any:
    field = dataclasses.field(**options)
    field.metadata = metadata  # not the usual read-only view, which `torch.compile` cannot read
    return field


class Value:
    """The base of terms, operators and solvers.

    The attributes of a subclass are *data*, which JAX sees as pytree children, or *settings*. A
    dataclass field is data unless it is `static()` or a bare function. Any other attribute is data
    if it holds arrays or values. Attributes named `_memo…` are caches, and count for nothing.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # `@dataclass` replaces these unless the class itself defines them.
        for name in ("__eq__", "__hash__", "__repr__"):
            setattr(cls, name, getattr(cls, name))
        wrapt.register_post_import_hook(partial(_register_pytree, cls), "jax")

    def __post_init__(self) -> None:
        for name, field in getattr(self, "__dataclass_fields__", {}).items():
            if check := field.metadata.get("check"):
                vars(self)[name] = check(getattr(self, name), type(self).__name__, _argument(field))

    def _assign(self, **attributes: Any) -> None:
        """Sets and checks the fields, for a constructor that is written out."""
        vars(self).update(attributes)
        self.__post_init__()

    def _attributes(self) -> Items:
        """All attributes but the caches, in the order of their names."""
        attributes = vars(self)
        return tuple(
            [(name, attributes[name]) for name in sorted(attributes) if name[:5] != "_memo"]
        )

    def _parts(self) -> tuple[Items, Items]:
        """The data and the settings, by name."""
        declared = getattr(self, "__dataclass_fields__", {})
        data: list[tuple[str, Any]] = []
        settings: list[tuple[str, Any]] = []
        for name, content in self._attributes():
            if name in declared:
                is_data = not (declared[name].metadata.get("static") or _is_code(content))
            else:
                is_data = any(is_array(x) or isinstance(x, Value) for x in _contents(content))
            (data if is_data else settings).append((name, content))
        return tuple(data), tuple(settings)

    def _with(self, **changes: Any) -> Self:
        """A copy with some attributes changed, unchecked and without caches."""
        return assemble(type(self), (*self._attributes(), *changes.items()))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Value) or type(other) is not type(self):
            return NotImplemented
        return _equal(self._parts(), other._parts())

    def __hash__(self) -> int:
        return hash(type(self).__name__)  # data may be arrays, which do not hash

    def __repr__(self) -> str:
        if not dataclasses.is_dataclass(self):
            return f"{type(self).__name__}(...)"
        arguments = [
            f"{_argument(field)}={_describe(getattr(self, field.name))}"
            for field in dataclasses.fields(self)
            if field.init and field.repr and not _equal(getattr(self, field.name), field.default)
        ]
        return f"{type(self).__name__}({', '.join(arguments)})"

    def __getstate__(self) -> dict[str, Any]:
        return dict(self._attributes())


def holds_code(tree: Any) -> bool:
    """Whether `tree` has a user's function or class in it, whose result may change unseen."""
    for content in _contents(tree):
        if isinstance(content, Value):
            if not type(content).__module__.startswith("bartorch.") or holds_code(content._parts()):
                return True
        elif callable(content):
            return True
    return False


def arrays_in(tree: Any) -> Iterator[Array]:
    """The arrays in `tree` and in the data of its values."""
    for content in _contents(tree):
        if isinstance(content, Value):
            yield from arrays_in(content._parts()[0])
        elif is_array(content):
            yield content


def _argument(field: dataclasses.Field[Any]) -> str:
    return field.metadata.get("argument") or field.name


def _contents(tree: Any) -> Iterator[Any]:
    if isinstance(tree, tuple | list | dict):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _contents(child)
    else:
        yield tree


def _is_code(content: Any) -> bool:
    """Whether `content` is callable and no pytree, so that JAX could not take it as an argument."""
    if not callable(content) or isinstance(content, Value):
        return False
    return not _tree_util or _tree_util[0].all_leaves([content])


def _equal(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if isinstance(a, tuple | list) and type(a) is type(b):
        return len(a) == len(b) and all(map(_equal, a, b))
    if not (is_array(a) or is_array(b)):
        return bool(a == b)
    backend = backend_of(a)
    comparable = type(a) is type(b) and backend.is_concrete(a) and backend.is_concrete(b)
    return comparable and np.array_equal(backend.to_numpy(a), backend.to_numpy(b))


def _describe(content: Any) -> str:
    if is_array(content) and content.ndim > 0:
        return f"<{content.dtype} array of shape {tuple(content.shape)}>"
    return "..." if content is ... else repr(content)


def assemble(cls: type[Any], items: Items) -> Any:
    """An instance with these attributes, without running its constructor."""
    value = object.__new__(cls)
    vars(value).update(items)
    return value


_tree_util: list[Any] = []  # JAX's module of that name, once the caller has imported JAX


def _register_pytree(cls: type[Value], jax: Any) -> None:
    _tree_util[:] = [jax.tree_util]

    def flatten(value: Value) -> tuple[list[Any], Any]:
        data, settings = value._parts()
        children = [(jax.tree_util.GetAttrKey(name), child) for name, child in data]
        return children, (tuple(name for name, _ in data), settings)

    def unflatten(structure: Any, children: list[Any]) -> Value:
        names, settings = structure
        return assemble(cls, (*zip(names, children, strict=True), *settings))

    jax.tree_util.register_pytree_with_keys(cls, flatten, unflatten)
