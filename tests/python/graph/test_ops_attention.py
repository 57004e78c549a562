"""The fused attention of GAT, against dense matrices."""

import pytest
import torch
from ops_reference import DTYPES, SHAPES, Dense, check, dense_graph, normal
from rounding import assert_all_near, assert_near

import tanglewood.graph as dgl
from tanglewood._sparse.ops.attention import fused_attention


def check_attention(dense, heads, width, device, slope=0.2, shared=False, **options):
    relation = dense.on(device)._relation()

    def ours(src, left, right, bias, dst=None):
        return fused_attention(relation, src, dst, left, right, slope, bias=bias)

    def reference(src, left, right, bias, dst=None):
        dst = src[: dense.num_dst] if dst is None else dst
        shares = dense.attention(src, dst, left, right, slope)
        return dense.reduce("sum", shares * dense.gather("u", src)) + bias.view(heads, width)

    row = heads, width
    src, left, right, bias, dst = normal(
        (dense.num_src, *row), (1, *row), (1, *row), (heads * width,), (dense.num_dst, *row)
    )
    inputs = [src, left / width, right / width, bias] + ([] if shared else [dst])
    check(ours, reference, inputs, device, **options)


@pytest.mark.everywhere
@pytest.mark.parametrize("shape", ["no edges", "sparse", "huge row"])
def test_each_kernel(shape, device):
    check_attention(dense_graph(shape), 2, 6, device, shared=True)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("slope", [0.2, 0.0, -0.5, 3.0])
def test_gradients(shape, order, slope, device):
    dense = dense_graph(shape)
    check_attention(dense, 3, 5, device, slope, order=order)
    if dense.num_src >= dense.num_dst:
        check_attention(dense, 1, 8, device, slope, shared=True, order=order)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("shape", ["sparse", "huge row"])
def test_every_width(dtype, shape, device):
    # Scores that are rounded to 16 bits may cross the kink, so those types get none.
    slope = 0.2 if dtype.itemsize > 2 else 1.0
    for heads, width in (1, 1), (8, 2), (8, 8), (1, 41), (4, 64), (2, 67), (1, 260), (33, 4):
        check_attention(dense_graph(shape), heads, width, device, slope, dtype=dtype)


def dropped_attention(device, dropout, order):
    """Each edge has a source of its own, so that the result shows which edges were dropped."""
    edges, heads = 140, 2
    dense = Dense(torch.arange(edges), (torch.arange(edges) >= 135).long(), edges, 2)
    relation = dense.on(device)._relation()

    def ours(src, left, right):
        torch.manual_seed(5)
        return fused_attention(relation, src, None, left, right, 0.2, dropout)

    marks = torch.eye(edges, device=device).unsqueeze(1).repeat(1, heads, 1)
    kept = ours(marks, marks[:1] * 0, marks[:1] * 0).sum(0).T.unsqueeze(2).cpu() > 0

    def reference(src, left, right):
        shares = dense.attention(src, src[:2], left, right, 0.2) * kept / max(1 - dropout, 1e-9)
        return dense.reduce("sum", shares * src)

    inputs = normal((edges, heads, 4), (1, heads, 4), (1, heads, 4))
    check(ours, reference, inputs, device, order=order)
    return kept


@pytest.mark.everywhere
@pytest.mark.parametrize("order", [1, 2])
def test_the_backward_pass_drops_what_the_forward_pass_did(order, device):
    kept = dropped_attention(device, 0.3, order)
    assert 0.6 < kept.double().mean() < 0.8
    assert not torch.equal(kept[:, 0], kept[:, 1])


def test_dropout_of_everything(device):
    assert not dropped_attention(device, 1.0, 1).any()


def layer_and_inputs(device, **options):
    torch.manual_seed(0)
    g = dgl.add_self_loop(dgl.rand_graph(30, 200)).to(device)
    return dgl.nn.GATConv(5, 4, 3, **options).to(device), g, torch.randn(30, 5, device=device)


def test_dropout_follows_the_generator_of_torch(device):
    layer, g, x = layer_and_inputs(device, attn_drop=0.5)
    torch.manual_seed(1)
    first, second = layer(g, x), layer(g, x)
    torch.manual_seed(1)
    assert torch.equal(layer(g, x), first)
    assert not torch.equal(first, second)
    assert torch.equal(layer.eval()(g, x), layer(g, x))


def test_the_layer_is_the_same_fused_or_not(device):
    layer, g, x = layer_and_inputs(device, residual=True)
    fused, (composed, _) = layer(g, x), layer(g, x, get_attention=True)
    assert_near(fused, composed, torch.float32)
    gradients = [
        torch.autograd.grad(y.square().sum(), layer.parameters()) for y in (fused, composed)
    ]
    assert_all_near(*gradients, torch.float32)


def test_nothing_is_saved_for_an_edge(device):
    layer, _, x = layer_and_inputs(device, attn_drop=0.5)
    g, sizes = dgl.graph(tuple(torch.randint(30, (2, 5000)))).to(device), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()), lambda t: t):
        layer(g, x)
    assert 0 < max(sizes) < g.num_edges()
