"""DeepWalk and MetaPath2Vec, against their formulas."""

import pytest
import torch
from torch.nn.functional import logsigmoid
from torch.testing import assert_close

import tanglewood.graph as dgl


def scattered(model, device):
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=2)  # so that some products are clamped
    return model.to(device)


def check(model, loss, formula):
    tables = [weight.detach().cpu().requires_grad_() for weight in model.parameters()]
    (wanted := formula(*tables)).backward()
    loss.backward()
    assert_close(loss.cpu(), wanted)
    for weight, table in zip(model.parameters(), tables):
        assert_close(weight.grad.cpu().to_dense(), table.grad)


@pytest.mark.parametrize("sparse", [False, True])
def test_deepwalk_has_the_skip_gram_loss_and_leaves_out_dead_ends(device, idtype, sparse):
    g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 4]), idtype=idtype, device=device)
    model = scattered(dgl.nn.DeepWalk(g, 4, 4, 2, 0.5, 3, fast_neg=False, sparse=sparse), device)
    assert model.neg_prob.tolist() == [0.25] * 4 + [0]
    model.neg_prob = torch.eye(5)[2]
    walks = model.sample([0, 3])
    assert walks.tolist() == [[0, 1, 2, 3], [3, 4, -1, -1]]
    pairs = [(0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (3, 4)]
    u, v = torch.tensor(pairs + [pair[::-1] for pair in pairs]).T

    def formula(x, c):
        near, far = ((x[u] * other).sum(1).clamp(-6, 6) for other in (c[v], c[2]))
        return -logsigmoid(near).mean() - 0.5 * 3 * logsigmoid(-far).mean()

    check(model, model(walks), formula)
    assert model.node_embed.weight.grad.is_sparse == sparse
    assert list(model.state_dict()) == ["node_embed.weight", "context_embed.weight"]


def test_deepwalk_tells_two_cliques_apart(device):
    edges = [(u, v) for u in range(10) for v in range(10) if u != v and u // 5 == v // 5]
    g = dgl.graph(edges, device=device)
    model = dgl.nn.DeepWalk(g, 4, 5, 2, negative_size=1, sparse=False).to(device)
    for _ in range(30):
        model(model.sample(g.nodes())).backward()
        for weight in model.parameters():
            weight.data -= 10 * weight.grad
            weight.grad = None
    x = model.node_embed.weight.detach().cpu()
    x = x - x.mean(0)
    assert (x @ x[0] > 0).tolist() == [True] * 5 + [False] * 5


def test_metapath2vec_pairs_the_nodes_in_a_window_and_draws_noise_by_visits(device, idtype):
    edges = {("a", "ab", "b"): ([0, 1, 2], [0, 0, 1]), ("b", "ba", "a"): ([0], [1])}
    g = dgl.heterograph(edges, {"a": 4, "b": 2}, idtype, device)
    model = dgl.nn.MetaPath2Vec(g, ["ab", "ba"], 1, emb_dim=4, negative_size=1000)
    assert model.local_to_global_nid == {"a": [0, 1, 2, 3], "b": [4, 5]}
    weights = torch.tensor([1, 3, 1, 1, 2, 1]) ** 0.75
    assert_close(model.neg_prob.cpu(), weights / weights.sum())
    u, v, noise = (ids.cpu() for ids in model.sample([0, 2, 3]))
    assert list(zip(u.tolist(), v.tolist())) == [(0, 4), (4, 0), (4, 1), (1, 4), (2, 5), (5, 2)]
    assert_close(noise.flatten().bincount() / 6000, weights / weights.sum(), rtol=0, atol=0.02)

    def formula(x, c):
        near, far = ((x[u] * c[ids]).sum(1).clamp(-10, 10) for ids in (v, noise[:, 0]))
        return -(logsigmoid(near) + logsigmoid(-far)).mean()

    model = scattered(model, device)
    check(model, model(u.to(device), v.to(device), noise[:, :1].to(device)), formula)
    assert model(*model.sample([3])).item() == 0


def test_bad_windows_and_walks_are_named():
    g = dgl.graph(([0], [0]))
    with pytest.raises(dgl.DGLError, match="window_size"):
        dgl.nn.DeepWalk(g, walk_length=5)
    with pytest.raises(dgl.DGLError, match="window_size"):
        dgl.nn.MetaPath2Vec(g, ["_E"], 3)
    with pytest.raises(dgl.DGLError, match=r"\(walks, 40\), not \(1, 3\)"):
        dgl.nn.DeepWalk(g)(torch.zeros(1, 3, dtype=torch.int64))
