"""What layers have beside `forward`, and the small layers that others are made of."""

import math

import pytest
import torch
from graph_support import small
from torch import nn
from torch.testing import assert_close

import tanglewood.graph as dgl
from tanglewood.graph import nn as gnn
from tanglewood.graph.nn.pytorch.conv.atomicconv import RadialPooling
from tanglewood.graph.nn.pytorch.conv.cfconv import ShiftedSoftplus

# Each layer, and the parameters that a reset leaves alone, as DGL's does.
RESETS = {
    "DenseGraphConv": ((4, 3), []),
    "DenseSAGEConv": ((4, 3), ["fc.bias"]),
    "GATConv": (((4, 5), 3, 2, 0, 0, 0.2, True), []),
    "GATv2Conv": ((4, 3, 2, 0, 0, 0.2, True), []),
    "GMMConv": ((4, 3, 2, 2, "sum", True), []),
    "GatedGraphConv": ((4, 4, 1, 2), []),
    "GraphConv": ((4, 3), []),
    "HeteroEmbedding": (({"a": 2, ("a", "r", "a"): 3}, 4), []),
    "JumpingKnowledge": (("lstm", 4, 2), []),
    "NNConv": ((4, 3, nn.Linear(2, 12, bias=False), "sum", True), ["edge_func.weight"]),
    "SAGEConv": ((4, 3, "lstm"), ["fc_self.bias"]),
    "SGConv": ((4, 3), []),
    "Set2Set": ((4, 1, 1), []),
    "TAGConv": ((4, 3), ["lin.bias"]),
    "TypedLinear": ((4, 3, 2, "basis", 2), []),
}


@pytest.mark.parametrize("name", RESETS)
def test_a_reset_starts_the_parameters_anew(name):
    arguments, kept = RESETS[name]
    layer = getattr(gnn, name)(*arguments)
    for parameter in layer.parameters():
        nn.init.constant_(parameter, 100)
    layer.reset_parameters()
    assert [key for key, value in layer.named_parameters() if value.eq(100).any()] == kept


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("AGNNConv", ()),
        ("EdgeConv", (4, 3)),
        ("GATConv", (4, 3, 1)),
        ("GATv2Conv", (4, 3, 1)),
        ("GMMConv", (4, 3, 1, 1)),
        ("GraphConv", (4, 3)),
        ("SGConv", (4, 3)),
    ],
)
def test_nodes_without_in_edges_may_be_allowed_later(device, name, arguments):
    layer, g = getattr(gnn, name)(*arguments).to(device), small(device)
    inputs = [torch.randn(6, 4, device=device)] + [g.edata["w"][:, None]] * (name == "GMMConv")
    with pytest.raises(dgl.DGLError, match="0-in-degree"):
        layer(g, *inputs)
    layer.set_allow_zero_in_degree(True)
    assert not layer(g, *inputs)[4:].any()


def test_a_layer_prints_its_options():
    assert repr(gnn.GraphConv(4, 3, "left")) == "GraphConv(in=4, out=3, normalization=left)"
    assert repr(gnn.TypedLinear(4, 2, 3, "bdd", 2)) == "TypedLinear(4, 2, 3, regularizer=bdd)"


@pytest.mark.parametrize("regularizer", [None, "basis", "bdd"])
def test_each_row_meets_the_matrix_of_its_type(device, regularizer):
    layer = gnn.TypedLinear(4, 6, 3, regularizer, 2).to(device)
    x, types, matrices = torch.randn(5, 4, device=device), [2, 0, 2, 1, 0], layer.get_weight()
    if regularizer == "bdd":
        matrices = [torch.block_diag(*blocks.view(2, 2, 3)) for blocks in matrices]
    expected = torch.stack([row @ matrices[kind] for row, kind in zip(x, types)])
    assert_close(layer(x, torch.tensor(types, device=device)), expected)


def test_maps_by_type_and_by_basis(device):
    linear, x = gnn.HeteroLinear({"a": 2, ("a", "r", "a"): 1}, 3).to(device), torch.ones(4, 1)
    own = linear.linears["('a', 'r', 'a')"]
    found = linear({("a", "r", "a"): x.to(device)})
    assert_close(found, {("a", "r", "a"): (own.weight.T + own.bias).expand(4, 3)})
    basis = gnn.WeightBasis((2, 3), 2, 4).to(device)
    assert_close(basis(), torch.einsum("ob,bij->oij", basis.w_comp, basis.weight))


def test_the_functions_of_molecular_layers(device):
    r = torch.tensor([[0.0], [1], [3]], device=device)
    assert_close(ShiftedSoftplus(2, 3)(r), (2 * r).exp().log1p() / 2 - math.log(3))
    filters = RadialPooling(*torch.tensor([[2.0], [1], [0.5]])).to(device)(r)
    assert_close(filters.cpu(), torch.tensor([[[math.exp(-0.5)], [0.5], [0]]]))


@pytest.mark.parametrize(
    ("make", "parts"),
    [
        (lambda: gnn.GATConv(6, 2, 2), ["fc"]),
        (lambda: gnn.GATv2Conv(6, 2, 2, bias=False), ["fc_src", "fc_dst"]),
    ],
)
def test_an_embedding_in_place_of_a_linear_map_gets_ids(device, make, parts):
    g, layer = small(device).add_self_loop(), make().to(device)
    expected = layer(g, torch.eye(6, device=device))
    for name in parts:
        setattr(layer, name, nn.Embedding.from_pretrained(getattr(layer, name).weight.T))
    assert_close(layer(g, g.nodes()), expected)


def test_one_pseudo_coordinate_stands_for_all(device):
    g, layer = small(device).add_self_loop(), gnn.GMMConv(1, 2, 3, 2).to(device)
    x, pseudo = g.ndata["x"].view(-1, 1), g.edata["w"].view(-1, 1) / 100
    assert_close(layer(g, x, pseudo), layer(g, x, pseudo.expand(-1, 3)))


@pytest.mark.parametrize("part", ["M", "U"])
def test_pna_calls_a_part_that_was_wrapped(device, part):
    options = ["mean", "max", "std"], ["identity", "amplification", "attenuation"], 1.5
    layer = dgl.nn.PNAConv(4, 4, *options, edge_feat_size=2).to(device)
    g = dgl.rand_graph(9, 60).to(device)
    inputs = g, torch.randn(9, 4, device=device), torch.randn(60, 2, device=device)
    expected, calls, tower = layer(*inputs), [], layer.towers[0]
    getattr(tower, part).register_forward_hook(lambda *_: calls.append(part))
    torch.testing.assert_close(layer(*inputs), expected, rtol=1e-4, atol=1e-4)
    assert calls == [part]
