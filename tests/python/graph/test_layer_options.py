"""What layers keep for the backward pass, and their options that the table of formulas lacks."""

import copy
from collections import OrderedDict

import pytest
import torch
from fusion_support import EDGES as MANY_EDGES
from fusion_support import both_ways, edge_sized, fuse_all  # noqa: F401
from graph_support import graph_of, random_edges, small
from layer_formulas import DST, EDGES, IN, LAYERS, OUT, SRC, SYMMETRIC, A
from rounding import assert_all_near, assert_near
from torch.nn.functional import normalize, one_hot
from torch.testing import assert_close

import tanglewood.graph as dgl
from tanglewood.graph import nn as gnn

FUSED = [n for n in LAYERS if n.startswith(("EGAT", "EdgeGAT", "EGNN", "DGN", "GatedGCN", "TWI"))]


@pytest.fixture
def given(device):
    """A graph, and features of its nodes and edges."""
    x, e = (torch.randn(n, 4).to(device).requires_grad_() for n in (8, len(EDGES)))
    return graph_of(EDGES, 8, device), x, e


@pytest.mark.usefixtures("fuse_all")
@pytest.mark.parametrize("name", FUSED)
def test_turning_fusion_off_changes_no_gradient(name, given, device):
    (make, _, _, call), (g, x, e) = LAYERS[name], given
    layer = make().to(device)
    both_ways(lambda: call(layer, g, x, e), [x, e])


@pytest.mark.parametrize(
    ("make", "count"),
    [
        (lambda: gnn.EdgeGATConv(4, 4, 8, 2), 0),
        (lambda: gnn.EGATConv(4, 4, 8, 8, 2), 1),  # its result
        (lambda: gnn.GatedGCNConv(4, 4, 16, activation=None), 1),  # what its norm reads
        (lambda: gnn.GatedGCNConv(4, 4, 16, batch_norm=False, activation=None), 1),
    ],
    ids=["EdgeGATConv", "EGATConv", "GatedGCNConv", "GatedGCNConv without a norm"],
)
def test_wide_rows_that_are_kept_for_the_edges(make, count, device):
    layer, kept = make().to(device), set()
    g = graph_of(random_edges(8, MANY_EDGES), 8, device)
    x, e = (torch.randn(n, 4, device=device, requires_grad=True) for n in (8, MANY_EDGES))

    def note(saved):
        if saved.shape[:1] == (MANY_EDGES,) and saved[0].numel() >= 16:
            kept.add(saved.data_ptr())
        return saved

    with torch.autograd.graph.saved_tensors_hooks(note, lambda saved: saved):
        layer(g, x, e)
    assert len(kept) == count


def test_the_ends_of_an_edge_are_not_kept_on_it(device):
    g, x = graph_of(random_edges(8, MANY_EDGES), 8, device), torch.randn(8, 16, device=device)
    x.requires_grad_()
    for layer, more in (
        (gnn.DotGatConv(16, 8, 2), ()),
        (gnn.EGNNConv(16, 4, 16), (x[:, :3],)),
        (gnn.TWIRLSConv(16, 16, 16, 4, attention=True), ()),
        (gnn.DGNConv(16, 16, ["dir1-av", "dir2-dx"], ["identity"], 1), (None, x.detach())),
    ):
        assert edge_sized(lambda: layer.to(device)(g, x, *more)) == 0  # noqa: B023


def test_the_edges_that_a_gated_layer_returns_may_be_written_to(given, device):
    layer = gnn.GatedGCNConv(4, 4, 3, batch_norm=False, activation=None).to(device)
    expected = torch.autograd.grad(layer(*given)[0].sum(), given[1:])
    h, edges = layer(*given)
    edges.zero_()
    assert_close(torch.autograd.grad(h.sum(), given[1:]), expected)


