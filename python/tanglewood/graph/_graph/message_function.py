"""Runs a Python message function, with fusion where that pays."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling

from tanglewood._sparse.fusion import settings
from tanglewood._sparse.fusion.calls import VIEWS
from tanglewood._sparse.fusion.lowering import Lowering
from tanglewood._sparse.fusion.node import Modes, Node, saved_tensor_hooks
from tanglewood._sparse.fusion.recorder import is_worth_recording
from tanglewood._sparse.fusion.recording import Recording
from tanglewood._sparse.ops.operands import operand_type
from tanglewood._sparse.ops.sddmm import sddmm_copy
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import is_traced
from tanglewood.graph.base import ALL, DGLError
from tanglewood.graph.frame import Frame
from tanglewood.graph.function import _Reduce
from tanglewood.graph.udf import EdgeBatch

if TYPE_CHECKING:
    from tanglewood.graph._graph.message_pass import MessagePass

Fields = Mapping[str, Tensor]
EdgeFunction = Callable[[EdgeBatch], Fields]
Gather = Callable[[str, Tensor], Tensor]


def checked_fields(result: Any) -> Fields:
    if not isinstance(result, Mapping):
        raise DGLError(f"the function must return a dict of tensors, not {type(result).__name__}")
    return result


def check_field(reduce: _Reduce, sent: list[str]) -> None:
    if reduce.msg_field not in sent:
        raise DGLError(f"the reducer reads {reduce.msg_field!r}, but the message has {sent}")


def send(along: MessagePass, function: EdgeFunction) -> Fields:
    """The function's fields, with a row for each edge."""
    if not _is_recorded(along, function):
        return _call(along, function, partial(sddmm_copy, along.relation))
    recording, fields = _record(along, function)
    lowering = Lowering(along.relation)
    # One field may be made of another, whose tensor must then lie on the path of its gradient.
    nodes = sorted((x for x in fields.values() if isinstance(x, Node)), key=_depth_of_base)
    values = {node: lowering.on_edges(node) for node in nodes}
    lowering.update_statistics(recording.updates)
    _report_fusion(function, recording, lowering)
    return {name: values[x] if isinstance(x, Node) else x for name, x in fields.items()}


def send_and_reduce(along: MessagePass, function: EdgeFunction, reduce: _Reduce) -> Tensor:
    """One of the function's fields, reduced at each destination."""
    relation = along.relation
    if not _is_recorded(along, function):
        sent = _call(along, function, partial(sddmm_copy, relation))
        check_field(reduce, list(sent))
        return spmm(relation, "copy_rhs", reduce.name, None, sent[reduce.msg_field])
    recording, fields = _record(along, function)
    check_field(reduce, list(fields))
    lowering, message = Lowering(relation), fields[reduce.msg_field]
    fields.clear()
    lowering.update_statistics(recording.updates)
    if isinstance(message, Node) and message.dtype.is_floating_point:
        out = lowering.reduced(message, reduce.name, operand_type(message.dtype, recording.device))
    else:
        rows = lowering.on_edges(message) if isinstance(message, Node) else message
        out = spmm(relation, "copy_rhs", reduce.name, None, rows)
    _report_fusion(function, recording, lowering)
    return out


def _depth_of_base(node: Node) -> int:
    while node.kind in VIEWS and node.call is not None:
        node = node.call.args[0]
    return node.depth


def _call(along: MessagePass, function: EdgeFunction, gather: Gather) -> Fields:
    src, dst = _AtEnd(gather, "u", along.src), _AtEnd(gather, "v", along.dst)
    edges = ALL if along.edges is None else along.edges
    # A function may assign to `edges.src`; the graph does not see that.
    sides: Any = (ChainMap({}, src), along.edge, ChainMap({}, dst))  # type: ignore[arg-type]
    return checked_fields(function(EdgeBatch(along.graph, edges, along.triple, *sides)))


def _record(along: MessagePass, function: EdgeFunction) -> tuple[Recording, dict[str, Any]]:
    recording = Recording(along.relation, along.graph.device)
    return recording, recording.run(partial(_call, along, function, recording.gather))


def _is_recorded(along: MessagePass, function: EdgeFunction) -> bool:
    if is_dynamo_compiling():
        return False
    if not settings.enabled:
        reason = "fusion is turned off"
    elif saved_tensor_hooks is None:
        reason = "fusion needs torch 2.8 or later"
    elif is_traced(along.relation) or forward_ad._current_level >= 0:
        reason = "it is being traced"
    elif not _has_large_feature(along):
        reason = "its edges are too few, or its features too narrow, for fusion to pay"
    elif Modes.now(along.graph.device.type).is_checkpointed:
        # A print or a hook in one of its two runs alone would change what that one saves.
        reason = "it is under a checkpoint that is not reentrant"
    else:
        return True
    _report(function, [f"not fused: {reason}"])
    return False


def _has_large_feature(along: MessagePass) -> bool:
    relation, device = along.relation, along.graph.device
    return any(
        is_worth_recording(relation, device, frame.num_rows, scheme.shape)
        for frame in ([along.src] if along.src is along.dst else [along.src, along.dst])
        for scheme in frame.schemes.values()
    )


def _report_fusion(function: EdgeFunction, recording: Recording, lowering: Lowering) -> None:
    _report(function, lowering.summary() + [f"not fused: {reason}" for reason in recording.unfused])


def _report(function: EdgeFunction, parts: list[str]) -> None:
    settings.report(getattr(function, "__qualname__", type(function).__name__), parts)


class _AtEnd(Mapping[str, Tensor]):
    """The features of the node at one end of each edge, gathered when first read."""

    def __init__(self, gather: Gather, target: str, frame: Frame) -> None:
        self._gather = gather
        self._target = target
        self._frame = frame
        self._gathered: dict[str, Tensor] = {}

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._gathered:
            self._gathered[name] = self._gather(self._target, self._frame[name])
        return self._gathered[name]

    def __contains__(self, name: object) -> bool:
        return name in self._frame

    def __iter__(self) -> Iterator[str]:
        return iter(self._frame)

    def __len__(self) -> int:
        return len(self._frame)
