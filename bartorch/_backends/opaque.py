"""Marks the calls that `torch.compile` should run, rather than read."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def opaque(function: Function) -> Function:
    """Makes a pure function or method, which returns one array, a single node of a graph."""
    return _unread(function, f"{function.__module__}:{function.__qualname__}")


def uncompiled(function: Function) -> Function:
    """Makes a function or method run as it is, between two graphs."""
    return _unread(function, None)


def _unread(function: Function, node_name: str | None) -> Function:
    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch and torch.compiler.is_dynamo_compiling():
            from bartorch._backends.torch.compiled import call_unread

            return call_unread(function, node_name, arguments, options)
        return function(*arguments, **options)

    return cast(Function, call)
