"""The parts of `dataloading` from which users make samplers and loaders of their own."""

import os

import pytest
import torch
from graph_support import EDGES, FOLLOWS, PLAYS, lists, small, social

import tanglewood.graph as dgl
from tanglewood.graph import dataloading
from tanglewood.graph.dataloading.negative_sampler import GlobalUniform, PerSourceUniform


class Bare(dataloading.Sampler):
    """Gives a subgraph and a block that have ids alone, and asks for their features."""

    def sample(self, g, indices):
        bare = dgl.graph(g.edges(), num_nodes=g.num_nodes())
        part, block = bare.subgraph(indices), dgl.to_block(bare.in_subgraph(indices), indices)
        dgl.set_node_lazy_features(part, ["x"])
        dgl.set_edge_lazy_features(part, ["w"])
        dgl.set_src_lazy_features(block, ["x"])
        dgl.set_dst_lazy_features(block, {"_N": ["x"]})
        return part, block


def test_the_loader_fetches_what_a_sampler_asks_for(device):
    g, seeds = small(device), torch.tensor([3, 0], device=device)
    ((part, block),) = dataloading.DataLoader(g, seeds, Bare(), batch_size=2)
    assert lists([part.ndata["x"], part.edata["w"]]) == [[4, 1], [40]]
    assert lists([block.srcdata["x"], block.dstdata["x"]]) == [[4, 1, 2, 5], [4, 1]]
    assert "x" not in Bare().sample(g, seeds)[0].ndata
    del g.edata["w"]
    with pytest.raises(dgl.DGLError, match="no feature 'w' to prefetch"):
        list(dataloading.DataLoader(g, seeds, Bare()))


def test_the_edges_to_exclude(device):
    g, seeds = small(device), torch.tensor([1], device=device)
    find = dataloading.find_exclude_eids
    assert find(g, seeds, None) is None
    rules = "self", "reverse_id", lambda ids: ids + 1, torch.tensor([5, 6])
    found = [find(g, seeds, rule, torch.tensor([0, 4, 2, 3, 1, 5, 6])) for rule in rules]
    assert lists(found) == [[1], [1, 4], [2], [5, 6]]
    by_type = find(social(device), {"plays": seeds}, "reverse_types", None, {"plays": "follows"})
    assert lists(by_type) == {PLAYS: [1], FOLLOWS: [1]}


def test_negative_samplers(device):
    g, seeds = small(device), torch.tensor([0, 6], device=device)
    src, dst = lists(PerSourceUniform(50)(g, seeds))
    assert (src, set(dst)) == ([3] * 50 + [4] * 50, set(range(6)))
    drawn = set(zip(*lists(GlobalUniform(4)(g, seeds))))
    assert len(drawn) == 8 and drawn.isdisjoint([*EDGES, *zip(range(6), range(6))])
    assert list(GlobalUniform(1)(social(device), {"plays": seeds[:1]})) == [PLAYS]


def test_items_are_collated_in_their_own_form():
    items = [{"graph": small(), "rest": (i, torch.ones(2))} for i in range(3)]
    joined = dataloading.GraphCollator().collate(items)
    assert (joined["graph"].batch_size, lists(joined["rest"])) == (3, [[0, 1, 2], [[1, 1]] * 3])


class Cores(dataloading.Sampler):
    def sample(self, g, indices):
        return sorted(os.sched_getaffinity(0))


@pytest.mark.forks
def test_workers_keep_to_their_cores():
    if not hasattr(os, "sched_getaffinity") or len(cores := sorted(os.sched_getaffinity(0))) < 2:
        pytest.skip("this needs two cores that a process can choose between")
    loader = dataloading.DataLoader(small(), [0], Cores(), num_workers=1)
    with loader.enable_cpu_affinity(verbose=False):
        assert (list(loader), sorted(os.sched_getaffinity(0))) == ([cores[:1]], cores[1:])
    assert list(loader) == [cores]
