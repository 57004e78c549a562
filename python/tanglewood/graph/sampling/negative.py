"""Pairs of nodes that no edge joins."""

import torch
from torch import Tensor

from tanglewood._sparse.relation import Relation, distinct_edges, ends_of
from tanglewood.graph import random
from tanglewood.graph._graph.ids import where_true
from tanglewood.graph._graph.schema import EdgeType
from tanglewood.graph.heterograph import DGLGraph, graph_method

_ROUNDS = 3


@graph_method
def global_uniform_negative_sampling(
    g: DGLGraph,
    num_samples: int,
    exclude_self_loops: bool = True,
    replace: bool = False,
    etype: EdgeType = None,
    redundancy: float | None = None,
) -> tuple[Tensor, Tensor]:
    """Sources and destinations, uniform among the absent edges. A dense graph may give fewer."""
    relation, prototype = g._relation(etype), g._graph.id_prototype
    src_type, _, dst_type = g.to_canonical_etype(etype)
    rows, columns = relation.num_src, relation.num_dst
    if not rows or not columns:
        return prototype.clone(), prototype.clone()
    if redundancy is None:
        redundancy = 0.2 + min(relation.num_edges / max(rows * columns - relation.num_edges, 1), 8)
    sources = destinations = prototype
    for _ in range(_ROUNDS):
        draws = int((num_samples - len(sources)) * (1 + redundancy)) + 16
        src, dst = (
            random._integers(draws, rows, prototype),
            random._integers(draws, columns, prototype),
        )
        absent = ~g.has_edges_between(src, dst, etype)
        if exclude_self_loops and src_type == dst_type:
            absent &= src != dst
        kept = where_true(absent, prototype)
        sources, destinations = (
            torch.cat([sources, src[kept]]),
            torch.cat([destinations, dst[kept]]),
        )
        if not replace:
            pairs = distinct_edges(Relation(sources, destinations, rows, columns))[0]
            order = random._permutation(pairs.num_edges, prototype)
            sources, destinations = (ids[order] for ids in ends_of(pairs, prototype))
        if len(sources) >= num_samples:
            break
    return sources[:num_samples], destinations[:num_samples]
