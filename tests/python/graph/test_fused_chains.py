"""Values of built-in messages that stay lazy between calls, and must act as real tensors would."""

import copy
import gc
import pickle
import random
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
)
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import tanglewood.graph as dgl
import tanglewood.graph.function as fn
from tanglewood._sparse.fusion import settings
from tanglewood.graph import ops

pytestmark = [needs_fusion, pytest.mark.usefixtures("fuse_all")]
WIDTH = 8


@pytest.fixture
def g(device):
    return bipartite(device)


@pytest.fixture
def inputs(g):
    return features(g, (WIDTH,))


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2

    @staticmethod
    def backward(ctx, g):
        return g * 2


class DoubledInPlace(Doubled):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(2)


def attention(g, u, v, e):
    with g.local_scope():
        g.srcdata["h"], g.dstdata["h"] = u.view(-1, 2, 4), v.view(-1, 2, 4)
        g.apply_edges(fn.u_add_v("h", "h", "s"))
        scores = (functional.leaky_relu(g.edata["s"]) * e[0].view(1, 2, 4)).sum(-1, keepdim=True)
        g.edata["a"] = ops.edge_softmax(g, scores)
        g.update_all(fn.u_mul_e("h", "a", "m"), fn.sum("m", "out"))
        return g.dstdata["out"]


def gate(g, u, v, e):
    with g.local_scope():
        g.apply_edges(fn.u_sub_v("u", "v", "gate"))
        g.edata["gate"] = torch.sigmoid(g.edata["gate"])
        g.update_all(fn.u_mul_e("u", "gate", "m"), fn.sum("m", "total"))
        g.update_all(fn.copy_e("gate", "m"), fn.mean("m", "mean"))
        return g.dstdata["total"] / (g.dstdata["mean"] + 1)


def both_ends(g, u, v, e):
    joined = torch.cat([ops.copy_u(g, u), ops.copy_v(g, v)], 1)
    return ops.copy_e_max(g, functional.linear(joined, e[:16].T).tanh())


def one_call(g, u, v, e):
    with g.local_scope():
        g.update_all(fn.u_mul_v("u", "v", "m"), fn.mean("m", "out"))
        return g.dstdata["out"]


@pytest.mark.parametrize("program", [attention, gate, both_ends, one_call])
def test_a_chain_keeps_no_rows_of_the_edges(g, inputs, program):
    report = both_ways(lambda: program(g, *inputs), inputs, 2, terms=10.0)
    assert "fused kernels" in report
    assert "stored" not in report
    assert edge_sized(lambda: program(g, *inputs)) == 0


def test_typed_products_gather_their_rows(g, inputs):
    u, v, _ = inputs
    types = torch.arange(EDGES, device=g.device) % 3
    message = dgl.nn.TypedLinear(WIDTH, WIDTH, 3).to(g.device)
    query = dgl.nn.TypedLinear(WIDTH, 2, 3, "bdd", 2).to(g.device)

    def program():
        sent = message(ops.copy_u(g, u), types)
        scores = sent.sum(1, keepdim=True) + query(ops.copy_v(g, v), types)[:, :1]
        return ops.copy_e_sum(g, sent * ops.edge_softmax(g, scores))

    def by_function():
        with g.local_scope():
            g.update_all(lambda edges: {"m": message(edges.src["u"], types)}, fn.max("m", "out"))
            return g.dstdata["out"]

    weights = [u, v, message.W, query.W]
    assert both_ways(program, weights, 2, terms=10.0).count("typed products that gather") == 2
    assert "typed products that gather" in both_ways(by_function, weights)


def test_a_rearranged_copy_keeps_its_value(g, inputs):
    def program():
        rows = ops.u_add_v(g, *inputs[:2])
        copied, view = rows[:, :4].contiguous(), rows[:, 4:]
        rows.mul_(3).unsqueeze_(1)
        return copied * view

    both_ways(program, inputs, terms=100.0)


def test_an_operand_may_be_overwritten_at_any_time(g, inputs):
    def program():
        u, v, scale = inputs[0] * 1, inputs[1] * 1, inputs[2][0] * 1
        product = ops.u_add_v(g, u, v) + scale
        for x in u, v, scale:
            x.data.zero_()  # which no version counter sees
        return ops.copy_e_sum(g, product.tanh()).sum(0) + product.cumsum(0).mean(0)

    both_ways(program, inputs, terms=100.0)


