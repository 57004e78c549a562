"""A recorded call, and its replay as it was written."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._functorch.pyfunctorch import temporarily_clear_interpreter_stack

from tanglewood._sparse.relation import GraphError

# Before torch 2.8 nothing tells that a checkpoint has begun.
saved_tensor_hooks = getattr(torch._C._autograd, "_top_saved_tensors_default_hooks", None)
_serial_numbers = count()
_CONTAINERS = frozenset((list, tuple, dict))


def mapped(value: Any, function: Callable[[Any], Any]) -> Any:
    """Arguments, with `function` applied to all that their plain containers hold."""
    if (kind := type(value)) not in _CONTAINERS:
        return function(value)
    if kind is dict:
        return {key: mapped(item, function) for key, item in value.items()} if value else {}
    return kind([mapped(x, function) if type(x) in _CONTAINERS else function(x) for x in value])


def instances(value: Any, kind: Any) -> list[Any]:
    """What `mapped` would reach of this kind, in order."""
    if type(value) not in _CONTAINERS:
        return [value] if isinstance(value, kind) else []
    found: list[Any] = []
    for item in value.values() if type(value) is dict else value:
        if type(item) in _CONTAINERS:
            found += instances(item, kind) if item else ()
        elif isinstance(item, kind):
            found.append(item)
    return found


class Modes(NamedTuple):
    """What a call's result depends on besides its arguments."""

    device_type: str
    autocast: torch.dtype | None
    grad: bool
    inference: bool
    transformed: bool
    hooks: Any

    @staticmethod
    def now(device_type: str) -> Modes:
        assert saved_tensor_hooks is not None
        casts = torch.is_autocast_enabled(device_type)
        return Modes(
            device_type,
            torch.get_autocast_dtype(device_type) if casts else None,
            torch.is_grad_enabled(),
            torch.is_inference_mode_enabled(),
            torch._C._are_functorch_transforms_active(),
            saved_tensor_hooks(False),
        )

    @property
    def is_checkpointed(self) -> bool:
        """Whether this code is to run again, and must then save the same tensors."""
        return getattr(self.hooks and self.hooks[0], "__module__", "") == "torch.utils.checkpoint"

    def autocasting(self) -> Any:
        return torch.autocast(self.device_type, self.autocast, self.autocast is not None)

    @contextmanager
    def restored(self) -> Iterator[None]:
        with ExitStack() as stack:
            if (now := Modes.now(self.device_type)) != self:
                stack.enter_context(temporarily_clear_interpreter_stack())
                stack.enter_context(torch.inference_mode(self.inference))
                stack.enter_context(torch.set_grad_enabled(self.grad))
                stack.enter_context(self.autocasting())
                if now.hooks != self.hooks:
                    hooks = self.hooks or (Tensor.detach, lambda saved: saved)
                    stack.enter_context(torch.autograd.graph.saved_tensors_hooks(*hooks))
            yield


def version_of(x: Tensor) -> int:
    return 0 if x.is_inference() else x._version


