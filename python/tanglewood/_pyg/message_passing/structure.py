"""Finds the sorted graph of some index tensors, or sorts them once that pays.

A call that saves less than a sort costs is left to PyG, and what it would have saved is counted.
When the sum reaches that cost, the graph is sorted. It is kept for as long as the tensors live.
"""

from __future__ import annotations

import warnings
import weakref
from collections import deque
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from tanglewood import DeviceUnavailable, _core
from tanglewood._pyg.message_passing.checks import is_checkpointed, is_large_index
from tanglewood._pyg.message_passing.costs import costs_for, exceeds
from tanglewood._sparse.cache import IndexCache
from tanglewood._sparse.library import NO_STRUCTURE, Operator
from tanglewood._sparse.relation import GraphError, Relation, TracedRelation, findable_ends
from tanglewood._sparse.transfer import read

# A model's layers add loops in few ways, but a tensor that is refilled could add graphs for ever.
_MOST_RELATIVES = 4

_Sizes = tuple[int | None, int | None]
"""The numbers of sources and destinations. None is one more than the greatest id."""


class _Graph:
    def __init__(self, src: Tensor, dst: Tensor, sizes: _Sizes) -> None:
        self.relation = Relation(src, dst, *sizes)
        self.sizes = sizes

    @cached_property
    def with_loops(self) -> Relation:
        """The edges that are no loops, and then a loop for each node that both ends have."""
        old = self.relation
        src, dst = old.ids("src", torch.int32), old.ids("dst", torch.int32)
        kept = _core.graph.where_set((src != dst).to(torch.int32), torch.int32)
        loops = torch.arange(min(old.num_src, old.num_dst), dtype=torch.int32, device=old.device)
        src = torch.cat([src.index_select(0, kept), loops])
        dst = torch.cat([dst.index_select(0, kept), loops])
        return Relation(src, dst, old.num_src, old.num_dst)


@dataclass
class _Family:
    """A tensor of edges, and those that PyG makes of it on each call by changing its loops."""

    missed: float = 0.0  # the work left to PyG since the last sort
    graphs: deque[_Graph] = field(default_factory=lambda: deque(maxlen=_MOST_RELATIVES))


_graphs: IndexCache[_Graph] = IndexCache(lambda graph, *ends: graph.relation.has_ids(*ends))
_families: weakref.WeakKeyDictionary[Any, _Family] = weakref.WeakKeyDictionary()
_derived: weakref.WeakSet[Any] = weakref.WeakSet()  # storages
_balanced: weakref.WeakKeyDictionary[Relation, bool] = weakref.WeakKeyDictionary()


def relation_for(
    edge_index: Tensor, flow: str, num_src: int, num_dst: int, work: float, loops: bool = False
) -> Relation | None:
    """The edges, with one loop for each node if `loops`; or None, if PyG should do this work."""
    source = 0 if flow == "source_to_target" else 1
    if is_dynamo_compiling():
        if not pays_at_once(edge_index, work):
            return None
        src, dst = _Ends.call_registered(None, edge_index, source, num_src, num_dst, loops)
        return TracedRelation(src, dst, num_src, num_dst)
    graph = _graph_for(edge_index[source], edge_index[1 - source], (num_src, num_dst), work)
    if graph is None:
        return None
    return graph.with_loops if loops else graph.relation


def groups_for(index: Tensor, count: int | None, work: float) -> Relation | None:
    """A relation with an edge to the group of each item, whose sources mean nothing; or None."""
    # With another number of sources, no plan looks for clusters among them.
    graph = _graph_for(index, index, (None if count is None else count + 1, count), work)
    return None if graph is None else graph.relation


def pays_at_once(index: Tensor, work: float) -> bool:
    return exceeds(work, costs_for(index).of_sorting(index.shape[-1]))


def is_balanced(relation: Relation) -> bool:
    """Whether each node has as many edges out as in, as in an undirected graph."""
    if relation not in _balanced:
        differs = relation.degrees("src", torch.int32) != relation.degrees("dst", torch.int32)
        _balanced[relation] = not read(differs.any())
    return _balanced[relation]


def note_descent(result: Any, edge_index: Any, *args: Any, **kwargs: Any) -> None:
    """`result[0]` was made of `edge_index`, so the next call may well make the same edges."""
    if not is_dynamo_compiling() and is_large_index(edge_index, 2) and type(result[0]) is Tensor:
        storage = result[0].untyped_storage()
        _families[storage] = _family_of(edge_index)
        _derived.add(storage)


def _family_of(index: Tensor) -> _Family:
    return _families.setdefault(index.untyped_storage(), _Family())


def _graph_for(src: Tensor, dst: Tensor, sizes: _Sizes, work: float) -> _Graph | None:
    if work <= costs_for(src).least_work:
        return None
    if not pays_at_once(src, work) and is_checkpointed(src.device):
        return None
    if (found := _find(src, dst, sizes)) is not None:
        return found
    family = _family_of(src)
    family.missed += work
    if not pays_at_once(src, family.missed):
        return None
    family.missed = 0.0
    try:
        return _add(src, dst, sizes)
    except IndexError:
        if src.is_cpu:  # PyG raises its own errors, where on a GPU it would abort or check nothing
            return None
        raise
    except DeviceUnavailable as reason:
        warnings.warn(f"PyG's message passing is not fused: {reason}", stacklevel=2)
        return None


def _find(src: Tensor, dst: Tensor, sizes: _Sizes) -> _Graph | None:
    found = _graphs.find((src, dst), sizes)
    if found is not None or src.untyped_storage() not in _derived:
        return found
    for graph in tuple(_family_of(src).graphs):
        if graph.sizes == sizes and graph.relation.has_ids(src, dst):
            return _kept(graph, src, dst)
    return None


def _add(src: Tensor, dst: Tensor, sizes: _Sizes) -> _Graph:
    try:
        graph = _Graph(src, dst, sizes)
    except GraphError as error:
        reason = f"an index is out of bounds for {sizes[1]} groups" if src is dst else str(error)
        raise IndexError(reason) from None
    if src.untyped_storage() in _derived:
        _family_of(src).graphs.append(graph)
    return _kept(graph, src, dst)


def _kept(graph: _Graph, src: Tensor, dst: Tensor) -> _Graph:
    return _graphs.add((src, dst), graph.sizes, lambda: graph)


class _Ends(Operator):
    """Lets compiled code find the sorted graph, with its loops, from the caller's own tensor."""

    name, layout, extras = "pyg_ends", NO_STRUCTURE, 1
    operands = "Tensor edge_index, int source, SymInt num_src, SymInt num_dst, bool loops"

    @staticmethod
    def run(_: None, edges: Tensor, source: int, num_src: int, num_dst: int, loops: bool) -> Any:
        given = edges[source], edges[1 - source], (num_src, num_dst)
        graph = _find(*given) or _add(*given)
        return findable_ends(graph.with_loops if loops else graph.relation)

    @staticmethod
    def fake(_: None, edges: Tensor, source: int, num_src: int, num_dst: int, loops: bool) -> Any:
        count = torch.library.get_ctx().new_dynamic_size(min=2) if loops else edges.shape[1]
        return edges.new_empty(count, dtype=torch.int32), edges.new_empty(count, dtype=torch.int32)
