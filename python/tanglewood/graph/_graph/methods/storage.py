"""Copies of a graph, and its device, id type, sparse formats and memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import torch

from tanglewood import _core
from tanglewood.graph._graph.ids import Device
from tanglewood.graph._graph.methods.base import GraphBase
from tanglewood.graph._graph.structure import id_prototype


class StorageMixin(GraphBase):
    def clone(self) -> Self:
        """A graph with the same tensors, whose changes leave this one alone."""
        other = self._shallow_copy()
        other._clone_frames()
        return other

    local_var = clone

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
        prototype = (
            self._graph.id_prototype if device is None else id_prototype(self.idtype, device)
        )
        if prototype is self._graph.id_prototype:
            return self
        other = self._shallow_copy()
        relations = [
            _core.graph.moved(relation, prototype.device) for relation in self._graph.relations
        ]
        other._graph = self._graph.replace(relations=relations, prototype=prototype)
        other._node_frames = [frame.to(prototype.device, **kwargs) for frame in self._node_frames]
        other._edge_frames = [frame.to(prototype.device, **kwargs) for frame in self._edge_frames]
        return other

    def cpu(self) -> Self:
        return self.to("cpu")

    def astype(self, idtype: torch.dtype | None) -> Self:
        """The graph with int32 or int64 ids. It shares its features with this one."""
        if idtype in (None, self.idtype):
            return self
        other = self._shallow_copy()
        other._graph = self._graph.replace(
            prototype=id_prototype(idtype or self.idtype, self.device)
        )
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
