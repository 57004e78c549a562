"""Pairs of nodes that no edge joins."""

import torch
from torch import Tensor

from tanglewood._sparse.relation import Relation, distinct_edges, ends_of
from tanglewood.graph import random
from tanglewood.graph._graph.ids import where_true
from tanglewood.graph._graph.schema import EdgeType
from tanglewood.graph.base import DGLError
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
    """Draw pairs of nodes uniformly from those that no edge joins.

    Args:
        g: The graph.
        num_samples: How many to draw. A dense graph may give fewer.
        exclude_self_loops: Whether a node is never paired with itself.
        replace: Whether a pair may occur more than once.
        etype: The edge type, as a name or a (source type, name, destination type) triple. It may be
            left out if there is only one.
        redundancy: The share of extra candidates in each round of draws. By default it follows from
            the graph's density.

    Returns:
        (sources, destinations), each of shape (pairs,).
    """
    relation, prototype = g._relation(etype), g._graph.id_prototype
    src_type, _, dst_type = g.to_canonical_etype(etype)
    rows, columns = relation.num_src, relation.num_dst
    if not rows or not columns:
        return prototype.clone(), prototype.clone()
    num_samples = int(num_samples)
    if num_samples < 0:
        raise DGLError(f"cannot draw {num_samples} pairs")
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
