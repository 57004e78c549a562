"""Runs any `message` or `edge_update` on lazy tensors, and lowers what it did to fused kernels."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from tanglewood._pyg.message_passing import costs
from tanglewood._pyg.message_passing.arguments import AtEnd
from tanglewood._pyg.message_passing.checks import is_checkpointed, is_feature
from tanglewood._pyg.message_passing.reductions import reduced, shares_ties
from tanglewood._sparse.fusion import settings
from tanglewood._sparse.fusion.lazy import LazyTensor
from tanglewood._sparse.fusion.lowering import Lowering
from tanglewood._sparse.fusion.node import Node, mapped
from tanglewood._sparse.fusion.recording import Recording
from tanglewood._sparse.relation import Relation

_running: ContextVar[tuple[Tensor, Relation] | None] = ContextVar("running", default=None)


def work_per_edge(layer: Any, given: dict[str, Any], index: Tensor) -> float:
    """What recording would save, which is 0 if it cannot be done or would gather at once."""
    if is_dynamo_compiling() or is_checkpointed(index.device):
        return 0
    gathered = [x.rows for x in given.values() if isinstance(x, AtEnd)]
    if any(layer.node_dim % x.dim() for x in gathered):
        return 0
    least = settings.least_values_on_cpu if index.is_cpu else settings.least_values_on_gpu
    widths = [math.prod(x.shape[1:]) for x in gathered if is_feature(x, index)]
    widest = max(widths, default=0)
    # We cannot know beforehand how much of the function will be fused.
    return costs.COPY * widest / 2 if widest >= max(settings.least_width, least / len(index)) else 0


def running_relation(index: Any) -> Relation | None:
    """The relation, if these are the destinations of the function that is being recorded."""
    running = _running.get()
    return running[1] if running is not None and running[0] is index else None


def stored(x: Tensor) -> Tensor:
    """The value of a lazy tensor, by fused kernels, while its function is still running."""
    if not isinstance(x, LazyTensor):
        return x
    recording = x.recording
    # The recording must not take these calls for the function's own.
    with torch._C.DisableTorchFunction():
        may_lower = isinstance(recording, Recording) and not recording.updates
        if x.node.value is not None or not may_lower:  # statistics are updated just once
            return x.computed("an operator of PyG took a value")
        # Lowering uses up its nodes, which the rest of the function may still need.
        with recording.modes.restored():
            return Lowering(recording.relation).on_edges(_duplicate(x.node, {}))


def _duplicate(node: Node, made: dict[Node, Node]) -> Node:
    if node not in made:
        made[node] = twin = copy.copy(node)
        if node.call is not None:
            inputs = node.call.inputs()
            twin.call = node.call.given(
                [_duplicate(x, made) if isinstance(x, Node) else x for x in inputs]
            )
    return made[node]


def on_edges(
    function: Callable[..., Any], given: dict[str, Any], relation: Relation, index: Tensor
) -> Any:
    """`function(**given)`."""
    lowering, result = _record(function, given, relation, index)
    out = _real(lowering, result)
    _report(function, lowering)
    return out


def on_nodes(
    layer: Any, given: dict[str, Any], reducer: str, relation: Relation, index: Tensor
) -> Any:
    """The layer's messages, aggregated."""
    lowering, sent = _record(layer.message, given, relation, index)
    # Ties can share a gradient only if the messages are stored.
    if (
        isinstance(sent, Node)
        and sent.dtype.is_floating_point
        and layer.node_dim in (0, -1 - len(sent.shape))
        and (reducer in ("sum", "mean") or not shares_ties(sent.requires_grad, index.device))
    ):
        out = lowering.reduced(sent, reducer, sent.dtype)
    else:
        rows = _real(lowering, sent)
        fits = is_feature(rows, index) and len(rows) == len(index)
        if fits and layer.node_dim in (0, -rows.dim()):
            out = reduced(relation, reducer, rows, "e")
        else:
            out = layer.aggregate(rows, index, None, relation.num_dst)
    _report(layer.message, lowering)
    return out


def _record(
    function: Callable[..., Any], given: dict[str, Any], relation: Relation, index: Tensor
) -> tuple[Lowering, Any]:
    recording = Recording(relation, index.device)

    def gathered(x: Any) -> Any:
        if not isinstance(x, AtEnd):
            return x
        if is_feature(x.rows, index):
            return recording.gather(x.target, x.rows)
        return x.rows.index_select(
            0, relation.ids("src" if x.target == "u" else "dst", index.dtype)
        )

    token = _running.set((index, relation))
    try:
        fields = recording.run(lambda: {"": function(**{n: gathered(x) for n, x in given.items()})})
    finally:
        _running.reset(token)
    lowering = Lowering(relation)
    lowering.update_statistics(recording.updates)
    lowering.steps.update(f"not fused: {reason}" for reason in recording.unfused)
    return lowering, fields[""]


def _real(lowering: Lowering, result: Any) -> Any:
    if isinstance(result, Node):
        return lowering.on_edges(result)
    return mapped(result, stored)


def _report(function: Callable[..., Any], lowering: Lowering) -> None:
    if (lines := settings.reports.get()) is not None:
        steps = [f"{what}: {count}" for what, count in sorted(lowering.steps.items())]
        name = getattr(function, "__qualname__", type(function).__name__)
        lines.append(f"{name}: {'; '.join(steps) or 'nothing to fuse'}")
