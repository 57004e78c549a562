"""PyG's layers and users' give PyG's results and gradients on our kernels."""

import copy
import pickle

import pytest
import torch
from fusion_support import needs_fusion
from pyg_fusion_support import (
    EDGES,
    NODES,
    WIDTH,
    edges,
    launches,
    layer_as_pyg,
    leaf,
    pyg,
    pygs_own,
    randomized,
    same_as_pyg,
    sort_all,  # noqa: F401
    sorted_graphs,  # noqa: F401
)
from rounding import MODEL_ROUNDINGS
from torch import nn
from torch.utils.checkpoint import checkpoint

import tanglewood.graph as dgl
from tanglewood._pyg.message_passing import costs

pytestmark = pytest.mark.usefixtures("sort_all")
gnn, W = pyg.nn, WIDTH
BACK = {"flow": "target_to_source"}


def network(inputs=W):
    return nn.Sequential(nn.Linear(inputs, W), nn.Tanh(), nn.Linear(W, W))


class UserAttention(gnn.MessagePassing):
    def __init__(self, **options):
        super().__init__(node_dim=0, **options)
        self.vector = nn.Parameter(torch.empty(2, W))

    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x.view(-1, 2, W // 2), scale=0.5).flatten(1)

    def message(self, x_i, x_j, index, ptr, size_i, scale):
        scores = (torch.cat([x_i, x_j], -1).tanh() * self.vector).sum(-1) * scale
        weights = pyg.utils.softmax(scores, index, ptr, size_i)
        # The second term cannot be recorded, and reads what the softmax has read.
        return x_j * weights.unsqueeze(-1) + x_i.cumsum(-1)

    def update(self, inputs, x):
        return inputs - x


class UserGcn(gnn.MessagePassing):
    def forward(self, x, edge_index):
        edge_index, _ = pyg.utils.add_self_loops(edge_index, num_nodes=len(x))
        scale = pyg.utils.degree(edge_index[1], len(x)).rsqrt()
        return self.propagate(edge_index, h=x, norm=scale[edge_index[0]] * scale[edge_index[1]])

    def message(self, h_j, norm):
        return norm.view(-1, 1) * h_j


class Difference(gnn.MessagePassing):
    def forward(self, x, edge_index, size=None):
        return self.propagate(edge_index, x=x, size=size)

    def message(self, x_i, x_j):
        return x_j.sin() if x_i is None else (x_j - x_i).sigmoid()


class GeneralDifference(Difference):
    def propagate(self, *args, **kwargs):
        return gnn.MessagePassing.propagate(self, *args, **kwargs)


class LoudGcn(gnn.GCNConv):
    def message(self, x_j, edge_weight):
        return 2 * super().message(x_j, edge_weight)


MAIN = {
    "gcn": lambda **options: gnn.GCNConv(W, 4, **options),
    "sage": lambda **options: gnn.SAGEConv(W, 4, **options),
    "gin": lambda **options: gnn.GINConv(network(), train_eps=True, **options),
    "gat": lambda **options: gnn.GATConv(W, 4, heads=2, **options),
    "gatv2": lambda **options: gnn.GATv2Conv(W, 4, heads=2, **options),
    "transformer": lambda **options: gnn.TransformerConv(W, 4, heads=2, **options),
}
ATTENTION = "gat", "gatv2", "transformer"
KNOWN = {
    **MAIN,
    "gcn, wider": lambda: gnn.GCNConv(W, 2 * W),
    "gcn, no loops": lambda: gnn.GCNConv(W, 4, add_self_loops=False, bias=False),
    "gcn, plain": lambda: gnn.GCNConv(W, 4, normalize=False),
    "gcn, improved": lambda: gnn.GCNConv(W, 4, improved=True),
    "gcn, cached": lambda: gnn.GCNConv(W, 4, cached=True),
    "gcn, mean": lambda: gnn.GCNConv(W, 4, aggr="mean"),
    "sage, wider": lambda: gnn.SAGEConv(W, 2 * W, aggr="sum"),
    "sage, max": lambda: gnn.SAGEConv(W, 4, aggr="max", project=True),
    "sage, several": lambda: gnn.SAGEConv(W, 4, aggr=["min", "var", "softmax"]),
    "gat, mean": lambda: gnn.GATConv(W, 3, heads=3, concat=False, residual=True),
    "gat, no loops": lambda: gnn.GATConv((W, W), 4, add_self_loops=False, negative_slope=0.5),
    "gatv2, shared": lambda: gnn.GATv2Conv(W, 3, 2, False, share_weights=True, residual=True),
    "appnp": lambda: gnn.APPNP(3, 0.1),
    "user's gcn": UserGcn,
}
RECORDED = {
    "edge, max": lambda: gnn.EdgeConv(network(2 * W)),
    "edge, mean": lambda: gnn.EdgeConv(network(2 * W), "mean"),
    "gated": lambda: gnn.ResGatedGraphConv(W, W),
    "agnn": gnn.AGNNConv,
    "user's attention": UserAttention,
    "subclass": lambda: LoudGcn(W, 4),
}


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=pytest.mark.everywhere) if n in ("gcn", "gat") else n for n in KNOWN],
)
def test_known_messages(name, device):
    layer_as_pyg(randomized(KNOWN[name](), device), leaf(device, NODES, W), edges(device))


