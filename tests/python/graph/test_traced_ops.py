"""The registered operators, the cache behind them, and what cannot be traced."""

import os
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from rounding import assert_all_near
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map
from torch.utils.checkpoint import checkpoint
from traced_models import WIDTH, arguments_of, batch, model_of, plain

import tanglewood._pyg.message_passing.structure
import tanglewood._pyg.reductions.folds  # noqa: F401 (both register operators)
import tanglewood.graph as dgl
from tanglewood._sparse import cache
from tanglewood._sparse.library import Operator
from tanglewood._sparse.relation import relation_of
from tanglewood.graph import ops

pytestmark = pytest.mark.usefixtures("compiler")

STANDS_IN = bool(os.environ.get("TANGLEWOOD_BACKEND"))
TRACERS = {
    "compile": lambda f, *args: torch.compile(f, backend="aot_eager", fullgraph=True),
    "export": lambda f, *args: torch.export.export(Calling(f), args, strict=False).module(),
    "make_fx": lambda f, *args: make_fx(f)(*args),
    "fake": lambda f, *args: make_fx(f, tracing_mode="fake", _allow_non_fake_inputs=True)(*args),
    "pre_dispatch": lambda f, *args: make_fx(f, pre_dispatch=True)(*args),
    "vmap": lambda f, *_: lambda g, x: torch.vmap(f, (None, 0))(g, x[None])[0],
}


