"""Terms, operators and solvers as parts of a `torch.nn.Module`."""

from dataclasses import dataclass
from typing import Any

import torch

from bartorch._backends import Value
from bartorch.priors import Regularizer


class Module(torch.nn.Module):
    """Holds a term, an operator or a solver, so that what is in it trains, moves and saves.

    Its `nn.Parameter`s become parameters of this module, its other tensors buffers, and denoisers
    that are modules become submodules. Each is named by its path, such as `regularizers_0_weight`.
    Calling the module calls the object, and `held` gives the object itself.
    """

    def __init__(self, held: Value) -> None:
        super().__init__()
        if not isinstance(held, Value):
            raise TypeError(
                f"interop.torch.Module: held must be a term, an operator or a solver, not a "
                f"{type(held).__name__}; put several in a torch.nn.ModuleList of Modules"
            )
        self._template = self._adopt(held, ())

    @property
    def held(self) -> Any:
        """The object, with this module's present tensors and submodules."""
        return self._restore(self._template)

    def forward(self, *arguments: Any, **options: Any) -> Any:
        return self.held(*arguments, **options)

    def extra_repr(self) -> str:
        return type(self._template).__name__

    def _adopt(self, content: Any, path: tuple[str, ...]) -> Any:
        """Registers what torch must know of in `content`, and returns it with slots for those."""
        if isinstance(content, Value):
            parts = content._attributes()
            return content._with(**{key: self._adopt(x, (*path, key)) for key, x in parts})
        if type(content) in (tuple, list):
            return type(content)(self._adopt(x, (*path, str(i))) for i, x in enumerate(content))
        name = "_".join(path)
        if isinstance(content, torch.nn.Parameter | torch.nn.Module):
            setattr(self, name, content)
        elif not isinstance(content, torch.Tensor):
            return content
        elif content.requires_grad:
            raise ValueError(
                f"interop.torch.Module: {name} requires a gradient but is no nn.Parameter, and so "
                "would not train. Make it one, or compute it and build the term in `forward`"
            )
        else:
            self.register_buffer(name, content)
        return _Slot(name)

    def _restore(self, content: Any) -> Any:
        if isinstance(content, _Slot):
            return getattr(self, content.name)
        if type(content) in (tuple, list):
            return type(content)([self._restore(x) for x in content])
        if not isinstance(content, Value):
            return content
        restored = content._with(**{key: self._restore(x) for key, x in content._attributes()})
        if isinstance(content, Regularizer):
            # With a count of its own, each copy would start the shifts again.
            vars(restored)["_memo_calls"] = content._calls()
        return restored


@dataclass(frozen=True)
class _Slot:
    """The place of one of the module's attributes, which torch may replace at any time."""

    name: str
