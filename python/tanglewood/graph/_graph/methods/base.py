"""What a graph holds, and the lookups of types and ids that every mixin needs."""

from __future__ import annotations

from typing import Self

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.relation import Relation
from tanglewood._sparse.transfer import read
from tanglewood.graph._graph.batch_sizes import BatchSizes
from tanglewood.graph._graph.ids import Ids, broadcast_pair, ids_like, where_true
from tanglewood.graph._graph.schema import EdgeType, Triple
from tanglewood.graph._graph.structure import Structure
from tanglewood.graph.base import DGLError
from tanglewood.graph.frame import Frame


class GraphBase:
    # The lists have an item for each type. Graphs may share them, so they are replaced whole.
    _graph: Structure
    _node_frames: list[Frame]
    _edge_frames: list[Frame]
    _node_splits: list[BatchSizes] | None = None  # None unless the graph is a batch
    _edge_splits: list[BatchSizes] | None = None

    @property
    def idtype(self) -> torch.dtype:
        """The type of the ids that the graph takes and gives: `torch.int32` or `torch.int64`."""
        return self._graph.id_prototype.dtype

    @property
    def device(self) -> torch.device:
        """The device that holds the edges and the features."""
        return self._graph.id_prototype.device

    @property
    def ntypes(self) -> list[str]:
        """The names of the node types. A block lists its source types first."""
        return list(self._graph.schema.ntypes)

    @property
    def etypes(self) -> list[str]:
        """The name of each relation, in the order of `canonical_etypes`. Names may repeat."""
        return [name for _, name, _ in self._graph.schema.triples]

    @property
    def canonical_etypes(self) -> list[Triple]:
        """Each relation as (source type, name, destination type)."""
        return list(self._graph.schema.triples)

    def to_canonical_etype(self, etype: EdgeType) -> Triple:
        """Return an edge type as (source type, name, destination type).

        Args:
            etype: A name that only one relation has, a triple, or None if there is one relation.
        """
        return self._graph.schema.triples[self.get_etype_id(etype)]

    def get_etype_id(self, etype: EdgeType) -> int:
        """Return the position of an edge type in `canonical_etypes`.

        Args:
            etype: A name that only one relation has, a triple, or None if there is one relation.
        """
        return self._graph.schema.etype_id(etype)

    def get_ntype_id(self, ntype: str | None) -> int:
        """Return the position of a node type in `ntypes`.

        Args:
            ntype: Its name, or None if there is one type. In a block a name means the source side,
                unless it starts with "DST/" or is only a destination's.
        """
        return self._graph.schema.ntype_id(ntype)

    def get_ntype_id_from_src(self, ntype: str | None) -> int:
        """Return the position of a source type in `ntypes`.

        Args:
            ntype: One of `srctypes`, or None if there is only one.
        """
        return self._graph.schema.src_id(ntype)

    def get_ntype_id_from_dst(self, ntype: str | None) -> int:
        """Return the position of a destination type in `ntypes`.

        Args:
            ntype: One of `dsttypes`, or None if there is only one.
        """
        return self._graph.schema.dst_id(ntype)

    def _shallow_copy(self) -> Self:
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        return other

    def _relation(self, etype: EdgeType = None) -> Relation:
        return self._graph.relations[self._graph.schema.etype_id(etype)]

    def _clone_frames(self) -> None:
        self._node_frames = [frame.clone() for frame in self._node_frames]
        self._edge_frames = [frame.clone() for frame in self._edge_frames]

    def _ids(self, ids: Ids, name: str) -> Tensor:
        """Ids for a kernel, which checks their range itself."""
        return ids_like(self._graph.id_prototype, ids, name)

    def _node_ids(self, nodes: Ids, ntype: int) -> Tensor:
        return ids_like(self._graph.id_prototype, nodes, "nodes", self._graph.node_counts[ntype])

    def _edge_ids(self, edges: Ids, etype: int) -> Tensor:
        """From ids, or from a tuple of sources and destinations."""
        if isinstance(edges, tuple) and len(edges) == 2:
            triple = self._graph.schema.triples[etype]
            return self._first_edges(*edges, triple, required=True)
        return ids_like(self._graph.id_prototype, edges, "edges", self._graph.num_edges(etype))

    def _first_edges(self, u: Ids, v: Ids, etype: EdgeType, required: bool) -> Tensor:
        src, dst = broadcast_pair(self._ids(u, "u"), self._ids(v, "v"))
        found = _core.graph.first_edges(self._relation(etype), src, dst)
        if required and len(absent := where_true(found < 0, found)):
            at = read(absent[0])
            raise DGLError(f"there is no edge from node {read(src[at])} to node {read(dst[at])}")
        return found
