"""When a PyG program's graph is sorted, how long that is kept, and how PyG is patched."""

import gc
import inspect
import pickle
import weakref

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
    same_as_pyg,
    sort_all,  # noqa: F401
    sorted_graphs,  # noqa: F401
)
from torch.utils.checkpoint import checkpoint

from tanglewood._pyg.message_passing import costs, install, structure

gnn, W = pyg.nn, WIDTH
forced = pytest.mark.usefixtures("sort_all")
# Each changes the loops on each call: the last two by PyG's own functions.
LOOPED = {
    "gcn": lambda: gnn.GCNConv(W, W),
    "gat": lambda: gnn.GATConv(W, W),
    "sgc": lambda: gnn.SGConv(W, W, K=2),
    "agnn": gnn.AGNNConv,
}


def set_costs(monkeypatch, *numbers):
    for name in "cpu", "gpu":
        monkeypatch.setattr(costs, name, costs.Costs(*numbers))


@forced
@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=pytest.mark.everywhere) if n == "sgc" else n for n in LOOPED]
)
def test_a_graph_is_sorted_once_until_it_is_edited(name, device, sorted_graphs):  # noqa: F811
    layers = [LOOPED[name]().to(device) for _ in range(3)]
    x, given = leaf(device, NODES, W), edges(device)
    layer_as_pyg(layers[0], x, given)
    first = list(sorted_graphs)
    for layer in layers:
        layer_as_pyg(layer, x, given)
    assert sorted_graphs == first != []
    given[:] = given.flip(0)  # as many edges and loops as before
    layer_as_pyg(layers[0], x, given)
    assert sorted_graphs == 2 * first


@forced
@pytest.mark.parametrize("name", LOOPED)
def test_the_sorted_graph_goes_with_its_tensor(name, device, monkeypatch):
    made, original = weakref.WeakSet(), structure._kept
    monkeypatch.setattr(structure, "_kept", lambda g, *ends: made.add(g) or original(g, *ends))
    layer, given = LOOPED[name]().to(device), edges(device)
    gc.disable()
    try:
        layer(leaf(device, NODES, W), given).sum().backward()
        assert made
        del given
        assert not made
    finally:
        gc.enable()


@forced
def test_edges_with_loops_may_be_edited(device):
    layer, x, given = gnn.SimpleConv(), leaf(device, NODES, W), edges(device)
    layer(x, pyg.utils.add_self_loops(given)[0])
    looped = pyg.utils.add_self_loops(given)[0]
    looped[0, :20] = 1
    layer_as_pyg(layer, x, looped)


@forced
def test_strided_and_narrow_ids_and_inference_mode(device):
    layer, x = gnn.GCNConv(W, W).to(device), leaf(device, NODES, W)
    given = edges(device).t().contiguous().t()
    with torch.inference_mode():
        expected = layer(x, given)
        torch.testing.assert_close(layer(x, given.int()), expected)
    layer_as_pyg(layer, x, given)


@needs_fusion
def test_a_graph_is_sorted_when_that_would_have_paid(device, monkeypatch, sorted_graphs):  # noqa: F811
    set_costs(monkeypatch, 0, EDGES * W / 2, 0, 2.5 * W)
    layer, x, given = gnn.SimpleConv(), leaf(device, NODES, W), edges(device)
    for _ in range(5):
        same_as_pyg(lambda: layer(x, edges(device)), fused=False)
    for fused in False, False, True, True:
        same_as_pyg(lambda: layer(x, given), fused=fused)
    assert sorted_graphs == [EDGES]
    same_as_pyg(lambda: layer(x.repeat(1, 3), edges(device)), fused=True)


def test_both_runs_of_a_checkpoint_take_one_path(device, monkeypatch):
    set_costs(monkeypatch, 0, 0, 0, 1.5 * costs.PRODUCT * W)
    layer, x, given = gnn.GCNConv(W, W).to(device), leaf(device, NODES, W), edges(device)
    same_as_pyg(lambda: checkpoint(layer, x, given, use_reentrant=False), [x], fused=False)


def test_small_graphs_are_left_to_pyg(device):
    layer, x, given = gnn.GATConv(W, W).to(device), leaf(device, NODES, W), edges(device)
    before = launches()
    for _ in range(3):
        gnn.global_mean_pool(layer(x, given), torch.arange(NODES, device=device) // 4)
    assert launches() == before


def test_patched_functions_keep_their_identity():
    install()
    scatter = pyg.utils.scatter
    assert list(inspect.signature(scatter).parameters)[:2] == ["src", "index"]
    assert pickle.loads(pickle.dumps(scatter)) is scatter
    assert not hasattr(scatter.__wrapped__, "__wrapped__")


@forced
@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="torch has no TorchScript")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.slow
def test_torchscript_compiles_pygs_own_source(device):
    layer, x, given = gnn.GCNConv(W, W).to(device), leaf(device, NODES, W), edges(device)
    torch.testing.assert_close(torch.jit.script(layer)(x, given), layer(x, given))


@pytest.mark.slow
def test_layers_and_names_from_before_the_patch(python):
    program = """
        import torch, tanglewood
        torch.jit.script = getattr(torch.jit, "script", lambda x: x)
        from torch_geometric.nn import GINConv
        from torch_geometric.utils import softmax
        from tanglewood._pyg.message_passing import install

        layer = GINConv(torch.nn.Identity())
        layer.explain = True
        layer.explain = False  # which binds the generated method to the instance
        x, edges = torch.randn(500, 64), torch.randint(500, (2, 10_000))
        scores = x[edges[0]]
        for call in (calls := [lambda: layer(x, edges), lambda: softmax(scores, edges[1])]):
            call.expected = call()
        install()
        for call in calls:
            before = tanglewood.counters()
            torch.testing.assert_close(call(), call.expected, atol=1e-4, rtol=1e-4)
            assert tanglewood.counters() != before
    """
    python("-c", program)
