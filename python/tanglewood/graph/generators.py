"""Random graphs."""

from __future__ import annotations

import torch
from torch import Tensor

from tanglewood.graph import random
from tanglewood.graph._build import graph, heterograph
from tanglewood.graph._ids import MOST_IDS, Device, count_up
from tanglewood.graph._structure import id_model, node_count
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
    keys = count_up(pairs, model) if 2 * count > pairs else model
    while len(keys) < count:
        draws = 2 * (count - len(keys))
        drawn = random._integers(draws, rows, model) * columns
        keys = torch.cat([keys, drawn + random._integers(draws, columns, model)]).unique()
    keys = keys[random._integers(len(keys), 2**31 - 1, model).argsort(stable=True)[:count]]
    return keys // max(columns, 1), keys % max(columns, 1)
