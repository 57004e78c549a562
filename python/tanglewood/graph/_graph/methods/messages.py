"""Message passing, with the functions of `dgl.function` or with Python ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.ops.degrees import degrees
from tanglewood._sparse.ops.operands import add_up, per_row, without_infinities
from tanglewood._sparse.relation import Relation, edges_at, ends_of
from tanglewood.graph._graph.ids import Ids, arange_like, distinct, masked
from tanglewood.graph._graph.message_function import Fields, checked_fields
from tanglewood.graph._graph.message_pass import (
    MessageFunction,
    MessagePass,
    NodeFunction,
    ReduceFunction,
)
from tanglewood.graph._graph.methods.base import GraphBase
from tanglewood.graph._graph.schema import EdgeType
from tanglewood.graph.base import ALL, DGLError, is_all
from tanglewood.graph.function import _Message, _Reduce
from tanglewood.graph.udf import EdgeBatch, NodeBatch
from tanglewood.graph.view import FeatureView

CrossReducer = str | Callable[[list[Tensor]], Tensor]

CROSS_REDUCERS: dict[str, Callable[[list[Tensor]], Tensor]] = {
    "sum": add_up,
    "mean": lambda parts: torch.stack(parts).mean(0),
    "max": lambda parts: torch.stack(parts).max(0).values,
    "min": lambda parts: torch.stack(parts).min(0).values,
    "stack": lambda parts: torch.stack(parts, 1),
}


class MessagePassingMixin(GraphBase):
    def _message_pass(self, etype: int, edges: Tensor | None = None) -> MessagePass:
        """Along one relation, or along some of its edges."""
        schema = self._graph.schema
        relation, data = self._graph.relations[etype], self._edge_frames[etype]
        if edges is not None:
            relation, data = _core.graph.select_edges(relation, edges), data.subframe(edges)
        src, dst = schema.ends[etype]
        frames = self._node_frames[src], data, self._node_frames[dst]
        return MessagePass(self, schema.triples[etype], relation, *frames, edges)

    def _store(self, edges: bool, type_id: int, fields: Fields, rows: Tensor | None = None) -> None:
        view = FeatureView(self, edges, type_id, rows)
        for name in fields:
            view[name] = fields[name]

    def apply_nodes(self, func: NodeFunction, v: Ids = ALL, ntype: str | None = None) -> None:
        """Compute node features from each node's own, and store them.

        Args:
            func: A function from a `NodeBatch` to a dict of tensors of shape (nodes, ...).
            v: The ids of the nodes to update; by default all of them.
            ntype: The node type. It may be left out if there is only one.
        """
        i = self.get_ntype_id(ntype)
        self._apply_nodes(func, i, None if is_all(v) else self._node_ids(v, i))

    def _apply_nodes(self, func: NodeFunction, ntype: int, rows: Tensor | None = None) -> None:
        self._store(False, ntype, checked_fields(func(self._node_batch(ntype, rows))), rows)

    def _node_batch(self, ntype: int, rows: Tensor | None) -> NodeBatch:
        frame, name = self._node_frames[ntype], self._graph.schema.ntypes[ntype]
        if rows is None:
            return NodeBatch(
                self, arange_like(frame.num_rows, self._graph.id_prototype), name, frame
            )
        return NodeBatch(self, rows, name, frame.subframe(rows))

    def apply_edges(self, func: MessageFunction, edges: Ids = ALL, etype: EdgeType = None) -> None:
        """Compute edge features from each edge's own and those at its ends, and store them.

        Args:
            func: A built-in such as `function.u_dot_v`, or a function from an `EdgeBatch` to a dict
                of tensors of shape (edges, ...).
            edges: Edge ids, or a tuple of (sources, destinations); by default all edges.
            etype: The edge type. Without it, a built-in applies to each relation that has the
                features it reads.

        Example:
            >>> import torch
            >>> import tanglewood.graph as dgl
            >>> import tanglewood.graph.function as fn
            >>> g = dgl.graph(([0, 1], [1, 2]))
            >>> g.ndata["h"] = torch.tensor([1.0, 2.0, 4.0])
            >>> g.apply_edges(fn.u_add_v("h", "h", "sum"))
            >>> g.edata["sum"]
            tensor([3., 6.])
        """
        if etype is None and len(self._edge_frames) > 1:
            if not isinstance(func, _Message) or not is_all(edges):
                raise DGLError("name the edge type: only a builtin applies to all types at once")
            types = self._senders(func)
        else:
            types = [self.get_etype_id(etype)]
        for i in types:
            rows = None if is_all(edges) else self._edge_ids(edges, i)
            self._store(True, i, self._message_pass(i, rows).send(func), rows)

    def _senders(self, message: _Message) -> list[int]:
        """The relations that have the features which `message` reads."""
        types = [
            i for i in range(len(self._edge_frames)) if self._message_pass(i).can_send(message)
        ]
        if not types:
            raise DGLError(f"no relation has the features {[f for _, f in message.operands]}")
        return types

    def update_all(
        self,
        message_func: MessageFunction,
        reduce_func: ReduceFunction,
        apply_node_func: NodeFunction | None = None,
        etype: EdgeType = None,
    ) -> None:
        """Send a message along every edge, reduce them at each destination, and store the result.

        A node that receives nothing gets zeros, or with a Python reducer its initializer's rows.
        Built-in functions run as SpMM and SDDMM kernels. On a large graph a Python message function
        is fused, as `fusion.explain` reports; a Python reducer runs once for each in-degree.

        Args:
            message_func: A built-in such as `function.copy_u`, or a function from an `EdgeBatch` to
                a dict of tensors of shape (edges, ...).
            reduce_func: A built-in such as `function.sum`, or a function from a `NodeBatch`, whose
                `mailbox` holds the messages, to a dict of tensors of shape (nodes, ...).
            apply_node_func: A function from a `NodeBatch`, which has the reduced features too, to a
                dict of tensors of shape (nodes, ...). These are stored in place of the reduced
                ones.
            etype: The edge type. Without it, the messages of all relations are reduced together,
                which needs built-ins other than `mean`.

        Example:
            >>> import torch
            >>> import tanglewood.graph as dgl
            >>> import tanglewood.graph.function as fn
            >>> g = dgl.graph(([0, 1, 2], [2, 2, 0]))
            >>> g.ndata["h"] = torch.tensor([1.0, 2.0, 4.0])
            >>> g.update_all(fn.copy_u("h", "m"), fn.sum("m", "total"))
            >>> g.ndata["total"]
            tensor([4., 0., 3.])
        """
        if etype is not None or len(self._edge_frames) == 1:
            i = self.get_etype_id(etype)
            fields = self._message_pass(i).run(message_func, reduce_func, apply_node_func)
            self._store(False, self._graph.schema.ends[i][1], fields)
            return
        if not isinstance(message_func, _Message) or not isinstance(reduce_func, _Reduce):
            raise DGLError("on several relations, Python functions need multi_update_all")
        if reduce_func.name == "mean":
            raise NotImplementedError(
                "a mean over several relations is ambiguous: use multi_update_all"
            )
        triples = self._graph.schema.triples
        steps = {triples[i]: (message_func, reduce_func) for i in self._senders(message_func)}
        self.multi_update_all(steps, reduce_func.name, apply_node_func)

    def multi_update_all(
        self,
        etype_dict: Mapping[Any, Sequence[Any]],
        cross_reducer: CrossReducer,
        apply_node_func: NodeFunction | None = None,
    ) -> None:
        """Run `update_all` in several relations, then combine what each node type receives.

        Args:
            etype_dict: For each edge type, (message_func, reduce_func), or those and an
                apply_node_func, as `update_all` takes them.
            cross_reducer: "sum", "mean", "max" or "min"; "stack", which gives the shape
                (nodes, relations, ...); or a function of a list of tensors, which is not called for
                a node type that only one relation reaches.
            apply_node_func: A function from a `NodeBatch` to a dict of further features, called for
                each receiving type after the combined ones are stored.

        Example:
            >>> import torch
            >>> import tanglewood.graph as dgl
            >>> import tanglewood.graph.function as fn
            >>> g = dgl.heterograph({("a", "r", "c"): ([0], [0]), ("b", "s", "c"): ([0], [0])})
            >>> g.ndata["h"] = {"a": torch.tensor([1.0]), "b": torch.tensor([2.0])}
            >>> step = fn.copy_u("h", "m"), fn.sum("m", "h")
            >>> g.multi_update_all({"r": step, "s": step}, "stack")
            >>> g.nodes["c"].data["h"]
            tensor([[1., 2.]])
        """
        if isinstance(cross_reducer, str) and cross_reducer not in CROSS_REDUCERS:
            raise DGLError(
                f"cross_reducer must be one of {list(CROSS_REDUCERS)}, not {cross_reducer!r}"
            )
        combine = CROSS_REDUCERS[cross_reducer] if isinstance(cross_reducer, str) else cross_reducer
        steps = [(self.get_etype_id(etype), step) for etype, step in etype_dict.items()]
        if cross_reducer == "stack":
            steps.sort(key=lambda item: item[0])

        received: dict[int, dict[str, list[Tensor]]] = {}
        padded, senders = set(), [self._graph.schema.ends[i][1] for i, _ in steps]
        for i, step in steps:
            if not isinstance(step, Sequence) or len(step) not in (2, 3):
                raise DGLError("each relation needs (message_func, reduce_func[, apply_node_func])")
            message_pass, ntype = self._message_pass(i), self._graph.schema.ends[i][1]
            extreme = cross_reducer in ("max", "min") and not any(step[2:])
            if extreme and isinstance(step[1], _Reduce) and step[1].name == cross_reducer:
                # A relation that brings a node nothing, or only masked values, must not win with 0.
                worst = -torch.inf if cross_reducer == "max" else torch.inf
                value = message_pass.reduce_builtin(step[0], step[1])
                silent = per_row(degrees(message_pass.relation, "dst", torch.int32) == 0, value)
                results: Fields = {step[1].out_field: value.masked_fill(silent, worst)}
                padded.add((ntype, step[1].out_field))
            else:
                results = message_pass.run(*step)
            for name, value in results.items():
                received.setdefault(ntype, {}).setdefault(name, []).append(value)

        for ntype, fields in received.items():
            alone = callable(cross_reducer) and senders.count(ntype) == 1
            for name, parts in fields.items():
                value = parts[0] if alone else combine(parts)
                if (ntype, name) in padded:
                    value = without_infinities(value)
                self._store(False, ntype, {name: value})
            if apply_node_func is not None:
                self._apply_nodes(apply_node_func, ntype)

    def pull(
        self,
        v: Ids,
        message_func: MessageFunction,
        reduce_func: ReduceFunction,
        apply_node_func: NodeFunction | None = None,
        etype: EdgeType = None,
    ) -> None:
        """Run `update_all` for some destinations alone. The others keep their rows.

        Args:
            v: The ids of the destinations.
            message_func: A built-in such as `function.copy_u`, or a function from an `EdgeBatch` to
                a dict of tensors of shape (edges, ...).
            reduce_func: A built-in such as `function.sum`, or a function from a `NodeBatch`, whose
                `mailbox` holds the messages, to a dict of tensors of shape (nodes, ...).
            apply_node_func: A function from a `NodeBatch`, which has the reduced features too, to a
                dict of tensors of shape (nodes, ...). These are stored in place of the reduced
                ones.
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.
        """
        i = self.get_etype_id(etype)
        nodes = distinct(self._ids(v, "v"))[0]
        relation, edges = edges_at(self._graph.relations[i], "dst", nodes)
        self._update(i, relation, edges, nodes, message_func, reduce_func, apply_node_func)

    def send_and_recv(
        self,
        edges: Ids,
        message_func: MessageFunction,
        reduce_func: ReduceFunction,
        apply_node_func: NodeFunction | None = None,
        etype: EdgeType = None,
    ) -> None:
        """Run `update_all` along some edges alone. Nodes that none reaches keep their rows.

        Args:
            edges: Edge ids, or a tuple of (sources, destinations).
            message_func: A built-in such as `function.copy_u`, or a function from an `EdgeBatch` to
                a dict of tensors of shape (edges, ...).
            reduce_func: A built-in such as `function.sum`, or a function from a `NodeBatch`, whose
                `mailbox` holds the messages, to a dict of tensors of shape (nodes, ...).
            apply_node_func: A function from a `NodeBatch`, which has the reduced features too, to a
                dict of tensors of shape (nodes, ...). These are stored in place of the reduced
                ones.
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.
        """
        i = self.get_etype_id(etype)
        ids = self._edge_ids(edges, i)
        chosen = _core.graph.select_edges(self._graph.relations[i], ids)
        src, dst = ends_of(chosen, ids)
        nodes, positions = distinct(dst)
        relation = Relation(src, positions, chosen.num_src, len(nodes))
        self._update(i, relation, ids, nodes, message_func, reduce_func, apply_node_func)

    def _update(
        self, etype: int, relation: Relation, edges: Tensor, nodes: Tensor, *functions: Any
    ) -> None:
        if len(nodes):
            whole = self._message_pass(etype)
            frames = (whole.src, whole.edge.subframe(edges), whole.dst.subframe(nodes))
            fields = MessagePass(self, whole.triple, relation, *frames, edges, nodes).run(
                *functions
            )
            self._store(False, self._graph.schema.ends[etype][1], fields, nodes)

    def push(
        self,
        u: Ids,
        message_func: MessageFunction,
        reduce_func: ReduceFunction,
        apply_node_func: NodeFunction | None = None,
        etype: EdgeType = None,
    ) -> None:
        """Run `send_and_recv` along the edges that leave some nodes.

        Args:
            u: The ids of the sources.
            message_func: A built-in such as `function.copy_u`, or a function from an `EdgeBatch` to
                a dict of tensors of shape (edges, ...).
            reduce_func: A built-in such as `function.sum`, or a function from a `NodeBatch`, whose
                `mailbox` holds the messages, to a dict of tensors of shape (nodes, ...).
            apply_node_func: A function from a `NodeBatch`, which has the reduced features too, to a
                dict of tensors of shape (nodes, ...). These are stored in place of the reduced
                ones.
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.
        """
        edges = edges_at(self._relation(etype), "src", self._ids(u, "nodes"))[1]
        self.send_and_recv(edges, message_func, reduce_func, apply_node_func, etype)

    def prop_nodes(
        self,
        nodes_generator: Iterable[Ids],
        message_func: MessageFunction,
        reduce_func: ReduceFunction,
        apply_node_func: NodeFunction | None = None,
        etype: EdgeType = None,
    ) -> None:
        """Run `pull` for each set of nodes in turn, so that each step sees the last one's results.

        Args:
            nodes_generator: The node ids of each step, such as `topological_nodes_generator` gives.
            message_func: A built-in such as `function.copy_u`, or a function from an `EdgeBatch` to
                a dict of tensors of shape (edges, ...).
            reduce_func: A built-in such as `function.sum`, or a function from a `NodeBatch`, whose
                `mailbox` holds the messages, to a dict of tensors of shape (nodes, ...).
            apply_node_func: A function from a `NodeBatch`, which has the reduced features too, to a
                dict of tensors of shape (nodes, ...). These are stored in place of the reduced
                ones.
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.
        """
        for nodes in nodes_generator:
            self.pull(nodes, message_func, reduce_func, apply_node_func, etype)

    def prop_edges(
        self,
        edges_generator: Iterable[Ids],
        message_func: MessageFunction,
        reduce_func: ReduceFunction,
        apply_node_func: NodeFunction | None = None,
        etype: EdgeType = None,
    ) -> None:
        """Run `send_and_recv` for each set of edges in turn.

        Args:
            edges_generator: The edge ids of each step, such as `bfs_edges_generator` gives.
            message_func: A built-in such as `function.copy_u`, or a function from an `EdgeBatch` to
                a dict of tensors of shape (edges, ...).
            reduce_func: A built-in such as `function.sum`, or a function from a `NodeBatch`, whose
                `mailbox` holds the messages, to a dict of tensors of shape (nodes, ...).
            apply_node_func: A function from a `NodeBatch`, which has the reduced features too, to a
                dict of tensors of shape (nodes, ...). These are stored in place of the reduced
                ones.
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.
        """
        for edges in edges_generator:
            self.send_and_recv(edges, message_func, reduce_func, apply_node_func, etype)

    def filter_nodes(
        self, predicate: Callable[[NodeBatch], Tensor], nodes: Ids = ALL, ntype: str | None = None
    ) -> Tensor:
        """Return the ids of the nodes that pass a test.

        Args:
            predicate: A function from a `NodeBatch` to a boolean tensor of shape (nodes,).
            nodes: The ids of the nodes to test; by default all of them.
            ntype: The node type. It may be left out if there is only one.
        """
        i = self.get_ntype_id(ntype)
        batch = self._node_batch(i, None if is_all(nodes) else self._node_ids(nodes, i))
        return masked(batch.nodes(), predicate(batch).reshape(len(batch)).bool())

    def filter_edges(
        self, predicate: Callable[[EdgeBatch], Tensor], edges: Ids = ALL, etype: EdgeType = None
    ) -> Tensor:
        """Return the ids of the edges that pass a test.

        Args:
            predicate: A function from an `EdgeBatch` to a boolean tensor of shape (edges,).
            edges: Edge ids, or a tuple of (sources, destinations); by default all edges.
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.
        """
        i = self.get_etype_id(etype)
        rows = None if is_all(edges) else self._edge_ids(edges, i)
        keep = self._message_pass(i, rows).send(lambda batch: {"keep": predicate(batch)})["keep"]
        ids = (
            arange_like(self._graph.num_edges(i), self._graph.id_prototype)
            if rows is None
            else rows
        )
        return masked(ids, keep.reshape(len(ids)).bool())
