"""Transforms that are functions of the adjacency matrix, against dense formulas."""

import pytest
import torch
from graph_support import EDGES, contents, graph_of, pairs, random_edges, small, social
from torch.testing import assert_close

import tanglewood.graph as dgl
from tanglewood.graph.transforms import _diffusion


def dense(g, weights=None):
    """A row for each source, in float64 on the host."""
    src, dst = (end.long().cpu() for end in g.edges())
    values = torch.ones(len(src)) if weights is None else weights.cpu()
    zeros = torch.zeros(g.num_src_nodes(), g.num_dst_nodes(), dtype=torch.float64)
    return zeros.index_put((src, dst), values.double(), accumulate=True)


def close(actual, expected):
    assert_close(actual.cpu().double(), expected.cpu().double(), rtol=1e-4, atol=1e-6)


def weighted(triple, edges, counts, device, idtype):
    g = dgl.heterograph({triple: tuple(map(list, zip(*edges)))}, counts, idtype, device)
    g.edata["w"] = torch.randn(len(edges), device=device, requires_grad=True)
    return g


@pytest.mark.parametrize("k", [0, 1, 3])
@pytest.mark.parametrize("edges", [[], EDGES], ids=len)
def test_walks_are_counted(device, idtype, edges, k):
    g = graph_of(edges, 6, device, idtype)
    power, hops = dense(g).matrix_power(k), dgl.KHopGraph(k)(g)
    assert dgl.khop_adj(g, k).tolist() == dense(hops).tolist() == power.tolist()
    assert pairs(hops) == (edges if k == 1 else sorted(pairs(hops)))
    assert (hops.idtype, list(hops.ndata), list(hops.edata)) == (idtype, ["x"], [])
    assert not dgl.khop_graph(g, k, copy_ndata=False).ndata


def test_products_and_sums_have_the_values_and_gradients_of_dense_ones(device, idtype):
    a = weighted(("z", "r", "m"), EDGES, {"z": 6, "m": 4}, device, idtype)
    b = weighted(("m", "s", "a"), random_edges(4, 9), {"m": 4, "a": 5}, device, idtype)
    c = weighted(("z", "r", "m"), random_edges(4, 5), {"z": 6, "m": 4}, device, idtype)
    product = dgl.adj_product_graph(dgl.adj_sum_graph([a, c], "w"), b, "w", "both")
    assert product.canonical_etypes == [("z", "both", "a")]
    pattern = (dense(a) + dense(c)) @ dense(b)
    assert pairs(product) == [tuple(pair) for pair in pattern.nonzero().tolist()]
    weights = [g.edata["w"] for g in (a, b, c)]
    left, right, other = map(dense, (a, b, c), weights)
    actual, expected = dense(product, product.edata["w"]), (left + other) @ right
    close(actual, expected)
    for pair in zip(*(torch.autograd.grad(x.square().sum(), weights) for x in (actual, expected))):
        close(*pair)


@pytest.mark.parametrize("name", ["w", "new"])
def test_gcn_norm_divides_by_both_ends_in_degrees(device, idtype, name):
    g = small(device, idtype)
    matrix = dense(g, g.edata.get(name))
    scales = matrix.sum(0).rsqrt().nan_to_num(posinf=0)
    assert dgl.GCNNorm(name)(g) is g
    close(dense(g, g.edata[name]), scales[:, None] * matrix * scales)
    typed = dgl.GCNNorm()(social(device, idtype))
    assert list(typed.edata["w"]) == [("user", "follows", "user")]


def test_gcn_norm_keeps_a_narrow_type_and_finite_gradients(device):
    g = small(device)
    weights = g.edata["w"] = (g.edata["w"][:, None] * 900).half().requires_grad_()
    result = dgl.GCNNorm()(g).edata["w"]  # the degrees overflow float16
    assert_close(result, dgl.GCNNorm()(small(device)).edata["w"][:, None].half())
    assert torch.autograd.grad(result.sum(), weights)[0].isfinite().all()


@pytest.mark.parametrize("name", [None, "w"])
@pytest.mark.parametrize("op", ["raw", "rw", "gcn", "ppr"])
def test_sign_stores_each_step(device, idtype, op, name):
    g = small(device, idtype)
    g.ndata["feat"] = torch.rand(6, 2, device=device)
    step, x = dense(g, g.edata.get(name)).T, g.ndata["feat"].cpu().double()
    scales = step.sum(1, keepdim=True).rsqrt().nan_to_num(posinf=0)
    step = {"raw": step, "rw": scales**2 * step}.get(op, scales * step * scales.T)
    dgl.SIGNDiffusion(2, eweight_name=name, diffuse_op=op, alpha=0.3)(g)
    expected = x
    for feature in ("out_feat_1", "out_feat_2"):
        expected = 0.7 * step @ expected + 0.3 * x if op == "ppr" else step @ expected
        close(g.ndata.pop(feature), expected)
    close(g.ndata.pop("feat"), x)
    assert contents(g) == contents(small(device, idtype))


