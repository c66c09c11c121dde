"""Puts a call into a `torch.compile` graph as one node.

The compiler's front end reads bytecode, and cannot follow caches, plans or shift tables. Its later
stages just run the node on tensors without memory, where kernels become one custom operator. The
node's arguments must be tensors and constants, so our objects cross as descriptions.

Importing this module loads the compiler, which takes a second.
"""

import dataclasses
from collections.abc import Callable, Sequence
from pkgutil import resolve_name
from typing import Any

import torch

from bartorch._backends.torch import inside_node
from bartorch._backends.value import Value, assemble

_CONSTANTS = (bool, int, float, complex, str, type(None), type(...))


def call_unread(
    function: Callable[..., Any], node_name: str | None, arguments: Any, options: dict[str, Any]
) -> Any:
    """Calls `function` as a node; or between graphs, without a name or with a user's code in it."""
    call = (arguments, tuple(options.items()))
    if node_name is not None and _is_describable(call):
        return _node(node_name, _describe(call))
    return _between_graphs(function, arguments, options)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _between_graphs(function: Callable[..., Any], arguments: Any, options: dict[str, Any]) -> Any:
    return function(*arguments, **options)


def _attributes(content: Any) -> list[tuple[str, Any]]:
    if isinstance(content, Value):
        return list(content._attributes())
    return [(field.name, getattr(content, field.name)) for field in dataclasses.fields(content)]


def _is_describable(content: Any) -> bool:
    if isinstance(content, (torch.Tensor, *_CONSTANTS)):
        return True
    if type(content) in (tuple, list, torch.Size):
        return all(map(_is_describable, content))
    return (
        type(content).__module__.startswith("bartorch.")
        and not getattr(content, "_calls_host", False)
        and (isinstance(content, Value) or dataclasses.is_dataclass(content))
        and all(_is_describable(part) for _, part in _attributes(content))
    )


def _describe(content: Any) -> Any:
    """A sequence as a tuple, and an object as a list of its class's name and its attributes."""
    if isinstance(content, (torch.Tensor, *_CONSTANTS)):
        return content
    if isinstance(content, (tuple, list)):
        return tuple(map(_describe, content))
    parts = tuple((name, _describe(part)) for name, part in _attributes(content))
    return [f"{type(content).__module__}:{type(content).__name__}", parts]


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _node(name: str, call: Any) -> Any:
    arguments = _revive(call[0])
    options = {
        key: _as_index(x, arguments) if key == "iteration" else _revive(x) for key, x in call[1]
    }
    before = inside_node.set(True)
    try:
        return resolve_name(name).__wrapped__(*arguments, **options)
    finally:
        inside_node.reset(before)


def _as_index(iteration: Any, arguments: Sequence[Any]) -> Any:
    """A changing Python index as a tensor, so that one graph serves all iterations."""
    if not isinstance(iteration, torch.SymInt):
        return iteration
    return arguments[1].new_full((), iteration, dtype=torch.int64)


def _revive(content: Any) -> Any:
    if isinstance(content, list):
        return assemble(resolve_name(content[0]), _revive(content[1]))
    if isinstance(content, tuple):
        return tuple(map(_revive, content))
    if isinstance(content, torch.Tensor):
        # Plans are made for one shape, so each shape gets a graph of its own.
        return content.view(tuple(map(int, content.shape)))
    if isinstance(content, torch.SymInt):
        return int(content)
    return float(content) if isinstance(content, torch.SymFloat) else content
