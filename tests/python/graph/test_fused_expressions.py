"""Fused expressions give the values and the derivatives of the unfused ones."""

import math
import os
import random
import re

import pytest
import torch
from fusion_support import (
    DESTINATIONS,
    bipartite,
    both_ways,
    derivatives,
    features,
    fuse_all,  # noqa: F401
    needs_fusion,
    passed,
)
from rounding import assert_all_near
from torch import nn
from torch.nn import functional

import tanglewood.graph as dgl
from tanglewood import _core
from tanglewood._sparse.ops.expression import Expression, to_text
from tanglewood._sparse.ops.fused import Message, fused_spmm

pytestmark = [needs_fusion, pytest.mark.usefixtures("fuse_all")]

# The emulator compiles each expression anew, and SYCL's CPU device interprets slowly.
STANDS_IN = bool(os.environ.get("TANGLEWOOD_BACKEND"))
REDUCERS = ["sum", "mean", "max", "min", None]
SHAPES = [(8,), (5,), (2, 4), (3, 3), (2, 1, 4), (1,), (2, 68)]

ACTIVATIONS = {
    **{name: getattr(torch, name) for name in ["abs", "neg", "relu", "sigmoid", "square", "tanh"]},
    **{
        name: getattr(functional, name)
        for name in [
            "celu",
            "elu",
            "gelu",
            "hardtanh",
            "leaky_relu",
            "mish",
            "relu6",
            "selu",
            "silu",
            "softplus",
        ]
    },
    "clamp": lambda x: x.clamp(-0.5, 1),
    "clamp_min": lambda x: x.clamp_min(0),
    "clamp_max": lambda x: torch.clamp(x, max=0),
    "tanh_gelu": nn.GELU("tanh"),
    "steep_softplus": nn.Softplus(2, 3),
    "cube": lambda x: x**3,
}
# These have poles, or grow without bound.
FUNCTIONS = {
    **{
        name: getattr(torch, name)
        for name in ["exp", "expm1", "log", "log1p", "reciprocal", "rsqrt", "sqrt"]
    },
    "powers": lambda x: x**-2 + x.pow(-0.5),
}
UNARY = [
    *ACTIVATIONS.values(),
    *(lambda x, f=f: f(x.sigmoid() + 0.5) for f in FUNCTIONS.values()),
    lambda x: 1 - x / 3,
    lambda x: x.sum(-1, keepdim=True).tanh(),
    lambda x: x - x.mean(tuple(range(1, x.dim())), keepdim=True),
    lambda x: x.sum(1).unsqueeze(1).tanh(),
    lambda x: x[..., :1],
    lambda x: x.flatten(1).tanh().view(x.shape),
    lambda x: x.softmax(-1) + x,
    lambda x: x.sin(),
    lambda x: functional.dropout(x, 0.3),
    lambda x: torch.cat(x.chunk(2, -1)[::-1], dim=-1),
]
BINARY = [
    torch.add,
    torch.sub,
    torch.mul,
    torch.maximum,
    torch.minimum,
    lambda a, b: a / (1 + b * b),
    lambda a, b: torch.where(a > 0.25, b, a),
    lambda a, b: a.sub(b, alpha=2) * (b <= 0.25),
]


def random_message(seed, g, dtype):
    """A function of u, v and e, and the tensors that it can be differentiated by."""
    draw = random.Random(seed)
    shape = draw.choice(SHAPES)
    inputs = features(g, shape, dtype)

    def operand(*rows):
        own = [draw.choice([1, extent]) for extent in shape]
        inputs.append(torch.randn(*rows, *own).to(g.device, dtype).requires_grad_())
        return inputs[-1]

    others = [operand(), operand(1), operand(g.num_edges())]
    steps = [
        (draw.choice(BINARY), draw.choice(UNARY), draw.random()) for _ in range(draw.randint(1, 4))
    ]

    def message(u, v, e):
        x, known = u, [v, v, u, e, *others]
        for binary, unary, chance in steps:
            x = unary(binary(x, known[int(chance * len(known))]))
            known.append(x)
        return x

    return message, inputs


