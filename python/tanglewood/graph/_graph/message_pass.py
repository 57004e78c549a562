"""Messages along the edges of one relation, and their reduction at its destinations."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from tanglewood._sparse.fusion.chained_ops import chained_sddmm, chained_spmm
from tanglewood._sparse.ops.operands import without_infinities
from tanglewood._sparse.relation import Relation, edges_at
from tanglewood._sparse.tracing import uncompiled
from tanglewood._sparse.transfer import read
from tanglewood.graph._graph.ids import arange_like, distinct
from tanglewood.graph._graph.index_put import index_put
from tanglewood.graph._graph.message_function import (
    EdgeFunction,
    Fields,
    check_field,
    checked_fields,
    send,
    send_and_reduce,
)
from tanglewood.graph._graph.schema import Triple
from tanglewood.graph.frame import Frame
from tanglewood.graph.function import _Message, _Reduce
from tanglewood.graph.udf import NodeBatch

if TYPE_CHECKING:
    from tanglewood.graph._graph.methods.base import GraphBase

MessageFunction = _Message | EdgeFunction
NodeFunction = Callable[[NodeBatch], Fields]
ReduceFunction = _Reduce | NodeFunction


@dataclass(slots=True)
class MessagePass:
    """All of a relation or part of it, with the features of that part."""

    graph: GraphBase
    triple: Triple
    relation: Relation
    src: Frame
    edge: Frame
    dst: Frame
    edges: Tensor | None = None  # the graph's ids of the edges, unless these are all of them
    nodes: Tensor | None = None  # the same for the destinations

    def frame(self, target: str) -> Frame:
        return self.src if target == "u" else self.edge if target == "e" else self.dst

    def can_send(self, message: _Message) -> bool:
        return all(field in self.frame(target) for target, field in message.operands)

    def send(self, message: MessageFunction) -> Fields:
        """The fields of the message on each edge."""
        if not isinstance(message, _Message):
            return send(self, message)
        (left, lhs), *rest = [(t, self.frame(t)[field]) for t, field in message.operands]
        right, rhs = rest[0] if rest else ("v", None)
        return {message.out_field: chained_sddmm(self.relation, message.op, lhs, rhs, left, right)}

    def run(
        self, message: MessageFunction, reduce: ReduceFunction, apply: NodeFunction | None = None
    ) -> Fields:
        """The new features of the destinations."""
        if isinstance(reduce, _Reduce):
            value = self.reduce_builtin(message, reduce)
            is_min_max = reduce.name in ("max", "min")
            fields: Fields = {reduce.out_field: without_infinities(value) if is_min_max else value}
        else:
            by_degree = _uncompiled if is_dynamo_compiling() else MessagePass._reduce_by_degree
            fields = by_degree(self, self.send(message), reduce)
        if apply is None:
            return fields
        data = self.dst.clone()
        data.update(fields)
        return checked_fields(apply(NodeBatch(self.graph, self._ids(), self.triple[2], data)))

    def _ids(self) -> Tensor:
        if self.nodes is None:
            return arange_like(self.relation.num_dst, self.graph._graph.id_prototype)
        return self.nodes

    def reduce_builtin(self, message: MessageFunction, reduce: _Reduce) -> Tensor:
        """The reduced messages, of which a maximum or a minimum may still be infinite."""
        if not isinstance(message, _Message):
            return send_and_reduce(self, message, reduce)
        check_field(reduce, [message.out_field])
        if message.fused_op:
            operands = {target: self.frame(target)[field] for target, field in message.operands}
            op, lhs, rhs = message.fused_op, operands.get("u"), operands.get("e")
        else:
            op, lhs, rhs = "copy_rhs", None, self.send(message)[reduce.msg_field]
        return chained_spmm(self.relation, op, reduce.name, lhs, rhs)

    def _reduce_by_degree(self, sent: Fields, reduce: NodeFunction) -> Fields:
        """Call `reduce` once for each in-degree but 0, in ascending order."""
        if not self.relation.num_edges:
            return {}
        found, buckets = distinct(self.relation.degrees("dst", torch.int64))
        bucketing = Relation(arange_like(len(buckets), buckets), buckets)
        order = bucketing.adjacency("dst", torch.int64)[1]
        degrees, sizes = read(torch.stack([found, bucketing.degrees("dst", torch.int64)]))
        if degrees[0] == 0:
            order, degrees, sizes = order[sizes[0] :], degrees[1:], sizes[1:]
        edges = edges_at(self.relation, "dst", order)[1]
        lengths = [degree * size for degree, size in zip(degrees, sizes)]
        mail = {
            name: value.index_select(0, edges).split(lengths)
            for name, value in Frame(sent, len(edges)).items()
        }

        results = []
        ids = self._ids()[order].split(sizes)
        for k, rows in enumerate(order.split(sizes)):
            # Copies, because autograd refuses writes to one of several views.
            mailbox = {
                n: p[k].unflatten(0, (sizes[k], degrees[k])).clone() for n, p in mail.items()
            }
            batch = NodeBatch(self.graph, ids[k], self.triple[2], self.dst.subframe(rows), mailbox)
            results.append(Frame(checked_fields(reduce(batch)), len(rows)))

        fields = {}
        for name in results[0]:
            value = torch.cat([result[name] for result in results])
            blank = self.dst._initial_rows(name, value, 0, self.relation.num_dst)
            fields[name] = index_put(blank, (order,), value)
        return fields


# Its shapes depend on the degrees, so it would be compiled anew for each graph.
_uncompiled = uncompiled(MessagePass._reduce_by_degree)
