"""A graph in host memory as a GPU sees it, so that it can be sampled there however large it is."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.host_memory import mapped, reads_host_memory, spare_bytes
from tanglewood._sparse.transfer import moved
from tanglewood.graph._graph.row_cache import CachedColumn, RowCache
from tanglewood.graph._graph.structure import Structure, id_prototype
from tanglewood.graph.base import DGLError
from tanglewood.graph.frame import Frame, _Column
from tanglewood.graph.heterograph import DGLGraph, make_graph

_SMALL = 1 << 20  # bytes; less is not worth locking, and may share its pages with other data
_BYTES_TO_SORT_AN_EDGE = 40

# Loaders of one graph share what it has on a GPU. An entry holds the object whose id is its key.
_caches: WeakValueDictionary[tuple[int, torch.device], RowCache] = WeakValueDictionary()
_edges: WeakValueDictionary[tuple[int, torch.device, str | None], _Edges] = WeakValueDictionary()


class _Edges:
    """Copied if there is ample room, and otherwise indexed on the host and read from there."""

    def __init__(self, structure: Structure, device: torch.device, end: str | None) -> None:
        self.on_host = structure
        count = sum(relation.num_edges for relation in structure.relations)
        if reads_host_memory(device) and 2 * _BYTES_TO_SORT_AN_EDGE * count > spare_bytes(device):
            for relation in structure.relations:
                for each in [end] if end else ["src", "dst"]:
                    relation.build_adjacency(each)
            place = partial(_placed, device)
            relations = [_core.graph.placed(one, device, place) for one in structure.relations]
        else:
            relations = [_core.graph.moved(each, device) for each in structure.relations]
        prototype = id_prototype(structure.id_prototype.dtype, device)
        self.there = structure.replace(relations=relations, prototype=prototype)


def _placed(device: torch.device, array: Any, is_offsets: bool) -> Tensor:
    ids = torch.from_numpy(array)
    view = None if is_offsets or ids.nbytes < _SMALL else mapped(ids, device)
    return moved(ids, device) if view is None else view


class GraphView:
    """Keeps a graph's memory locked from one use to the next.

    Only with epochs are rows cached: the start of one is when writes that torch missed are found.
    """

    def __init__(self, device: torch.device, has_epochs: bool) -> None:
        self._device, self._has_epochs = device, has_epochs
        self._held: list[Any] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return GraphView, (self._device, self._has_epochs)

    def of(
        self, g: DGLGraph, end: str | None, cache_rows: Mapping[str, Any] | None = None
    ) -> DGLGraph:
        """`g` as it is now, for sampling at `end` or at both. `cache_rows` is a `gpu_cache`."""
        key = id(g._graph), self._device, end
        edges = _edges.get(key) or _edges.setdefault(key, _Edges(g._graph, self._device, end))
        nodes, links = cache_sizes(g, cache_rows)
        frames = [
            self._frame(*pair) for pair in zip(g._node_frames + g._edge_frames, nodes + links)
        ]
        self._held = [edges, *(frame.clone() for frame in frames)]
        return make_graph(edges.there, frames[: len(nodes)], frames[len(nodes) :])

    def _frame(self, frame: Frame, cache_rows: Mapping[str, int]) -> Frame:
        there = frame.to(self._device)
        for name in frame if reads_host_memory(self._device) else ():
            if (column := self._column(frame[name], cache_rows.get(name))) is not None:
                there._columns[name] = column
        return there

    def _column(self, feature: Tensor, cache_rows: int | None) -> _Column | None:
        """None for a feature whose rows the host must gather."""
        if feature.requires_grad or feature.layout != torch.strided or feature.nbytes < _SMALL:
            return None
        if not (self._has_epochs and RowCache.serves(feature)):
            return None if (view := mapped(feature, self._device)) is None else _Column(view)
        key = id(feature), self._device
        cache = _caches.get(key)
        if cache is None or cache.view.data_ptr() != feature.data_ptr():
            if (view := mapped(feature, self._device)) is None:
                return None
            cache = _caches[key] = RowCache(feature, view, partial(_room, self._device))
        if cache_rows is not None:
            cache.capacity = cache_rows
        cache.forget()  # torch does not count a write through NumPy
        return CachedColumn(cache)


def _room(device: torch.device) -> int:
    return spare_bytes(device) // 2


def cache_sizes(
    g: DGLGraph, given: Mapping[str, Any] | None
) -> tuple[list[dict[str, int]], list[dict[str, int]]]:
    """For each node type and each relation, the rows to cache by feature, from a `gpu_cache`."""
    given = given or {}
    if unknown := given.keys() - {"node", "edge"}:
        raise DGLError(f"gpu_cache has the keys 'node' and 'edge', not {sorted(unknown)}")
    sizes: dict[str, list[dict[str, int]]] = {}
    for kind, frames in ("node", g._node_frames), ("edge", g._edge_frames):
        sizes[kind] = [{} for _ in frames]
        find_type = g.get_ntype_id if kind == "node" else g.get_etype_id
        for name, rows in given.get(kind, {}).items():
            holders = [i for i, frame in enumerate(frames) if name in frame]
            if not holders:
                raise DGLError(f"gpu_cache names the {kind} feature {name!r}, which is not there")
            if isinstance(rows, Mapping):
                counts = {find_type(key): count for key, count in rows.items()}
            else:
                counts = dict.fromkeys(holders, rows)
            for i, count in counts.items():
                sizes[kind][i][name] = max(0, int(count))
    return sizes["node"], sizes["edge"]


def beside(g: DGLGraph, ids: Any, end: str) -> DGLGraph:
    """`g`; but a pinned graph as the GPU sees it that has `ids`, which may be a dict by type."""
    first = next(iter(ids.values()), None) if isinstance(ids, Mapping) else ids
    if not (g._graph.pinned and isinstance(first, Tensor) and not first.is_cpu):
        return g
    # The view is cached on the structure, so it must not refer back to that.
    view, unpinned = g._graph.cached(
        ("view", first.device, end), lambda: (GraphView(first.device, False), g._graph.replace())
    )
    return view.of(make_graph(unpinned, g._node_frames, g._edge_frames), end)
