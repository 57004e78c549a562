"""Ordinary message functions: what is moved to the nodes, and what must run as it was written."""

import contextlib
import copy
import gc
import io
import math
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from fusion_support import (
    EDGES,
    bipartite,
    both_ways,
    edge_sized,
    features,
    fuse_all,  # noqa: F401
    needs_fusion,
    passed,
)
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import tanglewood.graph as dgl
import tanglewood.graph.function as fn
from tanglewood._sparse.fusion import settings
from tanglewood._sparse.fusion.history import Recomputation

pytestmark = [needs_fusion, pytest.mark.usefixtures("fuse_all")]
WIDTH = 8


@pytest.fixture
def g(device):
    return bipartite(device)


@pytest.fixture
def inputs(g):
    return features(g, (WIDTH,))


def mlp(inputs, device, *last):
    return nn.Sequential(nn.Linear(inputs, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), *last).to(
        device
    )


NETWORKS = {
    # The input's width, the message, and the steps moved to the nodes and left to torch.
    "both ends": (2 * WIDTH, lambda net, u, v, e: net(torch.cat([u, v], 1)), 3, 0),
    "and a distance": (
        2 * WIDTH + 1,
        lambda net, u, v, e: net(torch.cat((u, v, e[:, :1]), -1)),
        3,
        0,
    ),
    "and the edge": (3 * WIDTH, lambda net, u, v, e: net(torch.cat([e, u, v], dim=1)), 3, 1),
    "a difference": (2 * WIDTH, lambda net, u, v, e: net(torch.cat([v, u - v], 1)), 2, 1),
    "one end": (WIDTH, lambda net, u, v, e: net(u) * e, 3, 0),
    "one end twice": (3 * WIDTH, lambda net, u, v, e: net(torch.cat([u, v, u.exp()], 1)), 4, 0),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_products_move_to_the_nodes(g, inputs, name):
    width, message, moved, left = NETWORKS[name]
    net = mlp(width, g.device)
    report = both_ways(
        lambda: passed(g, lambda *rows: message(net, *rows)), [*inputs, *net.parameters()], 2
    )
    on_edges = f"; steps of torch on the edges: {left}" if left else ""
    assert report.endswith(f"steps moved to the nodes: {moved}{on_edges}")


@pytest.mark.parametrize("reducer", ["mean", "max", None])
def test_a_network_under_other_reducers(g, inputs, reducer):
    net = mlp(3 * WIDTH, g.device, *[nn.LayerNorm(WIDTH)] * (reducer is None))

    def program():
        return passed(g, lambda *rows: net(torch.cat(rows, 1)), reducer)

    assert "not fused" not in both_ways(program, [*inputs, *net.parameters()], 1)


@pytest.mark.usefixtures("float64")  # which `mps` lacks, and it never takes these forms
def test_our_forms_of_dense_layers(g, inputs, monkeypatch):
    monkeypatch.setattr(settings, "slow_dense_devices", {g.device.type})
    layers = nn.Linear(WIDTH, WIDTH), nn.ReLU(inplace=True), nn.LayerNorm(WIDTH, 0.1)
    net = nn.Sequential(*layers).to(g.device)
    for weight in net[-1].parameters():
        nn.init.normal_(weight)

    def program():
        return passed(g, lambda u, v, e: net(u * v + e), None)

    both_ways(program, [*inputs, *net.parameters()], 2)
    assert type(program().grad_fn).__name__ == "_LayerNormBackward"


def test_heads_and_matrices(g, inputs):
    matrix = torch.randn(4, 4, device=g.device, requires_grad=True)

    def message(u, v, e):
        keys, queries = u.view(-1, 2, 4) @ matrix, v.reshape(len(v), 2, -1)
        gate = torch.sigmoid((keys * queries).sum(-1) / math.sqrt(u.size(1)))
        return (gate.unsqueeze(-1) * u.unflatten(1, (2, 4))).flatten(1)

    assert "not fused" not in both_ways(lambda: passed(g, message), [*inputs, matrix], 2)
    assert edge_sized(lambda: passed(g, message)) == 0


@pytest.mark.parametrize(
    ("message", "most_bytes"),
    [
        (lambda u, v, e: torch.sigmoid(u[:, :4] + v[:, 4:]) * u[:, 4:], 0),
        (lambda u, v, e: functional.leaky_relu(u + v).sum(1), 0),
        (lambda u, v, e: torch.relu(u + e), 1),
        (lambda u, v, e: functional.dropout(torch.tanh(u - v), 0.5), 1),
    ],
    ids=["gate", "score", "relu", "dropout"],
)
def test_the_backward_pass_keeps_no_more_than_masks(g, inputs, message, most_bytes):
    assert edge_sized(lambda: passed(g, message)) == most_bytes * EDGES * WIDTH


def test_a_difference_of_the_ends_comes_before_its_product(g, inputs):
    u, v, _ = inputs
    g.srcdata["u"], g.dstdata["v"] = u + 1e6, v + 1e6
    layer = nn.Linear(WIDTH, WIDTH).to(g.device)
    for reducer in "sum", "max":
        both_ways(lambda r=reducer: passed(g, lambda u, v, e: layer(u - v), r))


def test_parts_of_a_product_are_not_rounded_to_16_bits(g):
    u, v, _ = features(g, (WIDTH,), torch.bfloat16)
    g.srcdata["u"], g.dstdata["v"] = u + 100, v + 100
    half = torch.randn(WIDTH, WIDTH).to(g.device, torch.bfloat16)
    weight = torch.cat([half, -half], 1)

    def program():
        return passed(g, lambda u, v, e: functional.linear(torch.cat([u, v], 1), weight), None)

    assert "moved to the nodes: 2" in both_ways(program, roundings=2)


def test_a_node_without_edges_adds_no_nan_to_a_gradient(g, inputs):
    layer = nn.Linear(WIDTH, WIDTH).to(g.device)
    with torch.no_grad():
        inputs[0][-1], inputs[1][-1] = math.nan, 0

    def program():
        return passed(g, lambda u, v, e: layer(u).tanh() * (1 / v).tanh())

    assert "moved to the nodes" in both_ways(program, [*inputs, *layer.parameters()])


def test_autocast_gives_the_types_that_it_would(g, inputs):
    net = mlp(2 * WIDTH, g.device)

    def program(reducer):
        with torch.autocast(g.device.type, torch.bfloat16):
            return passed(g, lambda u, v, e: net(torch.cat([u, v], 1)).tanh(), reducer)

    for reducer in "mean", None:
        report = both_ways(lambda r=reducer: program(r), [*inputs[:2], *net.parameters()], 1, 16)
        assert "not fused" not in report


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x * x

    @staticmethod
    def backward(ctx, g):
        return 3 * g * ctx.saved_tensors[0].square()


class DoubleInPlace(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(2)

    @staticmethod
    def backward(ctx, g):
        return 2 * g


class StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(ctx, value, receiver):
        return value.clone()

    @staticmethod
    def backward(ctx, g):
        return None, g


def edit_through_a_view(u, v, e):
    x = u + v
    earlier = x + 1
    x[:, :4].mul_(3)
    return earlier * x


def edit_then_hand_over(u, v, e):
    x = u + v
    x.add_(e)
    return Cube.apply(x)


def edit_after_handing_over(u, v, e):
    x = u + v
    cubes = Cube.apply(x.sigmoid())
    x[:, 0] += 3
    return cubes * x


def hand_over_a_base_to_be_written(u, v, e):
    view = (x := u + v)[:, :4]
    DoubleInPlace.apply(x)
    return view


def hand_over_a_view_to_be_written(u, v, e):
    DoubleInPlace.apply((x := u * v)[:, :4])
    return x


def hook_an_alias(u, v, e):
    later = (x := u + v) * 2
    torch.atleast_2d(x).register_hook(lambda g: g * 3)
    return Cube.apply(later)


def hook_then_hand_over(u, v, e):
    x = u + v
    later = x.tanh()
    x.register_hook(lambda g: g * 2)
    return Cube.apply(x) + Cube.apply(later)


def write_through_numpy(u, v, e):
    offsets = torch.zeros(WIDTH)
    x = u + v + offsets.to(e.device)
    offsets.numpy()[:] = 5
    return x.cumsum(1)


def edit_in_another_thread(u, v, e):
    x = (u + v).detach()
    earlier = (x + u).tanh()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(x.add_, 1).result()
    return earlier + x


def hook_a_value(u, v, e):
    x = u * v
    x.register_hook(lambda g: g * 2)
    return x.tanh()


def differentiate_within(u, v, e):
    x = u - v
    return torch.autograd.grad((x * x).sum(-1).tanh().sum(), x, create_graph=True)[0]


def without_gradients(u, v, e):
    x = u * v
    with torch.no_grad():
        scale = x.tanh()
    return x * scale


def under_other_autocast(u, v, e):
    weight = torch.eye(WIDTH, device=e.device) / 3
    x = functional.linear(u + v, weight)
    with torch.autocast(e.device.type, torch.bfloat16):
        return x.tanh()


def saved_and_loaded(u, v, e):
    torch.save((x := u + v).detach(), file := io.BytesIO())
    file.seek(0)
    return x * torch.load(file) * copy.deepcopy(x.detach())


UNRECORDED = {
    "a branch": lambda u, v, e: u * e if (u + v).max() > 0 else v,
    "a print": lambda u, v, e: (x := u * v) * len(f"{x} {x!r}"),
    "NumPy": lambda u, v, e: u * torch.as_tensor((u + v).detach().cpu().numpy(), device=e.device),
    "a sum over the edges": lambda u, v, e: u - (u * v).mean(0),
    "a softmax over the edges": lambda u, v, e: (u * v).softmax(0),
    "some edges": lambda u, v, e: u * (u + v)[:1] * (u - v)[3],
    "rows of another rank": lambda u, v, e: (u.sum(1) * e.t()).t(),
    "an unknown function": lambda u, v, e: torch.stack([u + v, e], 1).cumsum(1),
    "a view in place": lambda u, v, e: (x := u + v)[:, 4:].relu_().sum(1, keepdim=True) * x,
    "a function that reads one input": lambda u, v, e: (
        StraightThrough.apply(e, u * v).cumsum(1) + u.cumsum(1)
    ),
    "an autograd function": lambda u, v, e: Cube.apply((u + v).tanh() * u) * v,
    "one that writes": lambda u, v, e: DoubleInPlace.apply(u * v).tanh() * u,
    "our own operators": lambda u, v, e: dgl.ops.segment_softmax(torch.tensor([EDGES]), u + v),
    "vmap": lambda u, v, e: torch.vmap(torch.outer)(u + v, e),
    "a checkpoint": lambda u, v, e: checkpoint(torch.tanh, (u + v).exp(), use_reentrant=False),
    "a long chain": lambda u, v, e: sum([v] * 100, u),
    **{
        function.__name__: function
        for function in (
            *(hand_over_a_base_to_be_written, hand_over_a_view_to_be_written, hook_an_alias),
            *(
                edit_through_a_view,
                edit_then_hand_over,
                edit_after_handing_over,
                hook_then_hand_over,
                write_through_numpy,
                edit_in_another_thread,
                hook_a_value,
            ),
            *(differentiate_within, without_gradients, under_other_autocast, saved_and_loaded),
        )
    },
}


@pytest.mark.parametrize("mps_limits", [None])  # it would take these calls' gradients for ours
@pytest.mark.parametrize("name", UNRECORDED)
def test_what_cannot_be_recorded_runs_as_written(g, inputs, name):
    report = both_ways(lambda: passed(g, UNRECORDED[name]), inputs, 2)
    assert "not fused" in report


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this torch has no TorchScript")
@pytest.mark.filterwarnings("ignore:.*torch.jit.script.*")
def test_a_scripted_function(g, inputs):
    def shifted(x):
        return functional.softplus(x) - 0.5

    scripted = torch.jit.script(shifted)
    both_ways(lambda: passed(g, lambda u, v, e: scripted(u + v) * e), inputs)


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_a_compiled_part(g, inputs, compiler, backend):
    net = mlp(WIDTH, g.device)
    compiled = compiler(
        lambda x: Cube.apply(x) + net(x) * (x > 0) - x**2, backend=backend, fullgraph=True
    )
    for _ in range(2):
        both_ways(
            lambda: passed(g, lambda u, v, e: compiled(u + v) * u), [*inputs, *net.parameters()]
        )


@pytest.mark.slow
def test_an_extension_may_read_the_memory(tmp_path, compiler):
    load_inline = pytest.importorskip("torch.utils.cpp_extension").load_inline
    source = """
    double total(torch::Tensor x) {
      TORCH_CHECK(x.is_contiguous());
      return std::accumulate(x.data_ptr<float>(), x.data_ptr<float>() + x.numel(), 0.0);
    }"""
    extension = load_inline("total", source, functions="total", build_directory=str(tmp_path))
    g = bipartite("cpu")
    inputs = features(g, (WIDTH,))
    both_ways(lambda: passed(g, lambda u, v, e: (x := u + v) * extension.total(x)), inputs)


def test_a_compiled_model_gives_the_same(g, inputs, compiler):
    def program():
        return passed(g, lambda u, v, e: torch.sigmoid(u + v) * e)

    torch.testing.assert_close(compiler(program, backend="aot_eager", fullgraph=True)(), program())


def test_hooks_of_modules_see_what_they_would(g, inputs):
    net, seen = mlp(2 * WIDTH, g.device), []
    net[0].register_full_backward_hook(lambda _, of_input, of_output: (of_input[0] * 2,))
    net[2].register_forward_hook(lambda _, given, out: seen.append(given[0]))

    def program():
        out = passed(g, lambda u, v, e: net(torch.cat([u, v], 1)))
        return torch.cat(
            [out, seen[-1], *torch.autograd.grad(out.sum(), seen[-1], retain_graph=True)]
        )

    both_ways(program, [*inputs, *net.parameters()])


def test_a_kept_value_and_each_field_lie_on_the_path_of_the_gradient(g, inputs):
    def send(edges):
        kept.append(x := edges.src["u"] - edges.dst["v"])
        square = (x * edges.src["u"]) ** 2
        return {"energy": square.sum(1).tanh(), "square": square}

    def program():
        g.apply_edges(send)
        wanted = [kept[-1], g.edata["square"]]
        return torch.cat(torch.autograd.grad(g.edata["energy"].sum(), wanted, create_graph=True))

    kept = []
    both_ways(program, inputs[:2])
    assert type(g.edata["square"]) is torch.Tensor


MESSAGES = {
    "smooth": lambda u, v, e, w: torch.tanh(u + v + e + w),
    "masked": lambda u, v, e, w: torch.relu(u + e),
    "moved": lambda u, v, e, w: u.sin() + v,
    "linear": lambda u, v, e, w: torch.cat([u, e, v], 1) @ w.repeat(3, 1).clone(),
}


@pytest.mark.parametrize("when", ["within", "after"])
@pytest.mark.parametrize("name", MESSAGES)
def test_an_operand_may_be_overwritten(g, inputs, name, when):
    def program():
        operands = [x.clone() for x in leaves]
        g.srcdata["u"], g.dstdata["v"], g.edata["e"] = operands[:3]

        def message(u, v, e):
            out = MESSAGES[name](u, v, e, operands[3])
            for x in operands * (when == "within"):
                x.detach()[:, 1:] = 7
            return out

        out = passed(g, message)
        for x in operands:
            x += 1
        return out

    leaves = [*inputs, torch.randn(1, WIDTH, device=g.device, requires_grad=True)]
    if name == "linear":
        leaves[3] = torch.randn(WIDTH, WIDTH, device=g.device, requires_grad=True)
    assert ("not fused" in both_ways(program, leaves)) == (when == "within")


def edit_the_rows(u, v, e):
    earlier = u + v
    u += e
    u.mul_(v).sigmoid_()
    return earlier * u


OTHER_SPELLINGS = {
    "in place": edit_the_rows,
    "an activation in place": lambda u, v, e: nn.ReLU(inplace=True)(u + v) * e,
    "axis": lambda u, v, e: torch.cat([u, v], axis=1).sum(axis=1, keepdims=True) * u,
    "concatenate": lambda u, v, e: torch.concatenate([u, v], axis=-1),
    "max": lambda u, v, e: torch.max(u, v) - u.min(e),
    "where": lambda u, v, e: u.where(e > 0, v),
    "expit": lambda u, v, e: torch.special.expit(u + v).type_as(e),
    "unbind": lambda u, v, e: torch.mul(*(u + v).view(-1, 2, 4).unbind(1)),
    "split": lambda u, v, e: torch.sub(*(u * v).split([4, 4], dim=1)),
    "lerp": lambda u, v, e: torch.lerp(u, v, e) + u.lerp(v, 0.75) + e.addcmul(u, v, value=2),
    "an empty part": lambda u, v, e: torch.cat([u, v, e[:, :0], e[:, :1]], 1) @ e[:17],
}


@pytest.mark.parametrize("name", OTHER_SPELLINGS)
def test_other_spellings_are_fused(g, inputs, name):
    assert "not fused" not in both_ways(lambda: passed(g, OTHER_SPELLINGS[name]), inputs, 2)


def test_a_tensor_may_be_passed_by_keyword(g, inputs):
    both_ways(lambda: passed(g, lambda u, v, e: torch.unsqueeze(input=u + v, dim=1)), inputs)


@pytest.mark.parametrize("use", ["once", "twice", "unused", "read", "handed over", "eval"])
def test_batch_normalisation_updates_its_statistics(g, inputs, use):
    layer, first = nn.Linear(2 * WIDTH, WIDTH), nn.BatchNorm1d(WIDTH).train(use != "eval")
    layer, first, norms = layer.to(g.device), first.to(g.device), []

    def message(u, v, e):
        norms.append(norm := copy.deepcopy(first))
        before = u - norm.running_mean if use == "read" else u
        x = norm(layer(torch.cat([u, v], 1)))
        if use == "read":
            return before * x * norm.running_var.sum()
        return {
            "twice": lambda: norm(u * v) + x,
            "unused": lambda: u * v,
            "handed over": lambda: Cube.apply(x),
        }.get(use, x.relu)()

    report = both_ways(lambda: passed(g, message), [*inputs, layer.weight])
    torch.testing.assert_close(*[norm.state_dict() for norm in norms])
    assert ("moved to the nodes: 2" in report) == (use in ("once", "unused", "eval"))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_each_maximum_equals_a_message(g, dtype):
    features(g, (WIDTH,), dtype)
    g.dstdata["largest"] = passed(g, lambda u, v, e: u * e + v, "max")
    g.apply_edges(lambda x: {"is": x.src["u"] * x.data["e"] + x.dst["v"] == x.dst["largest"]})
    assert (dgl.ops.copy_e_sum(g, g.edata["is"].float())[:-1] > 0).all()


def test_a_threshold_in_float64_is_not_rounded(g, float64):
    for x in features(g, (WIDTH,), float64):
        x.detach().fill_(0.05)
    threshold = torch.tensor(0.1, dtype=float64, device=g.device)
    assert passed(g, lambda u, v, e: u + v >= threshold, None).all()


def test_a_mask_needs_no_gradient(g, inputs):
    assert not passed(g, lambda u, v, e: (u > v).float()).requires_grad
    assert not passed(g, lambda u, v, e: torch.where(u > v, 1.0, 0.0), None).requires_grad


def test_fields_share_memory_as_they_would(g, inputs):
    def send(edges):
        x = edges.src["u"] + edges.dst["v"]
        view = x.view(-1, 2, 4).flatten(1)
        return {
            "gate": (x + 1).sigmoid(),
            "part": x[:, :4],
            "copy": x[:, 4:].contiguous(),
            "view": view,
        }

    def program():
        g.apply_edges(send)
        g.edata["copy"].view(-1).mul_(2), g.edata["view"].mul_(3)
        return torch.cat([g.edata[name] for name in ("gate", "part", "copy", "view")], 1)

    both_ways(program, inputs[:2])


def test_a_kept_value_holds_no_others_and_may_be_edited(g, inputs):
    def message(u, v, e):
        alive.append(weakref.ref(wide := (u * v).cumsum(1)))
        kept.append(weight := (wide + u).sum(1, keepdim=True))
        return u * weight

    def program():
        passed(g, message)
        kept[-1].mul_(3)
        return Cube.apply(kept[-1])

    alive, kept = [], []
    both_ways(program, inputs[:2])
    assert [reference() for reference in alive] == [None, None]


def test_a_saved_value_may_not_be_overwritten(g, inputs):
    def message(u, v, e):
        cubes = Cube.apply(x := u + v)
        x.add_(5)
        return cubes

    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        passed(g, message).sum().backward()


def test_a_backward_pass_frees_what_an_autograd_function_needed(g, inputs):
    def alive():
        return {x for x in gc.get_objects() if type(x) is Recomputation}

    g.edata["e"], of_other_tests = inputs[2].detach(), alive()
    loss = passed(g, lambda u, v, e: Cube.apply(u * e)).sum()
    loss.backward()
    histories = alive() - of_other_tests
    assert histories and not any(history.recipe or history._sources for history in histories)


def test_statistics_are_updated_beside_the_message_and_before_an_exception(g, inputs):
    def send(edges):
        norms.append(norm := nn.BatchNorm1d(WIDTH).to(g.device))
        mean = norm.state_dict()["running_mean"]
        y = (edges.src["u"] * edges.dst["v"]) @ weight
        fields = {"m": y, "unused": norm(y)}
        if outcome == "raises":
            raise KeyError
        return fields | {"m": y + mean.clone()} if outcome == "reads" else fields

    def program():
        with contextlib.suppress(KeyError):
            g.update_all(send, fn.sum("m", "out"))
        return torch.cat([g.dstdata["out"], norms[-1].running_mean[None]])

    norms, weight = [], torch.randn(WIDTH, WIDTH, device=g.device)
    for outcome in "returns", "reads", "raises":  # noqa: B007
        both_ways(program)


def test_a_gradient_is_not_rounded_through_a_narrower_operand(g, inputs):
    g.edata["e"] = half = inputs[2].half()
    out = passed(g, lambda u, v, e: torch.relu(u + e))
    of_nodes, _ = torch.autograd.grad(out.sum() * 1e5, [inputs[0], half])
    assert of_nodes.isfinite().all() and of_nodes.max() >= 1e5


def test_a_gradient_that_would_be_missed_is_refused(g, inputs):
    def message(u, v, e):
        cubes = Cube.apply((x := u + v).tanh())
        x.retain_grad()
        return cubes

    with pytest.raises(dgl.DGLError, match=r"already gone into an autograd\.Function"):
        passed(g, message)


def test_a_checkpoint_may_print_in_one_of_its_runs(g, inputs):
    def message(u, v, e):
        x = torch.sigmoid(u + v)
        log.extend([] if log else [str(x)])
        return x * u

    log = []
    with dgl.fusion.explain() as report:
        checkpoint(passed, g, message, use_reentrant=False).sum().backward()
    assert "under a checkpoint" in report[0]


def test_an_unrelated_write_stops_nothing(g, inputs):
    filters = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(inplace=True)).to(g.device)
    report = both_ways(lambda: passed(g, lambda u, v, e: (u + v) * filters(e)), inputs)
    assert report == "fused kernels: 1"


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_around_the_pass(g, inputs, reentrant):
    net = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.Tanh(), nn.Dropout(0.5)).to(g.device)
    gradients = []

    def layer(u):
        g.srcdata["u"] = u
        return passed(g, lambda u, v, e: net(torch.cat([u, v], 1)))

    for run in layer, lambda u: checkpoint(layer, u, use_reentrant=reentrant):
        torch.manual_seed(0)
        inputs[0].grad = None
        run(inputs[0]).square().sum().backward()
        gradients.append(inputs[0].grad)
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_inference(g, inputs, mode):
    net = mlp(2 * WIDTH, g.device)
    with mode():
        assert "not fused" not in both_ways(
            lambda: passed(g, lambda u, v, e: net(torch.cat([u, v], 1)))
        )
        both_ways(lambda: passed(g, edit_through_a_view))


