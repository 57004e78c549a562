"""Nodes or edges in the order of a search, a tensor for each step."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.relation import Relation
from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph._graph.ids import Ids
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph

__all__ = [
    "bfs_edges_generator",
    "bfs_nodes_generator",
    "dfs_edges_generator",
    "dfs_labeled_edges_generator",
    "topological_nodes_generator",
]

Steps = tuple[Tensor, ...]


def bfs_nodes_generator(graph: DGLGraph, source: Ids, reverse: bool = False) -> Steps:
    """Return a tuple with the ids of the nodes at each distance from the sources, from 0 on.

    Args:
        graph: A homogeneous graph.
        source: The id of the node to start from, or several.
        reverse: Whether to follow the edges backwards.
    """
    relation, first = _followed(graph, reverse), graph._node_ids(source, 0).clone()
    nodes, _, sizes = _core.graph.search_breadth_first(relation, first)
    return (first, *_steps(nodes, sizes)) if len(first) else ()


def bfs_edges_generator(graph: DGLGraph, source: Ids, reverse: bool = False) -> Steps:
    """Return a tuple with the ids of the edges that first reach each distance, from 1 on.

    Args:
        graph: A homogeneous graph.
        source: The id of the node to start from, or several.
        reverse: Whether to follow the edges backwards.
    """
    relation, first = _followed(graph, reverse), graph._node_ids(source, 0)
    return _steps(*_core.graph.search_breadth_first(relation, first)[1:])


def topological_nodes_generator(graph: DGLGraph, reverse: bool = False) -> Steps:
    """Sort the nodes into levels, so that every edge leads to a later level.

    Args:
        graph: A homogeneous graph.
        reverse: Whether to follow the edges backwards.

    Returns:
        A tuple with the node ids of each level. The first holds the nodes without in-edges.

    Raises:
        DGLError: The graph has a cycle.
    """
    relation = _followed(graph, reverse)
    nodes, sizes = _core.graph.topological_order(relation, graph.idtype)
    if len(nodes) < relation.num_dst:
        raise DGLError("the graph has a cycle, so it has no topological order")
    return _steps(nodes, sizes)


def dfs_edges_generator(graph: DGLGraph, source: Ids, reverse: bool = False) -> Steps:
    """Search depth first from each source, independently and in step.

    Args:
        graph: A homogeneous graph.
        source: The id of the node to start from, or several.
        reverse: Whether to follow the edges backwards.

    Returns:
        A tuple with the edge ids of each step: the next tree edge of each search that goes on.
    """
    steps: Steps = dfs_labeled_edges_generator(graph, source, reverse, return_labels=False)
    return steps


def dfs_labeled_edges_generator(
    graph: DGLGraph,
    source: Ids,
    reverse: bool = False,
    has_reverse_edge: bool = False,
    has_nontree_edge: bool = False,
    return_labels: bool = True,
) -> Any:
    """Search as `dfs_edges_generator` does, and tell what kind of step each edge is.

    Args:
        graph: A homogeneous graph.
        source: The id of the node to start from, or several.
        reverse: Whether to follow the edges backwards.
        has_reverse_edge: Whether to list each edge of the search tree again on the way back.
        has_nontree_edge: Whether to list the edges that lead to a node already seen.
        return_labels: Whether to return the labels too.

    Returns:
        A tuple with the edge ids of each step; with `return_labels`, a pair of that and a like
        tuple of labels: 0 going down, 1 coming back, and 2 for an edge to a node already seen.
    """
    kinds = bool(has_reverse_edge), bool(has_nontree_edge)
    relation, first = _followed(graph, reverse), graph._node_ids(source, 0)
    edges, labels, sizes = _core.graph.search_depth_first(relation, first, *kinds)
    return (_steps(edges, sizes), _steps(labels, sizes)) if return_labels else _steps(edges, sizes)


def _followed(graph: DGLGraph, reverse: bool) -> Relation:
    if not graph.is_homogeneous:
        raise GraphAssertionError("a search needs a graph with one type of node and of edge")
    return graph._relation().reversed() if reverse else graph._relation()


def _steps(ids: Tensor, sizes: list[int]) -> Steps:
    return ids.split_with_sizes(sizes) if sizes else ()