@pytest.mark.parametrize("how", ["grad", "hook", "retain", "twice", "view"])
def test_a_gradient_may_be_asked_for_after_the_value_was_fused(g, inputs, how):
    def program():
        first = ops.u_add_v(g, *inputs[:2])
        second = first[:, :] if how == "view" else first.tanh()
        loss = ops.copy_e_sum(g, second * second + first).square().sum()
        if how in ("grad", "view", "twice"):
            wanted = [first, second][how != "twice" :]
            found = torch.autograd.grad(loss, wanted, create_graph=True)
            return sum(found)
        seen = []
        first.register_hook(seen.append) if how == "hook" else first.retain_grad()
        (total,) = torch.autograd.grad(loss, inputs[0])
        return torch.cat([total, *(seen or [first.grad])])

    both_ways(program, inputs[:2] if how in ("grad", "view", "twice") else (), terms=1e4)


def test_a_view_that_its_gradient_passes_by_says_so(g, inputs):
    view = ops.copy_u(g, inputs[0]).view(-1, 2, 4)
    ops.copy_e_sum(g, view)
    view.flip(0)
    for use in torch.Tensor.retain_grad, DoubledInPlace.apply:
        with pytest.raises(dgl.DGLError, match="take the view of a clone"):
            use(view)


def test_a_value_becomes_an_ordinary_tensor(g, inputs):
    def made():
        g.apply_edges(fn.u_add_v("u", "v", "s"))
        return g.edata["s"]

    wanted = (inputs[0][g.edges()[0]] + inputs[1][g.edges()[1]]).detach()
    assert type(made()) is not torch.Tensor
    assert torch.equal(nn.Parameter(made()), wanted)
    assert type(g.edata["s"]) is torch.Tensor
    made().tag = 1
    assert torch.equal(dgl.batch([g, g]).edata["s"], wanted.repeat(2, 1))
    assert vars(g.edata["s"]) == {"tag": 1}
    constant = inputs[0].detach()
    for convert in copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), torch.from_dlpack:
        assert torch.equal(convert(ops.copy_u(g, constant)), constant[g.edges()[0]])
    constant.data = ops.copy_u(g, constant)
    with pytest.raises(RuntimeError, match="use its clone"):
        constant.sum()


def test_threads_may_read_one_value(g, inputs):
    values = [ops.u_add_v(g, *inputs[:2]) for _ in range(20)]
    with ThreadPoolExecutor(4) as pool:
        firsts = list(pool.map(lambda _: [x.flip(0) for x in values], range(4)))
    assert all(torch.equal(x, values[0].flip(0)) for each in firsts for x in each)


def test_a_loop_keeps_a_bounded_number_of_operands(g, inputs):
    rows = ops.u_add_v(g, *inputs[:2])
    for _ in range(20):
        rows = rows + functional.linear(rows.tanh(), inputs[2][:WIDTH]) + ops.copy_u(g, inputs[0])
        assert sum(x.nbytes for x in rows.node.recipe.sources.values()) < 2 * inputs[2].nbytes


def test_a_comparison_takes_no_gradient(g, inputs):
    u, v, e = inputs
    ops.copy_e_sum(g, (ops.u_add_v(g, u, v) > 0) * e[0]).sum().backward()
    assert u.grad is None


def test_a_compiled_part_may_take_a_value(g, inputs, compiler):
    layer = torch.compile(nn.Linear(WIDTH, 2).to(g.device), backend="aot_eager", fullgraph=True)
    both_ways(lambda: layer(ops.u_add_v(g, *inputs[:2])), inputs)


def test_a_graph_with_a_lazy_feature_is_saved_whole(g, inputs, tmp_path):
    g.apply_edges(fn.u_add_v("u", "v", "s"))
    dgl.save_graphs(str(tmp_path / "g.bin"), [g])
    (loaded,), _ = dgl.load_graphs(str(tmp_path / "g.bin"))
    assert torch.equal(loaded.edata["s"], g.edata["s"].cpu())


def test_nothing_outlives_its_tensors(g, inputs):
    def program(kept):
        kept["product"] = product = functional.linear(
            ops.u_sub_v(g, *inputs[:2]), inputs[2][:WIDTH]
        )
        (stored,) = product.node.recipe.sources.values()
        return ops.copy_e_sum(g, product * 2), weakref.ref(stored)

    gc.disable()
    try:
        out, stored = program({})
        assert stored() is None
        out.sum().backward()

        out, stored = program(g.edata)
        out.sum().backward()
        g.edata["product"].detach()
        del g.edata["product"]
        assert stored() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("reentrant", [True, False])
def test_a_checkpoint_may_take_or_make_a_value(g, inputs, reentrant):
    def part(x, u):
        return ops.e_mul_u(g, x.sigmoid(), u) + ops.copy_u(g, u)

    def program():
        u, v = (x.detach().requires_grad_() for x in inputs[:2])
        checkpoint(part, ops.u_mul_v(g, u, v), u, use_reentrant=reentrant).sum().backward()
        return torch.cat([u.grad, v.grad])

    both_ways(program, terms=100.0)


