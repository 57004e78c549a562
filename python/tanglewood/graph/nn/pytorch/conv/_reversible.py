"""Additive coupling of groups of columns, whose backward pass finds the input from the output."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from tanglewood.graph.heterograph import DGLGraph


def coupled(
    modules: Sequence[Callable[..., Tensor]], g: DGLGraph, x: Tensor, args: Sequence[Tensor]
) -> list[Tensor]:
    """The groups of the output."""
    xs, *others = (tensor.chunk(len(modules), -1) for tensor in (x, *args))
    ys = [sum(xs[2:], xs[1])]
    for i, module in enumerate(modules):
        ys.append(xs[i] + module(g, ys[-1], *[groups[i] for groups in others]))
    return ys[1:]


def coupled_reversibly(
    modules: Sequence[nn.Module], g: DGLGraph, x: Tensor, args: Sequence[Tensor]
) -> Tensor:
    """The whole output. If `x` is that of another such call, the other stops keeping it."""
    weights = [{k: w for k, w in m.named_parameters() if w.requires_grad} for m in modules]
    steps = [_Step(module, own) for module, own in zip(modules, weights)]
    link = _Link(steps, g, x.dtype, [arg.detach() for arg in args])
    y: Tensor = _Coupling.apply(link, x, *args, *[w for own in weights for w in own.values()])
    link.version = y._version
    before = getattr(x.grad_fn, "link", None)
    if isinstance(before, _Link) and before.after is None and before.version == x._version:
        before.ys, before.after, link.before = None, link, weakref.ref(before)
    return y


def _random_states(device: torch.device) -> list[Tensor]:
    own = [] if device.type == "cpu" else [torch.get_device_module(device).get_rng_state(device)]
    return [torch.get_rng_state(), *own]


def _set_random_states(device: torch.device, states: list[Tensor]) -> None:
    torch.set_rng_state(states[0])
    if device.type != "cpu":
        torch.get_device_module(device).set_rng_state(states[1], device)


class _Step:
    """A call of a module, which can be repeated without a trace in its buffers or the generator."""

    def __init__(self, module: nn.Module, weights: Mapping[str, Tensor]) -> None:
        self._module = module
        self.weights = {name: w.detach().requires_grad_() for name, w in weights.items()}

    def __call__(self, g: DGLGraph, x: Tensor, *args: Tensor) -> Any:
        kind = x.device.type
        options = torch.get_autocast_dtype(kind), torch.is_autocast_enabled(kind)
        self._autocast = partial(torch.autocast, kind, *options, cache_enabled=False)
        self._states = _random_states(x.device)
        self._buffers = {name: buffer.clone() for name, buffer in self._module.named_buffers()}
        return self._module(g, x, *args)

    def again(self, g: DGLGraph, x: Tensor, *args: Tensor) -> Any:
        state = self.weights | {name: buffer.clone() for name, buffer in self._buffers.items()}
        current = _random_states(x.device)
        _set_random_states(x.device, self._states)
        try:
            with self._autocast():
                return torch.func.functional_call(self._module, state, (g, x, *args))
        finally:
            _set_random_states(x.device, current)


class _Link:
    """One layer's call. It holds the groups of its output, or else the call that took them."""

    def __init__(
        self, steps: list[_Step], g: DGLGraph, dtype: torch.dtype, args: list[Tensor]
    ) -> None:
        self.steps, self.g, self.dtype, self.args = steps, g, dtype, args
        self.ys: list[Tensor] | None = None
        self.after: _Link | None = None
        self.before: Callable[[], _Link | None] | None = None
        self.version = 0

    def gradients(self, g: Tensor, needs: Sequence[bool]) -> tuple[list[Tensor], list[Any]]:
        """The groups of the input; and the gradients of it, the arguments and the weights."""
        ys, count = self._outputs(), len(self.steps)
        of_x, xs = list(g.chunk(count, -1)), list[Tensor]()
        of_args, of_weights = list[Sequence[Tensor]](), list[Tensor | None]()
        for i in reversed(range(count)):
            step, (given, *args) = self.steps[i], self._inputs(i, ys, xs)
            given = given.detach().requires_grad_()
            args = [arg.detach().requires_grad_(need) for arg, need in zip(args, needs)]
            with torch.enable_grad():
                out = step.again(self.g, given, *args)
            xs.insert(0, (ys[i] - out).to(self.dtype))
            sources = [given, *[arg for arg in args if arg.requires_grad]]
            wanted = [*sources, *step.weights.values()]
            found = torch.autograd.grad(
                out, wanted, of_x[i].sum_to_size(out.shape), allow_unused=True
            )
            own = [torch.zeros_like(x) if dx is None else dx for x, dx in zip(sources, found)]
            for j in [i - 1] if i else range(1, count):
                of_x[j] = of_x[j] + own[0]
            of_args.insert(0, own[1:])
            of_weights[:0] = found[len(sources) :]
        joined = (torch.cat(groups, -1) for groups in zip(*of_args))
        return xs, [torch.cat(of_x, -1), *[next(joined) if n else None for n in needs], *of_weights]

    def _inputs(self, i: int, ys: list[Tensor], later_xs: list[Tensor]) -> list[Tensor]:
        given = ys[i - 1] if i else sum(later_xs[1:], later_xs[0])
        return [given, *[arg.chunk(len(ys), -1)[i] for arg in self.args]]

    def _outputs(self) -> list[Tensor]:
        """The later layers have handed them back, unless this backward pass started below those."""
        chain = [self]
        while (ys := chain[-1].ys) is None:
            assert chain[-1].after is not None
            chain.append(chain[-1].after)
        for before, link in reversed(list(pairwise(chain))):
            xs: list[Tensor] = []
            for i in reversed(range(len(link.steps))):
                out = link.steps[i].again(link.g, *link._inputs(i, ys, xs))
                xs.insert(0, (ys[i] - out).to(link.dtype))
            ys = _regrouped(xs, before)
        return ys


def _regrouped(xs: list[Tensor], link: _Link) -> list[Tensor]:
    count = len(link.steps)
    return xs if len(xs) == count else list(torch.cat(xs, -1).chunk(count, -1))


class _Coupling(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, link: _Link, x: Tensor, *others: Tensor) -> Tensor:
        ctx.link = link
        ctx.save_for_backward(*others)  # so that autograd refuses a write to them
        link.ys = coupled(link.steps, link.g, x, link.args)
        return torch.cat(link.ys, -1)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, g: Tensor) -> Any:
        _, link = ctx.saved_tensors, ctx.link
        xs, found = link.gradients(g, ctx.needs_input_grad[2 : 2 + len(link.args)])
        is_last_pass = not torch._C._autograd._get_current_graph_task_keep_graph()
        if link.before and (before := link.before()) is not None:
            before.ys = _regrouped(xs, before)
            if is_last_pass:
                before.after = None
        if is_last_pass:
            ctx.link = None
        elif link.after is not None:
            link.ys = None
        return None, *found
