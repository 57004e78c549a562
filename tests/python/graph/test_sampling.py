import hashlib
from collections import Counter
from itertools import pairwise

import pytest
import torch
from graph_support import FOLLOWS, MAKES, PLAYS, graph_of, lists, pairs, random_edges, social
from scipy.stats import chisquare

import tanglewood.graph as dgl
from tanglewood.graph import sampling

EDGES = random_edges(60, 900)


def star(spokes, device):
    return graph_of([(v + 1, 0) for v in range(spokes)], spokes + 1, device)


def drawn(g, *arguments, **options):
    return g.sample_neighbors(*arguments, **options).edata[dgl.EID].tolist()


@pytest.mark.everywhere
@pytest.mark.parametrize("fanout", [0, 3, 200, -1])
@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("prob", [None, "chance"])
def test_each_node_gets_its_fanout_of_eligible_edges(device, fanout, replace, prob):
    g, seeds, excluded = graph_of(EDGES, 61, device), [7, 0, 60, 33], range(0, 900, 5)
    g.edata["chance"] = torch.arange(900, device=device) % 4 / 3
    for end, direction, barred in ((1, "in", ()), (0, "out", excluded), (1, "in", excluded)):
        ids = drawn(g, seeds, fanout, direction, prob, replace, exclude_edges=list(barred) or None)
        allowed = {i for i in range(900) if i not in barred and (prob is None or i % 4)}
        assert set(ids) <= allowed
        assert replace or len(set(ids)) == len(ids)
        expected = []
        for v in seeds:
            degree = sum(EDGES[i][end] == v for i in allowed)
            capped = fanout if replace and degree else min(degree, fanout)
            expected += [v] * (degree if fanout == -1 else capped)
        assert [EDGES[i][end] for i in ids] == expected


@pytest.mark.everywhere
def test_one_seed_gives_one_sample_on_every_backend(device, idtype):
    edges = [(i * 7 % 53, i * i % 31) for i in range(2000)]
    g = graph_of(edges, 53, device, idtype)
    dgl.seed(5)
    samples = [
        drawn(g, g.nodes(), fanout, prob=prob, replace=replace)
        for fanout in (4, 60)
        for prob in (None, "w")
        for replace in (False, True)
    ]
    samples += lists(sampling.random_walk(g, g.nodes(), length=4, restart_prob=0.2))
    samples += lists(sampling.global_uniform_negative_sampling(g, 20))
    assert hashlib.sha1(str(samples).encode()).hexdigest()[:12] == "8df9f14ad4a9"


def test_the_number_of_threads_and_torchs_seed_change_nothing():
    g, samples, threads = dgl.rand_graph(3000, 60_000), [], torch.get_num_threads()
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            torch.manual_seed(count)
            dgl.seed(1)
            samples.append(drawn(g, g.nodes(), 5))
    finally:
        torch.set_num_threads(threads)
    assert samples[0] == samples[1] != drawn(g, g.nodes(), 5)


@pytest.mark.parametrize(
    ("fanout", "prob", "replace"),
    [(2, None, False), (30, None, False), (3, None, True), (1, "w", False), (3, "w", True)],
)
def test_draws_follow_their_weights(device, fanout, prob, replace):
    g = star(40, device)
    seen = Counter(drawn(g, [0] * 4000, fanout, prob=prob, replace=replace))
    weights = g.edata["w"].cpu().double() if prob else torch.ones(40, dtype=torch.float64)
    expected = weights / weights.sum() * 4000 * fanout
    assert chisquare([seen[i] for i in range(40)], expected.numpy()).pvalue > 1e-3


@pytest.mark.everywhere
@pytest.mark.parametrize("direction", ["in", "out"])
def test_weights_of_any_type_give_the_sample_of_float32(device, direction):
    g, counts = graph_of(EDGES, 61, device), torch.arange(900, device=device) % 4
    strided = torch.stack([counts, counts], 1).float()[:, :1]
    for weights in (counts, counts.half(), counts > 0, strided):
        samples = []
        for g.edata["p"] in (weights, weights.float().contiguous()):
            dgl.seed(1)
            samples.append(drawn(g, [7, 0, 60, 7], 3, direction, "p", exclude_edges=range(300)))
        assert samples[0] == samples[1]


@pytest.mark.everywhere
def test_light_edges_follow_their_weights_once_the_heavy_one_is_taken(device):
    g = star(4, device)
    g.edata["p"] = torch.tensor([1.0, 1e30, 2.0, 7.0], device=device)
    seen = Counter(drawn(g, [0] * 1000, 2, prob="p"))
    assert seen[1] == 1000
    assert chisquare([seen[0], seen[2], seen[3]], [100, 200, 700]).pvalue > 1e-3


