"""Values whose result is ordinary, but which overflow, vanish or cancel on a careless way to it."""

import copy
from functools import partial

import pytest
import torch
from ops_reference import Dense, check, combine
from rounding import MODEL_ROUNDINGS, assert_all_near, assert_near
from torch import nn
from torch.testing import assert_close

import tanglewood.graph as dgl
from tanglewood._sparse.ops.spmm import normalized_spmm
from tanglewood.graph import function as fn
from tanglewood.graph import nn as gnn
from tanglewood.graph import ops

LEAVES = 1000
STAR = Dense(torch.arange(LEAVES), torch.zeros(LEAVES, dtype=int), LEAVES, 1)
ROWS = [((), ()), ((8,), (8,)), ((8,), (1,)), ((1,), (3,))]


def around(center, *shape):
    return center * (1 + torch.rand(shape, dtype=torch.float64) / 8)


def check_star(op, reducer, x, w, device, dtype, order):
    def reference(x, w):
        return STAR.reduce(reducer, combine(op, x, w))

    ours = partial(ops.gspmm, STAR.on(device), op, reducer)
    check(ours, reference, [x, w], device, dtype, order)


@pytest.mark.parametrize("reducer", ["sum", "mean"])
@pytest.mark.parametrize(("op", "sign"), [("sub", 1), ("add", -1)])
@pytest.mark.parametrize(
    ("dtype", "offset"), [(torch.float32, 1e6), (torch.float16, 500), (torch.bfloat16, 100)]
)
def test_a_sum_of_differences_does_not_cancel(op, sign, reducer, dtype, offset, device):
    for rows in ROWS:
        x, w = (offset + torch.randn(LEAVES, *row, dtype=torch.float64) for row in rows)
        check_star(op, reducer, x + 1, sign * w, device, dtype, 1)


@pytest.mark.parametrize(
    ("op", "reducer", "left", "right"),
    [
        ("add", "mean", 100, 100),
        ("mul", "mean", 100, 10),
        ("div", "mean", 100, 0.1),
        ("div", "sum", 1e-5, 1e-5),
        ("div", "sum", 5e4, 5e4),
    ],
)
def test_float16_overflows_only_if_the_result_does(op, reducer, left, right, device):
    for lhs, rhs in ROWS:
        x, w = around(left, LEAVES, *lhs), around(right, LEAVES, *rhs)
        check_star(op, reducer, x, w, device, torch.float16, 0)


def gradients(function, *values, along, device):
    leaves = [torch.tensor(x, device=device).half().requires_grad_() for x in values]
    out = function(*leaves)
    return [g.tolist() for g in torch.autograd.grad(out, leaves, torch.tensor(along).to(out))]


def test_products_in_float16_are_summed_before_they_are_rounded(device):
    one, two = (dgl.graph(([0] * n, [1] * n), device=device) for n in (1, 2))
    x, w = [[512.0, 512]] * 2, [[512.0, -512]]
    halves = [torch.tensor(each, device=device).half() for each in (x, w)]
    assert ops.u_dot_e(one, *halves).tolist() == [[0]]

    of_x, _ = gradients(
        partial(ops.u_mul_e, two), [2**-9] * 2, [512, -512], along=[512, 512], device=device
    )
    assert of_x == [0, 0]
    for function, along in (ops.u_mul_e, w), (ops.u_mul_e_sum, w * 2), (ops.u_div_e_sum, w * 2):
        _, of_w = gradients(partial(function, one), x, [[1.0]], along=along, device=device)
        assert of_w == [[0]]
    small = gradients(
        partial(ops.u_div_v, one), [2**-17] * 2, [2**-17] * 2, along=[2**-17], device=device
    )
    assert small == [[1, 0], [0, -1]]


