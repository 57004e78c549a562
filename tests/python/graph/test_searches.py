from collections import deque

import pytest
import torch
from graph_support import graph_of, lists, random_edges, social

import tanglewood
import tanglewood.graph as dgl

# A path, which one group follows; then a hub and a level that are each too wide for one.
WIDE = [(0, 1), (1, 2), *((2, 3 + i) for i in range(9000))]
WIDE += [(3 + i, 9003 + i % 7) for i in range(9000)]


def onward(edges):
    rows = {}
    for edge, (u, v) in enumerate(edges):
        rows.setdefault(u, []).append((v, edge))
    return rows


def breadth_first(edges, sources):
    """For each node, the edges of the path that finds it."""
    rows, paths, queue = onward(edges), {source: [] for source in sources}, deque(sources)
    while queue:
        for v, edge in rows.get(u := queue.popleft(), ()):
            if v not in paths:
                paths[v] = [*paths[u], edge]
                queue.append(v)
    return paths


def by_length(paths, pick):
    levels = {}
    for node, path in paths.items():
        if path:
            levels.setdefault(len(path), []).append(pick(node, path))
    return list(levels.values())


@pytest.mark.everywhere
@pytest.mark.parametrize(
    ("edges", "sources"),
    [(random_edges(400, 1500), [7, 3, 7]), (WIDE, [0])],
    ids=["random", "wide"],
)
def test_breadth_first_has_the_order_of_a_queue(device, edges, sources):
    g, paths = dgl.graph(edges, device=device), breadth_first(edges, sources)
    assert lists(dgl.bfs_nodes_generator(g, sources)) == [
        sources,
        *by_length(paths, lambda v, _: v),
    ]
    assert lists(dgl.bfs_edges_generator(g, sources)) == by_length(paths, lambda _, path: path[-1])


@pytest.mark.everywhere
def test_a_node_follows_the_last_of_its_in_edges(device):
    levels = lists(dgl.topological_nodes_generator(dgl.graph([*WIDE, (0, 9005)], device=device)))
    last = [9003 + i % 7 for i in range(8993, 9000)]
    assert levels == [[0], [1], [2], list(range(3, 9003)), last]
    with pytest.raises(dgl.DGLError, match="cycle"):
        dgl.topological_nodes_generator(dgl.graph([(0, 1), (1, 2), (2, 1)], device=device))


@pytest.mark.everywhere
def test_a_deep_search_does_not_wait_at_each_level(device):
    def waits():
        return sum(counts["waits"] for counts in tanglewood.counters().values())

    g = dgl.graph([(v, v + 1) for v in range(1100)], device=device)
    before = waits()
    assert len(dgl.bfs_nodes_generator(g, 0)) == len(dgl.dfs_edges_generator(g, 0)) + 1 == 1101
    assert waits() - before < 40


def test_no_sources_give_no_steps(device):
    g = dgl.graph([(0, 1)], device=device)
    for search in dgl.bfs_nodes_generator, dgl.bfs_edges_generator, dgl.dfs_edges_generator:
        assert search(g, []) == ()
    assert dgl.topological_nodes_generator(dgl.graph([], device=device)) == ()


@pytest.mark.everywhere
def test_shortest_paths(device, idtype):
    edges = random_edges(30, 55)
    g, found = graph_of(edges, 30, device, idtype), [breadth_first(edges, [v]) for v in range(30)]
    longest = max(len(path) for paths in found for path in paths.values())
    distances, paths = dgl.shortest_dist(g, return_paths=True)
    assert distances.dtype == paths.dtype == torch.int64
    assert distances.tolist() == [[len(p[v]) if v in p else -1 for v in range(30)] for p in found]
    assert paths.tolist() == [
        [[*p.get(v, ()), *[-1] * longest][:longest] for v in range(30)] for p in found
    ]
    assert dgl.shortest_dist(g, 4).tolist() == distances[4].tolist()


def test_shortest_paths_of_odd_graphs(device):
    assert dgl.shortest_dist(dgl.graph([], device=device)).shape == (0, 0)
    distances, paths = dgl.shortest_dist(dgl.graph([], num_nodes=2, device=device), None, True)
    assert (distances.tolist(), paths.shape) == ([[0, -1], [-1, 0]], (2, 2, 0))
    with pytest.raises(dgl.DGLError, match="5"):
        dgl.shortest_dist(dgl.graph([(0, 1)], device=device), 5)
    with pytest.raises(dgl.DGLError, match="one type"):
        dgl.shortest_dist(social(device))


def test_double_radius_labels(device, idtype):
    # 2 joins both ends, 3 and 4 make a longer way round, and 5 is reached through 1 alone.
    g = graph_of(
        [(0, 1), (2, 0), (2, 1), (0, 3), (4, 3), (4, 1), (1, 5), (6, 2)], 8, device, idtype
    )
    assert dgl.double_radius_node_labeling(g, 1, 0).tolist() == [1, 1, 2, 3, 3, 0, 5, 0]
