"""Autograd histories for the values of a chain.

A fused result's gradient goes straight to the features of the nodes, past the lazy values that it
was made of. But a user may still hold one of those, and later hook it or ask for its gradient. So
the result has an edge to each that is alive, a *detour*, which its gradient takes if that value has
become a real tensor by then.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.fusion.history import pass_gradient
from tanglewood._sparse.fusion.lowering import Lowering
from tanglewood._sparse.fusion.node import Modes, Node, Recipe
from tanglewood._sparse.relation import Relation

Finish = Callable[[Lowering, Node], Tensor]


class Plan:
    """How a tensor is computed from a recipe, and the values on the way that a user can reach."""

    def __init__(
        self,
        relation: Relation,
        modes: Modes,
        recipe: Recipe,
        stops: Sequence[Stop],
        finish: Finish = Lowering.on_edges,
    ) -> None:
        self._relation, self._modes, self._recipe, self._finish = relation, modes, recipe, finish
        self._learned = [key for key in recipe.sources if key in recipe.learned]
        self.stops = [stop for stop in stops if stop.is_reachable]

    def value(self, known: dict[int, Any] | None = None) -> tuple[Tensor, Lowering]:
        lowering = Lowering(self._relation, reads_copies=True)
        node = self._recipe.node(known or dict(self._recipe.sources))
        return self._finish(lowering, node), lowering

    def result(self) -> tuple[Tensor, Lowering]:
        """The value as a new Python object, with its detours."""
        value, lowering = self.value()
        out = value.detach()
        if value.requires_grad:
            self.attach(out, value)
        return out, lowering

    def attach(self, out: Tensor, direct: Tensor | None, owner: Stop | None = None) -> None:
        """Give `out` a history. Without a `direct` way, its backward pass computes it again."""
        keeper = _Keeper(self)
        for stop in self.stops if owner is None else [*self.stops, owner]:
            stop.keep(keeper, self)
        handles = [stop.handle for stop in self.stops]
        sources = [self._recipe.sources[key] for key in self._learned]
        _Detour.apply([out], keeper, direct, *sources, *handles)

    def gradients(self, g: Tensor, needs: Sequence[bool]) -> list[Tensor | None]:
        """Of the sources and then the stops. No gradient goes past a stop that is real."""
        nested = torch.is_grad_enabled()
        with self._modes.autocasting(), torch.enable_grad():
            known: dict[int, Any] = dict(self._recipe.sources)
            known |= {key: known[key].view_as(known[key]) for key in self._learned}
            inputs: list[Tensor | None] = [known[key] for key in self._learned]
            for stop in self.stops:
                inputs.append(stop.copy() if stop.is_real else None)
                if (rows := inputs[-1]) is not None:
                    known[id(stop.plan._recipe)] = Node.stored(rows)
            out, _ = self.value(known)
        used = {i: x for i, x in enumerate(inputs) if x is not None and needs[i]}
        found = torch.autograd.grad(
            out, list(used.values()), g, create_graph=nested, allow_unused=True
        )
        by_position = dict(zip(used, found))
        return [by_position.get(i) for i in range(len(inputs))]


class Stop:
    """A lazy value that needs a gradient. Detours lead to its `handle`, which has no memory."""

    def __init__(self, plan: Plan, lazy: Tensor, plans: Plans) -> None:
        """The lazy tensor alone must hold `plans`, so that their operands go when it does."""
        self.plan = plan
        self.is_real = False
        self.handle = _without_memory(lazy)
        self._plans = weakref.ref(plans)
        plan.attach(self.handle, None, self)
        pass_gradient(lazy, self.handle)

    @property
    def is_reachable(self) -> bool:
        return self.is_real or self._plans() is not None

    def keep(self, keeper: _Keeper, plan: Plan) -> None:
        if self.is_real:
            keeper.kept = plan
        elif (plans := self._plans()) is not None:
            plans[keeper] = plan

    def make_real(self, value: Tensor) -> Tensor:
        """A tensor with the memory of `value`, through which every detour passes."""
        real, self.handle = self.handle, _without_memory(value)
        pass_gradient(self.handle, real)  # a write to `real` will change its history
        real.data = value
        self.is_real = True
        for keeper, plan in (self._plans() or {}).items():
            if not keeper.is_spent:
                keeper.kept = plan
        # A history that has been through a backward pass may outlive the value, as a loss's does.
        value.untyped_storage()._plan = self.plan  # type: ignore[attr-defined]
        return real

    def copy(self) -> Tensor:
        """The value as it was made, whose gradient goes to this stop."""
        with torch.no_grad():
            rows = self.plan.value()[0].detach()
        pass_gradient(rows, self.handle)
        return rows


def _without_memory(like: Tensor) -> Tensor:
    return torch.empty_strided(like.shape, [0] * like.dim(), dtype=like.dtype, device=like.device)


class _Keeper:
    """A history's hold on its plan. It is weak until one of the plan's stops is real."""

    def __init__(self, plan: Plan) -> None:
        self.plan = weakref.ref(plan)
        self.kept: Plan | None = None
        self.is_spent = False


Plans = weakref.WeakKeyDictionary[_Keeper, Plan]
"""The plans that lead to one stop, for as long as their histories last."""


class _Detour(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, held: list[Tensor], keeper: _Keeper, direct: Any, *inputs: Any) -> Tensor:
        ctx.keeper, ctx.is_direct = keeper, direct is not None
        ctx.set_materialize_grads(False)
        return held[0]  # were it an input, autograd would return a view of it

    @staticmethod
    def backward(ctx: Any, g: Tensor | None) -> Any:
        plan, needs = ctx.keeper.plan(), ctx.needs_input_grad[3:]
        if not torch._C._autograd._get_current_graph_task_keep_graph():
            ctx.keeper.kept, ctx.keeper.is_spent = None, True
        is_diverted = plan is not None and any(stop.is_real for stop in plan.stops)
        if g is None or (ctx.is_direct and not is_diverted):
            return None, None, g, *[None] * len(needs)
        if plan is None:
            raise RuntimeError("Trying to backward through the graph a second time: retain it")
        return None, None, None, *plan.gradients(g, needs)