def test_the_gradient_of_a_mean_does_not_vanish_in_float16(device):
    x = torch.full((LEAVES, 8), 1e4, device=device).half()
    w = torch.ones(LEAVES, device=device).half().requires_grad_()
    out = ops.u_mul_e_mean(STAR.on(device), x, w)
    out.backward(torch.full_like(out, 2**-16))
    assert_near(w.grad, torch.full((LEAVES,), 8e4 * 2**-16 / LEAVES), torch.float16)


@pytest.mark.everywhere
@pytest.mark.parametrize("width", [1, 7, 8])
def test_a_row_that_many_edges_read_is_not_rounded_when_it_is_divided(width, device):
    def sums(edges, values, dtype):
        x = torch.tensor(values, device=device).to(dtype)[:, None].repeat(1, width)
        return normalized_spmm(dgl.graph(edges, device=device)._relation(), x, "degree")[0].cpu()

    assert sums(([0] * 256, [0] * 256), [2**-20], torch.float16).tolist() == [2**-20] * width
    found = sums(([0] * 96 + [1] * 80, [0] * 176), [129, -128], torch.bfloat16)
    assert found.tolist() == [1] * width


@pytest.mark.parametrize("pair", [False, True])
@pytest.mark.parametrize("composed", [False, True])
@pytest.mark.parametrize(("dtype", "size"), [(torch.float16, 2**15), (torch.bfloat16, 2**8)])
def test_attention_scores_are_not_rounded_to_16_bits(dtype, size, composed, pair, device):
    """The scores are 4 * size and one more, which that type cannot hold."""
    g, layer = dgl.graph(([0, 1, 1], [0, 0, 1]), device=device), gnn.GATConv(2, 2, 1).to(device)
    nn.init.eye_(layer.fc.weight)
    layer.attn_l.data = layer.attn_r.data = torch.tensor([[[2.0, 1]]], device=device)
    x = torch.tensor([[size, 0.0], [size, 1]], device=device)

    def results(layer, x):
        x = x.clone().requires_grad_()
        out = layer(g, (x, x) if pair else x, x.new_ones(3) if composed else None)[0, 0, 1]
        return out.view(1), torch.autograd.grad(out, x)[0][:, 1]

    expected = results(layer, x)
    with torch.autocast(torch.device(device).type, dtype):
        mixed = results(layer, x)
    for found in mixed, results(copy.deepcopy(layer).to(dtype), x.to(dtype)):
        for got, wanted in zip(found, expected):
            assert_near(got, wanted, dtype)


def test_readouts_and_sums_of_relations_in_float16(device):
    g = dgl.graph(([0, 1], [1, 0]), device=device)
    for data in g.ndata, g.edata:
        data["x"] = torch.tensor([[512.0, 512], [-512, 0]], device=device).half()
        data["w"] = torch.full((2, 1), 128, device=device).half()
    for mean in dgl.mean_nodes(g, "x", "w"), dgl.mean_edges(g, "x", "w"):
        assert (mean.dtype, mean.tolist()) == (torch.float16, [[0, 2**15]])

    g = dgl.heterograph({(t, t, "v"): ([0], [0]) for t in "abc"}, device=device)
    for ntype, sign in zip("abc", (1, 1, -1)):
        g.nodes[ntype].data["x"] = torch.full((1,), sign * 2**15, device=device).half()
    g.update_all(fn.copy_u("x", "m"), fn.sum("m", "x"))
    assert g.nodes["v"].data["x"].tolist() == [2**15]


def test_rows_are_normalised_though_their_sums_overflow_float16(device):
    g = dgl.graph(([0], [0]), device=device)
    g.ndata["x"] = torch.full((1, 4), 2**15, device=device).half()
    found = dgl.RowFeatNormalizer(node_feat_names=["x"])(g).ndata["x"]
    assert (found.dtype, found.tolist()) == (torch.float16, [[0.25] * 4])


def hub(nodes):
    """Every node has a loop, and an edge to and from node 0."""
    ids = torch.arange(nodes)
    return dgl.graph((torch.cat([ids, ids, ids * 0]), torch.cat([ids, ids * 0, ids])))


