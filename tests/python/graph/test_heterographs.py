import pytest
import torch
from graph_support import FOLLOWS, MAKES, PLAYS, contents, lists, pairs, social

import tanglewood.graph as dgl
from tanglewood.graph import function as fn


def test_types_are_sorted(device, idtype):
    g = social(device, idtype)
    assert (g.ntypes, g.canonical_etypes) == (["game", "maker", "user"], [MAKES, FOLLOWS, PLAYS])
    assert (g.num_nodes(), g.num_edges(), g.num_edges("plays")) == (8, 8, 4)
    assert g.in_degrees(etype="plays").tolist() == [2, 2, 0]
    assert sorted(g.metagraph().edges()) == [("maker", "game"), ("user", "game"), ("user", "user")]


def test_features_are_dicts_by_type(device):
    g = social(device)
    g.edata["w"] = {"follows": torch.ones(2, device=device)}
    assert lists(g.edata["w"]) == {FOLLOWS: [1, 1]}
    assert lists(g.ndata["x"]) == {"game": [10, 20, 30], "maker": [100, 200], "user": [1, 2, 3]}


def test_one_relation_shares_its_features(device):
    g = social(device)
    g["plays"].update_all(fn.copy_u("x", "m"), fn.sum("m", "y"))
    assert lists(g.ndata["y"]) == {"game": [3, 5, 0]}


def test_a_slice_merges_relations(device):
    merged = social(device)[:, :, "game"]
    assert merged.canonical_etypes == [("maker+user", "makes+plays", "game")]
    assert pairs(merged) == [(0, 0), (1, 1), (2, 0), (3, 0), (3, 1), (4, 1)]
    assert merged.srcdata["x"].tolist() == [100, 200, 1, 2, 3]


@pytest.mark.everywhere
def test_to_one_type_and_back(device, idtype):
    g = social(device, idtype)
    whole = dgl.to_homogeneous(g, ndata=["x"])
    assert whole.ndata[dgl.NTYPE].tolist() == [0, 0, 0, 1, 1, 2, 2, 2]
    assert (whole.ndata[dgl.NTYPE].dtype, whole.ndata[dgl.NID].dtype) == (torch.int64, idtype)
    assert whole.edata[dgl.EID].tolist() == [0, 1, 0, 1, 0, 1, 2, 3]
    assert pairs(whole) == [(3, 0), (4, 1), (5, 6), (6, 7), (5, 0), (6, 0), (6, 1), (7, 1)]
    again = dgl.to_heterogeneous(whole, g.ntypes, g.etypes)
    del again.ndata[dgl.NID], again.edata[dgl.EID]
    assert contents(again) == contents(g)


@pytest.mark.parametrize(
    ("across", "expected"),
    [
        ("sum", [103, 205, 0]),
        ("mean", [51.5, 102.5, 0]),
        ("max", [100, 200, 0]),
        ("min", [3, 5, 0]),
        ("stack", [[100, 3], [200, 5], [0, 0]]),
    ],
)
def test_reduction_across_relations(device, across, expected):
    g, step = social(device), (fn.copy_u("x", "m"), fn.sum("m", "y"))
    g.multi_update_all({"plays": step, "makes": step}, across)
    assert lists(g.ndata["y"]) == {"game": expected}


def test_builtins_reach_every_relation(device):
    g = social(device)
    g.update_all(fn.copy_u("x", "m"), fn.sum("m", "y"))
    assert lists(g.ndata["y"]) == {"game": [103, 205, 0], "user": [0, 1, 2]}
    g.apply_edges(fn.u_add_v("x", "x", "s"))
    assert lists(g.edata["s"]) == {MAKES: [110, 220], FOLLOWS: [3, 5], PLAYS: [11, 12, 22, 23]}


def test_edges_of_all_types_share_a_nodes_softmax(device):
    g = social(device)
    scores = {t: torch.zeros(g.num_edges(t), device=device, requires_grad=True) for t in g.etypes}
    shares = dgl.ops.edge_softmax(g, scores)
    assert lists({t: (1 / x).round(decimals=3) for t, x in shares.items()}) == {
        MAKES: [3, 3],
        FOLLOWS: [1, 1],
        PLAYS: [3, 3, 3, 3],
    }
    shares[MAKES].sum().backward()
    assert scores["follows"].grad.tolist() == [0, 0]


