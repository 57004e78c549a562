"""The features of nodes and edges."""

from __future__ import annotations

from collections.abc import Mapping, MutableMapping
from typing import TYPE_CHECKING, Any, cast

from tanglewood.graph._graph.methods.base import GraphBase
from tanglewood.graph._graph.schema import EdgeType
from tanglewood.graph.frame import Initializer, Scheme
from tanglewood.graph.view import EdgeView, FeatureView, NodeView, TypedFeatureView

if TYPE_CHECKING:
    from tanglewood.graph.heterograph import DGLGraph


Data = MutableMapping[str, Any]


class FeatureMixin(GraphBase):
    @property
    def nodes(self) -> NodeView:
        """`g.nodes(ntype)` gives the node ids, and `g.nodes[ntype].data` their features.

        `g.nodes[ids].data` reads and writes the rows of some nodes.
        """
        return NodeView(self, self.get_ntype_id)

    @property
    def srcnodes(self) -> NodeView:
        """As `nodes`, for the source types."""
        return NodeView(self, self.get_ntype_id_from_src)

    @property
    def dstnodes(self) -> NodeView:
        """As `nodes`, for the destination types."""
        return NodeView(self, self.get_ntype_id_from_dst)

    @property
    def edges(self) -> EdgeView:
        """`g.edges(...)` is `all_edges`, and `g.edges[etype].data` gives the features.

        `g.edges[ids].data` and `g.edges[u, v].data` read and write the rows of some edges.

        Example:
            >>> import tanglewood.graph as dgl
            >>> dgl.graph(([0, 1], [1, 2])).edges()
            (tensor([0, 1]), tensor([1, 2]))
        """
        return EdgeView(cast("DGLGraph", self))

    @property
    def ndata(self) -> Data:
        """The node features: a mutable mapping from names to tensors of shape (nodes, ...).

        With several node types, each value is a dict of tensors by type.

        Example:
            >>> import torch
            >>> import tanglewood.graph as dgl
            >>> g = dgl.graph(([0, 1], [1, 2]))
            >>> g.ndata["h"] = torch.ones(3, 2)
            >>> g.ndata["h"].shape
            torch.Size([3, 2])
        """
        if len(self._node_frames) == 1:
            return FeatureView(self, False, 0)
        return self._typed({name: self.get_ntype_id(name) for name in self.ntypes})

    @property
    def srcdata(self) -> Data:
        """As `ndata`, for the source types: tensors of shape (sources, ...)."""
        return self._side(self._graph.schema.src_ids)

    @property
    def dstdata(self) -> Data:
        """As `ndata`, for the destination types: tensors of shape (destinations, ...)."""
        return self._side(self._graph.schema.dst_ids)

    def _side(self, types: Mapping[str, int]) -> Data:
        return (
            self._typed(types) if len(types) != 1 else FeatureView(self, False, min(types.values()))
        )

    def _typed(self, types: Mapping[str, int]) -> TypedFeatureView:
        views = {name: FeatureView(self, False, i) for name, i in types.items()}
        return TypedFeatureView(views, lambda name: self.ntypes[self.get_ntype_id(name)])

    @property
    def edata(self) -> Data:
        """The edge features: a mutable mapping from names to tensors of shape (edges, ...).

        With several relations, each value is a dict of tensors by canonical edge type.

        Example:
            >>> import torch
            >>> import tanglewood.graph as dgl
            >>> g = dgl.graph(([0, 1], [1, 2]))
            >>> g.edata["w"] = torch.tensor([0.5, 2.0])
            >>> list(g.edata)
            ['w']
        """
        if len(self._edge_frames) == 1:
            return FeatureView(self, True, 0)
        views = {key: FeatureView(self, True, i) for i, key in enumerate(self.canonical_etypes)}
        return TypedFeatureView(views, self.to_canonical_etype)

    def node_attr_schemes(self, ntype: str | None = None) -> dict[str, Scheme]:
        """Return the `Scheme` of each node feature, by name: the shape and dtype of one row.

        Args:
            ntype: The node type. It may be left out if there is only one.
        """
        return self._node_frames[self.get_ntype_id(ntype)].schemes

    def edge_attr_schemes(self, etype: EdgeType = None) -> dict[str, Scheme]:
        """Return the `Scheme` of each edge feature, by name: the shape and dtype of one row.

        Args:
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.
        """
        return self._edge_frames[self.get_etype_id(etype)].schemes

    def set_n_initializer(
        self, initializer: Initializer, field: str | None = None, ntype: str | None = None
    ) -> None:
        """Say how to fill the features of nodes that are given no value, in place of zeros.

        Args:
            initializer: A function of (shape, dtype, device, id_range) that returns the new rows,
                as `init.zero_initializer` does. `id_range` is a slice of their ids.
            field: The feature that it fills. By default, all that have no initializer of their own.
            ntype: The node type. It may be left out if there is only one.
        """
        self._node_frames[self.get_ntype_id(ntype)]._set_initializer(initializer, field)

    def set_e_initializer(
        self, initializer: Initializer, field: str | None = None, etype: EdgeType = None
    ) -> None:
        """Say how to fill the features of edges that are given no value, in place of zeros.

        Args:
            initializer: A function of (shape, dtype, device, id_range) that returns the new rows,
                as `init.zero_initializer` does. `id_range` is a slice of their ids.
            field: The feature that it fills. By default, all that have no initializer of their own.
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.
        """
        self._edge_frames[self.get_etype_id(etype)]._set_initializer(initializer, field)