def test_some_edges_and_a_python_reducer(g, inputs):
    def send(edges):
        return {"m": torch.tanh(edges.src["u"] + edges.dst["v"]), "unused": edges.src["u"] * 2}

    def program():
        g.update_all(send, lambda nodes: {"out": nodes.mailbox["m"].amax(1)})
        g.pull([0, 2], send, fn.mean("m", "out"))
        g.apply_edges(send, torch.arange(0, EDGES, 2, device=g.device))
        return torch.cat([g.dstdata.pop("out"), g.edata.pop("m"), g.edata.pop("unused")])

    assert "not fused" not in both_ways(program, inputs)


@pytest.mark.parametrize(
    "message",
    [
        lambda u, v, e: u + v[:, :3],
        lambda u, v, e: torch.cat([u, v[:, None]], 1),
        lambda u, v, e: functional.linear(u, e.t()),
        lambda u, v, e: functional.linear(u, e.half()),
        lambda u, v, e: u.view(3, -1),
        lambda u, v, e: u.sum(2),
        lambda u, v, e: u * e[1:],
    ],
    ids=range(7),
)
def test_mistakes_raise_what_they_would(g, inputs, message):
    errors = []
    for enabled in True, False:
        dgl.fusion.set_enabled(enabled)
        with pytest.raises((RuntimeError, IndexError)) as caught:
            passed(g, message)
        errors.append(repr(caught.value))
    assert errors[0] == errors[1]


