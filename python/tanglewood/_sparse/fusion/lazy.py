"""The tensor that stands for a recorded value, and that computes it for any call that needs it."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch._C import DisableTorchFunctionSubclass
from torch.compiler import is_dynamo_compiling
from torch.overrides import TorchFunctionMode

from tanglewood._sparse.fusion.node import Call, Modes, Node, instances, mapped, version_of
from tanglewood._sparse.ops.operands import StandIn
from tanglewood._sparse.tracing import define_input

if TYPE_CHECKING:
    from tanglewood._sparse.fusion.recording import Recording

_PROPERTIES = "shape dtype device ndim layout requires_grad is_cuda is_cpu is_sparse is_nested"
_QUERIES = "size dim ndimension numel nelement element_size is_floating_point is_complex __len__"
_METADATA = {
    *(getattr(Tensor, name).__get__ for name in _PROPERTIES.split()),
    *(getattr(Tensor, name) for name in _QUERIES.split()),
    *(torch.numel, torch.is_floating_point, torch.is_complex),
}
# These take no more than the shape, the type and the device of their first argument.
_FACTORIES = {
    *(getattr(Tensor, f"new_{name}") for name in ("empty", "zeros", "ones", "full", "tensor")),
    *(getattr(torch, f"{name}_like") for name in ("empty", "zeros", "ones", "full", "randn")),
}
_STRIDE_QUERIES = "is_contiguous", "sym_is_contiguous", "stride", "sym_stride"
_ASSIGNMENTS = {
    *("__setitem__", "__set__", "__iadd__", "__isub__", "__imul__", "__idiv__", "__itruediv__"),
    *("__ifloordiv__", "__imod__", "__ipow__", "__iand__", "__ior__", "__ixor__"),
}


def name_of(function: Any) -> str:
    name: str = getattr(function, "__name__", type(function).__name__)
    return getattr(function.__self__, "__name__", name) if name == "__get__" else name


def written_by(function: Any, args: Any, kwargs: dict[str, Any]) -> list[Tensor]:
    """The tensors that a call may write to."""
    if (schema := getattr(function, "_schema", None)) is not None:
        return instances((args, kwargs), Tensor) if schema.is_mutable else []
    name = name_of(function)
    in_place = name in _ASSIGNMENTS or (name.endswith("_") and not name.endswith("__"))
    first = args[:1] or tuple(kwargs.values())[:1]
    return instances(
        [first if in_place or kwargs.get("inplace") else (), kwargs.get("out")], Tensor
    )


class LazyTensor(StandIn):
    """It has no memory. Its history serves code that is not seen to use it, such as an
    `autograd.Function`."""

    node: Node
    recording: Recording
    known_version: int
    """Only such code changes its version."""
    has_memory = False
    value: Tensor
    """The real tensor, for Dynamo to take as an input."""

    @staticmethod
    def of(recording: Recording, node: Node, inputs: list[Tensor]) -> LazyTensor:
        """`inputs` are the tensors, lazy or not, that the node's call was given."""
        if not node.requires_grad:
            return _new(recording, node)
        made: LazyTensor = _Recorded.apply(recording, node, *inputs)
        return made

    def computed(self, reason: str) -> Tensor:
        """Return the real tensor."""
        node = self.node
        if node.value is None:
            self.recording.note_unfused(reason)
            with self.recording.modes.restored():
                return node.replay()
        with DisableTorchFunctionSubclass():
            version = version_of(self)
        if version != self.known_version:
            self.known_version = version
            with self.recording.modes.restored():
                node.value = _Adopted.apply(self)
        return node.value

    def follow(self) -> None:
        """Take on the history of the real tensor, after that was written to."""
        if self.node.value is not None and self.node.value.requires_grad:
            with DisableTorchFunctionSubclass():
                _Followed.apply(self, self.node.value)
                self.known_version = version_of(self)

    @classmethod
    def __torch_function__(
        cls, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if is_dynamo_compiling():
            real = mapped((args, kwargs), lambda x: x.value if isinstance(x, LazyTensor) else x)
            return func(*real[0], **real[1])
        if args and isinstance(first := args[0], LazyTensor) and first.node.value is None:
            if func in _METADATA:
                with DisableTorchFunctionSubclass():
                    return func(*args, **kwargs)
            if func in _FACTORIES:
                one = torch.empty((), dtype=first.dtype, device=first.device)
                return func(one.expand(first.shape), *args[1:], **kwargs)
        lazies = instances((args, kwargs), LazyTensor)
        if not lazies:  # they are in a container that `mapped` does not enter
            with DisableTorchFunctionSubclass():
                return func(*args, **kwargs)
        written = written_by(func, args, kwargs)
        if not written and (made := lazies[0].recording.record(func, args, kwargs)) is not None:
            return made
        reason = f"{name_of(func)} {'writes in place' if written else 'could not be recorded'}"
        real = mapped((args, kwargs), lambda x: _real(x, reason))
        result = func(*real[0], **real[1])
        # An `autograd.Function` that writes to its input must return that very tensor.
        own = (x for x in written if isinstance(x, LazyTensor) and x.node.value is result)
        return result if torch.is_grad_enabled() else next(own, result)

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        def value_of(x: Any) -> Any:
            if not isinstance(x, LazyTensor):
                return x
            with x.recording.above_autograd():
                if func._schema.is_mutable:
                    x.recording.before_write([x], reason)
                value = x.computed(reason) if x.node.value is None else x.node.value
            # An extension asks about the strides before it takes the address.
            if name_of(func).startswith(_STRIDE_QUERIES) and not x.has_memory:
                x.has_memory = True
                with torch._C.DisableTorchFunction():
                    torch._functionalize_unsafe_set(x, value)
            return value.detach()

        reason = f"compiled code called {name_of(func)}"
        real = mapped((args, kwargs or {}), value_of)
        return func(*real[0], **real[1])

    def __repr__(self) -> str:  # type: ignore[override]
        return repr(self.computed("a value was printed"))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.computed("a value was pickled").__reduce_ex__(protocol)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return copy.deepcopy(self.computed("a value was copied"), memo)


define_input(LazyTensor, "value", lambda lazy: lazy.computed("compiled code took a value"))


def _real(x: Any, reason: str) -> Any:
    return x.computed(reason) if isinstance(x, LazyTensor) else x


def _new(recording: Recording, node: Node) -> LazyTensor:
    shape = recording.relation.num_edges, *node.shape
    made: LazyTensor = Tensor._make_wrapper_subclass(
        LazyTensor,
        shape,
        dtype=node.dtype,
        device=recording.device,
        dispatch_sizes_strides_policy="strides",
    )
    made.node, made.recording, made.known_version = node, recording, 0
    return made


class _Recorded(torch.autograd.Function):
    """The history of a lazy tensor. Its backward pass makes the one call again."""

    @staticmethod
    def forward(ctx: Any, recording: Recording, node: Node, *inputs: Tensor) -> Tensor:
        ctx.modes, ctx.call = recording.modes, node.call
        return _new(recording, node)

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Any:
        call: Call = ctx.call
        modes: Modes = ctx.modes
        needs, nested = ctx.needs_input_grad[2:], torch.is_grad_enabled()
        with torch.enable_grad(), modes.autocasting():
            values = [x.replay() if isinstance(x, Node) else x for x in call.inputs()]
            # Aliases, since one input may have been made of another.
            inputs = [x.view_as(x) for x in values]
            out = call.run(inputs)
        wanted = [x for x, needed in zip(inputs, needs) if needed]
        found = iter(torch.autograd.grad(out, wanted, g, create_graph=nested, allow_unused=True))
        return None, None, *[next(found) if needed else None for needed in needs]


class _Followed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, lazy: LazyTensor, real: Tensor) -> Tensor:
        ctx.mark_dirty(lazy)
        return lazy

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Any:
        return None, g


class _Adopted(torch.autograd.Function):
    """The real tensor, with the history that unseen code gave the lazy one by writing to it."""

    @staticmethod
    def forward(ctx: Any, lazy: LazyTensor) -> Tensor:
        assert lazy.node.value is not None
        return lazy.node.value.detach()

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Any:
        return g


class WatchWrites(TorchFunctionMode):
    """Has recorded values computed before a tensor that they are to read is written to."""

    def __init__(self, recording: Recording) -> None:
        super().__init__()
        self._recording = recording

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if is_dynamo_compiling() or not (written := written_by(func, args, kwargs)):
            return func(*args, **kwargs)
        affected = self._recording.before_write(written, f"{name_of(func)} writes in place")
        result = func(*args, **kwargs)
        if torch.is_grad_enabled():
            for lazy in affected:
                lazy.follow()
        return result
