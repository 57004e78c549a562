"""Ids that float32 cannot hold, and pairs of ids whose product passes 32 bits."""

from collections import Counter

import pytest
import torch
from graph_support import lists, pairs

import tanglewood.graph as dgl
from tanglewood.graph import function as fn

NODES = 1 << 17
LAST = NODES - 1
# As `source * NODES + destination`, the first two are alike in 32 bits, and the next in float32.
EDGES = [(3 + (1 << 15), 5), (3, 5), (LAST, LAST), (LAST, LAST - 1), (5, LAST), (3 + (1 << 15), 5)]


def graph(edges, device, idtype, nodes=NODES):
    return dgl.graph(edges, num_nodes=nodes, idtype=idtype, device=device)


@pytest.mark.everywhere
@pytest.mark.parametrize("shift", [0, 2**31 - 1 - NODES])
def test_parallel_edges(device, idtype, shift):
    edges = [(u + shift, v + shift) for u, v in EDGES]
    g = graph(edges, device, idtype, NODES + shift)
    g.edata["n"] = torch.tensor([2**40 + 1, 2, 3, 4, 5, 2**40], device=device)
    simple, new_ids = g.to_simple(writeback_mapping=True, copy_edata=True, aggregator="sum")
    counted = zip(pairs(simple), simple.edata["count"].tolist())
    assert list(counted) == sorted(Counter(edges).items())
    assert new_ids.tolist() == [2, 0, 4, 3, 1, 2]
    assert simple.edata["n"].tolist() == [2, 5, 2**41 + 1, 4, 3]
    assert g.edges("eid", order="srcdst").tolist() == [1, 4, 0, 5, 3, 2]
    assert g.is_multigraph and not simple.is_multigraph


def test_walks_along_a_metapath(device, idtype):
    reached = dgl.metapath_reachable_graph(graph(EDGES, device, idtype), ["_E", "_E"])
    assert pairs(reached) == sorted({(a, d) for a, b in EDGES for c, d in EDGES if b == c})


def test_random_pairs_are_distinct_and_reach_every_node(device, idtype):
    drawn = pairs(dgl.rand_graph(2**31 - 1, 300, idtype, device))
    g = graph(EDGES, device, idtype)
    absent = list(zip(*lists(g.global_uniform_negative_sampling(300))))
    for found, nodes in (drawn, 2**31 - 1), (absent, NODES):
        assert len(set(found) - set(EDGES)) == 300
        assert all(0.9 * nodes < max(end) < nodes for end in zip(*found))


def test_nodes_that_float32_cannot_tell_apart(device, idtype):
    a, b = 2**24, 2**24 + 1
    g = graph([(0, b), (1, a), (2, b)], device, idtype, b + 1)
    block = dgl.to_block(g)
    assert (block.dstdata[dgl.NID].tolist(), pairs(block)) == ([a, b], [(2, 1), (3, 0), (4, 1)])


def test_pulling_to_nodes_in_any_order(device, idtype):
    g = graph(EDGES, device, idtype)
    g.edata["w"] = torch.arange(1.0, 7, device=device)
    g.pull([LAST, 5, LAST], fn.copy_e("w", "m"), lambda n: {"h": n.mailbox["m"].sum(1)})
    assert g.ndata["h"][[5, LAST - 1, LAST]].tolist() == [9, 0, 8]


@pytest.mark.parametrize("bad", [-(2**40), 2**32 + 1])
def test_an_id_beyond_32_bits_is_named(device, bad):
    with pytest.raises(dgl.DGLError, match=str(bad)):
        graph(EDGES, device, torch.int64).subgraph(torch.tensor([1, bad], device=device))
