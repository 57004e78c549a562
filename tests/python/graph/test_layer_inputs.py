"""Layers given unusual features and names, and layers whose parts the user has changed."""

from functools import partial

import pytest
import torch
from graph_support import graph_of, social
from layer_formulas import DST, EDGES, INTO, LAYERS, SRC, TYPES
from rounding import assert_near
from torch import nn
from torch.testing import assert_close

import tanglewood.graph as dgl
from tanglewood.graph import nn as gnn

CONVOLUTIONS = [name for name in LAYERS if "Conv" in name]


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_features_may_be_integers(name, device):
    make, _, _, call = LAYERS[name]
    layer, g = make().to(device), graph_of(EDGES, 8, device)
    x, e = torch.randint(3, (8, 4), device=device), torch.rand(len(EDGES), 4, device=device)
    for given in x, x > 0:
        assert_close(call(layer, g, given, e), call(layer, g, given.float(), e))


@pytest.mark.filterwarnings("ignore:Sparse CSR")
@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_features_may_be_sparse(name, device, float64):
    make, _, _, call = LAYERS[name]
    layer, g = make().to(device, float64), graph_of(EDGES, 8, device)
    x, e = (torch.randn(rows, 4).relu().to(device, float64) for rows in (8, len(EDGES)))
    for given in x.to_sparse(), x.to_sparse_csr():
        assert_close(call(layer, g, given, e), call(layer, g, x, e))
    if name.startswith(("SAGE", "GAT", "GraphConv")):
        block = dgl.to_block(g, g.nodes())
        e = e[block.edata[dgl.EID]]
        assert_close(call(layer, block, x.to_sparse(), e), call(layer, block, x, e))


@pytest.mark.parametrize(
    "name", ["GraphConv", "SAGEConv gcn", "SAGEConv pool", "GATConv", "TAGConv", "GINConv"]
)
def test_edge_weights_may_be_counts(name, device):
    layer, g = LAYERS[name][0]().to(device), graph_of(EDGES, 8, device)
    x = torch.randn(8, 4, device=device)
    counts = 1 + TYPES.to(device)
    assert_close(layer(g, x, edge_weight=counts), layer(g, x, edge_weight=counts.float()))


@pytest.mark.parametrize("width", [3, 4])
def test_weights_for_each_column_decide_when_the_map_applies(width, device):
    layer, g = gnn.GraphConv(4, 3, "none").to(device), graph_of(EDGES, 8, device)
    x, w = torch.randn(8, 4, device=device), torch.rand(len(EDGES), width, device=device)
    sent = x[SRC] @ layer.weight * w if width == 3 else x[SRC] * w @ layer.weight
    assert_near(layer(g, x, edge_weight=w), INTO.to(sent) @ sent, torch.float32)


@pytest.mark.parametrize("how", ["subclass", "instance", "class"])
@pytest.mark.parametrize("name", ["GINEConv", "RelGraphConv"])
def test_a_replaced_message_is_sent(name, how, device, monkeypatch):
    kind, g, x = getattr(gnn, name), graph_of(EDGES, 8, device), torch.randn(8, 4, device=device)
    e, original = torch.rand(len(EDGES), 4, device=device), kind.message
    if name == "GINEConv":
        layer, inputs = kind(init_eps=-1).to(device), (x, e)
    else:
        layer, inputs = kind(4, 4, 3, self_loop=False).to(device), (x, TYPES.to(device), e[:, 0])
    expected = -layer(g, *inputs)

    def negated(self, edges):
        return {"m": -original(self, edges)["m"]}

    if how == "subclass":
        layer.__class__ = type("Negated", (kind,), {"message": negated})
    elif how == "instance":
        layer.message = negated.__get__(layer)
    else:
        monkeypatch.setattr(kind, "message", negated)
    assert_close(layer(g, *inputs), expected)
    assert (list(g.ndata), list(g.edata)) == (["x"], ["w"])


