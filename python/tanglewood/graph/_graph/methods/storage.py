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
        """Return a copy whose edges and features can be changed without changing this graph.

        The two hold the same tensors, so a write into a tensor shows in both.
        """
        other = self._shallow_copy()
        other._clone_frames()
        return other

    local_var = clone

    @contextmanager
    def local_scope(self) -> Iterator[None]:
        """Open a `with` block that undoes, on leaving, what was assigned, deleted or edited.

        A write into a tensor, such as `g.ndata["h"] += 1`, is not undone.

        Yields:
            Nothing.

        Example:
            >>> import torch
            >>> import tanglewood.graph as dgl
            >>> g = dgl.graph(([0, 1], [1, 2]))
            >>> with g.local_scope():
            ...     g.ndata["h"] = torch.ones(3)
            >>> "h" in g.ndata
            False
        """
        before = (self._graph, self._node_frames, self._edge_frames)
        splits = self._node_splits, self._edge_splits
        self._clone_frames()
        try:
            yield
        finally:
            if self._graph is not before[0]:  # an edit changes a batch's sizes too
                self._node_splits, self._edge_splits = splits
            self._graph, self._node_frames, self._edge_frames = before

    def to(self, device: Device | None, **kwargs: Any) -> Self:
        """Move the graph to a device: the edges at once, and each feature when it is first read.

        Args:
            device: Such as "cuda", "mps", "xpu" or "cpu". None leaves the graph where it is.
            **kwargs: Options of `Tensor.to` for the features, such as `non_blocking`. A `dtype`
                applies to the floating-point ones only.

        Returns:
            A new graph. Only given None, or a `torch.device` equal to its own, and no options, it
            is this graph itself.

        Example:
            >>> import tanglewood.graph as dgl
            >>> dgl.graph(([0], [1])).to("cpu").device
            device(type='cpu')
        """
        converts = any(option != "non_blocking" for option in kwargs)
        if (device is None or device == self.device) and not converts:
            return self
        prototype = id_prototype(self.idtype, self.device if device is None else device)
        other = self._shallow_copy()
        if prototype is not self._graph.id_prototype:
            relations = [_core.graph.moved(r, prototype.device) for r in self._graph.relations]
            other._graph = self._graph.replace(relations=relations, prototype=prototype)
        elif not converts:
            other._clone_frames()
            return other
        other._node_frames = [frame.to(prototype.device, **kwargs) for frame in self._node_frames]
        other._edge_frames = [frame.to(prototype.device, **kwargs) for frame in self._edge_frames]
        return other

    def cpu(self) -> Self:
        """Return the graph on the CPU, which is this one if it is there already."""
        return self.to(torch.device("cpu"))

    def astype(self, idtype: torch.dtype | None) -> Self:
        """Return the graph with another type of id. It shares its features with this one.

        Args:
            idtype: `torch.int32` or `torch.int64`. None keeps the present one.
        """
        if idtype in (None, self.idtype):
            return self
        other = self._shallow_copy()
        other._graph = self._graph.replace(
            prototype=id_prototype(idtype or self.idtype, self.device)
        )
        return other

    def formats(self, formats: str | Sequence[str] | None = None) -> Any:
        """Report the sparse formats, or choose those that are reported.

        Each operation builds the format that it needs, whatever is chosen here.

        Args:
            formats: One or several of "coo", "csr" and "csc", or None to ask.

        Returns:
            Given None, a dict with the lists "created" and "not created". Otherwise a graph that
            reports only those formats, and shares its features with this one.
        """
        if formats is None:
            return self._graph.formats()
        other = self._shallow_copy()
        other._graph = self._graph.formats(formats)
        return other

    def create_formats_(self) -> None:
        """Build the sparse formats now, so that forked workers share them."""
        self._graph.create_formats_()

    def materialize_data(self) -> Self:
        """Return this graph, after gathering and moving each feature that awaits its first read."""
        for frame in self._node_frames + self._edge_frames:
            for column in frame._columns.values():
                column.read()
        return self

    def pin_memory_(self) -> Self:
        """Return this graph, after moving its features to page-locked memory.

        A GPU copies faster from there. The graph must be on the CPU, and torch needs a GPU to pin a
        tensor.
        """
        pinned = self._graph.pin_memory()
        for frame in self._node_frames + self._edge_frames:
            frame.update({name: value.pin_memory() for name, value in frame.items()})
        self._graph = pinned
        return self

    def unpin_memory_(self) -> Self:
        """Return this graph, after moving its features back from page-locked memory."""
        if self._graph.pinned:
            for frame in self._node_frames + self._edge_frames:
                frame.update({name: value.clone() for name, value in frame.items()})
            self._graph = self._graph.replace()
        return self

    def is_pinned(self) -> bool:
        """Return whether `pin_memory_` is in force."""
        return self._graph.pinned