def test_autocast_gives_a_chain_the_types_that_it_would(g, inputs):
    def program():
        with torch.autocast(g.device.type, torch.bfloat16):
            rows = functional.linear(ops.u_add_v(g, *inputs[:2]), inputs[2][:WIDTH])
            return ops.copy_e_mean(g, rows.tanh())

    both_ways(program, terms=4.0)


def test_a_message_function_may_read_a_value(g, inputs):
    def message(edges):
        edges.data["s"].add_(edges.src["u"])
        return {"m": edges.data["s"].tanh() * edges.dst["v"] + edges.data["t"].exp()}

    def program():
        with g.local_scope():
            g.apply_edges(fn.u_add_v("u", "v", "s"))
            g.apply_edges(fn.copy_u("u", "t"))
            g.update_all(message, fn.sum("m", "out"))
            return g.dstdata["out"] + ops.copy_e_sum(g, g.edata["s"])

    both_ways(program, inputs, terms=100.0)


def test_small_or_narrow_values_are_ordinary(g, inputs, monkeypatch):
    monkeypatch.setattr(settings, "least_width", WIDTH)
    assert type(ops.copy_u(g, inputs[0][:, :4])) is torch.Tensor
    assert type(ops.copy_u(g, inputs[0]).norm(dim=1)) is torch.Tensor
    monkeypatch.setattr(settings, "enabled", False)
    assert type(ops.copy_u(g, inputs[0])) is torch.Tensor


def test_mistakes_in_a_chain_raise_what_they_would(g, inputs):
    u, v, _ = inputs
    for mistake in (
        lambda: ops.u_add_v(g, v, u),
        lambda: ops.u_add_v(g, u, v[:, :3]),
        lambda: ops.u_add_v(g, u, v.half()),
        lambda: ops.gspmm(g, "mul", "median", u, ops.copy_v(g, v)),
        lambda: ops.gsddmm(g, "add", ops.copy_u(g, u), v, "u", "v"),
    ):
        with pytest.raises(dgl.DGLError):
            mistake()


def random_program(g, inputs, seed):
    """Makes, views, reduces, edits, hooks and drops values in a random order."""
    draw, (u, v, e) = random.Random(seed), inputs
    values, results = [ops.u_sub_v(g, u, v)], []

    def without_gradients(x):
        with torch.no_grad():
            results.append(x.exp().clamp(max=2).mean(0))

    makers = [
        lambda x, y: ops.u_mul_v(g, u, v),
        lambda x, y: ops.copy_v(g, v),
        lambda x, y: ops.e_add_u(g, x, u),
        lambda x, y: x + y,
        lambda x, y: x.tanh() * y.tanh(),
        lambda x, y: x - e,
        lambda x, y: x.sin() * e[:, :1],
        lambda x, y: functional.linear(x, e[:WIDTH] / 4),
        lambda x, y: torch.cat([x, y], 1) @ (e[: 2 * WIDTH] / 4),
        lambda x, y: x.view(-1, 2, 4)[:, :, :].flatten(1),
        lambda x, y: x.view(-1, 2, 4)[:, :, :2].flatten(1).repeat(1, 2),
        lambda x, y: x.contiguous(),
        lambda x, y: Doubled.apply(x),
        lambda x, y: x.flip(0),
    ]
    users = [
        lambda x: results.append(ops.copy_e_mean(g, x).sum(0)),
        lambda x: results.append(ops.u_mul_e_mean(g, u, x).sum(0)),
        lambda x: results.append(x.sum(1).mean()),
        without_gradients,
        lambda x: x.register_hook(lambda gradient: gradient / 2),
        lambda x: x.mul_(0.5),
        lambda x: x[:, :2].zero_(),
        lambda x: DoubledInPlace.apply(x),
    ]
    for _ in range(draw.randint(3, 9)):
        x, y = draw.choice(values), draw.choice(values)
        if draw.random() < 0.6:
            values.append(draw.choice(makers)(x, y))
        elif draw.random() < 0.8 or len(values) == 1:
            draw.choice(users)(x)
        else:
            values.pop(draw.randrange(len(values)))
    return sum(results, sum(ops.copy_e_mean(g, x) for x in values[-2:]))


@pytest.mark.parametrize(
    "first", [0, *[pytest.param(k, marks=pytest.mark.slow) for k in (1, 2, 3)]]
)
def test_random_chains(g, inputs, first):
    compared = 0
    for seed in range(40 * first, 40 * first + 40):
        dgl.fusion.set_enabled(False)
        try:
            random_program(g, inputs, seed).sum().backward()
        except RuntimeError:  # torch refuses some of the edits
            continue
        try:
            both_ways(lambda seed=seed: random_program(g, inputs, seed), inputs, terms=100.0)
            compared += 1
        except dgl.DGLError as refusal:
            assert "passes it by" in str(refusal)
    assert compared > 20