def seeds(everywhere, count):
    marked = [pytest.param(seed, marks=pytest.mark.everywhere) for seed in everywhere]
    return marked + [seed for seed in range(8 if STANDS_IN else count) if seed not in everywhere]


@pytest.mark.parametrize("seed", seeds([0, 2], 60))
def test_random_expressions(device, seed):
    g = bipartite(device)
    message, inputs = random_message(seed, g, torch.float32)
    report = both_ways(lambda: passed(g, message, REDUCERS[seed % 5]), inputs, 2, terms=0.1)
    assert "not fused" not in report


@pytest.mark.parametrize("seed", range(100, 108 if STANDS_IN else 200))
def test_random_expressions_in_float64(device, float64, seed):
    g = bipartite(device)
    message, inputs = random_message(seed, g, float64)
    report = both_ways(lambda: passed(g, message, REDUCERS[seed % 5]), inputs, 2, terms=0.1)
    assert "not fused" not in report


@pytest.mark.parametrize("name", ACTIVATIONS | FUNCTIONS)
def test_a_function_agrees_with_torch_over_its_whole_range(device, name):
    sizes = [0, 1e-30, 1e-8, 1e-3, 0.3, 0.32, 0.5, 1, 2.5, 6, 9, 19, 21, 50, 80, 100, 1e10]
    x = torch.tensor([*sizes, *[-size for size in sizes], math.inf, -math.inf, math.nan])
    g = dgl.graph(([0, 0], [0, 0]), device=device)
    g.ndata["u"] = g.ndata["v"] = torch.zeros(1, len(x), device=device)
    g.edata["e"] = given = x.expand(2, -1).to(device).requires_grad_()
    function = (ACTIVATIONS | FUNCTIONS)[name]
    with dgl.fusion.explain() as report:
        out = passed(g, lambda u, v, e: function(e - u), None)
    assert report[0].endswith(": fused kernels: 1")
    (gradient,) = torch.autograd.grad(out.sum(), given)
    exact = x.double().requires_grad_()
    wanted = function(exact)
    (slope,) = torch.autograd.grad(wanted.sum(), exact)

    # torch's own GELU cancels far below 0, and is not a number at infinity.
    kept = x.isfinite() if "gelu" in name else torch.ones_like(x, dtype=torch.bool)
    floor = 1e-12 if "gelu" in name else 1e-37
    close = {"rtol": 4e-6 if "gelu" in name else 1e-6, "atol": floor, "equal_nan": True}
    torch.testing.assert_close(out[0].cpu()[kept], wanted.float()[kept], **close)
    kept = x.isfinite() & slope.float().isfinite() & wanted.float().isfinite()
    torch.testing.assert_close(gradient[0].cpu()[kept], slope.float()[kept], rtol=1e-5, atol=2e-6)


