"""The members of a batched graph."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor

from tanglewood._sparse.ops.degrees import degrees
from tanglewood._sparse.relation import Relation, TracedRelation
from tanglewood._sparse.tracing import is_tracing
from tanglewood._sparse.transfer import uploaded
from tanglewood.graph._graph.batch_sizes import BatchSizes, batch_sizes_of
from tanglewood.graph._graph.ids import Ids
from tanglewood.graph._graph.methods.base import GraphBase
from tanglewood.graph._graph.schema import EdgeType


class BatchMixin(GraphBase):
    @property
    def batch_size(self) -> int:
        """The number of graphs that were batched into this one, or 1 if it is no batch."""
        if not self._node_splits:
            return 1
        first, traced = self._node_splits[0], is_tracing(self._graph.id_prototype)
        return first.segments_on(self.device).num_dst if traced else len(first.sizes)

    def batch_num_nodes(self, ntype: str | None = None) -> Tensor:
        """Return the number of nodes in each member of the batch, with shape (batch_size,).

        Args:
            ntype: The node type. It may be left out if there is only one.
        """
        if is_tracing(self._graph.id_prototype):
            return degrees(self._node_segments(ntype), "dst", self.idtype)
        return uploaded(self._node_sizes(self.get_ntype_id(ntype)).sizes, self._graph.id_prototype)

    def batch_num_edges(self, etype: EdgeType = None) -> Tensor:
        """Return the number of edges in each member of the batch, with shape (batch_size,).

        Args:
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.
        """
        if is_tracing(self._graph.id_prototype):
            return degrees(self._edge_segments(etype), "dst", self.idtype)
        return uploaded(self._edge_sizes(self.get_etype_id(etype)).sizes, self._graph.id_prototype)

    def set_batch_num_nodes(self, val: Ids | Mapping[str, Ids]) -> None:
        """Declare that consecutive runs of nodes are the members of a batch.

        Args:
            val: The length of each run, or a dict of such counts with an entry for each node type.
                They must add up to the number of nodes, which is checked when they are used.
        """
        self._node_splits = batch_sizes_of(val, self.get_ntype_id, self.ntypes)

    def set_batch_num_edges(self, val: Ids | Mapping[EdgeType, Ids]) -> None:
        """Declare that consecutive runs of edges belong to the members of a batch.

        Args:
            val: The length of each run, or a dict of such counts with an entry for each edge type.
                They must add up to the number of edges, which is checked when they are used.
        """
        self._edge_splits = batch_sizes_of(val, self.get_etype_id, self.canonical_etypes)

    def _node_sizes(self, ntype: int) -> BatchSizes:
        if self._node_splits:
            return self._node_splits[ntype]
        return self._whole(self._graph.num_nodes(ntype))

    def _edge_sizes(self, etype: int) -> BatchSizes:
        if self._edge_splits:
            return self._edge_splits[etype]
        return self._whole(self._graph.num_edges(etype))

    def _whole(self, count: int) -> BatchSizes:
        return self._graph.cached(("whole", count), lambda: BatchSizes([count]))

    def _node_segments(self, ntype: str | None = None) -> Relation:
        """An edge from each node to its member of the batch."""
        i = self.get_ntype_id(ntype)
        return self._segments(self._node_splits, i, self._graph.num_nodes(i))

    def _edge_segments(self, etype: EdgeType = None) -> Relation:
        i = self.get_etype_id(etype)
        return self._segments(self._edge_splits, i, self._graph.num_edges(i))

    def _segments(self, by_type: list[BatchSizes] | None, i: int, total: int) -> Relation:
        if by_type:
            return by_type[i].segments(total, self.device)
        if is_tracing(self._graph.id_prototype):
            rows = torch.arange(total, dtype=torch.int32, device=self.device)
            return TracedRelation(rows, torch.zeros_like(rows), total, 1)
        return self._whole(total).segments(total, self.device)
