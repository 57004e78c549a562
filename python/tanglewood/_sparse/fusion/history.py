"""Autograd histories for lazy tensors.

Calls that torch shows us are made on real tensors, and need none of this. But an
`autograd.Function` or an extension takes its input's history before it asks for the value.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.fusion.node import Modes, Recipe


class Recomputation:
    """The history of a value that is not yet computed. Its backward pass makes the value again."""

    def __init__(self, recipe: Recipe, modes: Modes) -> None:
        self.recipe: Recipe | None = recipe  # until a backward pass frees it
        self.serials = recipe.serials
        self._modes = modes
        self._sources = dict(recipe.sources)

    def attach_to(self, lazy: Tensor) -> None:
        _WithHistory.apply([lazy], self._gradients, *self._sources.values())

    def copy_sources(self, is_at_risk: Callable[[Tensor], bool]) -> None:
        """Keep the values of tensors that may be written to before the backward pass."""
        for key, x in self._sources.items():
            if id(x) == key and is_at_risk(x):
                with torch.enable_grad():
                    self._sources[key] = x.clone()

    def _gradients(self, g: Tensor, needs: tuple[bool, ...]) -> list[Tensor | None]:
        if self.recipe is None:
            raise RuntimeError("Trying to backward through the graph a second time: retain it")
        nested = torch.is_grad_enabled()
        with torch.enable_grad(), self._modes.autocasting():
            # Aliases, since one source may have been made of another.
            aliases = {key: x.view_as(x) for key, x in self._sources.items()}
            out = self.recipe.make(dict(aliases))
        wanted = [x for x, needed in zip(aliases.values(), needs) if needed]
        found = iter(torch.autograd.grad(out, wanted, g, create_graph=nested, allow_unused=True))
        if not torch._C._autograd._get_current_graph_task_keep_graph():
            self._sources.clear()
            self.recipe = None
        return [next(found) if needed else None for needed in needs]


def pass_gradient(tensor: Tensor, to: Tensor) -> None:
    """Replace a tensor's history with one that hands its gradient to another."""
    _WithHistory.apply([tensor], lambda g, needs: [g], to)


def note_write(real: Tensor, lazy: Tensor) -> None:
    """Tell autograd that `real`, and so its views and its base, now hold what `lazy` stands for."""
    _Overwritten.apply(real, lazy)


class _Overwritten(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, real: Tensor, lazy: Tensor) -> Tensor:
        ctx.mark_dirty(real)
        return real

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Any:
        return torch.zeros_like(g), g  # with None, the rest of a base would get no gradient


class _WithHistory(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, held: list[Tensor], gradients: Any, *inputs: Tensor) -> Tensor:
        ctx.gradients = gradients
        return held[0]  # were it an input, autograd would return a view of it

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Any:
        return None, None, *ctx.gradients(g, ctx.needs_input_grad[2:])
