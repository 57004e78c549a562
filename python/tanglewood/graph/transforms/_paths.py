"""Shortest paths, and labels made of their lengths."""

from __future__ import annotations

import operator
from typing import Any

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.relation import Relation
from tanglewood.graph._graph.arguments import square_relation
from tanglewood.graph._graph.ids import arange_like
from tanglewood.graph.heterograph import DGLGraph


def shortest_dist(g: DGLGraph, root: int | None = None, return_paths: bool = False) -> Any:
    """Count the edges on the shortest directed paths from one node, or from every node.

    Args:
        g: A homogeneous graph of N nodes.
        root: The node to start from; by default each in turn.
        return_paths: Whether to return the paths too. Of several that are equally short, it is
            the one that `bfs_edges_generator` finds.

    Returns:
        The int64 distances, with shape (N, N) or given a root (N,), and -1 where no path leads.
        With `return_paths`, a pair of those and each path's edge ids, in one more dimension that
        is as long as the longest path and is padded with -1.

    Example:
        >>> import tanglewood.graph as dgl
        >>> dgl.shortest_dist(dgl.graph(([0, 1, 3], [1, 2, 0])), root=0)
        tensor([ 0,  1,  2, -1])
    """
    relation = square_relation(g, "shortest_dist")
    roots = arange_like(g.num_nodes(), g._graph.id_prototype) if root is None else _nodes(g, root)
    distances, paths = _core.graph.shortest_paths(relation, roots, bool(return_paths))
    if root is not None:
        distances, paths = distances[0], paths[0]
    return (distances, paths) if return_paths else distances


def double_radius_node_labeling(g: DGLGraph, src: int, dst: int) -> Tensor:
    """Label each node by its distances from the two ends of a link (Zhang and Chen, 2018).

        label = 1 + min(a, b) + ⌊d / 2⌋ (⌈d / 2⌉ - 1), where d = a + b

    a and b are the distances from either end along paths that avoid the other, in any direction.

    Args:
        g: A homogeneous graph.
        src: The id of one end.
        dst: The id of the other.

    Returns:
        The int64 labels, of shape (nodes,). The ends get 1, and a node that one of them does not
        reach gets 0.
    """
    square_relation(g, "double_radius_node_labeling")
    ends, count = _nodes(g, src, dst), g.num_nodes()
    u, v = g._graph.ends(0)
    tails, heads = torch.cat([u, v]), torch.cat([v, u])
    # An edge into an end becomes a loop, so neither search passes through the other's start.
    heads = torch.where((heads == ends[0]) | (heads == ends[1]), tails, heads)
    a, b = _core.graph.shortest_paths(Relation(tails, heads, count, count), ends, False)[0]
    half = (a + b).div(2, rounding_mode="floor")
    labels = 1 + torch.where(a < b, a, b) + half * (a + b - half - 1)
    reached: Tensor = labels.masked_fill((a < 0) | (b < 0), 0)
    return reached.masked_fill((a == 0) | (b == 0), 1)


def _nodes(g: DGLGraph, *ids: Any) -> Tensor:
    return g._node_ids([operator.index(node) for node in ids], 0)
