"""How a graph's types relate, and how many nodes and edges each has."""

from __future__ import annotations

from typing import Any

from tanglewood.graph._graph.methods.base import GraphBase
from tanglewood.graph._graph.schema import EdgeType


class TypesMixin(GraphBase):
    @property
    def srctypes(self) -> list[str]:
        """The node types that never receive, if the graph is unibipartite; or else all types."""
        return list(self._graph.schema.src_ids)

    @property
    def dsttypes(self) -> list[str]:
        """The node types that receive, if the graph is unibipartite; or else all types."""
        return list(self._graph.schema.dst_ids)

    @property
    def is_block(self) -> bool:
        """Whether the graph is a block, whose sources and destinations are numbered apart."""
        return self._graph.schema.is_block

    @property
    def is_unibipartite(self) -> bool:
        """Whether no node type both sends and receives."""
        return self._graph.schema.is_unibipartite

    @property
    def is_homogeneous(self) -> bool:
        """Whether the graph has one node type and one relation."""
        return len(self._graph.node_counts) == len(self._graph.relations) == 1

    def metagraph(self) -> Any:
        """Return a NetworkX `MultiDiGraph` of the node types, with relations as its edge keys."""
        import networkx

        meta = networkx.MultiDiGraph()
        meta.add_nodes_from(self.ntypes)
        meta.add_edges_from((src, dst, name, {}) for src, name, dst in self.canonical_etypes)
        return meta

    def num_nodes(self, ntype: str | None = None) -> int:
        """Return the number of nodes.

        Args:
            ntype: The type to count. By default all are, and so both sides of a block.
        """
        counts = self._graph.node_counts
        return sum(counts) if ntype is None else counts[self.get_ntype_id(ntype)]

    def num_src_nodes(self, ntype: str | None = None) -> int:
        """Return the number of source nodes.

        Args:
            ntype: One of `srctypes`. By default all of those are counted.
        """
        counts, schema = self._graph.node_counts, self._graph.schema
        if ntype is None:
            return sum([counts[i] for i in schema.src_ids.values()])
        return counts[schema.src_id(ntype)]

    def num_dst_nodes(self, ntype: str | None = None) -> int:
        """Return the number of destination nodes.

        Args:
            ntype: One of `dsttypes`. By default all of those are counted.
        """
        counts, schema = self._graph.node_counts, self._graph.schema
        if ntype is None:
            return sum([counts[i] for i in schema.dst_ids.values()])
        return counts[schema.dst_id(ntype)]

    def num_edges(self, etype: EdgeType = None) -> int:
        """Return the number of edges.

        Args:
            etype: The edge type to count, as a name or a triple. By default all are.
        """
        relations = self._graph.relations if etype is None else [self._relation(etype)]
        return sum([relation.num_edges for relation in relations])

    number_of_nodes = num_nodes
    number_of_src_nodes = num_src_nodes
    number_of_dst_nodes = num_dst_nodes
    number_of_edges = num_edges
