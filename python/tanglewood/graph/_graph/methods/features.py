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
        return NodeView(self, self.get_ntype_id)

    @property
    def srcnodes(self) -> NodeView:
        return NodeView(self, self.get_ntype_id_from_src)

    @property
    def dstnodes(self) -> NodeView:
        return NodeView(self, self.get_ntype_id_from_dst)

    @property
    def edges(self) -> EdgeView:
        return EdgeView(cast("DGLGraph", self))

    @property
    def ndata(self) -> Data:
        """The nodes' features by name. With several node types, each is a dict by type."""
        if len(self._node_frames) == 1:
            return FeatureView(self, False, 0)
        return self._typed({name: self.get_ntype_id(name) for name in self.ntypes})

    @property
    def srcdata(self) -> Data:
        return self._side(self._graph.schema.src_ids)

    @property
    def dstdata(self) -> Data:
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
        """The edges' features by name. With several relations, each is a dict by triple."""
        if len(self._edge_frames) == 1:
            return FeatureView(self, True, 0)
        views = {key: FeatureView(self, True, i) for i, key in enumerate(self.canonical_etypes)}
        return TypedFeatureView(views, self.to_canonical_etype)

    def node_attr_schemes(self, ntype: str | None = None) -> dict[str, Scheme]:
        return self._node_frames[self.get_ntype_id(ntype)].schemes

    def edge_attr_schemes(self, etype: EdgeType = None) -> dict[str, Scheme]:
        return self._edge_frames[self.get_etype_id(etype)].schemes

    def set_n_initializer(
        self, initializer: Initializer, field: str | None = None, ntype: str | None = None
    ) -> None:
        """Say how to fill one feature, or all, for nodes that are given no value."""
        self._node_frames[self.get_ntype_id(ntype)]._set_initializer(initializer, field)

    def set_e_initializer(
        self, initializer: Initializer, field: str | None = None, etype: EdgeType = None
    ) -> None:
        """Say how to fill one feature, or all, for edges that are given no value."""
        self._edge_frames[self.get_etype_id(etype)]._set_initializer(initializer, field)
