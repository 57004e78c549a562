import pytest
import torch
from graph_support import graph_of, lists, random_edges, social
from scipy.stats import chisquare

import tanglewood.graph as dgl
from tanglewood.graph import sampling

STAR = [(0, 1), (0, 2), (0, 3), (0, 4), (5, 0)]


@pytest.mark.everywhere
@pytest.mark.parametrize("nodes", [6, 100_000], ids=["with sums", "without"])
def test_steps_follow_the_weights(device, nodes):
    g = dgl.graph(STAR, num_nodes=nodes, device=device)
    g.edata["w"] = torch.tensor([1e-20, 0, 3e-20, 6e-20, -1], device=device)
    traces, _ = sampling.random_walk(g, [0] * 3000 + [5], length=1, prob="w")
    _, a, none, b, c = traces[:-1, 1].bincount().tolist()
    assert (none, traces[-1].tolist()) == (0, [5, -1])
    assert chisquare([a, b, c], [300, 900, 1800]).pvalue > 1e-3


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16, torch.uint8, torch.int64])
def test_weights_of_any_type_give_the_same_walks(request, device, dtype):
    if dtype == torch.float64:
        request.getfixturevalue("float64")
    g, walks = graph_of(random_edges(20, 100), 20, device), []
    for kind in torch.float32, dtype:
        g.edata["w"] = (torch.arange(100, device=device) % 5).to(kind)
        dgl.seed(1)
        walks.append(lists(sampling.random_walk(g, g.nodes(), length=9, prob="w")))
    assert walks[0] == walks[1]


def test_a_walk_is_the_same_on_the_cpu_and_for_either_id_type(device):
    def walks(g):
        dgl.seed(1)
        plain = sampling.random_walk(g, g.nodes(), length=300, restart_prob=0.002, return_eids=True)
        return lists([*plain, *sampling.node2vec_random_walk(g, g.nodes(), 3, 0.2, 9, "w", True)])

    edges = random_edges(20, 150)
    assert walks(graph_of(edges, 20, device, torch.int32)) == walks(graph_of(edges, 20))


def test_a_share_of_the_walks_restarts(device):
    ring = graph_of([(0, 1), (1, 0)], 2, device)
    traces, _ = sampling.random_walk(ring, [0] * 4000, length=2, restart_prob=0.25)
    lengths = (traces >= 0).sum(1).bincount()[1:].tolist()
    assert chisquare(lengths, [1000, 750, 2250]).pvalue > 1e-3


def test_walks_of_no_length_or_number(device):
    g = social(device)
    assert sampling.random_walk(g, [], metapath=["plays"])[0].shape == (0, 2)
    assert sampling.random_walk(g["follows"], [2], length=0)[0].tolist() == [[2]]
    with pytest.raises(dgl.DGLError, match="-1 steps"):
        sampling.random_walk(g["follows"], [2], length=-1)