@needs_fusion
@pytest.mark.parametrize("name", RECORDED)
def test_recorded_messages(name, device):
    with dgl.fusion.explain() as report:
        layer_as_pyg(randomized(RECORDED[name](), device), leaf(device, NODES, W), edges(device))
    assert len(report) == 1


@needs_fusion
def test_batch_normalisation_before_a_softmax(device):
    scores = nn.Sequential(nn.Linear(W, W, bias=False), nn.BatchNorm1d(W))
    layer = randomized(gnn.PointTransformerConv(W, W, attn_nn=scores), device)
    x, positions = leaf(device, NODES, W), leaf(device, NODES, 3)
    same_as_pyg(lambda: layer(x, positions, edges(device)), [x, positions])


@pytest.mark.parametrize("name", MAIN)
def test_against_the_flow_and_second_derivatives(name, device):
    layer = randomized(MAIN[name](**BACK), device)
    layer_as_pyg(layer, leaf(device, NODES, W), edges(device), orders=2)


@pytest.mark.parametrize("name", ["gcn", "sage"])
@pytest.mark.parametrize("needs_gradient", [False, True])
def test_undirected_graph(name, needs_gradient, device):
    both = torch.cat([edges(device), edges(device).flip(0)], 1)
    x = leaf(device, NODES, W).requires_grad_(needs_gradient)
    layer_as_pyg(randomized(MAIN[name](), device), x, both)


@pytest.mark.parametrize("name", [name for name in MAIN if name != "gcn"])
@pytest.mark.parametrize("sizes", [(NODES, 7), (7, NODES)])
def test_pairs_of_features(name, sizes, device):
    pair = tuple(leaf(device, count, W) for count in sizes)
    layer_as_pyg(randomized(MAIN[name](), device), pair, edges(device, *sizes))


@needs_fusion
@pytest.mark.parametrize("kind", [Difference, GeneralDifference])
def test_sizes_and_pairs_against_the_flow(kind, device):
    x, y = leaf(device, NODES, W), leaf(device, NODES, W)
    layer_as_pyg(kind(), (x, None), edges(device, NODES, 7), (NODES, 7))
    layer_as_pyg(kind(**BACK), (x, y), edges(device))  # PyG's two methods differ here
    with pytest.raises(ValueError, match="expected size 5"):
        kind()(x, edges(device), (5, NODES))


@pytest.mark.parametrize("name", ["gcn", "sage", "gin"])
def test_a_batch_of_features_before_the_nodes(name, device):
    layer_as_pyg(randomized(MAIN[name](), device), leaf(device, 3, NODES, W), edges(device))


