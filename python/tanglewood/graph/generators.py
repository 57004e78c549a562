"""Random graphs."""

from __future__ import annotations

import operator

import torch
from torch import Tensor

from tanglewood._sparse.relation import Relation, distinct_edges, ends_of
from tanglewood.graph import random
from tanglewood.graph._graph.ids import MAX_IDS, Device, arange_like
from tanglewood.graph._graph.structure import id_prototype, node_count
from tanglewood.graph.base import DGLError
from tanglewood.graph.convert import graph, heterograph
from tanglewood.graph.heterograph import DGLGraph

__all__ = ["rand_bipartite", "rand_graph"]


def rand_graph(
    num_nodes: int, num_edges: int, idtype: torch.dtype = torch.int64, device: Device = "cpu"
) -> DGLGraph:
    """Return a graph whose edges are a uniform choice of distinct pairs, loops included.

    The choice follows `seed`.

    Args:
        num_nodes: The number of nodes.
        num_edges: The number of edges, which is at most the number of pairs.
        idtype: `torch.int32` or `torch.int64`.
        device: Where the graph is drawn, and lives.

    Example:
        >>> import tanglewood.graph as dgl
        >>> dgl.rand_graph(100, 300).num_edges()
        300
    """
    ends = _distinct_pairs(num_nodes, num_nodes, num_edges, id_prototype(torch.int64, device))
    return graph(ends, num_nodes=num_nodes, idtype=idtype)


def rand_bipartite(
    utype: str,
    etype: str,
    vtype: str,
    num_src_nodes: int,
    num_dst_nodes: int,
    num_edges: int,
    idtype: torch.dtype = torch.int64,
    device: Device = "cpu",
) -> DGLGraph:
    """Return a graph of two node types, whose edges are a uniform choice of distinct pairs.

    Args:
        utype: The name of the source type.
        etype: The name of the relation.
        vtype: The name of the destination type.
        num_src_nodes: The number of sources.
        num_dst_nodes: The number of destinations.
        num_edges: The number of edges, which is at most the number of pairs.
        idtype: `torch.int32` or `torch.int64`.
        device: Where the graph is drawn, and lives.
    """
    ends = _distinct_pairs(
        num_src_nodes, num_dst_nodes, num_edges, id_prototype(torch.int64, device)
    )
    counts = {utype: num_src_nodes, vtype: num_dst_nodes}
    return heterograph({(utype, etype, vtype): ends}, counts, idtype)


def _distinct_pairs(
    rows: int, columns: int, count: int, prototype: Tensor
) -> tuple[Tensor, Tensor]:
    rows, columns, count = node_count(rows), node_count(columns), operator.index(count)
    pairs = rows * columns
    if count > MAX_IDS:
        raise DGLError(f"a relation can have {MAX_IDS} edges, not {count}")
    if not 0 <= count <= pairs:
        raise DGLError(f"cannot choose {count} edges among {pairs} pairs of nodes")
    src = dst = prototype
    if 2 * count > pairs:
        src = arange_like(rows, prototype).repeat_interleave(columns)
        dst = arange_like(columns, prototype).repeat(rows)
    while len(src) < count:
        draws = 2 * (count - len(src))
        src = torch.cat([src, random._integers(draws, rows, prototype)])
        dst = torch.cat([dst, random._integers(draws, columns, prototype)])
        src, dst = ends_of(distinct_edges(Relation(src, dst, rows, columns))[0], prototype)
    chosen = random._permutation(len(src), prototype)[:count]
    return src[chosen], dst[chosen]
