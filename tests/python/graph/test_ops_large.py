"""Graphs that are large enough for an ordered plan, and arrays past 32-bit offsets."""

import pytest
import torch
from ops_reference import check, generator, normal
from rounding import assert_near

import tanglewood.graph as dgl
from tanglewood._sparse.ops.attention import fused_attention
from tanglewood._sparse.ops.spmm import normalized_spmm
from tanglewood._sparse.ops.typed import typed_spmm
from tanglewood.graph import ops


def communities(nodes, edges):
    """Skewed degrees, with most edges between nodes that are equal modulo 16."""
    draws = generator(nodes, edges)
    src, dst = (torch.rand(2, edges, generator=draws) ** 3 * nodes).long()
    inside = torch.rand(edges, generator=draws) < 0.8
    return torch.where(inside, src - src % 16 + dst % 16, src), dst


@pytest.mark.parametrize("edges", [1 << 20, 1 << 23], ids=["balanced", "clustered"])
def test_ordered_plans(edges, device):
    nodes = 2048
    src, dst = communities(nodes, edges)
    counts = (dst * nodes + src).bincount(minlength=nodes**2).view(nodes, nodes).double()
    g = dgl.graph((src, dst), num_nodes=nodes + 1).to(device)
    x = torch.randn(nodes + 1, 1, 6, generator=generator(1)).to(device).requires_grad_()
    vector = torch.full((1, 1, 6), 0.3, device=device)
    exact = x.detach().cpu().double()[:nodes, 0].requires_grad_()

    scores = 0.3 * exact.sum(1)
    raised = counts * torch.nn.functional.leaky_relu(scores + scores.unsqueeze(1), 0.2).exp()
    attended = fused_attention(g._relation(), x, None, vector, vector, 0.2)
    for ours, matrix in (ops.copy_u_mean(g, x), counts), (attended, raised):
        expected = matrix / matrix.sum(1, keepdim=True) @ exact
        assert_near(ours[:nodes, 0], expected, torch.float32)
        assert not ours[nodes].any()
        (actual,) = torch.autograd.grad(ours.square().sum(), x)
        (wanted,) = torch.autograd.grad(expected.square().sum(), exact)
        assert_near(actual[:nodes, 0], wanted, torch.float32)
    dots = ops.u_dot_v(g, x, x).flatten()
    assert_near(dots[::97], (exact @ exact.T)[src[::97], dst[::97]], torch.float32)


@pytest.mark.parametrize(("nodes", "degree"), [(20_000, 2), (300, 40), (100, 200)])
def test_gradients_of_weights_and_bias_at_any_degree(nodes, degree, device):
    src, dst = torch.randint(nodes, (2, nodes * degree), generator=generator(nodes))
    relation = dgl.graph((src, dst), num_nodes=nodes).to(device)._relation()

    def ours(x, weight, bias):
        return normalized_spmm(relation, x, weight=weight, bias=bias)

    def reference(x, weight, bias):
        return torch.zeros_like(x).index_add(0, dst, x[src] * weight) + bias

    for width in 12, 40:
        check(ours, reference, normal((nodes, width), (len(src), 1), (width,)), device)


@pytest.mark.parametrize(
    "shape", [(3, 20), pytest.param((3, 4), marks=pytest.mark.everywhere), (1, 7)], ids=str
)
def test_forms_that_take_other_kernels_on_many_edges(shape, device):
    nodes = 1104
    src, dst = communities(nodes, 1 << 14)
    g = dgl.graph((src, dst), num_nodes=nodes + 1).to(device)

    def ours(x, y):
        return ops.u_mul_e_mean(g, x, ops.u_dot_v(g, x, y)) + ops.copy_u_min(g, y)

    def reference(x, y):
        rows = dst.view(-1, 1, 1).expand(-1, *shape)
        sent = x[src] * (x[src] * y[dst]).sum(-1, keepdim=True)
        means = torch.zeros_like(x).scatter_reduce(0, rows, sent, "mean", include_self=False)
        return means + torch.zeros_like(x).scatter_reduce(
            0, rows, y[src], "amin", include_self=False
        )

    check(ours, reference, normal((nodes + 1, *shape), (nodes + 1, *shape)), device)


def test_the_number_of_threads_changes_no_bit():
    g, x = dgl.graph(communities(512, 1 << 16)), torch.randn(512, 40, generator=generator(2))
    threads, results = torch.get_num_threads(), []
    try:
        for count in 1, 3:
            torch.set_num_threads(count)
            results.append(ops.copy_u_sum(g, x))
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(*results)


@pytest.mark.slow
@pytest.mark.hardware
@pytest.mark.parametrize("op", ["sum", "max", "dot", "attention", "typed", "gather"])
def test_more_than_two_billion_values(op):
    """Copies of a small graph side by side give copies of its results, the last one included."""
    if not torch.cuda.is_available() or torch.cuda.mem_get_info()[0] < 56 << 30:
        pytest.skip("this needs a CUDA device with 56 GB free")
    torch.manual_seed(0)
    nodes, width, copies = 1000, 256, 8400
    assert nodes * width * copies > 2**31
    small = torch.randint(nodes, (2, nodes), device="cuda")
    features = torch.randn(nodes, 4, width // 4, device="cuda")
    vector = torch.randn(1, 4, width // 4, device="cuda") / 8
    weight = torch.randn(2, 8, 32, 32, device="cuda")
    function = {
        "sum": ops.copy_u_sum,
        "max": ops.copy_u_max,
        "gather": ops.copy_u,
        "dot": lambda g, x: ops.u_dot_v(g, x, x),
        "attention": lambda g, x: fused_attention(g._relation(), x, None, vector, vector, 0.2),
        "typed": lambda g, x: typed_spmm(g._relation(), x.flatten(1), weight, g.edges()[0] % 2),
    }[op]

    def last_copy(count):
        shifts = nodes * torch.arange(count, device="cuda").view(-1, 1)
        g = dgl.graph(tuple((ids + shifts).flatten() for ids in small), num_nodes=count * nodes)
        x = features.repeat(count, 1, 1).requires_grad_()
        out = function(g, x)
        return out[-nodes:].clone(), torch.autograd.grad(out, x, out.detach())[0][-nodes:].clone()

    for pair in zip(last_copy(copies), last_copy(1)):
        assert_near(*pair, torch.float32)
    torch.cuda.empty_cache()