def test_float64_weights_keep_their_range(device, float64):
    g = graph_of([(1, 0), (2, 0), (3, 0), (0, 1), (2, 1), (3, 1)], 4, device)
    weights = [1e-300, 1e-200, 1e300, 1e250, 0, 1e100]
    g.edata["p"] = torch.tensor(weights, dtype=float64, device=device)
    assert drawn(g, [0, 1], 1, prob="p") == [2, 3]
    assert drawn(g, [0] * 20, 1, prob="p", exclude_edges=[2]) == [1] * 20
    assert drawn(g, [0, 1], -1, prob="p") == [0, 1, 2, 3, 5]


def test_excluded_edges_do_not_use_up_the_fanout(device):
    assert drawn(star(4, device), [0] * 50, 2, exclude_edges=[0, 1]) == [2, 3] * 50


def test_each_relation_has_its_own_fanout(device):
    part = social(device).sample_neighbors({"game": [1]}, {"plays": 1, "makes": -1, "follows": 9})
    assert {t: part.num_edges(t) for t in part.canonical_etypes} == {PLAYS: 1, MAKES: 1, FOLLOWS: 0}
    assert pairs(part, "makes") == [(1, 1)]


def test_top_edges(device):
    g = star(5, device)
    assert sampling.select_topk(g, 2, "w").edata["w"].tolist() == [50, 40]
    assert sampling.select_topk(g, 2, "w", [0], ascending=True).edata["w"].tolist() == [10, 20]


def test_walks_follow_edges_and_end_with_minus_one(device, idtype):
    g = graph_of(EDGES, 61, device, idtype)
    walks = sampling.random_walk(g, g.nodes(), length=5, return_eids=True)[:2]
    for traces, ids in (walks, sampling.node2vec_random_walk(g, g.nodes(), 2, 0.5, 5, None, True)):
        assert traces[60].tolist() == [60] + [-1] * 5
        for nodes, edges in zip(traces[:60].tolist(), ids.tolist()):
            assert [EDGES[i] for i in edges] == list(pairwise(nodes))
    traces, types = sampling.random_walk(social(device), [1, 2], metapath=["follows", "plays"])
    assert lists([traces, types]) == [[[1, 2, 1], [2, -1, -1]], [2, 2, 0]]
    assert lists(sampling.pack_traces(traces, types)) == [
        [1, 2, 1, 2],
        [2, 2, 0, 2],
        [3, 1],
        [0, 3],
    ]


def test_a_restart_comes_before_its_step(device):
    ring = graph_of([(0, 1), (1, 0)], 2, device)
    traces, _ = sampling.random_walk(ring, [0], length=3, restart_prob=torch.tensor([0, 1.0, 0]))
    assert traces.tolist() == [[0, 1, -1, -1]]


def test_node2vec_weighs_steps_back_near_and_away(device):
    g = dgl.to_bidirected(graph_of([(0, 1), (0, 2), (1, 2), (1, 3)], 4, device))
    traces = sampling.node2vec_random_walk(g, [0] * 6000, 0.25, 2, 2)
    back, _, near, away = traces[traces[:, 1] == 1, 2].bincount().tolist()
    total = back + near + away
    assert chisquare([back, near, away], [total * w / 5.5 for w in (4, 1, 0.5)]).pvalue > 1e-3


def test_node2vec_keeps_its_odds_where_few_proposals_pass(device):
    g = graph_of([(0, 1), (1, 2), (1, 3), (1, 4), (2, 0)], 5, device)
    traces = sampling.node2vec_random_walk(g, [0] * 6000, 1e-9, 2, 2, "w")
    assert (
        chisquare(
            traces[:, 2].bincount()[2:].tolist(), [6000 * w / 55 for w in (20, 15, 20)]
        ).pvalue
        > 1e-3
    )


def test_negative_pairs_are_distinct_and_absent(device):
    g = graph_of(EDGES, 60, device)
    found = list(zip(*lists(sampling.global_uniform_negative_sampling(g, 500))))
    assert len(set(found)) == 500
    assert not any(u == v or (u, v) in EDGES for u, v in found)


def test_a_fused_sample_is_a_block(device):
    g = graph_of([(4, 1), (2, 1), (3, 0)], 5, device)
    block = sampling.sample_neighbors_fused(g, [1], -1, prob="w", copy_edata=False)
    assert lists(block.srcdata.values()) == [[2, 5, 3], [1, 4, 2]]
    assert lists(dict(block.edata)) == {dgl.EID: [0, 1]}


def test_each_range_of_edges_has_its_own_fanout_and_weights(device):
    g = graph_of([(u, 0) for u in range(9)], 9, device)
    weights = [torch.tensor(each, device=device) for each in ([0, 1, 0, 2.0], [], [0, 1.0])]
    sample = sampling.sample_etype_neighbors(g, [0], [0, 4, 7, 9], [3, 1, -1], prob=weights)
    first, second, third, last = sample.edata[dgl.EID].tolist()
    assert (first, second, last) == (1, 3, 8)
    assert 4 <= third < 7
