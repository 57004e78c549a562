"""Samplers of subgraphs, of walks' neighbours and by tags, and the matching of neighbours."""

import pickle

import pytest
import torch
from graph_support import EDGES, FOLLOWS, PLAYS, graph_of, pairs, random_edges, small, social
from torch.testing import assert_close

import tanglewood.graph as dgl
from tanglewood.graph import dataloading, sampling
from tanglewood.graph.dataloading import DataLoader


def check_induced(part, without=()):
    """It is a subgraph of `small`, with the features. Returns its nodes."""
    nodes, edges = part.ndata[dgl.NID].tolist(), part.edata[dgl.EID].tolist()
    inside = [i for i, edge in enumerate(EDGES) if set(edge) <= set(nodes) and i not in without]
    assert sorted(edges) == inside
    assert [(nodes[u], nodes[v]) for u, v in pairs(part)] == [EDGES[i] for i in edges]
    assert part.ndata["x"].tolist() == [node + 1 for node in nodes]
    assert part.edata["w"].tolist() == [10 * (edge + 1) for edge in edges]
    return nodes


def test_cluster_batches_are_the_parts_in_the_cache(device, idtype, tmp_path):
    g, path = small(device, idtype), tmp_path / "parts.pkl"
    path.write_bytes(pickle.dumps((torch.tensor([0, 2, 2, 6]), torch.tensor([3, 1, 0, 5, 4, 2]))))
    sampler = dataloading.ClusterGCNSampler(g, 3, path, prefetch_ndata=["x"], prefetch_edata=["w"])
    batches = DataLoader(g, [2, 0, 1, 0, 1], sampler, batch_size=2)
    assert list(map(check_induced, batches)) == [[0, 5, 4, 2, 3, 1], [3, 1], []]
    with pytest.raises(dgl.DGLError, match="partition_ids holds the id 3"):
        sampler.sample(g, [3])
    with pytest.raises(dgl.DGLError, match="3 parts of 6 nodes, not 2 of 6"):
        dataloading.ClusterGCNSampler(g, 2, path)
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(dgl.DGLError, match="holds no partition"):
        dataloading.ClusterGCNSampler(g, 3, path)


def test_cluster_sampler_cuts_a_graph_once(device, tmp_path):
    pytest.importorskip("pymetis")
    g = dgl.graph([(u, v) for u in range(12) for v in range(u % 2, u, 2)], device=device)
    for graph in g, dgl.graph(([], []), num_nodes=12):
        sampler = dataloading.ClusterGCNSampler(graph, 2, tmp_path / "parts.pkl")
        found = [sampler.sample(g, [part]).ndata[dgl.NID].tolist() for part in range(2)]
        assert sorted(found) == [list(range(0, 12, 2)), list(range(1, 12, 2))]
    assert [file.name for file in tmp_path.iterdir()] == ["parts.pkl"]


@pytest.mark.parametrize("mode", ["node", "edge"])
def test_saint_draws_by_degree(device, idtype, mode):
    copies, budget = 1000, 2000
    ends = (torch.tensor(EDGES) + 6 * torch.arange(copies).view(-1, 1, 1)).view(-1, 2)
    g = dgl.graph(tuple(ends.T), num_nodes=6 * copies, idtype=idtype).to(device)
    sampler = dataloading.SAINTSampler(mode, budget)
    sampler.sampler(small(device, idtype))  # what it keeps of one graph must not serve another
    src, dst = torch.tensor(EDGES).T
    outs, ins = src.bincount(minlength=6), dst.bincount(minlength=6)
    if mode == "node":
        chances = outs.clamp(min=1) / outs.clamp(min=1).sum()
    else:
        weights, nodes = 1 / outs[src] + 1 / ins[dst], torch.arange(6).unsqueeze(1)
        chances = ((src == nodes) | (dst == nodes)).float() @ weights / weights.sum()
    drawn = torch.cat([sampler.sampler(g).cpu() for _ in range(5)]) % 6
    wanted = 1 - (1 - chances / copies) ** budget
    assert_close(drawn.bincount(minlength=6) / (5 * copies), wanted, rtol=0, atol=0.025)


@pytest.mark.parametrize(("mode", "budget"), [("node", 3), ("edge", 2), ("walk", (2, 2))])
def test_saint_batches_are_subgraphs_that_follow_the_seed(device, idtype, mode, budget):
    sampler, epochs = dataloading.SAINTSampler(mode, budget, prefetch_ndata=["x"]), []
    for place in "cpu", device:
        dgl.seed(3)
        batches = list(DataLoader(small(place, idtype), range(4), sampler))
        assert {part.device.type for part in batches} == {place}
        epochs.append(list(map(check_induced, batches)))
    assert epochs[0] == epochs[1] != epochs[0][:1] * 4
    assert all(nodes == sorted(set(nodes)) != [] for nodes in epochs[0])
    empty = sampler.sample(dgl.graph(([], []), idtype=idtype, device=device), None)
    assert (empty.num_nodes(), empty.device.type) == (0, "cpu")


def test_shadow_takes_the_subgraph_of_the_nodes_that_it_reaches(device, idtype):
    g, sampler = small(device, idtype), dataloading.ShaDowKHopSampler([-1, -1])
    inputs, outputs, part = sampler.sample(g, [3, 5])
    assert (inputs.tolist(), outputs) == (check_induced(part), [3, 5]) == ([3, 5, 0, 1, 4], [3, 5])
    for excluded in [6, 1], {"_E": [6, 7, 1]}:  # there is no edge 7
        assert check_induced(sampler.sample(g, [3], excluded)[2], without=[1]) == [3, 0, 1]
    assert len(dataloading.ShaDowKHopSampler([1]).sample(g, [0])[0]) == 2
    sampler = dataloading.ShaDowKHopSampler([-1], prefetch_node_feats={"user": ["x"]})
    sampler = dataloading.as_edge_prediction_sampler(sampler, exclude="self")
    ((inputs, _, part),) = DataLoader(social(device, idtype), {"plays": [3]}, sampler)
    assert {t: ids.tolist() for t, ids in inputs.items()} == {
        "game": [1],
        "maker": [1],
        "user": [2, 1],
    }
    assert part.edges[PLAYS].data[dgl.EID].tolist() == [2]
    assert part.nodes["user"].data["x"].tolist() == [3, 2]


