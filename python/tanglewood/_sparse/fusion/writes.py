"""Sees a message function write to a tensor that a recorded call is still to read."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from torch import Tensor
from torch.compiler import is_dynamo_compiling
from torch.overrides import TorchFunctionMode

from tanglewood._sparse.fusion.node import instances
from tanglewood._sparse.ops.operands import StandIn

if TYPE_CHECKING:
    from tanglewood._sparse.fusion.recording import Recording

_WRITE_TO_FIRST = {
    *("__setitem__", "__set__", "__iadd__", "__isub__", "__imul__", "__idiv__", "__itruediv__"),
    *("__ifloordiv__", "__imod__", "__ipow__", "__iand__", "__ior__", "__ixor__"),
    *("numpy", "__array__", "__dlpack__"),  # these let other code write
}


def name_of(function: Any) -> str:
    name: str = getattr(function, "__name__", type(function).__name__)
    return getattr(function.__self__, "__name__", name) if name == "__get__" else name


def written_by(function: Any, args: Any, kwargs: dict[str, Any]) -> list[Tensor]:
    """The tensors that a call may write to."""
    name, schema = name_of(function), getattr(function, "_schema", None)
    written: Any
    if schema is not None:
        written = (args, kwargs) if schema.is_mutable else ()
    elif name in _WRITE_TO_FIRST or kwargs.get("inplace") or name[-1:] == "_" != name[-2:-1]:
        written = args[:1] or tuple(kwargs.values())[:1]
    elif name in ("batch_norm", "instance_norm"):
        written = args[1:5], kwargs.get("running_mean"), kwargs.get("running_var")
    elif name.startswith("embedding") and kwargs.get("max_norm") is not None:
        written = args[1:2]
    else:
        written = kwargs.get("out")
    return instances(written, Tensor) if written is not None else []


class WatchWrites(TorchFunctionMode):
    """For calls on ordinary tensors. A lazy tensor sees its own."""

    def __init__(self, recording: Recording) -> None:
        super().__init__()
        self._recording = recording

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if is_dynamo_compiling() or any(issubclass(kind, StandIn) for kind in types):
            return func(*args, **kwargs)
        self._recording.before_call(func, args, kwargs)
        if not (written := written_by(func, args, kwargs)):
            return func(*args, **kwargs)
        with self._recording.writing(written, f"{name_of(func)} writes in place"):
            return func(*args, **kwargs)
