"""Searches, and message passing in their order."""

import pytest
from graph_support import graph_of, lists

import tanglewood.graph as dgl
from tanglewood.graph import function as fn

STEP = fn.copy_u("x", "m"), fn.sum("m", "in")
TREE = [(0, 1), (1, 2), (0, 3)]


def add(nodes):
    return {"x": nodes.data["x"] + nodes.data["in"]}


@pytest.mark.parametrize(
    "run",
    [
        lambda g: g.prop_nodes([[1, 3], [2]], *STEP, add),
        lambda g: g.prop_edges([[0], [1, 2]], *STEP, add),
        lambda g: dgl.prop_nodes(g, [[1], [2, 3]], *STEP, apply_node_func=add),
        lambda g: dgl.prop_edges(g, [[0, 2], [1]], *STEP, apply_node_func=add),
        lambda g: dgl.prop_nodes_bfs(g, 0, *STEP, apply_node_func=add),
        lambda g: dgl.prop_edges_dfs(g, 0, *STEP, apply_node_func=add),
    ],
    ids=["g.prop_nodes", "g.prop_edges", "prop_nodes", "prop_edges", "bfs", "dfs"],
)
def test_each_step_sees_the_last_ones_results(device, run):
    g = graph_of(TREE, 4, device)
    run(g)
    assert g.ndata["x"].tolist() == [1, 1 + 2, 1 + 2 + 3, 1 + 4]


def test_a_depth_first_search_labels_its_edges(device):
    g = graph_of([*TREE, (2, 0)], 4, device)
    edges, labels = dgl.dfs_labeled_edges_generator(g, 0, False, True, True)
    assert lists(edges) == [[0], [1], [3], [1], [0], [2], [2]]
    assert lists(labels) == [[0], [0], [2], [1], [1], [0], [1]]


def test_the_nodes_within_some_steps(device):
    g = graph_of([*TREE, (2, 4)], 5, device)
    part, seeds = dgl.khop_out_subgraph(g, [1], 1)
    assert lists([part.ndata[dgl.NID], part.edata[dgl.EID], seeds]) == [[1, 2], [1], [0]]
    whole = g.khop_out_subgraph(0, 2, relabel_nodes=False)
    assert (whole.num_nodes(), sorted(whole.edata[dgl.EID].tolist())) == (5, [0, 1, 2])
