"""One run of a message function, with the lazy tensors that it has made."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tanglewood._sparse.fusion import settings
from tanglewood._sparse.fusion.calls import RULES
from tanglewood._sparse.fusion.lazy import LazyTensor, WatchWrites
from tanglewood._sparse.fusion.node import Call, Modes, Node, instances, mapped
from tanglewood._sparse.ops.sddmm import sddmm_copy
from tanglewood._sparse.relation import Relation
from tanglewood._sparse.tracing import is_concrete

# Replaying and lowering recurse.
_MOST_DEPTH = 64
_SPLITS = torch.chunk, Tensor.chunk, torch.split, Tensor.split


def is_worth_recording(
    relation: Relation, device: torch.device, rows: int, shape: tuple[int, ...]
) -> bool:
    """For a feature of this many nodes, with rows of this shape."""
    width, edges = math.prod(shape), relation.num_edges
    least = settings.least_values_on_cpu if device.type == "cpu" else settings.least_values_on_gpu
    return bool(edges > rows and width >= settings.least_width and edges * width >= least)


def _is_plain(x: Tensor) -> bool:
    return is_concrete(x) and x.layout is torch.strided and not x.is_nested


class Recording:
    def __init__(self, relation: Relation, device: torch.device) -> None:
        self.relation = relation
        self.device = device
        self.modes = Modes.now(device.type)
        self.unfused: list[str] = []  # why recorded values were computed as they were written
        self._excluded_keys = torch._C._dispatch_tls_local_exclude_set()
        self._lazies: list[weakref.ref[LazyTensor]] = []
        self._is_open = False

    def run(self, function: Callable[[], Mapping[str, Any]]) -> dict[str, Any]:
        """Return the function's fields, with a node for each that is yet to be computed."""
        self._is_open = True
        try:
            with WatchWrites(self):
                fields = {name: self._argument(x) for name, x in function().items()}
        finally:
            self._is_open = False
        # What the function has kept must hold its value, and lie on the path of the gradient.
        for lazy in self._alive():
            lazy.computed("a value outlives the function")
        return fields

    def gather(self, target: str, x: Tensor) -> Tensor:
        """The row of `x` at one end of each edge."""
        suits = _is_plain(x) and x.is_floating_point() and x.element_size() > 1
        if not (suits and self._is_current()) or not is_worth_recording(
            self.relation, self.device, len(x), x.shape[1:]
        ):
            return sddmm_copy(self.relation, target, x)
        call = Call(sddmm_copy, (self.relation, target, x), {})
        return self._lazy(Node("gather", target, call, x.shape[1:], x.dtype), [x])

    def record(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Return what the call gives, or None if it cannot be recorded."""
        inputs = instances((args, kwargs), Tensor)
        lazies = [x for x in inputs if isinstance(x, LazyTensor)]
        if (
            not all(x.recording is self and x.node.depth < _MOST_DEPTH for x in lazies)
            or all(x.node.value is not None for x in lazies)
            or not all(isinstance(x, LazyTensor) or _is_plain(x) for x in inputs)
            or not self._is_current()
        ):
            return None
        try:
            if function is functional.dropout:
                return self._dropout(*args, **kwargs)
            if function in _SPLITS:
                return self._split(function, *args, **kwargs)
            name, rule = RULES[function]
            options = {key: value for key, value in kwargs.items() if key != "inplace"}
            call = Call(function, *mapped((args, options), self._argument))
            node = rule(name, call, self.relation.num_edges, self.device)
        except Exception:  # the call is made in earnest next, and raises what the user should see
            return None
        if node is None:
            return None
        if node.kind == "cast" and node.dtype == args[0].dtype:
            return args[0]
        given = zip(call.inputs(), inputs, strict=True)
        return self._lazy(node, [lazy if isinstance(x, Node) else x for x, lazy in given])

    def before_write(self, written: list[Tensor], reason: str) -> list[LazyTensor]:
        """Compute what is yet to read these tensors, and return the lazy ones that hold them."""
        targets = [x.computed(reason) if isinstance(x, LazyTensor) else x for x in written]
        addresses = {x.untyped_storage().data_ptr() for x in targets if _is_plain(x)}

        def is_written(x: Tensor | None) -> bool:
            return x is not None and x.untyped_storage().data_ptr() in addresses

        for lazy in self._alive():
            if any(map(is_written, lazy.node.pending_inputs())):
                lazy.computed(reason)
        return [lazy for lazy in self._alive() if is_written(lazy.node.value)]

    def note_unfused(self, reason: str) -> None:
        if reason not in self.unfused:
            self.unfused.append(reason)

    @contextmanager
    def above_autograd(self) -> Iterator[None]:
        """Undo what the dispatcher has turned off on its way to a kernel."""
        included = torch._C._dispatch_tls_local_include_set()
        with torch._C._ForceDispatchKeyGuard(included, self._excluded_keys):
            yield

    def _is_current(self) -> bool:
        return self._is_open and Modes.now(self.device.type) == self.modes

    def _alive(self) -> list[LazyTensor]:
        found = [lazy for reference in self._lazies if (lazy := reference()) is not None]
        self._lazies = list(map(weakref.ref, found))
        return found

    def _lazy(self, node: Node, inputs: list[Tensor]) -> LazyTensor:
        lazy = LazyTensor.of(self, node, inputs)
        self._lazies.append(weakref.ref(lazy))
        return lazy

    def _argument(self, x: Any) -> Any:
        if not isinstance(x, LazyTensor):
            return x
        is_pending = x.node.value is None and x.recording is self
        return x.node if is_pending else x.computed("a value outlives the function")

    def _dropout(self, x: Tensor, p: float, training: bool, inplace: bool) -> Tensor | None:
        """It draws what torch would, and keeps that as a byte for each value."""
        if not 0 <= p < 1:
            return None
        if not training or p == 0:
            return x
        kept = functional.dropout(x.new_full(x.shape, 1), p) != 0
        return x * kept * (1 / (1 - p))

    def _split(self, function: Any, x: Tensor, *args: Any, **kwargs: Any) -> Any:
        """As slices."""
        dim = (args[1] if len(args) > 1 else kwargs.get("dim", 0)) % x.dim()
        if dim == 0:
            return None
        parts, start = [], 0
        for model in function(torch.empty(x.shape, device="meta"), *args, **kwargs):
            parts.append(x[(*[slice(None)] * dim, slice(start, start := start + model.shape[dim]))])
        return tuple(parts)