@pytest.mark.parametrize("kind", ["GCNConv", "GraphConv"])
def test_edge_weights(kind, device):
    weights = (torch.rand(EDGES, device=device) + 0.5).requires_grad_()
    given = edges(device)
    given[1] = torch.where(given[0] == given[1], NODES - 1, given[1])  # PyG keeps any one loop
    layer_as_pyg(
        randomized(getattr(gnn, kind)(W, 4), device), leaf(device, NODES, W), given, weights
    )


@pytest.mark.parametrize("name", [*ATTENTION, "gine"])
def test_edge_features(name, device):
    layer = MAIN[name](edge_dim=3) if name in MAIN else gnn.GINEConv(network(), edge_dim=3)
    given = leaf(device, NODES, W), edges(device), leaf(device, EDGES, 3)
    layer_as_pyg(randomized(layer, device), *given)


@pytest.mark.parametrize("name", ATTENTION)
def test_attention_weights_are_in_the_callers_order(name, device):
    layer, x, given = randomized(MAIN[name](), device), leaf(device, NODES, W), edges(device)

    def attend():
        return layer(x, given, return_attention_weights=True)[1]

    same_as_pyg(lambda: attend()[1], [x])
    with pygs_own():
        expected = attend()[0]
    assert torch.equal(attend()[0], expected)


@pytest.mark.parametrize("name", ATTENTION)
def test_a_seed_gives_pygs_dropout(name, device):
    layer = randomized(MAIN[name](dropout=0.5), device)
    layer_as_pyg(layer, leaf(device, NODES, W), edges(device))
    layer_as_pyg(layer.eval(), leaf(device, NODES, W), edges(device))


@pytest.mark.parametrize("rate", [0.0, 0.25])
def test_gat_keeps_nothing_for_an_edge(rate, device, monkeypatch):
    monkeypatch.setattr(costs, "most_stored_weights", 0)
    layer, sizes = gnn.GATConv(W, 4, dropout=rate).to(device), []
    given = torch.randint(NODES, (2, 20_000), device=device)
    x = torch.ones(NODES, W, device=device)
    with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()), id):
        out = layer(x, given)
    assert max(sizes) <= NODES * W
    # Every message is the same, so the result shows what share of them was kept.
    shares = out / layer.lin(x)
    assert (shares - 1).abs().max() < 0.1 and (shares.std() > 1e-3) == bool(rate)


@pytest.mark.parametrize("name", [*MAIN, "user's attention"])
def test_autocast(name, device):
    layer, x = randomized((MAIN | RECORDED)[name](), device), leaf(device, NODES, W)

    def program():
        with torch.autocast(device, torch.float16):
            return layer(x, edges(device))

    same_as_pyg(program, [x], dtype=torch.float16, roundings=MODEL_ROUNDINGS)


@pytest.mark.parametrize("name", [*MAIN, "gated"])
@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoints(name, reentrant, device):
    layer, x = randomized((MAIN | RECORDED)[name](), device), leaf(device, NODES, W)

    def gradient():
        x.grad = None
        checkpoint(layer, x, edges(device), use_reentrant=reentrant).square().sum().backward()
        return x.grad

    same_as_pyg(gradient)


@pytest.mark.parametrize("aggr", ["sum", "max"])
def test_features_may_be_overwritten_before_the_backward_pass(aggr, device):
    layer, x, weights = gnn.SimpleConv(aggr), leaf(device, NODES, W), leaf(device, EDGES)

    def program():
        h = x * 2
        return h.add_(layer(h, edges(device), weights if aggr == "sum" else None))

    same_as_pyg(program, [x, weights])


def test_lazy_layers_and_copies(device):
    x, given = leaf(device, NODES, W), edges(device)
    for layer in gnn.GCNConv(-1, 16), gnn.SAGEConv(-1, 4), gnn.GATConv(-1, 4):
        first = layer.to(device)(x, given)
        for again in layer, copy.deepcopy(layer), pickle.loads(pickle.dumps(layer)):
            torch.testing.assert_close(again(x, given), first)
            layer_as_pyg(again, x, given)


