"""The explainers, on models whose reasons are known."""

import pytest
import torch
from graph_support import graph_of
from torch.testing import assert_close

import tanglewood.graph as dgl

AB, BA, BB = ("a", "ab", "b"), ("b", "ba", "a"), ("b", "bb", "b")
FOR, AGAINST = [0.0, 2.0], [1.0, 0.0]  # votes on class 1


class Votes(torch.nn.Module):
    """A node's logits are the sum of its in-neighbours' features, and a graph's their total."""

    def __init__(self, of_graphs):
        super().__init__()
        self.of_graphs, self.gain = of_graphs, torch.nn.Parameter(torch.ones(()))

    def forward(self, graph, feat, eweight=None, embed=False, edge_weight=None, scale=1):
        if embed:
            return feat
        weights, typed = edge_weight if eweight is None else eweight, isinstance(feat, dict)
        feat = feat if typed else {"_N": feat * scale}
        out = {ntype: torch.zeros_like(x) for ntype, x in feat.items()}
        for etype in graph.canonical_etypes:
            src, dst = (ids.long() for ids in graph.edges(etype=etype))
            messages = self.gain * feat[etype[0]][src]
            if weights is not None:
                messages = messages * (weights[etype] if typed else weights).unsqueeze(1)
            out[etype[2]] = out[etype[2]].index_add(0, dst, messages)
        if self.of_graphs:
            return sum(x.sum(0, keepdim=True) for x in out.values())
        return out if typed else out["_N"]


def path(device, idtype=torch.int64):
    """0 - 1 - 2 - 3, and 4 alone. Node 1 hears one vote for class 1, and a weaker one against."""
    g = graph_of([(0, 1), (2, 1), (1, 0), (1, 2), (2, 3), (3, 2)], 5, device, idtype)
    return g, torch.tensor([FOR, [0, 0], AGAINST, [0, 0], [0, 0]], device=device)


def two_types(device):
    """a0 - b1 - a1, and b0 alone."""
    edges = {AB: ([0, 1], [1, 1]), BA: ([1, 1], [0, 1]), BB: ([], [])}
    x = {"a": torch.tensor([FOR, AGAINST], device=device), "b": torch.zeros(2, 2, device=device)}
    return dgl.heterograph(edges, device=device), x


def learner(kind, of_graphs):
    return kind(Votes(of_graphs), 1, 0.5, 20, alpha2=0, beta1=0.01, beta2=0, log=False)


def kept(mask):
    return (mask > 0.5).tolist()


def test_gnn_explainer_keeps_the_edges_and_features_that_vote_for_the_class(device, idtype):
    (g, x), explainer = path(device, idtype), learner(dgl.nn.GNNExplainer, False)
    center, part, columns, edges = explainer.explain_node(1, g, x, scale=torch.ones_like(x))
    assert part.ndata[dgl.NID][center].tolist() == [1]
    assert part.edata[dgl.EID][edges > 0.5].tolist() == [0]
    assert kept(columns) == [False, True]
    assert explainer.model.gain.grad is None
    _, _, columns, edges = explainer.explain_node(4, g, x)
    assert (columns.isfinite().all(), edges.shape) == (True, (0,))
    with torch.no_grad():
        columns, edges = learner(dgl.nn.GNNExplainer, True).explain_graph(g, x * x)
    assert (kept(columns), kept(edges)) == ([False, True], [True] + [False] * 5)


def test_gnn_explainer_descends_the_loss_of_its_formula(device):
    (g, x), model = path(device), Votes(True).to(device)
    torch.manual_seed(1)
    logits = [
        (s * torch.randn(n, device=device)).requires_grad_() for n, s in ((2, 0.1), (6, 0.4**0.5))
    ]
    optimizer = torch.optim.Adam(logits, 0.3)
    for _ in range(8):
        f, e = (values.sigmoid() for values in logits)
        of_f, of_e = (torch.distributions.Bernoulli(mask).entropy().mean() for mask in (f, e))
        surprise = -model(g, x * x * f, e).log_softmax(1)[0, 1]
        optimizer.zero_grad()
        (surprise + 0.005 * e.sum() + of_e + f.mean() + 0.1 * of_f).backward()
        optimizer.step()
    torch.manual_seed(1)
    masks = dgl.nn.GNNExplainer(model, 1, 0.3, 8, log=False).explain_graph(g, x * x)
    assert_close(masks, [values.sigmoid() for values in logits], rtol=0, atol=1e-4)


def test_hetero_gnn_explainer_has_a_mask_for_each_type(device):
    g, x = two_types(device)
    center, _, *of_node = learner(dgl.nn.HeteroGNNExplainer, False).explain_node("b", 1, g, x)
    assert center.tolist() == [0]
    for columns, edges in of_node, learner(dgl.nn.HeteroGNNExplainer, True).explain_graph(g, x):
        assert kept(columns["a"]) == [False, True]
        assert {t: kept(m) for t, m in edges.items()} == {AB: [1, 0], BA: [0, 0], BB: []}


def shared_mask(explainer, *ends):
    """Of the edges between two nodes, given their embeddings and then any centre's."""
    inputs = torch.stack([torch.cat(ends), torch.cat([ends[1], ends[0], *ends[2:]])])
    return explainer.elayers(inputs).sigmoid().mean()


