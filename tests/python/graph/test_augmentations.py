"""Merging, and the transforms that add, drop or rearrange nodes and edges."""

import pytest
import torch
from graph_support import EDGES, FOLLOWS, PLAYS, contents, graph_of, pairs, small, social

import tanglewood.graph as dgl


@pytest.fixture
def g(device, idtype):
    graph = small(device, idtype)
    yield graph
    assert contents(graph) == contents(small(device, idtype))


def test_merge_appends_edges_and_overwrites_nodes(g):
    first, last = graph_of([(1, 0)], 2, g.device), dgl.graph(([], []), num_nodes=3, device=g.device)
    last.ndata.update({name: torch.full((3,), 9.0, device=g.device) for name in "xy"})
    merged = dgl.merge([first, g, last])
    assert (merged.idtype, pairs(merged)) == (torch.int64, [(1, 0), *EDGES])
    assert merged.edata["w"].tolist() == [10, *g.edata["w"].tolist()]
    assert merged.ndata["x"].tolist() == [9, 9, 9, 4, 5, 6]
    assert merged.ndata["y"].tolist() == [9, 9, 9, 0, 0, 0]
    typed = dgl.merge([social(g.device), social(g.device)])
    assert pairs(typed, PLAYS) == 2 * pairs(social(), PLAYS)
    for graphs, message in (([], "no graphs"), ([g, dgl.reverse(g)], "'w' is missing")):
        with pytest.raises(dgl.DGLError, match=message):
            dgl.merge(graphs)


def test_drop_node_leaves_the_subgraph_of_the_rest(g):
    ring = graph_of([(v, (v + 1) % 400) for v in range(400)], 400, g.device, g.idtype)
    rest = dgl.DropNode(0.25)(ring)
    kept = [int(x) - 1 for x in rest.ndata["x"].tolist()]
    assert 260 < len(kept) < 340
    assert contents(rest) == contents(ring.subgraph(kept, store_ids=False))
    assert [dgl.DropNode(p)(g).num_nodes() for p in (0, 1)] == [6, 0]


def test_add_edge_draws_within_each_relation(g):
    more = dgl.AddEdge(30)(g)
    assert (pairs(more)[:7], more.edata["w"][7:].tolist()) == (EDGES, [0] * 210)
    assert [set(end[7:].tolist()) for end in more.edges()] == [set(range(6))] * 2
    typed = dgl.AddEdge(0.4)(social(g.device, g.idtype))
    assert (typed.num_edges(PLAYS), typed.num_edges(FOLLOWS), typed.num_nodes()) == (5, 2, 8)


def test_node_shuffle_moves_all_features_alike(g):
    many = graph_of(EDGES, 50, g.device, g.idtype)
    many.ndata["y"] = -many.ndata["x"]
    shuffled, ordered = dgl.NodeShuffle()(many), list(range(1, 51))
    x = shuffled.ndata["x"].tolist()
    assert x != sorted(x) == ordered == many.ndata["x"].tolist()
    assert ((-shuffled.ndata["y"]).tolist(), pairs(shuffled)) == (x, EDGES)


def test_edges_become_nodes(g):
    levi = dgl.ToLevi()(g)
    assert pairs(levi, "n2e") == [(u, e) for e, (u, _) in enumerate(EDGES)]
    assert pairs(levi, "e2n") == [(e, v) for e, (_, v) in enumerate(EDGES)]
    assert levi.nodes["node"].data["x"] is g.ndata["x"]
    assert levi.nodes["edge"].data["w"] is g.edata["w"]
    assert contents(dgl.LineGraph(False)(g)) == contents(dgl.line_graph(g, False, shared=True))
    assert contents(dgl.to_simple_graph(g)) == contents(dgl.to_simple(g))


@pytest.mark.parametrize("keep", [False, True])
def test_metapaths_become_relations(device, idtype, keep):
    g = social(device, idtype)
    new = dgl.AddMetaPaths({"hears": [FOLLOWS, "plays"]}, keep)(g)
    assert pairs(new, ("user", "hears", "game")) == [(0, 0), (0, 1), (1, 1)]
    assert sorted(new.etypes) == sorted(["hears", *(g.etypes if keep else [])])
    assert all(new.nodes[t].data["x"] is g.nodes[t].data["x"] for t in g.ntypes)
    new.nodes["user"].data["y"] = torch.ones(3, device=device)
    assert contents(g) == contents(social(device, idtype))
