"""Making graphs, and turning one kind of graph into another."""

from collections.abc import Mapping
from typing import Any

import torch

from tanglewood.graph._compat._missing import not_provided
from tanglewood.graph._graph import build
from tanglewood.graph._graph.foreign import (
    bipartite_from_networkx,
    bipartite_from_scipy,
    from_networkx,
    from_scipy,
    to_networkx,
)
from tanglewood.graph._graph.ids import Device
from tanglewood.graph._graph.retype import block_to_graph, to_heterogeneous, to_homogeneous
from tanglewood.graph._graph.schema import Triple
from tanglewood.graph.heterograph import DGLGraph, make_graph

__all__ = [
    "bipartite_from_networkx",
    "bipartite_from_scipy",
    "block_to_graph",
    "create_block",
    "from_networkx",
    "from_scipy",
    "graph",
    "heterograph",
    "to_heterogeneous",
    "to_homogeneous",
    "to_networkx",
]
__getattr__ = not_provided(__name__)


def graph(
    data: Any,
    *,
    num_nodes: int | None = None,
    idtype: torch.dtype | None = None,
    device: Device | None = None,
    row_sorted: bool = False,
    col_sorted: bool = False,
) -> DGLGraph:
    """A graph with one type of node and of edge. An edge's id is its place in `data`.

    `data` is `(sources, destinations)`, `("csr", (offsets, destinations, edge_ids))` or the same
    with "csc". The order of the edges is found out, so `row_sorted` and `col_sorted` do nothing.

    >>> g = graph(([0, 1, 2], [1, 2, 0]), num_nodes=4)
    """
    return make_graph(build.homogeneous(data, num_nodes, idtype, device))


def heterograph(
    data_dict: Mapping[Triple, Any],
    num_nodes_dict: Mapping[str, int] | None = None,
    idtype: torch.dtype | None = None,
    device: Device | None = None,
) -> DGLGraph:
    """A graph with edges, as `graph` takes them, for each (source type, name, destination type).

    >>> g = heterograph({("user", "plays", "game"): ([0, 1], [0, 0])})
    """
    return make_graph(build.heterogeneous(data_dict, num_nodes_dict, idtype, device))


def create_block(
    data_dict: Any,
    num_src_nodes: int | Mapping[str, int] | None = None,
    num_dst_nodes: int | Mapping[str, int] | None = None,
    idtype: torch.dtype | None = None,
    device: Device | None = None,
    node_count_check: bool = True,
) -> DGLGraph:
    """A block from edges, or from a dict of them by type. Ids are always checked."""
    return make_graph(build.block(data_dict, num_src_nodes, num_dst_nodes, idtype, device))