class Calling(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


def assert_same(actual, expected):
    assert_all_near(actual, expected, torch.float32)


def sample_operands(device):
    src, dst = torch.randint(4, (2, 11), device=device)
    edges, types = (src, dst, 5, 4), (src % 2, 2)

    def rows(*shape):
        return torch.randn(shape, device=device, requires_grad=True)

    seed, x, g = torch.tensor([7], device=device), rows(5, 2, 4), rows(4, 2, 4)
    attention = (*edges, x, rows(4, 8), None, rows(8), 0.2, 0.5, seed)
    _, left, stats = torch.ops.tanglewood.attention(*attention)
    _, arg_edges = torch.ops.tanglewood.spmm_min_max(*edges, "max", x, "u")
    gate = "u v e add,0,1 sigmoid,3 mul,2,4 output,5"
    return {
        "arg_fold_edges": (*edges, "max", rows(11, 3).detach()),
        "attention": attention,
        "attention_backward": (*edges, left, stats, 0.2, 0.5, seed, x.detach(), g.detach()),
        "attention_dropout": (rows(11, 2).detach(), 0.5, seed),
        "check_in_degrees": (src, src * 0, 5, 1, "some node has no in-edge"),
        "check_none": (src < 0, "an id is negative"),
        "degrees": (*edges, "src", torch.int64),
        "edge_softmax": (*edges, rows(11, 2)),
        "fold_edges": (*edges, "mul", rows(11, 3)),
        "fused_min_max": (*edges, gate, [2, 4], x.dtype, "max", x, g, rows(11, 2, 1)),
        "fused_sddmm": (*edges, gate, [2, 4], x.dtype, 1, x, g, rows(11, 1, 4)),
        "fused_spmm": (*edges, gate, [2, 4], x.dtype, "mean", x, g, rows(11, 2, 1)),
        "masked_product": (src, src, 5, 5, *edges, dst, src, 4, 5, rows(11), rows(11), None),
        "pyg_ends": (torch.stack([src, dst]), 0, 5, 4, False),
        "sddmm_dot": (*edges, x, g, [2, 1]),
        "sddmm_elementwise": (*edges, "mul", x, "u", rows(11, 1, 4), "e"),
        "segment_ids": (torch.tensor([2, 0, 3], device=device), 5),
        "spmm_binary": (*edges, "div", x, "u", rows(11, 1, 4), "degree"),
        "spmm_min_max": (*edges, "min", rows(11, 3), "e"),
        "spmm_min_max_backward": (*edges, g, arg_edges),
        "spmm_sum": (*edges, x, "u", rows(11, 2, 1), "root", "degree", rows(8)),
        "typed_matmul": (*edges, *types, rows(4, 6), rows(2, 2, 3, 2), rows(11).detach(), True),
        "typed_outer_product": (None, None, 0, 0, *types, rows(11, 4), rows(11, 6), None, False, 2),
    }


@pytest.mark.parametrize("op", Operator.__subclasses__(), ids=lambda op: op.name)
@pytest.mark.parametrize(
    "checks",
    [
        pytest.param(["test_schema", "test_autograd_registration", "test_faketensor"], id="static"),
        pytest.param(["test_aot_dispatch_dynamic"], id="compiled", marks=pytest.mark.slow),
    ],
)
def test_opcheck(op, checks, device):
    torch.library.opcheck(op.registered, sample_operands(device)[op.name], test_utils=checks)


def test_eager_calls_reach_no_registered_operator(device):
    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            seen.add(op.namespace)
            return op(*args, **(kwargs or {}))

    seen, model, args = set(), model_of("GATConv", device), arguments_of("GATConv", device)
    with Watch():
        model(*args).sum().backward()
    assert seen == {"aten"}


@pytest.mark.parametrize("tracer", TRACERS)
def test_a_traced_layer_still_refuses_nodes_without_in_edges(tracer, device):
    layer, x = dgl.nn.GraphConv(2, 2).to(device), torch.ones(3, 2, device=device)
    good, bad = (dgl.graph(([0, 1, 2], dst), device=device) for dst in ([1, 2, 0], [1, 2, 2]))
    traced = TRACERS[tracer](lambda g, h: layer(g, h), good, x)
    assert_same([traced(good, x)], [layer(good, x)])
    with pytest.raises(dgl.DGLError, match="0-in-degree nodes, for which GraphConv"):
        traced(bad, x)


def test_a_compiled_layer_still_checks_its_weights(device):
    g = dgl.graph(([0, 1], [1, 0]), device=device)
    compiled = TRACERS["compile"](dgl.nn.EdgeWeightNorm())
    with pytest.raises(dgl.DGLError, match="must be positive"):
        compiled(g, torch.tensor([1.0, -1.0], device=device))


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_compiled_attention_drops_anew_and_differentiates_what_it_kept(backend, device):
    g, layer = plain(9).to(device), dgl.nn.GATConv(4, 4, 1, attn_drop=0.5, bias=False).to(device)
    with torch.no_grad():  # equal attention, so that the output is linear in the features
        layer.attn_l.zero_(), layer.attn_r.zero_()
    compiled = torch.compile(layer, backend=backend, fullgraph=True)
    x = torch.randn(9, 4, device=device, requires_grad=True)
    first, second = compiled(g, x), compiled(g, x)
    assert not torch.equal(first, second)
    for out in first, second:
        (gradient,) = torch.autograd.grad(out, x, out)
        assert_same([(gradient * x).sum().view(1)], [out.square().sum().view(1)])


@pytest.mark.slow
def test_compiled_under_autocast(device):
    for name in "GATConv", "GraphConv", "RelGraphConv":
        model, args = model_of(name, device), arguments_of(name, device)
        with torch.autocast(torch.device(device).type, torch.bfloat16):
            outs = TRACERS["compile"](model)(*args), model(*args)
        found, wanted = ([y, *torch.autograd.grad(y.sum(), args[1][0])] for y in outs)
        assert_all_near(found, wanted, torch.bfloat16)


@pytest.mark.parametrize("name", ["GATConv", "RelGraphConv"])
def test_second_derivatives_through_torch_func(name, device):
    model, (g, (x, *rest)) = model_of(name, device), arguments_of(name, device, 3)

    def loss(h):
        return model(g, [h, *rest]).sin().sum()

    expected = torch.autograd.functional.hessian(loss, x)
    assert_same([torch.func.jacrev(torch.func.grad(loss))(x)], [expected])


@pytest.mark.slow
def test_transforms_within_compiled_code(device):
    g, x = plain(5).to(device), torch.randn(2, 5, 3, device=device)
    each = torch.vmap(torch.func.grad(lambda h: ops.copy_u_max(g, h.sin()).square().sum()))
    assert_same([TRACERS["compile"](each)(x)], [each(x)])


def test_vmap_takes_an_empty_batch(device):
    g, types = plain(5).to(device), torch.zeros(5, dtype=torch.long, device=device)
    attention, typed = (
        dgl.nn.GATConv(3, 2, 4, allow_zero_in_degree=True),
        dgl.nn.TypedLinear(3, 2, 1),
    )
    x = torch.randn(0, 5, 3, device=device)
    assert torch.vmap(attention.to(device), (None, 0))(g, x).shape == (0, 5, 4, 2)
    assert torch.vmap(typed.to(device), (0, None))(x, types).shape == (0, 5, 2)


def test_forward_mode_is_refused(device):
    g, x = plain(5).to(device), torch.randn(5, 3, device=device)
    with pytest.raises(NotImplementedError, match="no forward-mode"):
        torch.func.jvp(lambda h: ops.copy_u_sum(g, h), (x,), (x,))
    duals = torch.autograd.forward_ad
    with duals.dual_level(), torch.no_grad(), pytest.raises(NotImplementedError, match="forward"):
        ops.copy_u_sum(g, duals.make_dual(x, x))


def test_fake_tensors_reach_no_kernel_outside_their_mode(device):
    g, mode = plain(5).to(device), FakeTensorMode(allow_non_fake_inputs=True)
    assert ops.copy_u(g, mode.from_tensor(torch.ones(5, 3, device=device))).shape == (21, 3)
    with pytest.raises(dgl.DGLError, match="cannot be traced"):
        g.in_degrees(mode.from_tensor(torch.arange(2, device=device)))


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this torch has no such tracer")
@pytest.mark.filterwarnings("ignore")
def test_jit_trace_records_the_operators(device):
    g, layer = plain(5).to(device), dgl.nn.GraphConv(3, 4).to(device).requires_grad_(False)
    first, second = torch.randn(2, 5, 3, device=device)

    def run(x):
        return layer(g, x) * g.in_degrees().unsqueeze(1)

    assert_same([torch.jit.trace(run, first)(second)], [run(second)])


UNTRACEABLE = {
    "sampling": lambda g, x: x[dgl.sampling.sample_neighbors(g, g.nodes(), 1).edges()[0]],
    "editing": lambda g, x: ops.copy_u_sum(dgl.add_self_loop(g), x),
    "making": lambda g, x: ops.copy_u_sum(dgl.graph(g.edges()), x),
    "searching": lambda g, x: x[g.in_degrees(g.nodes()) % 2],
    "reducer": lambda g, x: LSTM(g, x),
}
LSTM = dgl.nn.SAGEConv(WIDTH, 2, "lstm")


@pytest.mark.parametrize("what", UNTRACEABLE)
@pytest.mark.parametrize("tracer", ["export", "make_fx", "fake", "pre_dispatch", "vmap"])
def test_what_cannot_be_traced_says_so(what, tracer, device):
    g, x = plain(5).to(device), torch.randn(5, WIDTH, device=device)
    LSTM.to(device)
    with pytest.raises(dgl.DGLError, match="cannot be traced"):
        TRACERS[tracer](UNTRACEABLE[what], g, x)(g, x)


@pytest.mark.everywhere
@pytest.mark.filterwarnings("ignore:Dynamo does not know")
@pytest.mark.parametrize(
    "what", [pytest.param(w, marks=() if w == "editing" else pytest.mark.slow) for w in UNTRACEABLE]
)
def test_what_cannot_be_traced_breaks_the_compiled_graph(what, device):
    LSTM.to(device)
    compiled = torch.compile(UNTRACEABLE[what], backend="eager")
    for _ in range(2):
        g, x = plain(5).to(device), torch.randn(5, WIDTH, device=device)
        dgl.seed(1)
        expected = UNTRACEABLE[what](g, x)
        dgl.seed(1)
        assert_same([compiled(g, x)], [expected])


def test_a_traced_program_refuses_a_graph_with_other_features(device):
    g, other = plain(5).to(device), plain(5).to(device)
    g.ndata["a"] = other.ndata["b"] = torch.ones(5, device=device)
    traced = make_fx(lambda graph: ops.copy_u_sum(graph, graph.ndata["a"]))(g)
    with pytest.raises(dgl.DGLError, match="that the program was traced with"):
        traced(other)


def test_checkpointing_takes_a_graph(device):
    model, args = model_of("own readouts", device), arguments_of("own readouts", device)
    outs = checkpoint(model, *args, use_reentrant=False), model(*args)
    assert_same(*(torch.autograd.grad(out.square().sum(), args[1]) for out in outs))


def test_a_graph_that_was_compiled_for_inference_can_be_trained_on(device):
    model, args = model_of("own features", device), arguments_of("own features", device)
    with torch.inference_mode():
        first = torch.compile(model, backend="eager")(*args)
    gradient = torch.func.grad(lambda x: model(args[0], [x]).sum())(args[1][0])
    out = model(*args)
    assert_same([first, gradient], [out, *torch.autograd.grad(out.sum(), args[1])])


def test_a_graph_survives_a_map_over_its_leaves(device, idtype):
    g = batch(8).astype(idtype).to(device)
    g.ndata["h"], g.label = torch.ones(9, device=device), "kept"
    copy = tree_map(lambda leaf: leaf.clone() if torch.is_tensor(leaf) else leaf, g)
    assert (copy.idtype, copy.label, copy.batch_num_nodes().tolist()) == (idtype, "kept", [2, 3, 4])
    assert all(map(torch.equal, dgl.unbatch(copy)[1].edges(), dgl.unbatch(g)[1].edges()))
    assert dgl.sum_nodes(copy, "h").tolist() == [2, 3, 4]


# The cache


@pytest.fixture(params=["as it is", "trusting versions"])
def trusting(request, monkeypatch, device):
    """Whether the cache goes by versions. The CPU can be made to, as a GPU does."""
    if request.param != "as it is":
        monkeypatch.setattr(cache, "_trusts_versions", lambda tensor: True)
    return request.param != "as it is" or device != "cpu" or STANDS_IN


def sources(edges):
    return relation_of(edges[0], edges[1], 9, 9).ids("src", torch.int64).tolist()


def edge_index(device):
    return torch.tensor([[0, 1, 2], [3, 4, 5]], device=device)


def test_views_of_one_tensor_share_a_relation_until_it_is_written(trusting, device):
    edges = edge_index(device)
    first = relation_of(edges[0], edges[1], 9, 9)
    first.build_adjacency("dst")
    assert relation_of(edges[0], edges[1], 9, 9) is first
    assert relation_of(edges[1], edges[0], 9, 9).has_adjacency("src")
    assert relation_of(edges[0], edges[1], 9, 8).num_dst == 8
    edges[0][1:].add_(1)
    assert sources(edges) == [0, 2, 3]
    assert sources(edges[:, ::2]) == [0, 3]


def test_only_the_cpu_sees_a_write_that_torch_does_not_count(trusting, device):
    edges = edge_index(device)
    sources(edges)
    edges.data[0, 0] = 7
    assert sources(edges) == [0 if trusting else 7, 1, 2]


def test_an_alias_with_a_counter_of_its_own_is_compared(trusting, device):
    edges = edge_index(device)
    alias = edges.data
    sources(edges)
    edges[0, 0] = 7
    assert sources(alias) == [7, 1, 2]


def test_inference_tensors_are_compared(trusting, device):
    with torch.inference_mode():
        edges = edge_index(device)
        assert relation_of(*edges, 9, 9) is relation_of(*edges, 9, 9)
        edges[0, 0] = 7
        assert sources(edges) == [7, 1, 2]


def test_memory_that_is_used_again_is_not_mistaken(trusting, device):
    for i in range(9):
        assert sources(torch.full((2, 3), i, device=device)) == [i] * 3


@pytest.mark.skipif(STANDS_IN, reason="the CPU's work goes to a GPU backend")
def test_a_write_to_the_types_of_edges_is_seen_on_the_cpu():
    types, x, matrices = (
        torch.zeros(1, dtype=int),
        torch.ones(1, 1),
        torch.arange(2.0).view(2, 1, 1),
    )
    assert ops.gather_mm(x, matrices, idx_b=types) == 0
    types.numpy()[0] = 1
    assert ops.gather_mm(x, matrices, idx_b=types) == 1


@pytest.mark.parametrize("dropped", [0, 1])
def test_the_cache_keeps_nothing_alive(dropped, trusting, device):
    ends = [end.clone() for end in edge_index(device)]
    g = plain(5).to(device)
    held = [relation_of(*ends, 9, 9), ends[dropped], g._relation(), *g._relation().tensors]
    held.append(relation_of(*g._relation().tensors, 5, 5))
    watched = list(map(weakref.ref, held))
    del held, g, ends[dropped]
    assert [each() for each in watched] == [None] * 6


def test_slices_of_one_tensor_do_not_fill_the_cache(device):
    edges = torch.zeros(2, 200, dtype=int, device=device)
    watched = [weakref.ref(relation_of(*edges[:, i:], 9, 9)) for i in range(50)]
    assert sum(each() is not None for each in watched) == 8


def test_threads_share_the_cache(trusting, device):
    shared = edge_index(device)

    def work(i):
        return sources(shared), sources(shared[:, i % 3 :]), sources(shared + i % 3)

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(work, range(120)))
    assert found == [([0, 1, 2], [0, 1, 2][i:], [i, i + 1, i + 2]) for i in range(3)] * 40