def test_the_exponential_and_the_logarithm_keep_their_digits(device):
    x = torch.cat([torch.linspace(-87, 88, 20_000), torch.linspace(-1, 1, 20_000)])
    g = dgl.graph(([0, 0], [0, 0]), device=device)
    g.ndata["u"] = g.ndata["v"] = torch.zeros(1, len(x), device=device)
    for function, given in (torch.exp, x), (torch.log, x.exp()):
        g.edata["e"] = given.expand(2, -1).to(device)
        out = passed(g, lambda u, v, e, f=function: f(e + u), None)[0].cpu()
        torch.testing.assert_close(out.double(), function(given.double()), rtol=4e-7, atol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("reducer", ["mean", None])
def test_16_bits_are_rounded_once(device, dtype, reducer):
    def message(u, v, e):
        return torch.sigmoid(u + v) * e

    g = bipartite(device)
    inputs = features(g, (2, 4), dtype)
    out = passed(g, message, reducer)
    found = out, *torch.autograd.grad(out, inputs, torch.ones_like(out))
    g.srcdata["u"], g.dstdata["v"], g.edata["e"] = wide = [x.float() for x in inputs]
    dgl.fusion.set_enabled(False)
    out = passed(g, message, reducer)
    for got, wanted in zip(found, (out, *torch.autograd.grad(out.sum(), wide))):
        assert got.dtype == dtype
        torch.testing.assert_close(got.float(), wanted, rtol=torch.finfo(dtype).eps, atol=1e-5)


def test_operands_may_differ_in_type(device):
    g = bipartite(device)
    u, v, _ = features(g, (8,))
    g.srcdata["u"] = u.half()
    counts = torch.arange(g.num_edges(), device=device)[:, None] % 3
    report = both_ways(
        lambda: passed(g, lambda u, v, e: ((u.float() + v) * counts).masked_fill(e > 0, 2)),
        [v],
    )
    assert report == "fused kernels: 1"


def test_a_comparison_can_be_stored(device):
    g = bipartite(device)
    features(g, (5,))
    assert both_ways(lambda: passed(g, lambda u, v, e: u != v + e, None)) == "fused kernels: 1"
    assert "moved to the nodes" in both_ways(lambda: passed(g, lambda u, v, e: u > 0, None))


def test_a_long_function_takes_several_kernels(device):
    g = bipartite(device)
    inputs = features(g, (4,)) + [torch.randn(4, device=device).requires_grad_() for _ in range(12)]

    def message(u, v, e):
        for weight in inputs[3:]:
            u = functional.silu(u * 0.5 + v * weight)
        return u + e

    assert re.match("fused kernels: [3-6];", both_ways(lambda: passed(g, message, "max"), inputs))


@pytest.mark.parametrize("outputs", [1, 2])
def test_an_expression_too_long_for_one_kernel_is_cut(device, outputs):
    def formula(x, weights):
        for i, weight in enumerate(weights):
            x = x * 0.5 + weight * (i + 1.5)
        return x

    g = bipartite(device)
    u, *_ = features(g, (4,))
    weights = torch.randn(20, 1, 4, device=device).unbind()
    source = Expression("u", payload=u)
    parts = [weights] if outputs == 1 else [weights[:10], weights[10:]]
    terms = [formula(source, [Expression("c", payload=w) for w in part]) for part in parts]
    out = fused_spmm(g._relation(), Message(*to_text(terms), (4,)), u.dtype, "sum")
    wanted = torch.stack([dgl.ops.copy_u_sum(g, formula(u, part)) for part in parts], 1).squeeze(1)
    for got, expected in zip(derivatives(out, [u], 1), derivatives(wanted, [u], 1)):
        assert_all_near(got, expected, u.dtype)


def test_the_first_of_equal_maxima_and_any_nan_win(device):
    g = bipartite(device)
    u, v, e = features(g, (4,))
    with torch.no_grad():
        u.round_(), v.round_(), e.round_()
    both_ways(lambda: passed(g, lambda u, v, e: u + v - e, "max"), [u, v, e])
    with torch.no_grad():
        e[-1, 2] = math.nan
    is_nan = passed(g, lambda u, v, e: u + v - e, "min").isnan()
    assert is_nan.nonzero().tolist() == [[0, 2]] and len(is_nan) == DESTINATIONS


def test_results_repeat_and_a_new_size_or_number_compiles_nothing(device):
    def run(edges, width, scale):
        torch.manual_seed(0)
        g = bipartite(device, edges)
        inputs = features(g, (width,))
        out = passed(g, lambda u, v, e: torch.sigmoid(u * scale + v) * e)
        return out, *torch.autograd.grad(out.sum(), inputs)

    first = run(200, 8, 0.5)
    compiled = len(_core.runtime.specialised_kernels())
    assert all(map(torch.equal, first, run(200, 8, 0.5)))
    run(333, 20, 0.7)
    assert len(_core.runtime.specialised_kernels()) == compiled