@pytest.mark.parametrize("fit", [False, True])
def test_pg_explainer_has_the_loss_of_its_formula(device, idtype, fit):
    g, x = path(device, idtype)
    # This bias leaves no noise.
    explainer = dgl.nn.PGExplainer(Votes(True), 2, sample_bias=0.5, fit_predictions=fit)
    loss = explainer.train_step(g, x, 1.0)
    mask = torch.stack([shared_mask(explainer, x[u], x[v]) for u, v in zip(*g.edges())])
    probs, soft = explainer.model(g, x, mask).softmax(1), 0.01 + 0.98 * mask
    entropy = -(soft * soft.log() + (1 - soft) * (1 - soft).log()).mean()
    chance = probs[0, 0] if fit else probs[0, 0].detach()  # of a tie, argmax takes the first
    wanted = -(chance + 1e-6).log() + 0.01 * (mask.sum() - 0.01) + 5e-4 * entropy
    weights = list(explainer.parameters())
    assert len(weights) == 4
    assert_close(loss, wanted)
    assert_close(torch.autograd.grad(loss, weights), torch.autograd.grad(wanted, weights))
    assert_close(explainer.explain_graph(g, x), (probs, mask))


def test_pg_explainers_score_edges_for_each_node_of_a_batch(device):
    g, x = path(device)
    explainer = dgl.nn.PGExplainer(Votes(False), 2, 1, explain_graph=False)
    probs, mask, parts, centers = explainer.explain_node(torch.tensor([3, 4, 0]), g, x)
    assert parts.ndata[dgl.NID][centers].tolist() == [3, 4, 0]
    wanted = shared_mask(explainer, x[2], x[3], x[3]), shared_mask(explainer, x[0], x[1], x[0])
    assert_close(mask, torch.stack([wanted[0]] * 2 + [wanted[1]] * 2))
    assert probs.shape == (5, 2)
    assert explainer.train_step_node(4, g, x, 1.0).item() == pytest.approx(0.6931, abs=1e-3)

    g, x = two_types(device)
    explainer = dgl.nn.HeteroPGExplainer(Votes(False), 2, 1, False, fit_predictions=True)
    _, masks, parts, centers = explainer.explain_node({"b": [1], "a": [1]}, g, x)
    (a0, a1), b1 = x["a"], x["b"][1]
    triples = (a0, b1, b1), (a1, b1, b1), (a1, b1, a1)
    wanted = torch.stack([shared_mask(explainer, *ends) for ends in triples])
    assert_close(masks, {AB: wanted, BA: wanted, BB: wanted[:0]})
    assert {t: ids.tolist() for t, ids in centers.items()} == {"a": [2], "b": [0]}
    explainer.train_step_node({"b": [1]}, g, x, 2.0).backward()
    assert explainer.elayers[0].weight.grad.any()


class Total(torch.nn.Module):
    def forward(self, graph, feat):
        return (torch.cat(list(feat.values())) if isinstance(feat, dict) else feat).sum(0)[None]


def test_subgraphx_finds_the_connected_nodes_that_support_a_class(device, idtype):
    g, _ = path(device, idtype)
    x = torch.tensor([AGAINST, FOR, FOR, AGAINST, FOR], device=device) / 4
    explainer = dgl.nn.SubgraphX(Total(), 2, node_min=2, num_rollouts=5, shapley_steps=400)
    assert_close(explainer.explain_graph(g, x, 1), g.nodes()[1:3])

    def value(*nodes):
        return x[[2, 3, 4, *nodes]].sum(0).softmax(0)[1].item()

    # Node 1 is the only other player of node 0, and so is absent half of the time.
    gains = value(0) - value(), value(0, 1) - value(1)
    assert explainer.shapley([0]) == pytest.approx(sum(gains) / 2, abs=1e-3)


def test_hetero_subgraphx_finds_the_subgraph_that_helps_most(device):
    g, x = two_types(device)
    x["b"][1, 1] = 0.5
    found = dgl.nn.HeteroSubgraphX(Total(), 1, node_min=2).explain_graph(g, x, 1)
    assert {ntype: ids.tolist() for ntype, ids in found.items()} == {"a": [0], "b": [1]}


def test_bad_input_is_named():
    (g, x), (typed, typed_x), model = path("cpu"), two_types("cpu"), Votes(True)
    cases = {
        "Hetero form": lambda: dgl.nn.GNNExplainer(model, 1).explain_graph(typed, typed_x),
        r"shape \(5, width\)": lambda: dgl.nn.GNNExplainer(model, 1).explain_graph(g, x[:2]),
        "dict by node type": lambda: dgl.nn.HeteroGNNExplainer(model, 1).explain_graph(typed, x),
        "explain_graph=False": lambda: dgl.nn.PGExplainer(model, 2).explain_node(0, g, x),
        "num_hops": lambda: dgl.nn.PGExplainer(model, 2, None, False).explain_node(0, g, x),
        "reverse": lambda: dgl.nn.PGExplainer(model, 2).explain_graph(dgl.graph(([0], [1])), x[:2]),
        "node_min=5": lambda: dgl.nn.SubgraphX(model, 1, node_min=5).explain_graph(g, x, 0),
    }
    for message, call in cases.items():
        with pytest.raises(dgl.DGLError, match=message):
            call()
