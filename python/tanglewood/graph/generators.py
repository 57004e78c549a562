"""Random graphs."""

from __future__ import annotations

import torch
from torch import Tensor

from tanglewood.graph import random
from tanglewood.graph._bridge import Relation
from tanglewood.graph._build import graph, heterograph
from tanglewood.graph._ids import MOST_IDS, Device, count_up
from tanglewood.graph._structure import distinct_edges, ends_of, id_model, node_count
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph

__all__ = ["rand_bipartite", "rand_graph"]


def rand_graph(
    num_nodes: int, num_edges: int, idtype: torch.dtype = torch.int64, device: Device = "cpu"
) -> DGLGraph:
    """A graph whose edges are a uniform choice of distinct pairs of nodes."""
    ends = _distinct_pairs(num_nodes, num_nodes, num_edges, id_model(torch.int64, device))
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
    """`rand_graph` between two types of node."""
    ends = _distinct_pairs(num_src_nodes, num_dst_nodes, num_edges, id_model(torch.int64, device))
    counts = {utype: num_src_nodes, vtype: num_dst_nodes}
    return heterograph({(utype, etype, vtype): ends}, counts, idtype)


def _distinct_pairs(rows: int, columns: int, count: int, model: Tensor) -> tuple[Tensor, Tensor]:
    pairs = node_count(rows) * node_count(columns)
    if count > MOST_IDS:
        raise DGLError(f"a relation can have {MOST_IDS} edges, not {count}")
    if not 0 <= count <= pairs:
        raise DGLError(f"cannot choose {count} edges among {pairs} pairs of nodes")
    src = dst = model
    if 2 * count > pairs:
        src = count_up(rows, model).repeat_interleave(columns)
        dst = count_up(columns, model).repeat(rows)
    while len(src) < count:
        draws = 2 * (count - len(src))
        src = torch.cat([src, random._integers(draws, rows, model)])
        dst = torch.cat([dst, random._integers(draws, columns, model)])
        src, dst = ends_of(distinct_edges(Relation(src, dst, rows, columns))[0], model)
    chosen = random._permutation(len(src), model)[:count]
    return src[chosen], dst[chosen]