@pytest.mark.parametrize("name", ["gcn", "sage", "gat"])
@pytest.mark.parametrize("step", ["propagate", "message", "aggregate"])
def test_hooks_are_called(name, step, device):
    layer = randomized(MAIN[name](), device)
    getattr(layer, f"register_{step}_forward_hook")(lambda _, inputs, out: out * 3)
    layer_as_pyg(layer, leaf(device, NODES, W), edges(device))


@pytest.mark.parametrize("part", ["lin_l", "lin_r", "aggr_module"])
def test_hooks_of_a_layers_parts_are_called(part, device):
    layer = randomized(MAIN["sage"](), device)
    getattr(layer, part).register_forward_hook(lambda _, inputs, out: out.tanh())
    layer_as_pyg(layer, leaf(device, NODES, W), edges(device))


def test_replaced_methods_and_explanations(device):
    layer, x = randomized(MAIN["sage"](), device), leaf(device, NODES, W)
    layer.message = lambda x_j: x_j.square()
    layer_as_pyg(layer, x, edges(device))
    layer, mask = randomized(MAIN["sage"](), device), leaf(device, EDGES)
    pyg.explain.algorithm.utils.set_masks(layer, mask, edges(device))
    same_as_pyg(lambda: layer(x, edges(device)), [x, layer._edge_mask])


@pytest.mark.parametrize("name", MAIN)
@pytest.mark.parametrize("bad", [-1, NODES])
def test_ids_out_of_range(name, bad, device):
    given = edges(device)
    given[0, 3] = bad
    with pytest.raises((IndexError, RuntimeError), match="(?i)ind(ex|ices)|invalid"):
        MAIN[name]().to(device)(leaf(device, NODES, W), given)


@pytest.mark.parametrize("name", MAIN)
def test_batched_gradients(name, device, float64):
    layer, given = MAIN[name]().to(device).double(), edges(device)
    x = leaf(device, NODES, W).double()
    found = [
        torch.autograd.functional.jacobian(lambda x: layer(x, given)[1, :2], x, vectorize=each)
        for each in (True, False)
    ]
    torch.testing.assert_close(*found)


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_transforms_and_forward_mode_take_pygs_path(device):
    layer, x, given = MAIN["gat"]().to(device), leaf(device, NODES, W), edges(device)
    before = launches()
    torch.func.vmap(lambda each: layer(each, given))(x.expand(2, -1, -1))
    with torch.autograd.forward_ad.dual_level():
        layer(torch.autograd.forward_ad.make_dual(x, x), given)
    assert launches() == before


@pytest.mark.slow
@pytest.mark.parametrize("name", MAIN)
def test_compiled_layers_sort_once(name, device, compiler, sorted_graphs):  # noqa: F811
    layer, x, given = randomized(MAIN[name](), device), leaf(device, NODES, W), edges(device)
    compiled, eager = compiler(layer, backend="aot_eager"), layer

    def program():
        return (compiled if dgl.fusion.is_enabled() else eager)(x, given)

    for _ in range(2):
        same_as_pyg(program, [x, *layer.parameters()])
    assert sorted_graphs == [EDGES]
    given[0] = given[0].flip(0)
    same_as_pyg(program, [x])


@pytest.mark.slow
@pytest.mark.parametrize("name", MAIN)
def test_inductor_makes_one_graph(name, device, compiler):
    layer, x = randomized(MAIN[name](), device), leaf(device, NODES, W)
    compiled = compiler(layer, fullgraph=True)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        for count in EDGES, EDGES + 1, EDGES + 2:
            given = edges(device, count=count)
            same_as_pyg(
                lambda: (compiled if dgl.fusion.is_enabled() else layer)(x, given),  # noqa: B023
                [x, *layer.parameters()],
            )


@pytest.mark.slow
def test_exported_programs_hold_none_of_our_operators(device, compiler):
    given = leaf(device, NODES, W), edges(device)
    for strict in False, True:
        program = torch.export.export(MAIN["gin"]().to(device), given, strict=strict)
        assert "ops.tanglewood" not in program.graph_module.code
