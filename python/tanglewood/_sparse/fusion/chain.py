"""Values of the edges that stay lazy from one call to the next, as those of `apply_edges` do.

Nothing watches for writes between calls. So a value is a recipe over private copies, which are far
smaller than it is, and each use lowers that anew. A call that cannot be recorded has the value
computed by fused kernels, and its tensor then becomes an ordinary one.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.fusion import settings
from tanglewood._sparse.fusion.calls import RULES, VIEWS, is_per_edge
from tanglewood._sparse.fusion.detours import Finish, Plan, Plans, Stop
from tanglewood._sparse.fusion.lazy import LazyTensor
from tanglewood._sparse.fusion.lowering import Lowering
from tanglewood._sparse.fusion.node import Call, Modes, Node, instances, mapped
from tanglewood._sparse.fusion.recorder import MOST_DEPTH, Recorder, gradients_read_by, is_plain
from tanglewood._sparse.fusion.rewrites import REWRITES, out_of_place
from tanglewood._sparse.ops.typed import typed_linear
from tanglewood._sparse.relation import GraphError, Relation
from tanglewood._sparse.tracing import is_tracing, untraced

LEAST_SAVING = 4
"""A value has at least this many times the bytes of each tensor that is copied for it."""

_MOST_SOURCES = 12
_PASSED_BY = (
    "this is a view of a lazy value of the edges, and its gradient passes it by. To {}, take the "
    "view of a clone(), or call tanglewood.graph.fusion.set_enabled(False)"
)


def is_on_side_stream(device: torch.device) -> bool:
    """The user orders such work against the default stream, and may be capturing it."""
    return device.type == "cuda" and torch._C._cuda_getCurrentRawStream(device.index) != 0


class Link(Recorder):
    """The recorder of one lazy tensor."""

    def __init__(self, relation: Relation, device: torch.device, modes: Modes) -> None:
        super().__init__(relation, device, modes)
        self._stops: list[Stop] = []  # those that it is made of, and last its own
        self._own_stop: Stop | None = None
        self._plans: Plans | None = None
        self._base: Tensor | None = None  # of a view
        self._layout: Tensor | None = None  # of a view, on the meta device
        self._views: list[weakref.ref[Any]] = []
        self._is_used = False  # by a recorded call, other than one that made a view
        self._is_watched = False  # its gradient has been asked for
        self._is_passed_by = False

    def start(self, node: Node, inputs: Sequence[Link] = (), base: Tensor | None = None) -> Tensor:
        """Return the lazy tensor of a node that was made of these."""
        lazy = LazyTensor.of(self, node)
        self._lazy, self._base = weakref.ref(lazy), base
        if node.requires_grad:
            self._stops = _stops_of(inputs)
            self._plans = Plans()
            with torch._C.DisableTorchFunction():
                self._own_stop = Stop(self._plan(node, self._stops), lazy, self._plans)
            self._stops.append(self._own_stop)
        return lazy

    def before_call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> None:
        for x in gradients_read_by(function, args):
            if isinstance(x, LazyTensor) and isinstance(x.recording, Link):
                x.recording._before_gradient_is_read()

    def continued_by(self, x: Any) -> bool:
        """Whether a call that is made now could record this argument, in this link's chain."""
        if type(x) is not LazyTensor or x.node.value is not None or x.node.depth >= MOST_DEPTH:
            return False
        link = x.recording
        return (
            isinstance(link, Link) and link.relation is self.relation and link.modes == self.modes
        )

    def record(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        pure, options = out_of_place(function, kwargs)
        if (
            not (pure in RULES or pure in REWRITES)
            or pure is not function
            or kwargs.get("inplace")
            or kwargs.get("out") is not None
            or not settings.enabled
            or is_tracing()
            or is_on_side_stream(self.device)
            or Modes.now(self.device.type) != self.modes
        ):
            return None
        inputs = instances((args, kwargs), Tensor)
        lazies = [x for x in inputs if isinstance(x, LazyTensor)]
        if not all(map(self.continued_by, lazies)):
            return None
        most = max(math.prod(x.node.shape) * x.node.dtype.itemsize for x in lazies)
        most *= self.relation.num_edges
        others = [x for x in inputs if not isinstance(x, LazyTensor)]
        if not all(is_plain(x) and LEAST_SAVING * x.nbytes <= most for x in others):
            return None

        def argument(x: Any) -> Any:
            if isinstance(x, LazyTensor):
                return x.node
            # Types are sorted once for each tensor, and their product is not put off.
            is_types = pure is typed_linear and x is args[2]
            return x.clone() if isinstance(x, Tensor) and not is_types else x

        try:
            if pure in REWRITES:
                return REWRITES[pure](*args, **options)
            name, rule = RULES[pure]
            if name == "batch_norm":  # it may have statistics to update
                return None
            call = Call(pure, *mapped((args, options), argument))
            node = rule(name, call, self.relation.num_edges, self.device)
        except Exception:  # the call is made in earnest next, and raises what the user should see
            return None
        if node is not None and node.kind == "cast" and node.dtype == args[0].dtype:
            return args[0]
        return None if node is None else self.extended(node, lazies)

    def extended(self, node: Node, inputs: Sequence[Any]) -> Tensor:
        """The result of a call on these lazy tensors."""
        link = Link(self.relation, self.device, self.modes)
        links: list[Link] = [x.recording for x in inputs]
        if node.kind in VIEWS and (view := links[0]._view(inputs[0], node)) is not None:
            return view
        is_narrow = math.prod(node.shape) < settings.least_width or node.kind == "sum"
        if not is_narrow and _is_cheap(node) and not self._holds_too_much(node):
            _mark_used(links)
            return link.start(node, links)
        rows = self.finished(node, inputs, Lowering.on_edges)
        return rows if is_narrow else link.start(Node.stored(rows))

    def _view(self, base: LazyTensor, node: Node) -> Tensor | None:
        """The result of rearranging this link's tensor, unless torch would make a copy."""
        assert node.call is not None
        if (own := self._layout) is None:
            own = torch.empty(base.shape, dtype=base.dtype, device="meta")
        if (layout := node.call.run([own])) is own:
            return base
        if not layout._is_view() or layout._base is not (own if own._base is None else own._base):
            return None
        link = Link(self.relation, self.device, self.modes)
        link._layout = layout
        view = link.start(node, [self], base)
        self._views.append(weakref.ref(view))
        return view

    def _holds_too_much(self, node: Node) -> bool:
        """A value that is updated in a loop would keep every step's operands."""
        assert node.recipe is not None
        sources = node.recipe.sources.values()
        own = self.relation.num_edges * math.prod(node.shape) * max(node.dtype.itemsize, 2)
        return len(sources) > _MOST_SOURCES or sum(x.nbytes for x in sources) >= 2 * own

    def finished(self, node: Node, inputs: Sequence[Any], finish: Finish) -> Tensor:
        """A real tensor from a node, which is one of these lazy tensors or is made of them."""
        _mark_used(links := [x.recording for x in inputs])
        out, lowering = self._plan(
            node, _stops_of(links) if node.requires_grad else [], finish
        ).result()
        settings.report("chain", lowering.summary())
        return out

    def compute(self, lazy: LazyTensor, reason: str, by_kernel: bool = False) -> None:
        stop = self._own_stop
        if stop is not None and (by_kernel or _is_in_autograd_function()):
            _mark_used([self])  # the caller has taken its history
        if isinstance(base := self._base, LazyTensor) and base.node.value is None:
            base.computed(reason)  # and so are its views
            return
        has_detours = stop is not None and self._is_used
        # A view must be torch's own, so that writes reach its base. Detours then go to that base.
        self._is_passed_by = has_detours and self._base is not None and not self._is_watched
        with untraced(), self.modes.restored(), _on_default_stream(self.device):
            value = self._value(lazy.node, reason, stop is not None and not has_detours)
            if stop is not None and has_detours and not self._is_passed_by:
                value = stop.make_real(value.detach())
        self._stops, self._own_stop, self._plans, self._base = [], None, None, None
        lazy.node = Node.known(value)

    def after_computing(self) -> None:
        # The user may write to it next, or change its shape.
        views, self._views = self._views, []
        for view in (reference() for reference in views):
            if isinstance(view, LazyTensor) and view.node.value is None:
                view.computed("its base was computed", may_swap=False)

    def may_swap(self) -> bool:
        return not self._is_passed_by and (
            torch.is_inference_mode_enabled() or not _is_in_autograd_function()
        )

    def expect_unseen_write(self, lazy: LazyTensor) -> None:
        if self._is_passed_by and _is_in_autograd_function():
            raise GraphError(_PASSED_BY.format("have an autograd.Function write to it"))

    def _before_gradient_is_read(self) -> None:
        self._is_watched = True
        if self._is_passed_by:
            raise GraphError(_PASSED_BY.format("ask for its gradient"))

    def _value(self, node: Node, reason: str, with_history: bool) -> Tensor:
        assert node.call is not None
        if (base := self._base) is not None:
            view: Tensor = node.call.run(
                [base.node.value if isinstance(base, LazyTensor) else base]
            )
            return view
        with torch.set_grad_enabled(with_history):
            value, lowering = self._plan(node, self._stops[:-1]).result()
        if node.kind != "rows":
            settings.report("chain", [*lowering.summary(), f"stored: {reason}"])
        return value.clone() if node.kind == "rows" and self._is_used else value

    def _plan(self, node: Node, stops: Sequence[Stop], finish: Finish = Lowering.on_edges) -> Plan:
        assert node.recipe is not None
        return Plan(self.relation, self.modes, node.recipe, stops, finish)

    @contextmanager
    def writing(self, written: list[Tensor], reason: str) -> Iterator[None]:
        yield
        if isinstance(lazy := self._lazy(), LazyTensor):
            lazy.follow()


def _is_in_autograd_function() -> bool:
    """Its `forward` runs without forward-mode gradients, which `no_grad` leaves on."""
    return not torch._C._is_fwd_grad_enabled()


def _stops_of(links: Sequence[Link]) -> list[Stop]:
    return [stop for stop in dict.fromkeys(s for x in links for s in x._stops) if stop.is_reachable]


def _mark_used(links: Sequence[Link]) -> None:
    for link in links:
        link._is_used = True
        if isinstance(link._base, LazyTensor):
            _mark_used([link._base.recording])  # type: ignore[list-item]


def _ends_of(node: Node) -> set[str]:
    """Which of "u", "v" and "e" the value reads."""
    ends, seen, pending = set(), {node}, [node]
    while pending:
        part = pending.pop()
        assert part.call is not None
        for x in part.call.inputs():
            if isinstance(x, Node):
                pending += {x} - seen
                seen.add(x)
            elif part.kind == "gather":
                ends.add(part.name)
            elif part.kind not in ("linear", "rowwise") and is_per_edge(x, len(part.shape)):
                ends.add("e")
    return ends


def _is_cheap(node: Node) -> bool:
    """Whether each use can afford to compute it again: torch's part of it is on the nodes."""
    if node.kind not in ("linear", "rowwise"):
        return node.kind != "typed"
    assert node.call is not None
    x = next(x for x in node.call.inputs() if isinstance(x, Node))
    is_split = node.kind == "linear" and x.kind == "cat"
    parts = x.call.inputs() if is_split and x.call is not None else [x]
    return all(_ends_of(part) in ({"u"}, {"v"}) for part in parts if isinstance(part, Node))


@contextmanager
def _on_default_stream(device: torch.device) -> Iterator[None]:
    """Where the value would have been computed, and where later work may expect it."""
    if not is_on_side_stream(device) or torch.cuda.is_current_stream_capturing():
        yield
        return
    with torch.cuda.stream(default := torch.cuda.default_stream(device)):
        yield
    torch.cuda.current_stream(device).wait_stream(default)
