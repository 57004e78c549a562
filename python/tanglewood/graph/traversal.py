"""Nodes or edges in the order of a search, a tensor for each step. These work on the host."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import Any

from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.relation import edges_at
from tanglewood._sparse.transfer import read, uploaded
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
_FORWARD, _BACK, _NONTREE = range(3)


def bfs_nodes_generator(graph: DGLGraph, source: Ids, reverse: bool = False) -> Steps:
    """Return a tuple with the ids of the nodes at each distance from the sources, from 0 on.

    Args:
        graph: A homogeneous graph.
        source: The id of the node to start from, or several.
        reverse: Whether to follow the edges backwards.
    """
    return _tensors(graph, _breadth_first(graph, source, reverse)[0])


def bfs_edges_generator(graph: DGLGraph, source: Ids, reverse: bool = False) -> Steps:
    """Return a tuple with the ids of the edges that first reach each distance, from 1 on.

    Args:
        graph: A homogeneous graph.
        source: The id of the node to start from, or several.
        reverse: Whether to follow the edges backwards.
    """
    return _tensors(graph, _breadth_first(graph, source, reverse)[1])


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
    onward = _Onward(graph, reverse, visits_all=True)
    waiting = read(graph.out_degrees() if reverse else graph.in_degrees())
    levels = [[node for node, count in enumerate(waiting) if not count]]
    while levels[-1]:
        levels.append([])
        for node in levels[-2]:
            for other, _ in onward[node]:
                waiting[other] -= 1
                if not waiting[other]:
                    levels[-1].append(other)
    if any(waiting):
        raise DGLError("the graph has a cycle, so it has no topological order")
    return _tensors(graph, levels[:-1])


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
    onward = _Onward(graph, reverse)
    wanted = True, has_reverse_edge, has_nontree_edge
    searches = [
        [visit for visit in _depth_first(onward, start) if wanted[visit[1]]]
        for start in read(graph._node_ids(source, 0))
    ]
    steps = [[visit for visit in step if visit] for step in zip_longest(*searches)]
    edges, labels = (_tensors(graph, [[v[k] for v in step] for step in steps]) for k in (0, 1))
    return (edges, labels) if return_labels else edges


class _Onward(dict[int, list[tuple[int, int]]]):
    """For each node, the nodes that it leads to and the edges that do.

    A search may stay within a small part of the graph. So nodes are fetched one by one, until that
    has cost about as much as fetching them all. Each waits for a GPU, so there it is a few at most.
    """

    def __init__(self, graph: DGLGraph, reverse: bool, visits_all: bool = False) -> None:
        if not graph.is_homogeneous:
            raise GraphAssertionError("a search needs a graph with one type of node and of edge")
        self._graph = graph._graph
        self._relation = graph._relation().reversed() if reverse else graph._relation()
        self._singles = 0 if visits_all else (graph.num_nodes() + graph.num_edges()) // 1024
        if graph.device.type != "cpu":
            self._singles = min(self._singles, 32)

    def __missing__(self, node: int) -> list[tuple[int, int]]:
        if len(self) < self._singles:
            found, ids = edges_at(self._relation, "src", uploaded([node], self._graph.id_prototype))
            self[node] = list(zip(read(found.ids("dst", ids.dtype)), read(ids)))
        else:
            offsets, nodes, edges = _core.graph.adjacency_lists(self._relation, "src")
            rows = (list(zip(nodes[a:b], edges[a:b])) for a, b in pairwise(offsets))
            self.update(enumerate(rows))
        return self[node]


def _breadth_first(graph: DGLGraph, source: Ids, reverse: bool) -> tuple[Any, Any]:
    onward = _Onward(graph, reverse)
    levels: list[list[int]] = [read(graph._node_ids(source, 0))]
    edges: list[list[int]] = []
    seen = set(levels[0])
    while levels[-1]:
        first_edges: dict[int, int] = {}
        for node in levels[-1]:
            for other, edge in onward[node]:
                if other not in seen:
                    first_edges.setdefault(other, edge)
        seen.update(first_edges)
        levels.append(list(first_edges))
        edges.append(list(first_edges.values()))
    return levels[:-1], edges[:-1]


def _depth_first(onward: _Onward, start: int) -> Iterator[tuple[int, int]]:
    seen, path = {start}, [(-1, iter(onward[start]))]
    while path:
        node, edge = next(path[-1][1], (None, -1))
        if node is None:
            if (entry := path.pop()[0]) >= 0:
                yield entry, _BACK
        elif node in seen:
            yield edge, _NONTREE
        else:
            seen.add(node)
            path.append((edge, iter(onward[node])))
            yield edge, _FORWARD


def _tensors(graph: DGLGraph, steps: Sequence[Sequence[int]]) -> Steps:
    flat = uploaded([item for step in steps for item in step], graph._graph.id_prototype)
    return tuple(flat.split([len(step) for step in steps])) if steps else ()
