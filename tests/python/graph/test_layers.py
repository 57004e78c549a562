"""Each layer against its formula on a dense adjacency matrix, with gradients."""

import copy

import pytest
import torch
from graph_support import graph_of, social
from layer_formulas import DST, EDGES, IN, INTO, LAYERS, SRC, TYPES, A, largest, with_types
from rounding import MODEL_ROUNDINGS, assert_all_near, assert_near
from torch import nn
from torch.nn.functional import layer_norm
from torch.testing import assert_close

import tanglewood.graph as dgl
from tanglewood.graph import nn as gnn


@pytest.fixture(autouse=True)
def full_precision():
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_computes_its_formula_from_dgls_weights(device, name):
    make, formula, keys, call = LAYERS[name]
    layer, inputs = make(), (torch.randn(8, 4), torch.rand(len(EDGES), 4))
    assert list(layer.state_dict()) == keys
    for parameter in layer.parameters():
        if parameter.requires_grad:
            nn.init.uniform_(parameter, -1, 1)

    def with_gradients(model, run, *to):
        model = copy.deepcopy(model).to(*to)
        leaves = [x.to(*to, copy=True).requires_grad_() for x in inputs]
        out = run(model, *leaves)
        wanted = [*leaves, *(p for p in model.parameters() if p.requires_grad)]
        gradients = torch.autograd.grad(out.sin().sum(), wanted, materialize_grads=True)
        return [value.cpu().float() for value in (out, *gradients)]

    g = graph_of(EDGES, 8, device)
    found = with_gradients(layer, lambda model, x, e: call(model, g, x, e), device)
    assert_all_near(found, with_gradients(layer, formula, torch.float64), torch.float32)
    assert (list(g.ndata), list(g.edata)) == (["x"], ["w"])


@pytest.mark.parametrize(
    "name",
    [n for n in LAYERS if n.startswith(("SAGE", "GAT", "Rel", "GIN", "NN", "Edge", "Dot", "EGAT"))],
)
def test_a_layer_gives_a_blocks_nodes_what_it_gives_them_in_the_graph(device, name):
    make, _, _, call = LAYERS[name]
    layer, g = make().to(device), graph_of(EDGES, 8, device)
    x, e = torch.randn(8, 4, device=device), torch.rand(len(EDGES), 4, device=device)
    inputs, seeds, (block,) = dgl.dataloading.NeighborSampler([-1]).sample(g, [5, 0])
    edges = block.edata[dgl.EID]
    if call is with_types:
        found = layer(block, x[inputs], TYPES.to(device)[edges])
    else:
        found = call(layer, block, x[inputs], e[edges])
    assert_near(found, call(layer, g, x, e)[seeds], torch.float32)


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_trains_under_autocast(device, name):
    make, _, _, call = LAYERS[name]
    layer, g = make().to(device), graph_of(EDGES, 8, device)
    x, e = torch.randn(8, 4).to(device).requires_grad_(), torch.rand(len(EDGES), 4).to(device)
    with torch.autocast(device, torch.bfloat16):
        out = call(layer, g, x, e)
    out.sum().backward()
    assert_near(out, call(layer, g, x, e), torch.bfloat16, roundings=MODEL_ROUNDINGS)
    assert x.grad.isfinite().all() and x.grad.any()


def test_options_that_call_other_ops_of_torch(device):
    g, types = graph_of(EDGES, 8, device), TYPES.to(device)
    x = torch.randn(8, 4, device=device, requires_grad=True)
    edge = gnn.EdgeConv(4, 3, batch_norm=True).to(device)
    messages = edge.theta(x[DST] - x[SRC]) + edge.phi(x[DST])
    relational = gnn.RelGraphConv(4, 3, 3, bias=False, self_loop=False, layer_norm=True).to(device)
    sent = torch.einsum("ei,eio->eo", x[SRC], relational.linear_r.W[types])
    tables, cheb = gnn.HeteroEmbedding({"a": 8}, 4).to(device), gnn.ChebConv(4, 3, 2).to(device)
    for found, expected in (
        (edge(g, x), largest(edge.bn(messages))),
        (relational(g, x, types), layer_norm(INTO.float().to(device) @ sent, [3])),
        (tables({"a": g.nodes()})["a"] * x, tables.weight["a"] * x),
        (cheb(g, x, [2.0]), cheb(g, x)),
    ):
        assert_near(found, expected, torch.float32)
        found.sin().sum().backward()
    assert tables.weight["a"].grad.all()


def test_pooling_keeps_members_apart(device):
    members = [graph_of([], n, device) for n in (3, 1, 5)]
    parts = [torch.randn(g.num_nodes(), 4, device=device) for g in members]
    pools = gnn.SumPooling(), gnn.AvgPooling(), gnn.MaxPooling(), gnn.SortPooling(2)
    for pool in (*pools, gnn.Set2Set(4, 3, 2).to(device)):
        alone = torch.cat([pool(g, x) for g, x in zip(members, parts)])
        assert_close(pool(dgl.batch(members), torch.cat(parts)), alone)


def test_a_module_for_each_relation(device):
    g = social(device)
    mods = {name: gnn.GraphConv(1, 1, "none", weight=False) for name in g.etypes}
    layer = gnn.HeteroGraphConv(mods).to(device)
    out = layer(g, {t: x.unsqueeze(1) for t, x in g.ndata["x"].items()})
    assert {t: h.flatten().tolist() for t, h in out.items()} == {
        "game": [103, 205, 0],
        "user": [0, 1, 2],
    }
    assert list(layer.state_dict()) == [f"mods.{name}.bias" for name in g.etypes]


@pytest.mark.parametrize("width", [2, 12])
@pytest.mark.parametrize("name", ["fc_self", "fc_neigh"])
@pytest.mark.parametrize("change", ["none", "hook", "wrapper"])
def test_sage_calls_a_linear_map_that_the_user_changed(width, name, change, device):
    layer, g = gnn.SAGEConv(width, 3, "mean").to(device), graph_of(EDGES, 8).to(device)
    x, linear = torch.randn(8, width, device=device), getattr(layer, name)
    if change == "hook":
        linear.register_forward_pre_hook(lambda _, inputs: inputs[0] * 3)
    elif change == "wrapper":
        setattr(layer, name, nn.Sequential(nn.Dropout(1.0), linear))
    mean = (A / IN).float().to(device) @ x
    assert_close(layer(g, x), layer.fc_self(x) + layer.fc_neigh(mean))


@pytest.mark.parametrize(
    "make",
    [
        lambda: gnn.GATConv(4, 3, 2, feat_drop=0.5, attn_drop=0.5),
        lambda: gnn.GATv2Conv(4, 3, 2, feat_drop=0.5, attn_drop=0.5),
        lambda: gnn.APPNPConv(2, 0.25, edge_drop=0.5),
    ],
    ids=["GATConv", "GATv2Conv", "APPNPConv"],
)
def test_dropout_draws_anew_and_follows_torchs_seed(device, make):
    layer, g = make().to(device), graph_of(EDGES, 8, device)
    x = torch.randn(8, 4, device=device, requires_grad=True)

    def gradient():
        return torch.autograd.grad(layer(g, x).square().sum(), x)[0]

    torch.manual_seed(1)
    first, second = gradient(), gradient()
    torch.manual_seed(1)
    assert torch.equal(gradient(), first) and not torch.equal(first, second)
