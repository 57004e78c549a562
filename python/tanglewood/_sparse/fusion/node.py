"""A recorded call, and its replay as it was written."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._functorch.pyfunctorch import temporarily_clear_interpreter_stack

from tanglewood._sparse.relation import GraphError

# Before torch 2.8 nothing tells that a checkpoint has begun.
saved_tensor_hooks = getattr(torch._C._autograd, "_top_saved_tensors_default_hooks", None)


def mapped(value: Any, function: Callable[[Any], Any]) -> Any:
    """Arguments, with `function` applied to all that their plain containers hold."""
    if type(value) in (list, tuple):
        return type(value)([mapped(item, function) for item in value])
    if type(value) is dict:
        return {key: mapped(item, function) for key, item in value.items()}
    return function(value)


def instances(value: Any, kind: Any) -> list[Any]:
    items: list[Any] = []
    mapped(value, items.append)
    return [item for item in items if isinstance(item, kind)]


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


class Call(NamedTuple):
    """A function and its arguments, among which nodes stand for lazy tensors."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def inputs(self) -> list[Any]:
        """The nodes and the tensors among the arguments, in the order in which `run` meets them."""
        return instances((self.args, self.kwargs), (Node, Tensor))

    def run(self, inputs: Sequence[Any]) -> Any:
        """Call the function with these in the place of its `inputs`."""
        given = iter(inputs)
        args, kwargs = mapped(
            (self.args, self.kwargs), lambda x: next(given) if isinstance(x, Node | Tensor) else x
        )
        return self.function(*args, **kwargs)


class Node:
    """A value with a row for each edge. Once known, it lets go of its call's inputs."""

    def __init__(
        self, kind: str, name: str, call: Call, shape: Sequence[int], dtype: torch.dtype
    ) -> None:
        self.kind = kind
        self.name = name
        self.shape = tuple(shape)  # of a row
        self.dtype = dtype
        self.call: Call | None = call
        self.value: Tensor | None = None
        self.lowered: Any = None
        inputs = call.inputs()
        self.depth: int = 1 + max((x.depth for x in inputs if isinstance(x, Node)), default=0)
        self.requires_grad: bool = (
            dtype.is_floating_point
            and torch.is_grad_enabled()
            and any(x.requires_grad for x in inputs)
        )
        self._versions = [version_of(x) for x in inputs if isinstance(x, Tensor)]

    def take_call(self) -> Call:
        call, self.call = self.call, None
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
