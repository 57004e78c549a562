"""The tensor that stands for a recorded value, and that computes it for any call that needs it."""

from __future__ import annotations

import copy
import threading
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch._C import DisableTorchFunction, DisableTorchFunctionSubclass
from torch.compiler import is_dynamo_compiling

from tanglewood._sparse.fusion.history import note_write, pass_gradient
from tanglewood._sparse.fusion.node import Node, instances, mapped, version_of
from tanglewood._sparse.fusion.writes import name_of, written_by
from tanglewood._sparse.ops.operands import StandIn
from tanglewood._sparse.tracing import define_input

if TYPE_CHECKING:
    from tanglewood._sparse.fusion.recorder import Recorder

_PROPERTIES = "shape dtype device ndim layout requires_grad is_cuda is_cpu is_sparse is_nested"
_QUERIES = "size dim ndimension numel nelement element_size get_device is_floating_point __len__"
_METADATA = {
    *(getattr(Tensor, name).__get__ for name in _PROPERTIES.split()),
    *(getattr(Tensor, name) for name in _QUERIES.split()),
    *(Tensor.is_complex, torch.numel, torch.is_floating_point, torch.is_complex),
}
# These take no more than the shape, the type and the device of their first argument.
_FACTORIES = {
    *(getattr(Tensor, f"new_{name}") for name in ("empty", "zeros", "ones", "full", "tensor")),
    *(getattr(torch, f"{x}_like") for x in ("empty", "zeros", "ones", "full", "rand", "randn")),
}
_STRIDE_QUERIES = "is_contiguous", "sym_is_contiguous", "stride", "sym_stride"
_NO_MEMORY = "a lazy tensor of a fused message has no memory to share: use its clone()"

lock = threading.RLock()
"""Held while a lazy tensor is looked into, since another thread may turn it into a real one."""


