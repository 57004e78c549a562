"""One run of a message function, with the lazy tensors that it has made."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.fusion.calls import RULES, VIEWS
from tanglewood._sparse.fusion.history import Recomputation
from tanglewood._sparse.fusion.lazy import LazyTensor
from tanglewood._sparse.fusion.node import Call, Modes, Node, instances, mapped
from tanglewood._sparse.fusion.recorder import (
    MOST_DEPTH,
    Recorder,
    gather_node,
    gradients_read_by,
    is_plain,
    is_worth_gathering,
)
from tanglewood._sparse.fusion.rewrites import REWRITES, out_of_place
from tanglewood._sparse.fusion.writes import WatchWrites
from tanglewood._sparse.ops.sddmm import sddmm_copy
from tanglewood._sparse.relation import GraphError, Relation

_KEPT = "a value outlives the function"


def _address(x: Tensor) -> int:
    return x.untyped_storage().data_ptr()


class Recording(Recorder):
    def __init__(self, relation: Relation, device: torch.device) -> None:
        super().__init__(relation, device, Modes.now(device.type))
        self.unfused: list[str] = []  # why recorded values were computed as they were written
        self.updates: list[Node] = []  # they update statistics, so they run even if unused
        self._lazies: list[weakref.ref[LazyTensor]] = []
        self._histories: weakref.WeakSet[Recomputation] = weakref.WeakSet()
        self._written: list[LazyTensor] = []

    def run(self, function: Callable[[], Mapping[str, Any]]) -> dict[str, Any]:
        """Return the function's fields, with a node for each that is yet to be computed."""
        self.is_running = True
        try:
            with WatchWrites(self):
                fields = {name: self._argument(x) for name, x in function().items()}
        except Exception:
            while self.updates:
                self.replay(self.updates.pop(), "the function raised an exception")
            raise
        finally:
            self.is_running = False
            while self._written:
                self._written.pop().follow()
        # What the function has kept must hold its value, and lie on the path of the gradient.
        for lazy in self._alive():
            lazy.computed(_KEPT)
        for history in self._histories:
            history.copy_sources(lambda _: True)
        return fields

    def gather(self, target: str, x: Tensor) -> Tensor:
        """The row of `x` at one end of each edge."""
        with torch._C.DisableTorchFunction():  # or each query would pass through `WatchWrites`
            if is_worth_gathering(self.relation, x) and self._is_current():
                return self._lazy(gather_node(self.relation, target, x))
        return sddmm_copy(self.relation, target, x)

    def record(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        inputs = instances((args, kwargs), Tensor)
        lazies = [x for x in inputs if isinstance(x, LazyTensor) and x.recording is self]
        if (
            any(x.node.depth >= MOST_DEPTH for x in lazies)
            or all(x.node.value is not None for x in lazies)
            or not all(isinstance(x, LazyTensor) or is_plain(x) for x in inputs)
            or kwargs.get("out") is not None
            or not self._is_current()
        ):
            return None
        pure, options = out_of_place(function, kwargs)
        is_in_place = pure is not function or bool(kwargs.get("inplace"))
        if is_in_place and not self._may_replace(args[0] if args else None):
            return None
        try:
            if pure in REWRITES:
                return None if is_in_place else REWRITES[pure](*args, **options)
            name, rule = RULES[pure]
            call = Call(pure, *mapped((args, options), self._argument))
            node = rule(name, call, self.relation.num_edges, self.device)
        except Exception:  # the call is made in earnest next, and raises what the user should see
            return None
        if node is None:
            return None
        if is_in_place:
            old = args[0].node
            is_alike = (node.kind, node.shape, node.dtype) == ("elementwise", old.shape, old.dtype)
            return self._lazy(node, args[0]) if is_alike else None
        if node.kind == "cast" and node.dtype == args[0].dtype:
            return args[0]
        if node.kind in VIEWS:
            call.args[0].is_viewed = True
        if node.kind == "update":
            self._before_write(instances(args[1:3], Tensor), f"{name} is applied twice")
            self.updates.append(node)
        return self._lazy(node)

    def replay(self, node: Node, reason: str) -> None:
        """Compute a value as it was written."""
        if reason not in self.unfused:
            self.unfused.append(reason)
        with self.modes.restored():
            node.replay()
        for lazy in self._alive():
            lazy.follow()

    def compute(self, lazy: LazyTensor, reason: str, by_kernel: bool = False) -> None:
        self.replay(lazy.node, reason)

    def compute_all(self, reason: str) -> None:
        for lazy in self._alive():
            if lazy.node.value is None:
                self.replay(lazy.node, reason)

    def expect_unseen_write(self, lazy: LazyTensor) -> None:
        if self.is_running:
            self._written.append(lazy)

    def before_call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> None:
        while self._written and torch.is_grad_enabled():
            self._written.pop().follow()
        if self.updates:
            given = instances((args, kwargs), Tensor)
            read = {_address(x) for x in given if is_plain(x)}
            for node in self.updates:
                own = instances(node.call.args[1:3], Tensor) if node.call else []
                if not read.isdisjoint(map(_address, own)):
                    self.replay(node, "running statistics were read")
        if tensors := gradients_read_by(function, args):
            self._before_reading_gradients(tensors)

    @contextmanager
    def writing(self, written: list[Tensor], reason: str) -> Iterator[None]:
        self._before_write(written, reason)
        yield
        for lazy in self._alive():
            lazy.follow()

    def _before_reading_gradients(self, tensors: list[Tensor]) -> None:
        self.compute_all("a gradient is looked at")
        wanted = set(map(id, tensors))
        serials = {x.node.serial for x in self._alive() if wanted & {id(x), id(x.node.value)}}
        if any(serials & history.serials for history in self._histories):
            raise GraphError(
                "this value of a fused message function has already gone into an "
                "autograd.Function, whose gradient passes it by. Hook or retain it before that, "
                "or call tanglewood.graph.fusion.set_enabled(False)"
            )

    def _before_write(self, written: list[Tensor], reason: str) -> None:
        addresses = {_address(x) for x in written if is_plain(x)}
        for node in *self.updates, *(lazy.node for lazy in self._alive()):
            if any(_address(x) in addresses for x in node.pending_inputs()):
                self.replay(node, reason)
        for history in self._histories:
            history.copy_sources(lambda x: _address(x) in addresses)

    def _is_current(self) -> bool:
        return self.is_running and Modes.now(self.device.type) == self.modes

    def _may_replace(self, x: Any) -> bool:
        """Whether a write to this tensor would show in no other."""
        if not isinstance(x, LazyTensor) or x.recording is not self or x.node.value is not None:
            return False
        return x.node.kind not in VIEWS and not x.node.is_viewed

    def _alive(self) -> list[LazyTensor]:
        found = [lazy for reference in self._lazies if (lazy := reference()) is not None]
        self._lazies = list(map(weakref.ref, found))
        return found

    def _lazy(self, node: Node, lazy: LazyTensor | None = None) -> LazyTensor:
        """A new tensor for the node, or this one, which a call has written to."""
        if lazy is None:
            lazy = LazyTensor.of(self, node)
            self._lazies.append(weakref.ref(lazy))
        lazy.node = node
        if node.requires_grad:
            assert node.recipe is not None
            self._histories.add(history := Recomputation(node.recipe, self.modes))
            with torch._C.DisableTorchFunction():
                history.attach_to(lazy)
        return lazy

    def _argument(self, x: Any) -> Any:
        if not isinstance(x, LazyTensor):
            return x
        return x.node if x.node.value is None and x.recording is self else x.computed(_KEPT)