class Call:
    """A function and its arguments, among which nodes or recipes stand for lazy tensors."""

    __slots__ = ("_inputs", "args", "function", "kwargs")

    def __init__(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs
        self._inputs: list[Any] | None = None

    def inputs(self) -> list[Any]:
        """Those and the tensors among the arguments, in order. The list must not be changed."""
        if self._inputs is None:
            self._inputs = instances((self.args, self.kwargs), (Node, Recipe, Tensor))
        return self._inputs

    def given(self, inputs: Sequence[Any]) -> Call:
        """The same call, with these in the place of its `inputs`."""
        rest, kinds = iter(inputs), (Node, Recipe, Tensor)
        both = mapped((self.args, self.kwargs), lambda x: next(rest) if isinstance(x, kinds) else x)
        return Call(self.function, *both)

    def run(self, inputs: Sequence[Any]) -> Any:
        call = self.given(inputs)
        return call.function(*call.args, **call.kwargs)


class Recipe:
    """All the calls that make a value. Unlike its node, it never changes and holds no result."""

    def __init__(self, node: Node, call: Call) -> None:
        inputs = [_recipe_or_value(x) if isinstance(x, Node) else x for x in call.inputs()]
        self.call = call.given(inputs)
        self.form = node.kind, node.name, node.shape, node.dtype
        self.serials: set[int] = {node.serial}  # of the nodes that it is made of
        self.sources: dict[int, Tensor] = {}  # by `id`
        self.learned: set[int] = set()  # those of them that its gradient reaches
        for x in inputs:
            if isinstance(x, Recipe):
                self.serials |= x.serials
            self.sources |= x.sources if isinstance(x, Recipe) else {id(x): x}
            if node.requires_grad:
                self.learned |= x.learned if isinstance(x, Recipe) else {id(x)}

    def make(self, known: dict[int, Tensor]) -> Tensor:
        """`known` has a tensor for each key of `sources`, and gains what is made of them."""
        if id(self) not in known:
            inputs = self.call.inputs()
            made = [x.make(known) if isinstance(x, Recipe) else known[id(x)] for x in inputs]
            known[id(self)] = self.call.run(made)
        return known[id(self)]

    def node(self, known: dict[int, Any]) -> Node:
        """New nodes, for a lowering to use up. `known` is as for `make`, but gains nodes."""
        if id(self) not in known:
            inputs = self.call.inputs()
            made = [x.node(known) if isinstance(x, Recipe) else known[id(x)] for x in inputs]
            kind, name, shape, dtype = self.form
            known[id(self)] = Node(kind, name, self.call.given(made), shape, dtype)
        node: Node = known[id(self)]
        return node


def _recipe_or_value(node: Node) -> Any:
    return node.recipe if node.value is None else node.value


def _itself(x: Tensor) -> Tensor:
    return x


class Node:
    """A value with a row for each edge. Once known, it lets go of its call's inputs."""

    def __init__(
        self, kind: str, name: str, call: Call, shape: Sequence[int], dtype: torch.dtype
    ) -> None:
        self.kind = kind
        self.name = name
        self.shape = tuple(shape)  # of a row
        self.dtype = dtype
        self.serial = next(_serial_numbers)
        self.call: Call | None = call
        self.value: Tensor | None = None
        self.lowered: Any = None
        self.is_viewed = False
        inputs = call.inputs()
        self.depth: int = 1 + max((x.depth for x in inputs if isinstance(x, Node)), default=0)
        self.requires_grad: bool = (
            dtype.is_floating_point
            and torch.is_grad_enabled()
            and any(x.requires_grad for x in inputs)
        )
        self.recipe: Recipe | None = Recipe(self, call)
        self._versions = [version_of(x) for x in inputs if isinstance(x, Tensor)]

    @staticmethod
    def known(value: Tensor) -> Node:
        node = Node.stored(value)
        node.replay()
        return node

    @staticmethod
    def stored(rows: Tensor) -> Node:
        """For a tensor of the edges that is computed already, and that no user can reach."""
        return Node("rows", "rows", Call(_itself, (rows,), {}), rows.shape[1:], rows.dtype)

    def take_call(self) -> Call:
        call, self.call, self.recipe = self.call, None, None
        assert call is not None
        if self._versions != [version_of(x) for x in call.inputs() if isinstance(x, Tensor)]:
            raise GraphError(
                f"an operand of {self.name} was overwritten during a message function, by code "
                "that could not be seen to do so: see tanglewood.graph.fusion.set_enabled"
            )
        return call

    def replay(self) -> Tensor:
        """Compute the value, and those that it is made of, without fusion."""
        if self.value is None:
            assert self.call is not None
            inputs = [x.replay() if isinstance(x, Node) else x for x in self.call.inputs()]
            self.value = self.take_call().run(inputs)
        return self.value

    def pending_inputs(self) -> list[Tensor]:
        """The tensors that are yet to be read for this value."""
        found: list[Any] = []
        seen, pending = {self}, [self] if self.call else []
        while pending:
            node = pending.pop()
            for x in node.call.inputs() if node.call else [node.value]:
                if not isinstance(x, Node):
                    found.append(x)
                elif x not in seen:
                    seen.add(x)
                    pending.append(x)
        return found