def test_parts_that_the_user_changed_are_called(device):
    g, x = graph_of(EDGES, 8, device), torch.randn(8, 4, device=device)
    into, types = INTO.to(x), TYPES.to(device)

    relational = gnn.RelGraphConv(4, 4, 3, self_loop=False).to(device)
    relational.linear_r.register_forward_hook(lambda _, inputs, out: out.tanh())
    assert_close(relational(g, x, types), into @ relational.linear_r(x[SRC], types))

    edge = gnn.EdgeConv(4, 3).to(device)
    edge.theta = nn.Sequential(edge.theta, nn.Tanh())
    sent = edge.theta(x[DST] - x[SRC]) + edge.phi(x[DST])
    for allowed in False, True:
        edge.set_allow_zero_in_degree(allowed)
        assert_close(edge(g, x), dgl.ops.copy_e_max(g, sent))

    gat = gnn.GATConv(4, 3, 1, bias=False).to(device)
    gat.attn_drop.forward = torch.zeros_like
    assert not gat(g, x).any()

    typed = gnn.TypedLinear(4, 4, 3, "bdd", 2).to(device)
    typed.get_weight = lambda: 0 * typed.W
    assert not typed(x[SRC], types).any()


@pytest.mark.parametrize("width", [3, 5])
@pytest.mark.parametrize("kind", ["mean", "gcn"])
def test_a_map_that_is_not_linear_comes_first_if_it_narrows(kind, width, device):
    layer, g = gnn.SAGEConv(4, width, kind, bias=False).to(device), graph_of(EDGES, 8, device)
    layer.fc_neigh = nn.Sequential(layer.fc_neigh, nn.Tanh())
    x = torch.randn(8, 4, device=device)
    mean = partial(dgl.ops.copy_u_mean, g if kind == "mean" else dgl.add_self_loop(g))
    expected = mean(layer.fc_neigh(x)) if width < 4 else layer.fc_neigh(mean(x))
    assert_close(layer(g, x), expected + (layer.fc_self(x) if kind == "mean" else 0))


def test_arguments_and_features_that_a_shortcut_could_miss(device):
    g, x = graph_of(EDGES, 8, device), torch.randn(8, 4, device=device)
    types, w = TYPES.to(device), g.edata["w"][:, None] / 100
    gated = gnn.GatedGraphConv(4, 4, 2, 1).to(device)
    assert_close(gated(g, x, types), gated(g.edge_subgraph(types == 0, relabel_nodes=False), x))

    mixture = gnn.GMMConv(4, 3, 1, len(EDGES)).to(device)
    assert_close(mixture(g, x, w[:, 0]), mixture(g, x, w))

    atomic = gnn.AtomicConv(*torch.ones(3, 1)).to(device)
    assert not atomic(g, x[:, :1], w * torch.inf).any()

    relational = gnn.RelGraphConv(4, 4, 3).to(device)
    expected, g.edata["norm"] = relational(g, x, types, w), w
    assert_close(relational(g, x, types), expected)
    w *= 2
    with pytest.raises(RuntimeError, match="inplace"):
        expected.sum().backward()


def test_types_may_have_any_name(device):
    names = ["type", "film.genre", "film%2Egenre.", "keys", "training", "plain"]
    g = dgl.heterograph({("a", name, "a"): ([0], [0]) for name in names}, device=device)
    x = torch.ones(1, 1, device=device)
    conv = gnn.HeteroGraphConv({n: gnn.GINConv(init_eps=i) for i, n in enumerate(names)})
    assert conv.to(device)(g, {"a": x})["a"].item() == sum(range(2, 8))
    assert list(conv.state_dict())[::5] == ["mods.<type>.eps", "mods.plain.eps"]
    linear = gnn.HeteroLinear(dict.fromkeys(names, 1), 2).to(device)
    tables = gnn.HeteroEmbedding(dict.fromkeys(names, 2), 2).to(device)
    assert list(linear(dict.fromkeys(names, x))) == list(tables.weight) == names
    assert_close(tables({"type": g.nodes()})["type"], tables.weight["type"][:1])


class Scaled(nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.scale = nn.Parameter(torch.tensor(scale))

    def forward(self, parts, ntype):
        return self.scale * sum(parts)


@pytest.mark.parametrize("stored_as", ["agg_fn", "_aggregate"])
def test_a_learned_aggregate_and_arguments_by_triple(stored_as, device):
    g = social(device)
    layer = gnn.HeteroGraphConv(
        {name: gnn.GraphConv(1, 1, "none", False, False) for name in g.etypes}, Scaled(1.0)
    )
    assert list(layer.state_dict()) == ["agg_fn.scale"]
    layer.load_state_dict({f"{stored_as}.scale": torch.tensor(2.0)})
    weights = {("user", "follows", "user"): {"edge_weight": torch.full((2,), 5.0, device=device)}}
    out = layer.to(device)(g, g.ndata["x"], mod_kwargs=weights)
    assert out["user"].tolist() == [0, 10, 20]
