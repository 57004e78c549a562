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
    """Make a graph with one type of node and one of edge.

    Args:
        data: `(sources, destinations)`, each of shape (edges,); a list of pairs; a SciPy matrix;
            `("csr", (offsets, destinations, edge_ids))`; or the same with "csc" and sources. An
            edge's id is its position, unless `edge_ids` is not empty.
        num_nodes: By default, one more than the largest id.
        idtype: `torch.int32` or `torch.int64`. By default that of the tensors given, or else int64.
        device: Where the graph is to live. By default where the ids are.
        row_sorted: Ignored: the order of the edges is detected.
        col_sorted: Ignored likewise.

    Returns:
        The graph, without features.

    Raises:
        DGLError: An id is negative, or not below `num_nodes`.

    Example:
        >>> import tanglewood.graph as dgl
        >>> g = dgl.graph(([0, 1, 2], [1, 2, 0]), num_nodes=4)
        >>> g.num_nodes(), g.num_edges()
        (4, 3)
    """
    return make_graph(build.homogeneous(data, num_nodes, idtype, device))


def heterograph(
    data_dict: Mapping[Triple, Any],
    num_nodes_dict: Mapping[str, int] | None = None,
    idtype: torch.dtype | None = None,
    device: Device | None = None,
) -> DGLGraph:
    """Make a graph with several types of node or edge.

    Args:
        data_dict: For each (source type, name, destination type), edges as `graph` takes them.
        num_nodes_dict: The number of nodes of each type; by default one more than its largest id.
        idtype: `torch.int32` or `torch.int64`. By default that of the tensors given, or else int64.
        device: Where the graph is to live. By default where the ids are.

    Returns:
        The graph, with its node types and relations in sorted order.

    Example:
        >>> import tanglewood.graph as dgl
        >>> g = dgl.heterograph({("user", "plays", "game"): ([0, 1], [0, 0])})
        >>> g.ntypes, g.num_nodes("user")
        (['game', 'user'], 2)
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
    """Make a block, whose sources and destinations are numbered apart.

    Args:
        data_dict: Edges as `graph` takes them, or a dict of those as `heterograph` does.
        num_src_nodes: The number of sources, or a dict by type; by default as the ids require.
        num_dst_nodes: The same for the destinations.
        idtype: `torch.int32` or `torch.int64`. By default that of the tensors given, or else int64.
        device: Where the graph is to live. By default where the ids are.
        node_count_check: Ignored: ids are always checked.

    Returns:
        A `DGLBlock`.

    Example:
        >>> import tanglewood.graph as dgl
        >>> dgl.create_block(([0, 1, 2], [0, 0, 1]))
        Block(num_src_nodes=3, num_dst_nodes=2, num_edges=3)
    """
    return make_graph(build.block(data_dict, num_src_nodes, num_dst_nodes, idtype, device))