class LazyTensor(StandIn):
    """It has no memory, and once its value is computed it hands every call to that."""

    node: Node
    recording: Recorder
    value: Tensor
    """The real tensor, for Dynamo to take as an input."""
    _has_memory: bool = False
    _own_version: int = 0
    _real_version: int | None = None
    _followed: Any = False  # the value's `grad_fn` when this took on its history

    @staticmethod
    def of(recording: Recorder, node: Node) -> LazyTensor:
        made: LazyTensor = Tensor._make_wrapper_subclass(
            LazyTensor,
            (recording.relation.num_edges, *node.shape),
            dtype=node.dtype,
            device=recording.device,
            dispatch_sizes_strides_policy="strides",
        )
        with DisableTorchFunction():
            torch._C._set_storage_data_ptr_access_error_msg(
                made.untyped_storage()._cdata, _NO_MEMORY
            )
        made.node, made.recording = node, recording
        return made

    def computed(self, reason: str, may_swap: bool = True, by_kernel: bool = False) -> Tensor:
        """Return the real tensor, which may be this object from now on."""
        with lock:
            if type(self) is not LazyTensor:
                return self
            node, recording = self.node, self.recording
            if node.value is None:
                recording.compute(self, reason, by_kernel)
            elif by_kernel:
                return node.value
            real = self.node.value
            assert real is not None
            self.follow()
            if may_swap and not by_kernel and recording.may_swap():
                real = self._swapped(real)
            recording.after_computing()
            return real

    def _swapped(self, real: Tensor) -> Tensor:
        """Change places with the real tensor, unless C++ refers to either."""
        with DisableTorchFunction():
            if self._use_count() > 1 or real._use_count() > 1:
                return real
            torch._C._swap_tensor_impl(self, real)
        self.node.value = self
        for name in LazyTensor.__annotations__.keys() & vars(self).keys():  # a user's own stay
            vars(real)[name] = vars(self).pop(name)
        self.__class__, real.__class__ = Tensor, LazyTensor  # type: ignore[assignment]
        return self

    def follow(self) -> None:
        """Bring its history and version into step with those of the real tensor."""
        if (value := self.node.value) is None:
            return
        with DisableTorchFunction():
            if version_of(self) != self._own_version:
                # Code that we did not see wrote to it, and left its step in this history alone.
                if self.requires_grad:
                    with self.recording.modes.restored():
                        note_write(value, self)
            elif self._real_version not in (None, version_of(value)):
                torch.autograd.graph.increment_version(self)  # for whatever has saved it
            self._own_version, self._real_version = version_of(self), version_of(value)
            if value.requires_grad and value.grad_fn is not self._followed:
                self._followed = value.grad_fn
                with self.recording.modes.restored():
                    pass_gradient(self, value)

    @classmethod
    def __torch_function__(
        cls, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if is_dynamo_compiling():
            real = mapped((args, kwargs), _value_of)
            return func(*real[0], **real[1])
        with lock:
            first = args[0] if args else None
            if isinstance(first, LazyTensor) and first.node.value is None:
                if func in _METADATA:
                    with DisableTorchFunctionSubclass():
                        return func(*args, **kwargs)
                if func in _FACTORIES:
                    one = torch.empty((), dtype=first.dtype, device=first.device)
                    return func(one.expand(first.shape), *args[1:], **kwargs)
            if lazies := instances((args, kwargs), LazyTensor):
                recording = next((x for x in lazies if x.recording.is_running), lazies[0]).recording
                recording.before_call(func, args, kwargs)
                if (made := recording.record(func, args, kwargs)) is not None:
                    return made
        if lazies:
            return _call_in_earnest(recording, func, args, kwargs)
        with DisableTorchFunctionSubclass():  # they are in a container that `mapped` does not enter
            return func(*args, **kwargs)

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        def value_of(x: Any) -> Any:
            if not isinstance(x, LazyTensor):
                return x
            with x.recording.above_autograd():
                if func._schema.is_mutable:
                    x.recording.compute_all(reason)
                    x.recording.expect_unseen_write(x)
                value = x.computed(reason, by_kernel=True)
            # An extension asks about the strides before it takes the address.
            if name_of(func).startswith(_STRIDE_QUERIES) and not x._has_memory:
                x._has_memory = True
                with DisableTorchFunction(), torch._C._DisableTorchDispatch():
                    x.data = value
            return value.detach()

        reason = f"compiled code called {name_of(func)}"
        real = mapped((args, kwargs or {}), value_of)
        return func(*real[0], **real[1])

    def to_dense(self, *args: Any, **kwargs: Any) -> Tensor:
        if is_dynamo_compiling():
            return self.value
        return self.computed("an operator of graphs took a value").to_dense(*args, **kwargs)

    def __repr__(self) -> str:  # type: ignore[override]
        return repr(self.computed("a value was printed"))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.computed("a value was pickled").__reduce_ex__(protocol)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return copy.deepcopy(self.computed("a value was copied"), memo)


def _traceable(name: str) -> Any:
    method = getattr(Tensor, name)

    def call(self: LazyTensor, *args: Any, **kwargs: Any) -> Any:
        if is_dynamo_compiling():
            return getattr(self.value, name)(*map(_value_of, args), **kwargs)
        return method(self, *args, **kwargs)

    return call


def real_tensor(x: Any, reason: str) -> Any:
    return LazyTensor.computed(x, reason) if isinstance(x, LazyTensor) else x


def _value_of(x: Any) -> Any:
    return x.value if isinstance(x, LazyTensor) else x


# Some versions of Dynamo cannot follow these methods of a subclass.
for _op in "add", "sub", "mul", "truediv", "pow", "matmul":
    for _name in f"__{_op}__", f"__r{_op}__":
        setattr(LazyTensor, _name, _traceable(_name))
for _name in (
    "__neg__",
    "__lt__",
    "__le__",
    "__gt__",
    "__ge__",
    "__getitem__",
    "split",
    "norm",
    "unflatten",
):
    setattr(LazyTensor, _name, _traceable(_name))
define_input(
    LazyTensor, "value", lambda lazy: lazy.computed("compiled code took a value", may_swap=False)
)


def _call_in_earnest(recording: Recorder, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    written = written_by(func, args, kwargs)
    reason = f"{name_of(func)} {'writes in place' if written else 'could not be recorded'}"
    real = mapped((args, kwargs), lambda x: real_tensor(x, reason))
    if not written:
        return func(*real[0], **real[1])
    with recording.writing(written_by(func, *real), reason):
        result = func(*real[0], **real[1])
    # An `autograd.Function` that writes to its input must return that very tensor.
    own = [x for x in written if isinstance(x, LazyTensor) and x.node.value is result]
    if torch.is_grad_enabled() or not own:
        return result
    recording.expect_unseen_write(own[0])
    return own[0]
