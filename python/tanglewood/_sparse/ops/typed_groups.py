"""The edges that share a destination and a type, for work that is the same for all of them."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from tanglewood._sparse.cache import IndexCache
from tanglewood._sparse.ops.operands import kernels
from tanglewood._sparse.relation import (
    GraphError,
    Relation,
    distinct_edges,
    from_ends,
    ids_at,
    is_traced,
    reverse,
)


class TypedGroups(NamedTuple):
    edges: Relation
    """The same edges, from their sources to their groups."""
    to_nodes: Relation
    """Edge i leads from group i to its destination."""
    from_nodes: Relation
    """The reverse."""
    types: Tensor
    """Of each group."""


class _Cached(NamedTuple):
    groups: TypedGroups
    by_type: Relation  # from each edge's destination to its type


def _holds(cached: _Cached, types: Tensor) -> bool:
    return cached.by_type.has_ids(cached.by_type.ids("src", types.dtype), types)


_cache: IndexCache[_Cached] = IndexCache(_holds)


def typed_groups(relation: Relation, types: Tensor, num_types: int) -> TypedGroups:
    """In a trace, whose sizes cannot depend on values, each edge is a group of its own."""
    if not isinstance(types, Tensor) or types.shape != (relation.num_edges,):
        given = tuple(types.shape) if isinstance(types, Tensor) else type(types).__name__
        raise GraphError(f"expected a type for each of {relation.num_edges} edges, not {given}")
    if is_traced(relation, types):
        own = torch.arange(relation.num_edges, dtype=torch.int32, device=types.device)
        return _grouped(relation, own, ids_at(relation, "dst", torch.int32), types)
    key = num_types, id(relation)  # the entry goes with the relation, before its id is free

    def make() -> _Cached:
        kernels.TypedEdges(None, types, num_types)  # whose error names a type that is not valid
        by_type = Relation(relation.ids("dst", torch.int32), types, relation.num_dst, num_types)
        pairs, merging = distinct_edges(by_type)
        with torch.inference_mode(False):
            ends = merging.ids("dst", torch.int32), pairs.ids("src", torch.int32)
            return _Cached(_grouped(relation, *ends, pairs.ids("dst", torch.int32)), by_type)

    return (_cache.find((types,), key) or _cache.add((types,), key, make, relation)).groups


def _grouped(relation: Relation, groups: Tensor, nodes: Tensor, types: Tensor) -> TypedGroups:
    count = nodes.shape[0]
    own = torch.arange(count, dtype=torch.int32, device=types.device)
    to_nodes = from_ends(own, nodes, count, relation.num_dst)
    return TypedGroups(
        from_ends(ids_at(relation, "src", torch.int32), groups, relation.num_src, count),
        to_nodes,
        reverse(to_nodes),
        types,
    )
