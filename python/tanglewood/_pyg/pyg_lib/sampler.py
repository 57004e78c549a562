"""Stands in for `pyg_lib.sampler`. Draws follow torch's seed."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from tanglewood._pyg.sampling import EdgeType, key_of

__all__ = ["hetero_neighbor_sample", "neighbor_sample", "random_walk", "subgraph"]


def neighbor_sample(
    rowptr: Tensor,
    col: Tensor,
    seed: Tensor,
    num_neighbors: list[int],
    node_time: Tensor | None = None,
    edge_time: Tensor | None = None,
    seed_time: Tensor | None = None,
    edge_weight: Tensor | None = None,
    csc: bool = False,
    replace: bool = False,
    directed: bool = True,
    disjoint: bool = False,
    temporal_strategy: str = "uniform",
    return_edge_id: bool = True,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None, list[int], list[int]]:
    """Sample the subgraph within some hops of the seeds. All tensors are on the CPU.

    Args:
        rowptr: The offsets of each node's edges, with shape (nodes + 1,).
        col: The neighbour at the other end of each edge, with shape (edges,).
        seed: The nodes to start from, with shape (seeds,).
        num_neighbors: For each hop, how many edges to draw from each new node, or -1 for all.
        node_time: Integers of shape (nodes,), by which each node's neighbours ascend. Those that
            are later than the seed are never drawn. It needs `disjoint`.
        edge_time: In its place, integers of shape (edges,), by which each node's edges ascend.
        seed_time: Integers of shape (seeds,). By default they are the seeds' `node_time`.
        edge_weight: How likely each edge is to be drawn, with shape (edges,).
        csc: Whether the rows are destinations, so that the first two results change places.
        replace: Whether an edge may be drawn several times.
        directed: Must be True.
        disjoint: Whether each seed gets a subgraph of its own.
        temporal_strategy: "uniform", or "last" to draw among the latest `num_neighbors` edges.
        return_edge_id: Whether to return the edges' positions in `col`.

    Returns:
        (row, col, nodes, edges, nodes by hop, edges by hop). `row` and `col` are positions in
        `nodes`, which starts with the seeds. If `disjoint`, it has shape (n, 2): the position of a
        seed, and a node. The first count of nodes is that of the seeds.
    """
    times = node_time, edge_time, seed_time
    options = csc, replace, directed, disjoint, temporal_strategy, return_edge_id
    return torch.ops.pyg.neighbor_sample(
        rowptr, col, seed, num_neighbors, *times, edge_weight, *options
    )


def hetero_neighbor_sample(
    rowptr_dict: Mapping[EdgeType, Tensor],
    col_dict: Mapping[EdgeType, Tensor],
    seed_dict: Mapping[str, Tensor],
    num_neighbors_dict: Mapping[EdgeType, list[int]],
    node_time_dict: Mapping[str, Tensor] | None = None,
    edge_time_dict: Mapping[EdgeType, Tensor] | None = None,
    seed_time_dict: Mapping[str, Tensor] | None = None,
    edge_weight_dict: Mapping[EdgeType, Tensor] | None = None,
    csc: bool = False,
    replace: bool = False,
    directed: bool = True,
    disjoint: bool = False,
    temporal_strategy: str = "uniform",
    return_edge_id: bool = True,
) -> tuple[Any, ...]:
    """`neighbor_sample`, with a dict by type for each tensor, list of fan-outs and result.

    An edge type is (source type, name, destination type). A type may lack times or weights. Seeds
    are numbered through all types, in the order of `seed_dict`.
    """
    edge_types = list(rowptr_dict)
    node_types = dict.fromkeys([*seed_dict, *(name for ends in edge_types for name in ends[::2])])

    def by_key(values: Mapping[EdgeType, Any] | None) -> Any:
        return None if values is None else {key_of(name): each for name, each in values.items()}

    def by_type(values: Mapping[str, Any] | None) -> Any:
        return None if values is None else {name: values[key_of(name)] for name in edge_types}

    row, col, nodes, edges, node_counts, edge_counts = torch.ops.pyg.hetero_neighbor_sample(
        list(node_types),
        edge_types,
        *(by_key(rowptr_dict), by_key(col_dict), seed_dict, by_key(num_neighbors_dict)),
        *(node_time_dict, by_key(edge_time_dict), seed_time_dict, by_key(edge_weight_dict)),
        *(csc, replace, directed, disjoint, temporal_strategy, return_edge_id),
    )
    return by_type(row), by_type(col), nodes, by_type(edges), node_counts, by_type(edge_counts)


def subgraph(
    rowptr: Tensor, col: Tensor, nodes: Tensor, return_edge_id: bool = True
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Return the subgraph that some nodes induce. All tensors are on the CPU.

    Args:
        rowptr: The offsets of each node's edges, with shape (nodes + 1,).
        col: The neighbour at the other end of each edge, with shape (edges,).
        nodes: The nodes to keep, with shape (n,). They are numbered in this order.
        return_edge_id: Whether to return the edges' positions in `col`.

    Returns:
        Offsets of shape (n + 1,), and the neighbour and the position of each edge that is kept.
    """
    return torch.ops.pyg.subgraph(rowptr, col, nodes, return_edge_id)


def random_walk(
    rowptr: Tensor, col: Tensor, seed: Tensor, walk_length: int, p: float = 1.0, q: float = 1.0
) -> Tensor:
    """Walk along random edges, on any device, with the bias of node2vec.

    Args:
        rowptr: The offsets of each node's edges, with shape (nodes + 1,).
        col: The neighbour at the other end of each edge, with shape (edges,).
        seed: The first node of each walk, with shape (walks,).
        walk_length: The number of steps.
        p: A step back to the previous node has the weight 1 / p.
        q: A step to a node that has no edge to the previous one has the weight 1 / q.

    Returns:
        Nodes of shape (walks, walk_length + 1). At a dead end the node repeats.
    """
    return torch.ops.pyg.random_walk(rowptr, col, seed, walk_length, p, q)
