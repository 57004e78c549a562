"""Data sets that are drawn at random, and splits of data sets."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from graph_support import contents, lists, pairs

import tanglewood.graph as dgl

nx = pytest.importorskip("networkx")


@pytest.fixture(autouse=True)
def download_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("DGL_DOWNLOAD_DIR", str(tmp_path))


class Graphs(list):
    name = "graphs"


def test_the_karate_club():
    (g,) = dgl.data.KarateClubDataset(transform=dgl.AddSelfLoop())
    assert (g.num_nodes(), g.num_edges(), g.ndata["label"].sum()) == (34, 2 * 78 + 34, 17)
    assert g.ndata["label"][[0, 33]].tolist() == [0, 1]


def test_eight_shapes():
    shapes = dgl.data.MiniGCDataset(9, 6, 7)
    sizes = [(g.num_nodes(), (g.num_edges() - g.num_nodes()) // 2) for g, _ in shapes]
    assert sizes == [(6, 6), (6, 5), (6, 10), (6, 8), (4, 4), (6, 7), (6, 15), (6, 9), (6, 9)]
    assert shapes.labels.tolist() == [*range(8), 7]
    with pytest.raises(ValueError, match="min_num_v"):
        dgl.data.MiniGCDataset(8, 4, 5)


@pytest.mark.parametrize(
    ("name", "options", "labels", "edges"),
    [
        ("BAShape", (20, 2, 4, 0.5), [20, 8, 8, 4], (36 + 4 * 7) * 3 // 2),
        ("BACommunity", (20, 2, 4, 0, 9), [20, 8, 8, 4] * 2, 2 * (36 + 4 * 7) + 9),
        ("TreeGrid", (3, 2, 4, 0), [15, 32], 14 + 2 * 25),
    ],
)
def test_planted_motifs(name, options, labels, edges):
    kind = getattr(dgl.data, f"{name}Dataset")
    (g,), (other,) = kind(*options, seed=1), kind(*options, seed=2)
    assert (g.ndata["label"].bincount().tolist(), g.num_edges()) == (labels, edges)
    assert contents(g) == contents(kind(*options, seed=1, force_reload=True)[0])
    assert (contents(g) == contents(other)) == (name == "TreeGrid")


@pytest.mark.parametrize("size", [3, 6, 8])
def test_planted_cycles(size):
    (g,) = dgl.data.TreeCycleDataset(4, 5, size, perturb_ratio=0)
    motifs = nx.DiGraph(pairs(g.subgraph(g.ndata["label"] == 1)))
    assert [len(cycle) for cycle in nx.simple_cycles(motifs)] == [size] * 5


def test_block_models():
    def drawn(seed):
        return dgl.data.SBMMixtureDataset(
            2, 200, 2, pq=[(16, 4)] * 2, rng=np.random.default_rng(seed)
        )

    models = drawn(0)
    g, lines, degrees, line_degrees, sources = models[1]
    src, dst = g.edges()
    assert pairs(g) == sorted(zip(dst.tolist(), src.tolist())) == pairs(drawn(0)[1][0])
    assert (src // 100 != dst // 100).sum() == 400
    assert (src // 100 == dst // 100).sum() == pytest.approx(1600, rel=0.1)
    assert lists([degrees, line_degrees, sources]) == lists(
        [g.in_degrees(), lines.in_degrees(), src]
    )
    both, *_, sources = models.collate_fn(list(models))
    assert (both.batch_size, sources[-len(src) :].tolist()) == (2, (src + 200).tolist())
    degree = np.mean([item[2].mean() for item in dgl.data.SBMMixture(10, 100, 2)])
    assert degree == pytest.approx(3, rel=0.1)


def test_a_split_of_edges(device, idtype):
    g = dgl.to_simple(dgl.rand_graph(30, 100, idtype)).to(device)
    g.ndata["feat"] = torch.ones(30, 4, device=device)
    split = dgl.data.AsLinkPredDataset(Graphs([g]), [0.7, 0.1, 0.2], neg_ratio=2)
    (val, not_val), (test, not_test) = (
        [list(zip(*lists(ends))) for ends in part] for part in (split.val_edges, split.test_edges)
    )
    assert sorted(pairs(split.train_graph) + val + test) == pairs(g)
    assert (len(not_val), len(not_test), split.feat_size) == (
        2 * len(val),
        2 * int(g.num_edges() * 0.2),
        4,
    )
    others = {(u, v) for u, v in not_val + not_test if u != v} - set(pairs(g))
    assert len(others) == len(not_val + not_test)
    assert max(not_val) > min(not_test)
    assert {(x.dtype, x.device) for ends in split.val_edges for x in ends} == {(idtype, g.device)}


def test_a_dense_graph_gives_the_pairs_that_it_has():
    g = dgl.graph([(u, v) for u in range(4) for v in range(4) if (u, v) != (2, 1)])
    split = dgl.data.AsLinkPredDataset(Graphs([g]), [0.4, 0.3, 0.3])
    assert (lists(split.val_edges[1]), lists(split.test_edges[1])) == ([[2], [1]], [[], []])


def test_the_splits_of_ogb():
    graphs, ids = Graphs([dgl.rand_graph(4, 4)]), torch.arange(4).view(2, 2)
    valid = {"source_node": ids[0], "target_node": ids[1], "target_node_neg": ids}
    graphs.get_edge_split = lambda: {"valid": valid, "test": {"edge": ids, "edge_neg": ids.T}}
    split = dgl.data.AsLinkPredDataset(graphs)
    assert lists(split.val_edges[1]) == [[0, 0, 1, 1], [0, 1, 2, 3]]
    assert [lists(ends) for ends in split.test_edges] == [[[0, 2], [1, 3]], [[0, 1], [2, 3]]]


def test_a_split_of_graphs():
    split = dgl.data.AsGraphPredDataset(dgl.data.MiniGCDataset(10, 6, 9), [0.55, 0.25, 0.2])
    parts = lists([split.train_idx, split.val_idx, split.test_idx])
    assert ([len(part) for part in parts], sorted(np.hstack(parts))) == ([5, 2, 3], [*range(10)])
    assert (split.num_classes, split.num_tasks, split.node_feat_size) == (8, 1, None)
    for adapter in dgl.data.AsGraphPredDataset, dgl.data.AsLinkPredDataset:
        with pytest.raises(dgl.DGLError, match="split_ratio"):
            adapter(Graphs([SimpleNamespace(num_nodes=int)]))


def test_the_greatest_values_are_out_of_distribution():
    values = np.random.permutation(20)
    masks = dgl.data.mask_nodes_by_property(values, [0.3, 0.1, 0.1, 0.3, 0.2], random_seed=1)
    *inside, valid, test = (sorted(values[mask.numpy()]) for mask in masks.values())
    assert (valid, test) == ([*range(10, 16)], [*range(16, 20)])
    assert (sorted(np.hstack(inside)), len(inside[0])) == ([*range(10)], 6)
    assert inside[0] != [*range(6)]


@pytest.mark.parametrize(
    ("name", "ascending", "node"),
    [("popularity", False, 0), ("locality", True, 6), ("density", False, 1)],
)
def test_a_split_by_structure(name, ascending, node):
    g = dgl.graph([(0, 1), (0, 2), (1, 2), (0, 3), (0, 4), (2, 3), (3, 4), (4, 5), (5, 6), (0, 7)])
    g = dgl.add_edges(g, [2], [7]) if name == "density" else g
    dgl.data.add_node_property_split([g], [0.5, 0, 0, 0.375, 0.125], name, ascending)
    expected = {node, 7} if name == "density" else {node}
    assert g.ndata["out_test_mask"].nonzero().item() in expected