def test_max_across_relations_never_gives_an_infinity(device):
    edges = {("a", "r", "t"): ([0, 1], [0, 0]), ("b", "s", "t"): ([0], [1])}
    g = dgl.heterograph(edges, {"a": 2, "b": 1, "t": 3}, device=device)
    g.ndata["x"] = {"a": torch.tensor([-4.0, -2]).to(device), "b": torch.tensor([-7.0]).to(device)}
    send, data = fn.copy_u("x", "m"), g.nodes["t"].data
    for across in ("max", "sum"):
        g.multi_update_all(dict.fromkeys("rs", (send, fn.max("m", across))), across)
    g.multi_update_all({name: (send, fn.max("m", name)) for name in "rs"}, "max")
    g.update_all(send, fn.max("m", "plain"))
    assert [data[name].tolist() for name in ("max", "sum", "plain")] == [[-2, -7, 0]] * 3
    assert (data["r"].tolist(), data["s"].tolist()) == ([-2, 0, 0], [0, -7, 0])


def test_removing_a_node_removes_its_edges_of_every_type(device, idtype):
    g = dgl.remove_nodes(social(device, idtype), [0], "user", store_ids=True)
    assert lists(g.ndata[dgl.NID]) == {"game": [0, 1, 2], "maker": [0, 1], "user": [1, 2]}
    assert (pairs(g, "follows"), pairs(g, "plays")) == ([(0, 1)], [(0, 0), (0, 1), (1, 1)])
    assert g.nodes["user"].data["x"].tolist() == [2, 3]


def test_a_feature_that_a_later_type_lacks_is_left_out(device):
    g = social(device)
    del g.nodes["user"].data["x"]
    assert "x" not in dgl.to_homogeneous(g, ndata=["x"]).ndata


def test_networkx_gets_whole_rows_and_one_run_of_edge_ids():
    g = social()
    g.nodes["game"].data["x"] = torch.ones(3, 1)
    theirs = g.to_networkx(["x"])
    assert theirs.nodes[0]["x"].shape == (1,)
    numbered = sorted((i, u, v) for u, v, i in theirs.edges(data="id"))
    assert numbered == [(i, *ends) for i, ends in enumerate(pairs(dgl.to_homogeneous(g)))]


def test_subgraphs_by_type(device):
    g = social(device)
    assert g.node_type_subgraph(["user", "game"]).canonical_etypes == [FOLLOWS, PLAYS]
    assert g.edge_type_subgraph(["makes"]).ntypes == ["game", "maker"]
    asked = g.edge_type_subgraph(["plays", "makes", "follows"])
    assert (asked.canonical_etypes, contents(asked)) == ([PLAYS, MAKES, FOLLOWS], contents(g))
    part = g.subgraph({"user": [2, 1], "game": [1]})
    assert lists(part.edata[dgl.EID]) == {MAKES: [], FOLLOWS: [1], PLAYS: [3, 2]}
    reach = dgl.metapath_reachable_graph(g, ["follows", "plays"])
    assert pairs(reach) == [(0, 0), (0, 1), (1, 1)]


def test_a_block_has_no_edges_into_a_type_without_destinations(device):
    block = dgl.to_block(social(device), {"game": [1, 0]})
    assert [block.num_edges(t) for t in (MAKES, FOLLOWS, PLAYS)] == [2, 0, 4]


def test_a_block_numbers_its_sides_apart(device):
    block = dgl.create_block(([0, 1, 2], [1, 1, 0]), 4, 2, device=device)
    assert (block.ntypes, block.num_nodes(), block.is_block) == (["_N", "_N"], 6, True)
    block.srcdata["x"] = torch.arange(4.0, device=device)
    block.update_all(fn.copy_u("x", "m"), fn.sum("m", "x"))
    assert (block.srcdata["x"].tolist(), block.dstdata["x"].tolist()) == ([0, 1, 2, 3], [2, 1])
    assert dgl.block_to_graph(block).canonical_etypes == [("_N_src", "_E", "_N_dst")]
