"""What the operators accept and refuse, and how they fit in with the rest of torch."""

import pytest
import torch
from ops_models import FAMILIES, model_and_inputs
from ops_reference import dense_graph, normal
from rounding import MODEL_ROUNDINGS, assert_all_near, assert_near

import tanglewood
import tanglewood.graph as dgl
from tanglewood.graph import ops

DENSE = dense_graph("dense")
OPS = {
    "sum": (ops.copy_u_sum, "u"),
    "max": (ops.copy_u_max, "u"),
    "gather": (ops.copy_v, "v"),
    "softmax": (ops.edge_softmax, "e"),
    "weighted": (ops.u_mul_e_mean, "ue"),
    "add": (ops.u_add_v, "uv"),
    "dot": (ops.u_dot_v, "uv"),
}
LAYOUTS = {
    "transposed": lambda x: x.T.contiguous().T,
    "every other column": lambda x: x.repeat_interleave(2, 1)[:, ::2],
    "misaligned": lambda x: torch.cat([x.new_zeros(1), x.flatten()])[1:].view_as(x),
    "later rows": lambda x: torch.cat([x, x])[len(x) :],
}


def operands(targets, device):
    values = normal(*[(DENSE.rows(target), 8) for target in targets])
    return [x.float().to(device).requires_grad_() for x in values]


def with_gradients(out, inputs):
    return out, *torch.autograd.grad(out.sum() + out.square().sum(), inputs)


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_strides_and_id_types_change_nothing(op, layout, device):
    function, targets = OPS[op]
    inputs = operands(targets, device)
    plain = with_gradients(function(DENSE.on(device), *inputs), inputs)
    out = function(DENSE.on(device, torch.int32), *map(LAYOUTS[layout], inputs))
    assert all(map(torch.equal, with_gradients(out, inputs), plain))


@pytest.mark.everywhere
@pytest.mark.parametrize("layout", LAYOUTS)
def test_views_with_offsets(layout, device):
    (x,) = operands("u", device)
    expected = DENSE.reduce("sum", DENSE.gather("u", x.cpu().double()))
    assert_near(ops.copy_u_sum(DENSE.on(device), LAYOUTS[layout](x)), expected, x.dtype)


@pytest.mark.parametrize("op", OPS)
def test_a_result_may_be_overwritten(op, device):
    function, targets = OPS[op]
    g, inputs = DENSE.on(device), operands(targets, device)
    expected = with_gradients((function(g, *inputs) - 0.1).relu(), inputs)
    actual = with_gradients(function(g, *inputs).sub_(0.1).relu_(), inputs)
    assert all(map(torch.equal, actual, expected))


@pytest.mark.parametrize("op", [*OPS, "product", "columns"])
def test_an_operand_that_no_gradient_reads_may_be_overwritten(op, device):
    others = {"product": (ops.u_mul_v, "uv"), "columns": (ops.u_div_e_sum, "ue")}
    function, targets = {**OPS, **others}[op]
    g, (first, *rest) = DENSE.on(device), operands(targets, device)
    rest = [x.detach() for x in rest]
    expected = with_gradients(function(g, first, *rest), [first])
    given = first.clone()
    out = function(g, given, *rest)
    given.zero_()
    assert all(map(torch.equal, with_gradients(out, [first]), expected))


@pytest.mark.parametrize("op", OPS)
def test_bad_operands_are_refused(op, device):
    function, targets = OPS[op]
    g, (first, *rest) = DENSE.on(device), operands(targets, device)
    with pytest.raises(dgl.DGLError, match="a row"):
        function(g, first[1:], *rest)
    with pytest.raises(dgl.DGLError, match="tensor"):
        function(g, first.tolist(), *rest)
    if device != "cpu":
        with pytest.raises(dgl.DGLError, match="where the graph is"):
            function(g, first.cpu(), *rest)
    if rest:
        with pytest.raises(dgl.DGLError, match="one type"):
            function(g, first.half(), *rest)
        with pytest.raises(dgl.DGLError, match="do not broadcast"):
            function(g, first[:, :3], *rest)


def test_integers_are_not_reduced(device):
    with pytest.raises(dgl.DGLError, match="int64"):
        ops.copy_u_sum(DENSE.on(device), torch.ones(DENSE.num_src, dtype=int, device=device))


def step(model, inputs):
    out = model(*inputs)
    return out, *torch.autograd.grad(out.float().square().mean(), model.parameters())


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_autocast(family, dtype, device):
    model, inputs = model_and_inputs(family, device)
    expected = step(model, inputs)
    with torch.autocast(torch.device(device).type, dtype):
        out = model(*inputs)
    gradients = torch.autograd.grad(out.float().square().mean(), model.parameters())
    if family == "sage-pool":  # rounding may give a maximum, and its gradient, to another edge
        assert_near(out, expected[0], dtype, roundings=MODEL_ROUNDINGS)
        for found, wanted in zip(gradients, expected[1:], strict=True):
            assert (found - wanted).norm() < wanted.norm() / 2
    else:
        assert_all_near((out, *gradients), expected, dtype, roundings=MODEL_ROUNDINGS)


@pytest.mark.parametrize("family", FAMILIES)
def test_later_steps_repeat_exactly_and_never_read_the_device(family, device):
    model, inputs = model_and_inputs(family, device)
    first = step(model, inputs)
    before = tanglewood.counters()
    assert all(map(torch.equal, step(model, inputs), first))
    for backend, counts in tanglewood.counters().items():
        assert counts["bytes_to_host"] == before[backend]["bytes_to_host"]


@pytest.mark.parametrize("family", FAMILIES)
def test_inference_mode(family, device):
    model, inputs = model_and_inputs(family, device)
    with torch.inference_mode():
        out = model(*inputs)
    assert_near(out, step(model, inputs)[0], torch.float32)


def test_the_general_operators_take_their_operation_by_name(device):
    g = dgl.graph(([0, 1, 1], [1, 0, 1]), device=device)
    h, w = torch.tensor([2.0, 5.0], device=device), torch.tensor([1.0, 3.0, 4.0], device=device)
    assert ops.gsddmm(g, "sub", h, h).tolist() == [-3, 3, 0]
    assert ops.gsddmm(g, "mul", w, h, "e", "u").tolist() == [2, 15, 20]
    assert ops.gspmm(g, "mul", "max", h, w).tolist() == [15, 20]