def weighted(layer, g, x):
    return layer(g, x, edge_weight=x.new_full((g.num_edges(),), 500))


def on_matrix(layer, g, x):
    return layer(g.adj().to_dense().T * 500, x)


def learned_norm(layer, g, x):
    types = torch.zeros(g.num_edges(), dtype=int, device=g.device)
    nn.init.constant_(layer.linear_r.W, 8)
    return layer(g, x, types, x.new_full((g.num_edges(), 1), 2**-14, requires_grad=True))


def plain(layer, g, x):
    return layer(g, x)


# A layer, the size of its input, and its call.
LAYERS = {
    "SAGEConv gcn": (lambda: gnn.SAGEConv(4, 4, "gcn"), 1000, plain),
    "SAGEConv gcn, narrowing": (lambda: gnn.SAGEConv(4, 1, "gcn"), 5000, plain),
    "GraphConv": (lambda: gnn.GraphConv(4, 4, "right"), 1000, plain),
    "SGConv": (lambda: gnn.SGConv(4, 4, 2), 1000, plain),
    "TAGConv": (lambda: gnn.TAGConv(4, 4), 1000, plain),
    "ChebConv": (lambda: gnn.ChebConv(4, 4, 2, None), 1000, plain),
    "SGConv weighted": (lambda: gnn.SGConv(4, 4), 1, weighted),
    "APPNPConv weighted": (lambda: gnn.APPNPConv(2, 0.1), 1, weighted),
    "EdgeWeightNorm": (
        lambda: gnn.EdgeWeightNorm("right"),
        1,
        lambda layer, g, x: 1 / layer(g, x.new_full((g.num_edges(),), 500)),
    ),
    "DenseGraphConv": (lambda: gnn.DenseGraphConv(4, 4, "right"), 1000, on_matrix),
    "DenseSAGEConv": (lambda: gnn.DenseSAGEConv(4, 4), 1000, on_matrix),
    "RelGraphConv": (lambda: gnn.RelGraphConv(4, 4, 1, self_loop=False), 5000, learned_norm),
    "AGNNConv": (gnn.AGNNConv, 4e4, lambda layer, g, x: layer(g, x * (g.nodes() > 0)[:, None])),
    "Set2Set": (lambda: gnn.Set2Set(4, 1, 1), 1000, plain),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_in_float16_does_not_overflow_at_a_hub(name, device):
    make, size, call = LAYERS[name]
    layer, g, x = make().half().to(device), hub(300).to(device), around(size, 300, 4).half()
    found = call(layer, g, x.to(device))
    assert found.dtype == torch.float16
    expected = call(copy.deepcopy(layer).float(), g, x.float().to(device))
    assert_near(found, expected, torch.float16, roundings=MODEL_ROUNDINGS)


def test_attention_over_many_nodes_does_not_vanish_in_float16(device):
    pool = gnn.GlobalAttentionPooling(lambda x: x[:, :1])
    x = torch.full((2**16, 2), 2**-10, device=device).half()
    assert pool(dgl.graph([], num_nodes=len(x), device=device), x).tolist() == [[2**-10] * 2]


def test_layers_keep_small_differences_between_large_values(device):
    g, x = hub(9).to(device), torch.randint(8, (9, 3), device=device).float()
    edge = gnn.EdgeConv(3, 4).to(device)
    nn.init.zeros_(edge.phi.weight)
    assert_close(edge(g, x + 1e6), edge(g, x))

    cheb, pair = gnn.ChebConv(1, 1, 2, None, False).to(device), dgl.graph(([0, 1], [1, 0]))
    cheb.linear.weight.data = torch.tensor([[0.0, 1]], device=device)
    for largest in None, [2]:
        assert cheb(pair.to(device), torch.tensor([[1e9], [1]], device=device), largest)[0] == -1


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_edge_convolution_by_node_gives_what_it_does_by_edge(dtype, device, float64):
    g = dgl.create_block(([0, 1, 2, 3, 3], [0, 0, 0, 2, 2]), 4, 3).to(device)
    layer = gnn.EdgeConv(3, 5, allow_zero_in_degree=True).to(device, dtype)
    nn.init.zeros_(layer.phi.weight)
    x = (1 / torch.finfo(dtype).eps + torch.randperm(12, device=device).view(4, 3)).to(dtype)

    def results(layer, x):
        out = layer(g, x.requires_grad_())
        return out, *torch.autograd.grad(out.square().sum(), [x, *layer.theta.parameters()])

    found, expected = results(layer, x.clone()), results(copy.deepcopy(layer).double(), x.double())
    assert (found[0].dtype, found[0][1].tolist()) == (dtype, [0] * 5)
    assert_all_near(found, expected, dtype)
    with torch.autocast(torch.device(device).type, torch.bfloat16):
        assert_near(layer(g, x), expected[0], torch.bfloat16)


def test_the_cpus_autocast_leaves_coordinates_alone():
    g, x = dgl.graph(([0], [1])), torch.tensor([[1000.0], [1000.25]])
    g.ndata["x"] = x

    def results():
        g.apply_edges(fn.v_sub_u("x", "x", "d"))
        g.update_all(fn.copy_u("x", "m"), fn.mean("m", "y"))
        return g.edata["d"], g.ndata["y"], dgl.mean_nodes(g, "x"), ops.u_dot_v(g, x, x)

    with torch.autocast("cpu", torch.bfloat16):
        found, mixed = results(), ops.v_sub_u(g, x, x.bfloat16())
    assert_close(found, results(), rtol=0, atol=0)
    assert_close(mixed, torch.tensor([[0.25]]))


def cloud(name, width):
    spread = torch.rand(2, 120, width)
    return {
        "far": 1000 + spread / 10,
        "two towns": spread / 10 + 1000 * torch.randint(2, (2, 120, 1)),
        "repeats": spread.round(),
        "padded": spread.index_fill(1, torch.arange(3), 1e30),
        "float16": (1000 * spread).half(),
        "bfloat16": spread.bfloat16(),
    }[name]


def assert_nearest(g, x, k, exclude_self):
    exact = torch.cdist(x.double(), x.double(), compute_mode="donot_use_mm_for_euclid_dist")
    src, dst = (ends.cpu().view(*x.shape[:2], k) for ends in g.edges())
    assert (src // x.shape[1] == dst // x.shape[1]).all()
    assert (src == dst).sum(-1).eq(not exclude_self).all()
    assert src.sort().values.diff().all()
    wanted = exact.sort().values[..., int(exclude_self) :][..., :k]
    near = wanted < 1e19  # the square of more is no float32
    assert_close(exact.gather(2, src % x.shape[1])[near], wanted[near], rtol=1e-5, atol=0)


@pytest.mark.parametrize("name", ["far", "two towns", "repeats", "padded", "float16", "bfloat16"])
@pytest.mark.parametrize("width", [2, 40])
def test_nearest_neighbours_are_exact_wherever_the_points_lie(name, width, device):
    x = cloud(name, width)
    for exclude_self in False, True:
        with torch.autocast(torch.device(device).type, torch.bfloat16):
            g = dgl.knn_graph(x.to(device), 5, exclude_self=exclude_self)
        assert_nearest(g, x, 5, exclude_self)


def test_near_points_of_other_types(device, float64):
    times = 10**12 + torch.randint(10**9, (1, 40, 1)).cumsum(1)
    assert_nearest(dgl.knn_graph(times.to(device), torch.tensor(3).numpy()[()]), times, 3, False)
    for x in torch.tensor([[0], [300], [900]]), torch.tensor([[0], [300], [900]]).half():
        g, lengths = dgl.radius_graph(x.to(device), 400, get_distances=True)
        assert (g.edges()[0].tolist(), lengths.tolist()) == ([0, 1], [[300], [300]])
