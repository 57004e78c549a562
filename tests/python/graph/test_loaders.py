import numpy as np
import pytest
import torch
from graph_support import PLAYS, contents, graph_of, lists, pairs, random_edges, social

import tanglewood.graph as dgl
from tanglewood.graph.dataloading import (
    DataLoader,
    GraphDataLoader,
    MultiLayerFullNeighborSampler,
    NeighborSampler,
    as_edge_prediction_sampler,
    negative_sampler,
)

EDGES = random_edges(50, 400)
pytestmark = pytest.mark.filterwarnings("ignore:.*(multi-threaded|worker processes)")


def epoch(g, sampler=None, **options):
    dgl.seed(3)
    np.random.seed(3)
    sampler = sampler or NeighborSampler([2, 3], prefetch_node_feats=["x"])
    loader = DataLoader(g, torch.arange(50), sampler, batch_size=16, shuffle=True, **options)
    assert len(loader) == 4
    batches = list(loader)
    for inputs, _, blocks in batches:
        assert inputs.device == blocks[0].device == blocks[1].edata["w"].device == loader.device
    return [(lists(ids), [contents(block) for block in blocks]) for *ids, blocks in batches]


@pytest.mark.everywhere
def test_blocks_chain_from_inputs_to_seeds(device, idtype):
    g = graph_of(EDGES, 50, device, idtype)
    loader = DataLoader(g, torch.arange(50), NeighborSampler([2, -1]), batch_size=16, shuffle=True)
    visited = []
    for inputs, seeds, (first, last) in loader:
        visited += seeds.tolist()
        assert torch.equal(inputs, first.srcdata[dgl.NID])
        assert torch.equal(first.dstdata[dgl.NID], last.srcdata[dgl.NID])
        assert torch.equal(seeds, last.dstdata[dgl.NID])
        assert torch.equal(first.in_degrees(), g.in_degrees(first.dstdata[dgl.NID]).clamp(max=2))
        assert torch.equal(last.in_degrees(), g.in_degrees(seeds))
        for block in (first, last):
            nodes, edges = block.srcdata[dgl.NID].tolist(), block.edata[dgl.EID].tolist()
            assert [(nodes[u], nodes[v]) for u, v in pairs(block)] == [EDGES[i] for i in edges]
            assert block.srcdata["x"].tolist() == [v + 1 for v in nodes]
            assert block.edata["w"].tolist() == [10 * (i + 1) for i in edges]
    assert visited != sorted(visited) == list(range(50))


@pytest.mark.parametrize(
    "options",
    [
        {"use_prefetch_thread": True},
        {"use_uva": True},
        pytest.param(
            {"num_workers": 2, "multiprocessing_context": "fork"}, marks=pytest.mark.forks
        ),
        {"num_workers": 1, "multiprocessing_context": "spawn"},
    ],
    ids=["thread", "uva", "fork", "spawn"],
)
def test_who_samples_never_changes_a_batch(device, options):
    g = graph_of(EDGES, 50)
    assert epoch(g, device=device, **options) == epoch(g.to(device))


@pytest.mark.forks
def test_persistent_workers_draw_anew_each_epoch():
    g, sampler = graph_of(EDGES, 50), NeighborSampler([2])
    loader = DataLoader(g, [0, 1], sampler, batch_size=2, num_workers=1, persistent_workers=True)
    first, second = ([contents(blocks[0]) for *_, blocks in loader] for _ in range(2))
    assert first != second


@pytest.mark.forks
def test_an_error_in_a_worker_reaches_the_caller():
    loader = DataLoader(graph_of(EDGES, 50), [0, 99], NeighborSampler([2]), num_workers=1)
    with pytest.raises(dgl.DGLError, match="99"):
        list(loader)


def test_a_sampler_of_ones_own(device):
    class Full(dgl.dataloading.BlockSampler):
        def sample_blocks(self, g, seed_nodes, exclude_eids=None):
            block = dgl.to_block(g.in_subgraph(seed_nodes), seed_nodes)
            return block.srcdata[dgl.NID], seed_nodes, [block]

    g = graph_of(EDGES, 50, device)
    own, builtin = (
        next(iter(DataLoader(g, [4, 2], sampler, batch_size=2)))[2][0]
        for sampler in (Full(prefetch_labels=["x"]), MultiLayerFullNeighborSampler(1))
    )
    assert (pairs(own), own.dstdata["x"].tolist()) == (pairs(builtin), [5, 3])


def test_sampled_layers_equal_full_ones_on_several_types(device):
    g = social(device)
    layer = dgl.nn.HeteroGraphConv({t: dgl.nn.SAGEConv(1, 2, "mean") for t in g.etypes}).to(device)
    g.ndata["x"] = {t: x.unsqueeze(1) for t, x in g.ndata["x"].items()}
    expected, seen = layer(g, g.ndata["x"]), 0
    sampler = MultiLayerFullNeighborSampler(1)
    for _, seeds, (block,) in DataLoader(g, {"game": [1, 0], "user": [2]}, sampler, batch_size=2):
        out = layer(block, block.srcdata["x"])
        for ntype, ids in seeds.items():
            torch.testing.assert_close(out[ntype], expected[ntype][ids])
            seen += len(ids)
    assert seen == 3


@pytest.mark.parametrize("exclude", [None, "self", "reverse_id"])
def test_batches_of_edges(device, idtype, exclude):
    edges = EDGES + [(v, u) for u, v in EDGES]
    g, reverses = graph_of(edges, 50, device, idtype), torch.arange(800).roll(400)
    sampler = as_edge_prediction_sampler(
        MultiLayerFullNeighborSampler(1), exclude, reverses, None, negative_sampler.Uniform(3)
    )
    _, positive, negative, (block,) = next(iter(DataLoader(g, [5, 9], sampler, batch_size=2)))
    nodes = positive.ndata[dgl.NID].tolist()
    assert nodes == negative.ndata[dgl.NID].tolist() == block.dstdata[dgl.NID].tolist()
    assert [(nodes[u], nodes[v]) for u, v in pairs(positive)] == [edges[5], edges[9]]
    assert [nodes[u] for u, _ in pairs(negative)] == [edges[5][0]] * 3 + [edges[9][0]] * 3
    lacking = set(g.in_edges(nodes, "eid").tolist()) - set(block.edata[dgl.EID].tolist())
    assert lacking == {None: set(), "self": {5, 9}, "reverse_id": {5, 9, 405, 409}}[exclude]


def test_reverse_types_are_excluded(device):
    g = dgl.AddReverse()(social(device))
    sampler = as_edge_prediction_sampler(
        NeighborSampler([-1]), "reverse_types", reverse_etypes={"plays": "rev_plays"}
    )
    _, positive, (block,) = next(iter(DataLoader(g, {"plays": [1]}, sampler)))
    assert positive.edges[PLAYS].data[dgl.EID].tolist() == [1]
    assert lists(block.edges[t].data[dgl.EID] for t in ("plays", "rev_plays")) == [[0], [2]]


@pytest.mark.parametrize("start", [None, pytest.param("fork", marks=pytest.mark.forks), "spawn"])
def test_batches_of_graphs(start):
    items = [(graph_of(random_edges(n, 2 * n), n), {"size": n}) for n in range(1, 8)]
    loader = GraphDataLoader(
        items, batch_size=3, num_workers=int(bool(start)), multiprocessing_context=start
    )
    batches = list(loader)
    assert [labels["size"].tolist() for _, labels in batches] == [[1, 2, 3], [4, 5, 6], [7]]
    members = [contents(member) for g, _ in batches for member in dgl.unbatch(g)]
    assert members == [contents(g) for g, _ in items]
