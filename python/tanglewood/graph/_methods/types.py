"""What a graph holds, its types, and how many nodes and edges each has."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor

from tanglewood.graph._bridge import Relation
from tanglewood.graph._ids import Ids, id_tensor
from tanglewood.graph._schema import EdgeType, Triple
from tanglewood.graph._structure import Split, Structure
from tanglewood.graph._transfer import read, uploaded
from tanglewood.graph.base import DGLError
from tanglewood.graph.frame import Frame


class Types:
    # The lists have an item for each type. Graphs may share them, so they are replaced whole.
    _graph: Structure
    _node_frames: list[Frame]
    _edge_frames: list[Frame]
    _node_splits: list[Split] | None = None  # None unless the graph is a batch
    _edge_splits: list[Split] | None = None

    def _shallow_copy(self) -> Self:
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        return other

    def _relation(self, etype: EdgeType = None) -> Relation:
        return self._graph.relations[self._graph.schema.etype_id(etype)]

    @property
    def idtype(self) -> torch.dtype:
        """The type of the ids that the graph takes and gives: int32 or int64."""
        return self._graph.model.dtype

    @property
    def device(self) -> torch.device:
        return self._graph.model.device

    @property
    def ntypes(self) -> list[str]:
        return list(self._graph.schema.ntypes)

    @property
    def etypes(self) -> list[str]:
        return [name for _, name, _ in self._graph.schema.triples]

    @property
    def canonical_etypes(self) -> list[Triple]:
        """Each relation as (source type, name, destination type)."""
        return list(self._graph.schema.triples)

    @property
    def srctypes(self) -> list[str]:
        """The types that only send, if the graph is unibipartite; or else all types."""
        return list(self._graph.schema.src_ids)

    @property
    def dsttypes(self) -> list[str]:
        """The types that only receive, if the graph is unibipartite; or else all types."""
        return list(self._graph.schema.dst_ids)

    @property
    def is_block(self) -> bool:
        return self._graph.schema.is_block

    @property
    def is_unibipartite(self) -> bool:
        """Whether no node type both sends and receives."""
        return self._graph.schema.is_unibipartite

    @property
    def is_homogeneous(self) -> bool:
        return len(self._graph.node_counts) == len(self._graph.relations) == 1

    def to_canonical_etype(self, etype: EdgeType) -> Triple:
        return self._graph.schema.triples[self.get_etype_id(etype)]

    def get_etype_id(self, etype: EdgeType) -> int:
        return self._graph.schema.etype_id(etype)

    def get_ntype_id(self, ntype: str | None) -> int:
        return self._graph.schema.ntype_id(ntype)

    def get_ntype_id_from_src(self, ntype: str | None) -> int:
        return self._graph.schema.src_id(ntype)

    def get_ntype_id_from_dst(self, ntype: str | None) -> int:
        return self._graph.schema.dst_id(ntype)

    def metagraph(self) -> Any:
        """A NetworkX multigraph, with a node for each node type and an edge for each relation."""
        import networkx

        meta = networkx.MultiDiGraph()
        meta.add_nodes_from(self.ntypes)
        meta.add_edges_from((src, dst, name, {}) for src, name, dst in self.canonical_etypes)
        return meta

    def num_nodes(self, ntype: str | None = None) -> int:
        """The number of nodes of one type, or of all."""
        counts = self._graph.node_counts
        return sum(counts) if ntype is None else counts[self.get_ntype_id(ntype)]

    def num_src_nodes(self, ntype: str | None = None) -> int:
        counts, schema = self._graph.node_counts, self._graph.schema
        if ntype is None:
            return sum([counts[i] for i in schema.src_ids.values()])
        return counts[schema.src_id(ntype)]

    def num_dst_nodes(self, ntype: str | None = None) -> int:
        counts, schema = self._graph.node_counts, self._graph.schema
        if ntype is None:
            return sum([counts[i] for i in schema.dst_ids.values()])
        return counts[schema.dst_id(ntype)]

    def num_edges(self, etype: EdgeType = None) -> int:
        """The number of edges of one relation, or of all."""
        relations = self._graph.relations if etype is None else [self._relation(etype)]
        return sum([relation.num_edges for relation in relations])

    number_of_nodes = num_nodes
    number_of_src_nodes = num_src_nodes
    number_of_dst_nodes = num_dst_nodes
    number_of_edges = num_edges

    @property
    def batch_size(self) -> int:
        return len(self._node_splits[0].sizes) if self._node_splits else 1

    def batch_num_nodes(self, ntype: str | None = None) -> Tensor:
        """The number of nodes in each member of the batch."""
        return uploaded(self._node_split(self.get_ntype_id(ntype)).sizes, self._graph.model)

    def batch_num_edges(self, etype: EdgeType = None) -> Tensor:
        """The number of edges in each member of the batch."""
        return uploaded(self._edge_split(self.get_etype_id(etype)).sizes, self._graph.model)

    def set_batch_num_nodes(self, val: Ids | Mapping[str, Ids]) -> None:
        self._node_splits = splits_of(val, self.get_ntype_id, self.ntypes)

    def set_batch_num_edges(self, val: Ids | Mapping[EdgeType, Ids]) -> None:
        self._edge_splits = splits_of(val, self.get_etype_id, self.canonical_etypes)

    def _node_split(self, ntype: int) -> Split:
        if self._node_splits:
            return self._node_splits[ntype]
        return self._whole(self._graph.num_nodes(ntype))

    def _edge_split(self, etype: int) -> Split:
        if self._edge_splits:
            return self._edge_splits[etype]
        return self._whole(self._graph.num_edges(etype))

    def _whole(self, count: int) -> Split:
        return self._graph.remember(("whole", count), lambda: Split([count]))

    def _node_segments(self, ntype: str | None = None) -> Relation:
        """An edge from each node to its member of the batch."""
        i = self.get_ntype_id(ntype)
        return self._node_split(i).segments(self._graph.num_nodes(i), self.device)

    def _edge_segments(self, etype: EdgeType = None) -> Relation:
        i = self.get_etype_id(etype)
        return self._edge_split(i).segments(self._graph.num_edges(i), self.device)


def splits_of(counts: Any, find_type: Callable[[Any], int], types: Sequence[Any]) -> list[Split]:
    """A split for each type, from a user's counts or dict of counts."""
    by_name = counts if isinstance(counts, Mapping) else {None: counts}
    sizes = {find_type(name): read(id_tensor(c, "a batch's counts")) for name, c in by_name.items()}
    if len(sizes) != len(types) or len({len(each) for each in sizes.values()}) > 1:
        raise DGLError(f"a batch needs equally many counts for each of {list(types)}")
    if any(not 0 <= size < 2**31 for each in sizes.values() for size in each):
        raise DGLError(f"a batch's counts cannot be {counts}")
    return [Split(sizes[i]) for i in range(len(types))]
