"""Features, and copies of a graph with other features, ids or devices."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import torch

from tanglewood import _core
from tanglewood.graph._ids import Device
from tanglewood.graph._matrix import SparseMatrix
from tanglewood.graph._methods.queries import Queries
from tanglewood.graph._schema import EdgeType
from tanglewood.graph._structure import id_model
from tanglewood.graph.frame import Initializer, Scheme
from tanglewood.graph.view import EdgeView, FeatureView, NodeView, TypedFeatureView

Data = MutableMapping[str, Any]


class Features(Queries):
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
        return EdgeView(self)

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

    def adj(self, etype: EdgeType = None, eweight_name: str | None = None) -> SparseMatrix:
        """The adjacency matrix, whose values are ones or else an edge feature."""
        i = self.get_etype_id(etype)
        frame = self._edge_frames[i]
        if eweight_name is None:
            values = torch.ones(frame.num_rows, device=self.device)
        else:
            values = frame[eweight_name]
        return SparseMatrix(self._graph.relations[i], self._graph.model, values)

    adjacency_matrix = adj

    def clone(self) -> Self:
        """A graph with the same tensors, whose changes leave this one alone."""
        other = self._shallow_copy()
        other._clone_frames()
        return other

    local_var = clone

    def _clone_frames(self) -> None:
        self._node_frames = [frame.clone() for frame in self._node_frames]
        self._edge_frames = [frame.clone() for frame in self._edge_frames]

    @contextmanager
    def local_scope(self) -> Iterator[None]:
        """Undo, on leaving, whatever was assigned to the graph, deleted from it or edited."""
        before = (self._graph, self._node_frames, self._edge_frames)
        self._clone_frames()
        try:
            yield
        finally:
            self._graph, self._node_frames, self._edge_frames = before

    def to(self, device: Device | None, **kwargs: Any) -> Self:
        """The graph on another device. Each feature moves when it is first read."""
        model = self._graph.model if device is None else id_model(self.idtype, device)
        if model is self._graph.model:
            return self
        other = self._shallow_copy()
        relations = [
            _core.graph.moved(relation, model.device) for relation in self._graph.relations
        ]
        other._graph = self._graph.replace(relations=relations, model=model)
        other._node_frames = [frame.to(model.device, **kwargs) for frame in self._node_frames]
        other._edge_frames = [frame.to(model.device, **kwargs) for frame in self._edge_frames]
        return other

    def cpu(self) -> Self:
        return self.to("cpu")

    def astype(self, idtype: torch.dtype | None) -> Self:
        """The graph with int32 or int64 ids. It shares its features with this one."""
        if idtype in (None, self.idtype):
            return self
        other = self._shallow_copy()
        other._graph = self._graph.replace(model=id_model(idtype or self.idtype, self.device))
        return other

    def formats(self, formats: str | Sequence[str] | None = None) -> Any:
        """Report the sparse formats, or return a graph that reports only the given ones."""
        if formats is None:
            return self._graph.formats()
        other = self._shallow_copy()
        other._graph = self._graph.formats(formats)
        return other

    def create_formats_(self) -> None:
        """Build the sparse formats now, so that forked workers share them."""
        self._graph.create_formats_()

    def materialize_data(self) -> Self:
        """Gather and move every feature that is waiting to be read."""
        for frame in self._node_frames + self._edge_frames:
            for column in frame._columns.values():
                column.read()
        return self

    def pin_memory_(self) -> Self:
        """Move the features to page-locked memory, from which a GPU copies faster."""
        pinned = self._graph.pin_memory()
        for frame in self._node_frames + self._edge_frames:
            frame.update({name: value.pin_memory() for name, value in frame.items()})
        self._graph = pinned
        return self

    def unpin_memory_(self) -> Self:
        if self._graph.pinned:
            for frame in self._node_frames + self._edge_frames:
                frame.update({name: value.clone() for name, value in frame.items()})
            self._graph = self._graph.replace()
        return self

    def is_pinned(self) -> bool:
        return self._graph.pinned
