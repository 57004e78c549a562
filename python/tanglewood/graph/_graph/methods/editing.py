"""Adding and removing nodes and edges, in place."""

from __future__ import annotations

from collections.abc import Mapping

from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.relation import Relation, edges_at, ends_of
from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph._graph.ids import (
    Ids,
    arange_like,
    broadcast_pair,
    mask_of,
    positions_of,
    where_true,
)
from tanglewood.graph._graph.methods.base import GraphBase
from tanglewood.graph._graph.schema import EdgeType
from tanglewood.graph._graph.structure import node_count, replaced
from tanglewood.graph.base import NID
from tanglewood.graph.view import check_device

NewRows = Mapping[str, Tensor] | None


class EditingMixin(GraphBase):
    def add_nodes(self, num: int, data: NewRows = None, ntype: str | None = None) -> None:
        """Append nodes, in place. A batch becomes a single graph.

        Args:
            num: How many.
            data: Their features by name, each of shape (num, ...). Rows that are missing, for new
                nodes or old, come from the initializer, and are zeros by default.
            ntype: The node type. It may be left out if there is only one.
        """
        if num < 0:
            raise GraphAssertionError(f"cannot add {num} nodes")
        i = self.get_ntype_id(ntype)
        if num:
            self._grow(i, self._graph.node_counts[i] + node_count(num), data)
        elif data:
            frame = self._node_frames[i]._extended(0, self._on_device(data))
            self._node_frames = replaced(self._node_frames, i, frame)

    def _grow(self, ntype: int, count: int, data: NewRows = None) -> None:
        structure, frame = self._graph, self._node_frames[ntype]
        counts = replaced(structure.node_counts, ntype, node_count(count))
        frame = frame._extended(counts[ntype] - frame.num_rows, self._on_device(data))
        relations = [
            relation.resized(counts[src], counts[dst])
            for relation, (src, dst) in zip(structure.relations, structure.schema.ends)
        ]
        self._graph = structure.replace(node_counts=counts, relations=relations)
        self._node_frames = replaced(self._node_frames, ntype, frame)
        self._node_splits = self._edge_splits = None

    def _on_device(self, data: NewRows) -> Mapping[str, Tensor]:
        for name, value in (data or {}).items():
            check_device(name, value, self.device)
        return data or {}

    def add_edges(self, u: Ids, v: Ids, data: NewRows = None, etype: EdgeType = None) -> None:
        """Append edges, and any nodes that they need, in place. A batch becomes a single graph.

        Args:
            u: Source ids. A single one is paired with each of `v`.
            v: Destination ids. A single one is paired with each of `u`.
            data: Their features by name, each of shape (new edges, ...). Rows that are missing, for
                new edges or old, come from the initializer, and are zeros by default.
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.

        Example:
            >>> import tanglewood.graph as dgl
            >>> g = dgl.graph(([0], [1]))
            >>> g.add_edges([1, 2], 3)
            >>> g.num_nodes(), g.num_edges()
            (4, 3)
        """
        i = self.get_etype_id(etype)
        added = Relation(*broadcast_pair(self._ids(u, "u"), self._ids(v, "v")))
        frame = self._edge_frames[i]._extended(added.num_edges, self._on_device(data))
        if not added.num_edges:
            if data:
                self._edge_frames = replaced(self._edge_frames, i, frame)
            return
        for ntype, needed in zip(self._graph.schema.ends[i], (added.num_src, added.num_dst)):
            if needed > self._graph.node_counts[ntype]:
                self._grow(ntype, needed)
        old = self._graph.relations[i]
        joined = _core.graph.join([old, added], [0, 0], [0, 0], old.num_src, old.num_dst)
        self._graph = self._graph.with_relation(i, joined)
        self._edge_frames = replaced(self._edge_frames, i, frame)
        self._node_splits = self._edge_splits = None

    def remove_edges(self, eids: Ids, etype: EdgeType = None, store_ids: bool = False) -> None:
        """Remove edges, in place. The rest keep their order, and are numbered anew.

        Args:
            eids: The ids of the edges.
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.
            store_ids: Whether to keep the old ids in the feature `EID`.
        """
        i = self.get_etype_id(etype)
        relation = self._graph.relations[i]
        gone = self._edge_ids(list(eids) if isinstance(eids, tuple) else eids, i)
        if store_ids:
            self._store_ids(nodes=False)
        if not len(gone):
            return
        kept = where_true(~mask_of(gone, relation.num_edges), gone)
        self._keep_edges(i, kept)
        self._graph = self._graph.with_relation(i, _core.graph.select_edges(relation, kept))

    def _store_ids(self, nodes: bool) -> None:
        self._clone_frames()  # graphs of one relation share them
        for frame in self._edge_frames + (self._node_frames if nodes else []):
            frame[NID] = arange_like(frame.num_rows, self._graph.id_prototype)

    def _keep_edges(self, etype: int, kept: Tensor) -> None:
        frame = self._edge_frames[etype]
        if self._edge_splits:
            split = self._edge_splits[etype].keeping(kept, frame.num_rows)
            self._edge_splits = replaced(self._edge_splits, etype, split)
        self._edge_frames = replaced(self._edge_frames, etype, frame.subframe(kept))

    def remove_nodes(self, nids: Ids, ntype: str | None = None, store_ids: bool = False) -> None:
        """Remove nodes and their edges, in place. The rest are numbered anew.

        Nodes keep their order. If any is removed, the edges of every relation are listed as by
        `subgraph`: by source, and then by old id.

        Args:
            nids: The ids of the nodes.
            ntype: The node type. It may be left out if there is only one.
            store_ids: Whether to keep the old ids in `NID` and `EID`.
        """
        i = self.get_ntype_id(ntype)
        structure, gone = self._graph, self._node_ids(nids, i)
        if store_ids:
            self._store_ids(nodes=True)
        if not len(gone):
            return
        before = structure.node_counts[i]
        kept = where_true(~mask_of(gone, before), gone)
        positions = positions_of(kept, before)
        counts = replaced(structure.node_counts, i, len(kept))

        if self._node_splits:
            split = self._node_splits[i].keeping(kept, before)
            self._node_splits = replaced(self._node_splits, i, split)
        self._node_frames = replaced(self._node_frames, i, self._node_frames[i].subframe(kept))

        relations = []
        for etype, (relation, (u, v)) in enumerate(zip(structure.relations, structure.schema.ends)):
            sources = kept if u == i else arange_like(counts[u], kept)
            leaving, edges = edges_at(relation, "src", sources)
            src, dst = ends_of(leaving, kept)
            if v == i:
                dst = positions[dst]
                inside = where_true(dst >= 0, kept)
                src, dst, edges = src[inside], dst[inside], edges[inside]
            relations.append(Relation(src, dst, counts[u], counts[v]))
            self._keep_edges(etype, edges)
        self._graph = structure.replace(node_counts=counts, relations=relations)