def test_attention_weights_and_pairs_of_widths(given, device):
    (g, x, e), w = given, torch.rand(len(EDGES), device=device)
    pair = x, x[:, :2]
    for layer, args, totals in (
        (gnn.DotGatConv((4, 2), 3, 2), (pair,), 1),
        (gnn.EdgeGATConv((4, 2), 4, 3, 2), (pair, e), 1),
        (gnn.EGATConv((4, 2), 4, 3, 5, 2, bias=False), (pair, e, w), w.view(-1, 1, 1)),
    ):
        weights = layer.to(device)(g, *args, get_attention=True)[-1]
        assert_close(dgl.ops.copy_e_sum(g, weights / totals), x.new_ones(8, 2, 1))
        with pytest.raises(dgl.DGLError, match="0-in-degree"):
            layer(graph_of([(0, 1)] * len(EDGES), 8, device), *args)


def test_replaced_parts_are_called(given, device):
    g, x, e = given
    for layer, part, args in (
        (gnn.EdgeGATConv(4, 4, 3, 2), "fc_edge", (g, x, e)),
        (gnn.EGNNConv(4, 5, 2, 4), "edge_mlp.0", (g, x, x[:, :3], e)),
        (gnn.TWIRLSConv(4, 3, 5, 4, attention=True), "unfolding", (g, x)),
        (gnn.TransR(3, 2, 4), "rel_project", (x, x * x, g.nodes() % 3)),
    ):
        expected, calls = layer.to(device)(*args), []
        layer.get_submodule(part).register_forward_hook(lambda *_, seen=calls: seen.append(1))
        assert_close(layer(*args), expected, rtol=1e-4, atol=1e-5)
        assert calls == [1]
    assert (list(g.ndata), list(g.edata)) == (["x"], ["w"])


def test_egnn_follows_a_rotation_and_sends_a_subclasss_message(given, device):
    class Still(gnn.EGNNConv):
        def message(self, edges):
            return super().message(edges) | {"msg_x": 0 * edges.data["x_diff"]}

    (g, x, _), layer = given, gnn.EGNNConv(4, 5, 2).to(device)
    turn = torch.linalg.qr(torch.randn(4, 4)).Q.to(device)
    h, moved = layer(g, x, x)
    assert_close(layer(g, x, x @ turn + 1), (h, moved @ turn + 1), rtol=1e-4, atol=1e-5)
    layer.__class__ = Still
    assert_close(layer(g, x, x), (h, x), rtol=1e-4, atol=1e-5)


def test_dense_cheb_finds_the_largest_eigenvalue(given, device):
    layer, x = gnn.DenseChebConv(4, 3, 3).to(device), given[1]
    largest = 1 - torch.linalg.eigvals(SYMMETRIC).real.min()
    assert_near(layer(A.float(), x), layer(A.float(), x, largest.float()), torch.float32)
    assert layer(torch.eye(8), x).isfinite().all()


def test_unfolding_cuts_long_edges_and_leaves_the_graph_alone(device):
    g = graph_of([(0, 1), (1, 0), (2, 0), (0, 2)], 4, device)
    x = torch.tensor([[0.0], [1], [9], [4]], device=device)
    layer = gnn.TWIRLSUnfoldingAndAttention(1, 0.25, 1, 1, T=2, init_att=True, precond=False)
    assert_close(layer(g, x), x.new_tensor([[0.25], [0.75], [6.75], [3]]), rtol=1e-4, atol=1e-4)
    assert g.edata["w"].tolist() == [10, 20, 30, 40] and list(g.ndata) == ["x"]


def test_twirls_keeps_an_unfolding_that_cannot_change(given, device):
    g, x = given[0], given[1].detach()
    layer = gnn.TWIRLSConv(4, 3, 4, 2, num_mlp_before=0).to(device)
    first = layer(g, x)
    assert_close(layer(g, -x), first)
    layer.cached_unfolding = None
    assert_close(layer(g, -x), -first)
    assert not gnn.TWIRLSConv(4, 3, 4, 2, 0, use_eta=True, attn_bef=True).cacheable