@pytest.mark.slow
def test_inductor_does_not_recycle_index_tensors(monkeypatch, device):
    monkeypatch.setattr(cache, "_trusts_versions", lambda tensor: True)

    def run(types, x, matrices):
        for _ in range(3):
            x = ops.gather_mm(x, matrices, idx_b=(types + (x[:, 0] > 0)) % 3)
        return x

    args = [t.to(device) for t in (torch.arange(40), torch.randn(40, 4), torch.randn(3, 4, 4))]
    with torch._inductor.config.patch(force_disable_caches=True):
        assert_same([torch.compile(run, fullgraph=True)(*args)], [run(*args)])


def test_the_result_of_softmax_may_be_overwritten_under_vmap(device):
    g = dgl.graph(([0, 1, 2], [1, 1, 0]), device=device)
    x = torch.arange(6.0, device=device).view(2, 3).requires_grad_()

    def gradient(double):
        out = torch.vmap(lambda scores: double(dgl.ops.edge_softmax(g, scores), 2))(x)
        return torch.autograd.grad(out.square().sum(), x)[0]

    torch.testing.assert_close(gradient(torch.Tensor.mul_), gradient(torch.mul))


def test_factors_of_typed_messages_get_gradients_under_vmap(device):
    g, layer = dgl.graph(([0, 1, 2], [1, 1, 0]), device=device), dgl.nn.RelGraphConv(2, 2, 2)
    x, types = torch.rand(3, 2, device=device), torch.tensor([0, 1, 0], device=device)
    norms, layer = torch.rand(2, 3, device=device, requires_grad=True), layer.to(device)
    mapped = torch.vmap(lambda norm: layer(g, x, types, norm))(norms)
    looped = torch.stack([layer(g, x, types, norm) for norm in norms])
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), norms) for y in (mapped, looped)))