def test_the_report_says_why(g, inputs, monkeypatch):
    def reported(message):
        with dgl.fusion.explain() as report:
            passed(g, message)
        return report

    name = "passed.<locals>.send"
    assert reported(lambda u, v, e: e) == [f"{name}: nothing to fuse"]
    assert reported(lambda u, v, e: u.cumsum(1) * v) == [
        f"{name}: fused kernels: 1; not fused: cumsum could not be recorded"
    ]
    monkeypatch.setattr(settings, "least_width", WIDTH + 1)
    assert "too narrow" in reported(lambda u, v, e: u)[0]
    dgl.fusion.set_enabled(False)
    assert not dgl.fusion.is_enabled()
    assert reported(lambda u, v, e: u) == [f"{name}: not fused: fusion is turned off"]


def test_the_environment_turns_it_off(python):
    code = "import tanglewood.graph as dgl; print(dgl.fusion.is_enabled())"
    assert python("-c", code, TANGLEWOOD_FUSE="0").stdout.strip() == "False"


def test_layers_keep_no_rows_of_the_edges(g, inputs):
    u, v, e = inputs
    gat = dgl.nn.GATv2Conv((WIDTH, WIDTH), WIDTH, 2, allow_zero_in_degree=True).to(g.device)
    assert edge_sized(lambda: gat(g, (u, v))) == 0
    gine = dgl.nn.GINEConv().to(g.device)
    assert edge_sized(lambda: gine(g, (u, v), e)) == EDGES * WIDTH
    both_ways(lambda: gine(g, (u, v), e), inputs, 2)