@pytest.mark.parametrize("kind", ["sym", "row"])
@pytest.mark.parametrize("by_ids", [False, True])
def test_label_propagation(kind, by_ids, given, device):
    labels, known = torch.arange(8) % 3, torch.arange(8) % 2 == 0
    step = A / (IN * OUT.T).sqrt() if kind == "sym" else A / IN
    y = first = one_hot(labels) * known[:, None].double()
    for _ in range(3):
        y = normalize((0.75 * step @ y + 0.25 * first).clamp(0, 1), p=1)
        y[known] = first[known]
    layer = gnn.LabelPropagation(3, 0.75, kind, normalize=True, reset=True)
    mask = known.nonzero()[:, 0] if by_ids else known
    for each in labels, labels[:, None].int(), one_hot(labels).bool():
        assert_near(layer(given[0], each.to(device), mask), y, torch.float32)


def test_sequential_passes_tuples_on_and_takes_a_graph_for_each_layer(given, device):
    g, x, e = given
    first, second = (gnn.GatedGCNConv(4, 4, 4).to(device).eval() for _ in range(2))
    model = gnn.Sequential(OrderedDict(a=first, b=second))
    assert_close(model(g, x, e), second(g, *first(g, x, e)))
    assert_close(model([g, g.reverse()], x, e), second(g.reverse(), *first(g, x, e)))
    assert_close(copy.deepcopy(model)[:1](g, x, e), first(g, x, e))


def test_scores_of_pairs(given, device):
    x, rels = given[1], (SRC % 3).to(device)
    u, v = x[SRC], x[DST].tanh()
    dots = (u * v).sum(1, keepdim=True)
    cosines = dots / (u.norm(dim=1) * v.norm(dim=1))[:, None]
    checked = []
    for op, h in {"dot": dots, "cos": cosines, "ele": u * v, "cat": torch.cat([u, v], 1)}.items():
        mapped = gnn.EdgePredictor(op, 4, 3, bias=True).to(device)
        checked += [(gnn.EdgePredictor(op)(u, v), h), (mapped(u, v), mapped.linear(h))]
    plain, spaces = gnn.TransE(3, 4).to(device), gnn.TransR(3, 2, 4, p=2).to(device)
    checked.append((plain(u, v, rels), -(u + plain.rel_emb(rels) - v).abs().sum(1)))
    matrices = spaces.rel_project(rels).view(-1, 4, 2)
    offsets = torch.einsum("ei,eio->eo", u - v, matrices) + spaces.rel_emb(rels)
    checked.append((spaces(u, v, rels), -offsets.square().sum(1).sqrt()))
    checked.append((spaces(u[:1], v, rels[:1]), spaces(u[:1].expand_as(v), v, rels[:1].expand(28))))
    for pair in checked:
        gradients = [torch.autograd.grad(h.sin().sum(), x, retain_graph=True)[0] for h in pair]
        assert_all_near(*zip(pair, gradients), torch.float32)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda g, x: gnn.EGNNConv(4, 4, 4, 2)(g, x, x), dgl.DGLError, "needs edge_feat"),
        (lambda g, x: gnn.GCN2Conv(4, 0), ValueError, "counts from 1"),
        (lambda g, x: gnn.DGNConv(4, 4, ["dir4-av"], ["identity"], 1), dgl.DGLError, "dir4-av"),
        (lambda g, x: gnn.DGNConv(4, 4, ["dir2-av"], ["identity"], 1)(g, x), dgl.DGLError, "2 col"),
        (lambda g, x: gnn.TWIRLSConv(4, 4, 4, 2, norm="group"), dgl.DGLError, "group"),
        (lambda g, x: gnn.LabelPropagation(1, 0.5, "column"), ValueError, "column"),
        (lambda g, x: gnn.LabelPropagation(1, 0.5)(g, x[:, 0]), dgl.DGLError, "integers"),
        (lambda g, x: gnn.LabelPropagation(1, 0.5)(g, g.nodes() - 1), dgl.DGLError, "-1"),
        (lambda g, x: gnn.LabelPropagation(1, 0.5)(g, x, x[:2, 0] > 0), dgl.DGLError, "6 nodes"),
        (lambda g, x: gnn.Sequential()(x, x), TypeError, "not Tensor"),
        (lambda g, x: gnn.EdgePredictor("sum"), dgl.DGLError, "sum"),
    ],
)
def test_bad_arguments_are_named(call, error, cause):
    with pytest.raises(error, match=cause):
        call(small(), torch.randn(6, 4))
