"""Sampling from point clouds, and coarsening of graphs."""

import operator

import torch
from torch import Tensor

from tanglewood._sparse.ops.operands import kernels
from tanglewood._sparse.points import Members, coordinates
from tanglewood.graph import random
from tanglewood.graph._compat._missing import not_provided
from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph._graph.ids import distinct
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph

__all__ = ["farthest_point_sampler", "neighbor_matching"]


def farthest_point_sampler(pos: Tensor, npoints: int, start_idx: int | None = None) -> Tensor:
    """Sample points from each set, each the farthest from those before it.

    Args:
        pos: Sets of points, with shape (sets, points, dimensions).
        npoints: How many to take from each.
        start_idx: The first of each set's samples. By default it is random, and follows `seed`.

    Returns:
        Positions within each set, as int64 of shape (sets, npoints), in order of choice.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> dgl.geometry.farthest_point_sampler(torch.tensor([[[0.0], [1], [4], [9]]]), 3, 0)
        tensor([[0, 3, 2]])
    """
    if pos.dim() != 3:
        raise DGLError(f"expected the shape (sets, points, dimensions), not {tuple(pos.shape)}")
    (sets, points, _), count = pos.shape, operator.index(npoints)
    start, seed = (None, random._draw()) if start_idx is None else (operator.index(start_idx), 0)
    members = Members.of_sizes([points] * sets)
    ids = kernels.sample_farthest(
        coordinates(pos).flatten(0, 1), members, [count] * sets, start, seed
    )
    return ids.view(sets, count) - points * torch.arange(sets, device=pos.device).unsqueeze(1)


def neighbor_matching(
    graph: DGLGraph, e_weights: Tensor | None = None, relabel_idx: bool = True
) -> Tensor:
    """Pair neighbours, as Graclus and METIS do to coarsen a graph. The pairs follow `seed`.

    In a random order, each free node takes its heaviest free neighbour, until none has one.

    Args:
        graph: A homogeneous graph in which each edge has a reverse. Loops are ignored.
        e_weights: A weight for each edge, with shape (edges,). An edge of negative weight pairs
            nothing. By default all are equal.
        relabel_idx: Whether the clusters are numbered from 0 without gaps, as int64. Otherwise each
            has the lower id of its nodes, in the graph's `idtype`.

    Returns:
        The cluster of each node, with shape (nodes,). A cluster holds one node or two.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> dgl.geometry.neighbor_matching(dgl.graph(([0, 1, 2, 3], [3, 2, 1, 0])))
        tensor([0, 1, 1, 0])
    """
    if not graph.is_homogeneous:
        raise GraphAssertionError("matching needs a graph with one type of node and edge")
    offsets, neighbors, edges = graph._relation().adjacency("src", graph.idtype)
    weights = None
    if e_weights is not None:
        if e_weights.numel() != len(edges) or e_weights.device != graph.device:
            raise DGLError(
                f"e_weights needs {len(edges)} numbers on {graph.device}, "
                f"not shape {tuple(e_weights.shape)} on {e_weights.device}"
            )
        weights = coordinates(e_weights).flatten().index_select(0, edges)
    clusters = kernels.match_greedily(offsets, neighbors, weights, random._draw())
    return distinct(clusters)[1].long() if relabel_idx else clusters.to(graph.idtype)


__getattr__ = not_provided(__name__)