EYE = torch.eye(20, dtype=torch.float64)
DIFFUSIONS = {
    "ppr": (dgl.PPR, 0.2, lambda a: 0.2 * (EYE - 0.8 * a).inverse()),
    "heat": (dgl.HeatKernel, 3.0, lambda a: (3 * (a - EYE)).matrix_exp()),
    "long heat": (dgl.HeatKernel, 120.0, lambda a: (120 * (a - EYE)).matrix_exp()),
    "gdc": (dgl.GDC, [0.5, -0.3, 0.2], lambda a: 0.5 * EYE - 0.3 * a + 0.2 * a @ a),
}


def check_diffusion(name, device, idtype, scale=None, dtype=torch.float32, **options):
    kind, parameter, formula = DIFFUSIONS[name]
    ring = [(v, (v + 1) % 20) for v in range(20)]
    g = graph_of(sorted({*random_edges(20, 30), *ring}), 20, device, idtype)
    g.edata["w"] = (torch.rand(g.num_edges()) + 0.1).to(device, dtype)
    g.edata["w"] = g.edata["w"] * scale if scale else dgl.GCNNorm()(g).edata["w"]
    expected = formula(dense(g, g.edata["w"]).T)
    wanted = 20 * options.get("avg_degree", 5)
    least = options.get("eps") or expected.flatten().sort(descending=True)[0][:wanted][-1]
    result = kind(parameter, **options)(g)
    assert pairs(result) == [(u, v) for v, u in (expected >= least).nonzero().tolist()]
    close(result.edata["w"], expected[expected >= least])
    assert (result.idtype, result.edata["w"].dtype, list(result.ndata)) == (idtype, dtype, ["x"])


@pytest.mark.parametrize("options", [{"avg_degree": 2}, {"avg_degree": 30}, {"eps": 0.03}], ids=str)
@pytest.mark.parametrize("name", DIFFUSIONS)
def test_a_diffusion_keeps_its_largest_entries_block_by_block(device, name, options, monkeypatch):
    monkeypatch.setattr(_diffusion, "_BLOCK_VALUES", 160)
    monkeypatch.setattr(_diffusion, "_INVERTED_NODES", 0)
    check_diffusion(name, device, torch.int32, **options)


def test_zeros_are_kept_if_they_tie_with_the_last_entry(device):
    check_diffusion("gdc", device, torch.int64, avg_degree=12)


@pytest.mark.parametrize(("inverted", "scale"), [(20, None), (0, 3)])
def test_pagerank_inverts_what_is_small_or_has_no_series(
    device, float64, inverted, scale, monkeypatch
):
    monkeypatch.setattr(_diffusion, "_INVERTED_NODES", inverted)
    check_diffusion("ppr", device, torch.int64, scale, float64)
    with pytest.raises(dgl.DGLError, match="no inverse"):
        dgl.PPR(0.5)(dgl.graph(([0, 0, 1, 1], [0, 1, 0, 1]), device=device))


def test_the_last_of_parallel_edges_diffuses_and_gets_the_gradient(device):
    g = graph_of([(0, 1), (0, 1)], 2, device)
    g.edata["w"].requires_grad_()
    result = dgl.GDC([0, 2], eps=1)(g)
    assert (pairs(result), result.edata["w"].tolist()) == ([(0, 1)], [40])
    result.edata["w"].sum().backward()
    assert g.edata["w"].grad.tolist() == [0, 2]
    assert dgl.HeatKernel()(graph_of([], 0, device)).edata["w"].shape == (0,)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: dgl.khop_graph(g, -1), "k must be"),
        (lambda g: dgl.khop_graph(graph_of([(0, 0)] * 2, 1), 40), "limit"),
        (lambda g: dgl.khop_graph(graph_of([(0, 0)] * 2, 1), 25), "cannot count"),
        (lambda g: dgl.khop_adj(dgl.to_block(g), 2), "a block"),
        (lambda g: dgl.adj_sum_graph([], "w"), "no graphs"),
        (lambda g: dgl.adj_sum_graph([g, g], "v"), "no edge feature 'v'"),
        (lambda g: dgl.adj_sum_graph([g, g.int()], "w"), "alike"),
        (lambda g: dgl.adj_sum_graph([g, graph_of([], 2)], "w"), "shapes"),
        (lambda g: dgl.adj_product_graph(g, graph_of([], 2), "w"), "6 destinations"),
        (lambda g: dgl.adj_product_graph(g, social(), "w"), "one relation"),
        (lambda g: dgl.HeatKernel()(g), "normalise"),
        (lambda g: dgl.PPR(avg_degree=0), "avg_degree"),
        (lambda g: dgl.GDC([]), "coefs"),
        (lambda g: dgl.SIGNDiffusion(1, diffuse_op="heat"), "diffuse_op"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(dgl.DGLError, match=message):
        call(small())