def test_spot_target_bars_the_edges_at_nodes_of_low_degree(device, idtype):
    g = small(device, idtype)
    reverses = torch.arange(7, device=device).flip(0)
    barred = dataloading.SpotTarget(g, "reverse_id", 2, reverses)(g.edges("eid")[:5])
    assert barred.tolist() == [0, 2, 3, 6, 4, 3]
    barred = dataloading.SpotTarget(social(device, idtype), "self", 1)(
        {PLAYS: [0, 3], FOLLOWS: [1]}
    )
    assert {etype: ids.tolist() for etype, ids in barred.items()} == {PLAYS: [0], FOLLOWS: []}


def test_pinsage_keeps_the_most_visited_nodes(device, idtype):
    # Passes lead 0, 1, 2, 3, 1, 2, 3, ...; those from item 4 end at once.
    edges = {("i", "to", "u"): (range(5), range(5)), ("u", "to", "i"): (range(4), [1, 2, 3, 1])}
    g = dgl.heterograph(edges, idtype=idtype, device=device)
    found = sampling.PinSAGESampler(g, "i", "u", 4, 0.0, 5, 2, "visits")([1, 4, 0])
    assert (found.ntypes, found.num_nodes(), found.idtype) == (["i"], 5, idtype)
    assert pairs(found) == [(2, 1), (3, 1), (1, 0), (3, 0)]
    assert found.edata["visits"].tolist() == [10, 5, 10, 5]
    sampler = sampling.PinSAGESampler(g, "i", "u", 3, 0.5, 4000, 9)
    assert sampler([0]).edata["weights"].tolist() == pytest.approx([4000, 2000, 1000], rel=0.08)
    assert sampler([]).num_edges() == sampler([4]).num_edges() == 0


@pytest.mark.parametrize("edge_dir", ["in", "out"])
def test_biased_sampling_weights_edges_by_their_tags(device, idtype, edge_dir):
    edges = [(leaf, 0) for leaf in (4, 3, 2, 1)]
    g = graph_of(edges if edge_dir == "in" else [e[::-1] for e in edges], 5, device, idtype)
    sort = dgl.sort_csc_by_tag if edge_dir == "in" else dgl.sort_csr_by_tag
    g = sort(g, torch.tensor([0, 2, 0, 1, 2], device=device))
    drawn = g.sample_neighbors_biased([0, 1], -1, [1, 0, 3], edge_dir)
    assert sorted(drawn.edata["w"].tolist()) == [10, 30, 40]
    drawn = sampling.sample_neighbors_biased(g, [0], 3500, [1, 0, 3], edge_dir, replace=True)
    counts = drawn.edata[dgl.EID].cpu().bincount().tolist()
    assert counts == pytest.approx([1500, 0, 500, 1500], rel=0.12)
    with pytest.raises(dgl.DGLError, match="each of 3 tags"):
        g.sample_neighbors_biased([0], 1, [1, 1], edge_dir)
    with pytest.raises(dgl.DGLError, match="does not count"):
        g.sample_neighbors_biased([0], 1, [1, 1, 1], "out" if edge_dir == "in" else "in")


def test_matching_pairs_neighbours_until_none_is_free(device, idtype):
    edges = random_edges(40, 50)
    g = graph_of(edges + [edge[::-1] for edge in edges], 41, device, idtype)
    dgl.seed(1)
    labels = dgl.geometry.neighbor_matching(g, relabel_idx=False)
    assert labels.dtype == idtype
    matched = [(low, node) for node, low in enumerate(labels.tolist()) if low != node]
    taken = [node for pair in matched for node in pair]
    assert set(matched) <= set(pairs(g)) and len(set(taken)) == len(taken)
    assert all(u == v or u in taken or v in taken for u, v in edges)
    dgl.seed(1)
    assert_close(dgl.geometry.neighbor_matching(g).cpu(), labels.cpu().unique(True, True)[1])

    ring = graph_of([(3, 0), (1, 2), (0, 1), (2, 3), (0, 3), (2, 1), (1, 0), (3, 2)], 4, device)
    weights = torch.tensor([5, 5, 1, 1] * 2, device=device)
    assert dgl.geometry.neighbor_matching(ring, weights).tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dataloading.SAINTSampler("nodes", 1), "mode must be"),
        (lambda: dataloading.SAINTSampler("walk", 1), "roots, steps"),
        (lambda: dataloading.SAINTSampler("node", 1).sample(social(), None), "one type"),
        (lambda: sampling.PinSAGESampler(social(), "user", "game", 1, 0, 1, 1), "from 'game'"),
        (lambda: sampling.RandomWalkNeighborSampler(social(), 1, 0, 1, 1), "needs a metapath"),
        (lambda: sampling.RandomWalkNeighborSampler(social(), 1, 0, 1, 1, [PLAYS]), "must end"),
        (lambda: small().sample_neighbors_biased([0], 1, [1]), "call sort_csc_by_tag"),
        (lambda: dgl.geometry.neighbor_matching(social()), "matching needs"),
        (lambda: dgl.geometry.neighbor_matching(small(), torch.ones(2)), "needs 7 numbers"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(dgl.DGLError, match=message):
        call()
