"""The stand-in for torch_scatter, against masks of each group's items."""

import math

import pytest
import torch
from rounding import assert_near

import tanglewood
from tanglewood._pyg import torch_scatter as ours
from tanglewood._pyg.pyg_lib import ops as pyg_ops
from tanglewood._pyg.reductions import scatter

REDUCTIONS = ["sum", "mean", "mul", "min", "max"]
GROUPS = 5  # of which the last is empty
# The shapes of the values and of the index, and the axis.
LAYOUTS = {
    "vector": ((11,), (11,), 0),
    "rows": ((11, 3), (11,), 0),
    "middle": ((2, 11, 3), (11,), -2),
    "batches": ((2, 11, 3), (2, 11), 1),
    "broadcast": ((2, 3, 11), (2, 1, 11), -1),
    "elements": ((11, 3), (11, 3), 0),
}


@pytest.fixture(autouse=True)
def our_sums(monkeypatch):
    """Takes our kernels for sums that are small enough to be left to torch on a CPU."""
    monkeypatch.setattr(scatter, "least_values_on_cpu", 0)
    monkeypatch.setattr(scatter, "least_width_on_cpu", 0)


def masked(src, index, dim, size):
    """Values with the items last, and for each group a mask of its items, on a new first axis."""
    index = ours.utils.broadcast(index, src, dim).movedim(dim, -1)
    return src.movedim(dim, -1), torch.stack([index == group for group in range(size)])


def reference(src, index, dim, size, reduce):
    x, mask = masked(src, index, dim, size)
    sizes = mask.sum(-1)
    if reduce in ("min", "max"):
        sign = 1 if reduce == "max" else -1
        out = sign * torch.where(mask, sign * x, -math.inf).max(-1).values
        out = torch.where(sizes > 0, out, 0)
    elif reduce == "mul":
        out = torch.where(mask, x, 1).prod(-1)
    else:
        out = torch.where(mask, x, 0).sum(-1) / (sizes.clamp(min=1) if reduce == "mean" else 1)
    return out.movedim(0, dim % src.dim())


def example(layout):
    shape, index_shape, dim = LAYOUTS[layout]
    return torch.randn(shape), torch.randint(GROUPS - 1, index_shape), dim


def check(function, expected, src, device):
    """Compare a result and its gradient with those of a function in float64."""
    x, wide = src.to(device, copy=True).requires_grad_(), src.double().requires_grad_()
    got, wanted = function(x), expected(wide)
    assert got.is_contiguous() and got.dtype == src.dtype
    assert_near(got, wanted, src.dtype)
    weights = torch.randn(got.shape).to(src.dtype)
    got.backward(weights.to(device))
    wanted.backward(weights.double())
    assert_near(x.grad, wide.grad, src.dtype, "the gradient")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_scatter_and_its_gradient(device, reduce, layout):
    src, index, dim = example(layout)
    check(
        lambda x: ours.scatter(x, index.to(device), dim, dim_size=GROUPS, reduce=reduce),
        lambda x: reference(x, index, dim, GROUPS, reduce),
        src,
        device,
    )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("reduce", ["sum", "mean"])
def test_sums_that_are_left_to_torch(device, monkeypatch, reduce, layout):
    monkeypatch.setattr(scatter, "least_values_on_cpu", 1000)
    test_scatter_and_its_gradient(device, reduce, layout)


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.everywhere
def test_a_long_group_in_16_bits_is_rounded_once(device, reduce):
    src = (1 + torch.randn(3000, 2) / 64).bfloat16()
    index = (torch.arange(3000) % 100 == 0).long()
    got = ours.scatter(src.to(device), index.to(device), 0, reduce=reduce)
    assert_near(got, reference(src.double(), index, 0, 2, reduce), torch.bfloat16, roundings=1)


@pytest.mark.everywhere
def test_integers_are_exact_and_their_mean_is_rounded_down(device):
    big = 2**60
    src = torch.tensor([big + 1, 3, big + 2, -5, 0], device=device)
    index = torch.tensor([0, 2, 0, 2, 3], dtype=torch.int32, device=device)
    assert ours.scatter_sum(src, index).tolist() == [2 * big + 3, 0, -2, 0]
    small = torch.tensor([2, 3, 5, -6, 0], dtype=torch.int32, device=device)
    assert ours.scatter_mean(small, index).tolist() == [3, 0, -2, 0]
    assert ours.scatter_mul(small, index).tolist() == [10, 1, -18, 0]
    values, positions = ours.scatter_min(small, index)
    assert (values.tolist(), positions.tolist()) == ([2, 0, -6, 0], [0, 5, 3, 4])
    assert (values.dtype, positions.dtype) == (torch.int32, torch.int64)


@pytest.mark.everywhere
def test_the_first_of_equals_wins_and_nan_never_does(device):
    src = torch.tensor([[math.nan, 2, 2, math.nan, -math.inf]] * 2, device=device).requires_grad_()
    index = torch.tensor([[0, 0, 0, 1, 2], [1, 2, 0, 0, 0]], device=device)
    values, positions = ours.scatter_max(src, index)
    assert values.tolist() == [[2, 0, 0], [2, 0, 2]]
    assert positions.tolist() == [[1, 5, 5], [2, 5, 1]]
    values.sum().backward()
    assert src.grad.tolist() == [[0, 1, 0, 0, 0], [0, 1, 1, 0, 0]]


@pytest.mark.parametrize(
    ("reduce", "expected"),
    [
        ("sum", [7, 3, 8]),
        ("mean", [3.5, 3, 8]),
        ("mul", [9, 3, 15]),
        ("min", [1, 3, 3]),
        ("max", [3, 3, 5]),
    ],
)
def test_out_takes_part(device, reduce, expected):
    src = torch.tensor([1.0, 5, 3], device=device, requires_grad=True)
    out = torch.full((3,), 3.0, device=device)
    assert ours.scatter(src, torch.tensor([0, 2, 0], device=device), 0, out, None, reduce) is out
    assert out.tolist() == expected
    out.sum().backward()
    assert src.grad.sum() > 0


def test_only_pyg_lib_lets_out_take_part_in_segments(device):
    src, ptr = torch.tensor([1.0, 5, 3], device=device), torch.tensor([0, 2, 2], device=device)
    for library, sums, most in (ours, [6, 0], [5, 0]), (pyg_ops, [13, 7], [7, 7]):
        assert library.segment_sum_csr(src, ptr, src.new_full((2,), 7)).tolist() == sums
        assert library.segment_max_csr(src, ptr, src.new_full((2,), 7))[0].tolist() == most


@pytest.mark.parametrize("reduce", ["sum", "mean", "min", "max"])
def test_segments_may_leave_items_out_and_differ_by_batch(device, reduce):
    ptr = torch.tensor([[1, 3, 3, 6], [0, 1, 5, 7]])
    index = torch.tensor([[3, 0, 0, 2, 2, 2, 3], [0, 1, 1, 1, 1, 2, 2]])
    src = torch.randn(2, 7, 3)

    def expected(x):
        return reference(x, index, 1, 3, reduce)

    check(lambda x: ours.segment_csr(x, ptr.to(device), reduce=reduce), expected, src, device)
    got = ours.segment_coo(src[1].to(device), index[1].to(device), reduce=reduce)
    assert_near(got, expected(src.double())[1], torch.float32)


def test_gathers_undo_segments(device):
    ptr, index = torch.tensor([0, 2, 2, 5], device=device), torch.tensor([0, 0, 2, 2, 2])
    src = torch.randn(3, 2)
    check(lambda x: ours.gather_csr(x, ptr), lambda x: x[index], src, device)
    check(lambda x: ours.gather_coo(x, index.to(device)), lambda x: x[index], src, device)
    out = torch.full((5,), -1, device=device)
    ours.gather_csr(
        torch.tensor([8, 9], device=device), torch.tensor([1, 2, 4], device=device), out
    )
    assert out.tolist() == [-1, 8, 9, 9, -1]


@pytest.mark.parametrize("layout", ["rows", "batches", "elements"])
def test_softmax_and_its_relatives(device, layout):
    src, index, dim = example(layout)
    src, there = 3 * src + 100, index.to(device)  # exp overflows unless the scores are shifted
    each = ours.utils.broadcast(index, src, dim)

    def logsumexp(x):
        sums = reference(x.exp(), index, dim, GROUPS, "sum")
        return torch.where(sums > 0, sums, 1).log()

    def log_softmax(x):
        return x - logsumexp(x).gather(dim, each)

    check(
        lambda x: ours.scatter_softmax(x, there, dim), lambda x: log_softmax(x).exp(), src, device
    )
    check(lambda x: ours.scatter_log_softmax(x, there, dim), log_softmax, src, device)
    check(lambda x: ours.scatter_logsumexp(x, there, dim, dim_size=GROUPS), logsumexp, src, device)


@pytest.mark.parametrize("unbiased", [False, True])
def test_standard_deviation(device, unbiased):
    index = (torch.arange(12) % 3).to(device)
    check(
        lambda x: ours.scatter_std(x, index, 0, unbiased=unbiased),
        lambda x: x.view(4, 3, 2).std(0, unbiased=unbiased),
        torch.randn(12, 2),
        device,
    )


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_no_items(device, reduce):
    src = torch.zeros(0, 2, device=device, requires_grad=True)
    index = torch.zeros(0, dtype=torch.int64, device=device)
    assert ours.scatter(src, index, 0, reduce=reduce).shape == (0, 2)
    out = ours.scatter(src, index, 0, dim_size=1, reduce=reduce)
    assert out.tolist() == [[float(reduce == "mul")] * 2]
    out.sum().backward()
    assert src.grad.shape == (0, 2)


def test_an_index_is_sorted_once_and_again_after_a_write(device):
    def launches():
        return sum(backend["launches"] for backend in tanglewood.counters().values())

    src, index = torch.ones(4, device=device), torch.tensor([1, 0, 1, 1], device=device)
    costs = []
    for _ in range(2):
        before = launches()
        assert ours.scatter_sum(src, index).tolist() == [1, 3]
        costs.append(launches() - before)
    assert costs[1] < costs[0] / 2
    index[0] = 2
    assert ours.scatter_sum(src, index).tolist() == [1, 2, 1]


@pytest.mark.parametrize("reduce", ["sum", "max"])
def test_the_values_and_the_result_may_be_overwritten_before_the_backward_pass(device, reduce):
    x = torch.tensor([1.0, 2, 3], device=device, requires_grad=True)
    src = 2 * x
    out = ours.scatter(src, torch.tensor([1, 0, 1], device=device), reduce=reduce)
    src.zero_()
    out.mul_(2).sum().backward()
    assert x.grad.tolist() == [4 if reduce == "sum" else 0, 4, 4]


@pytest.mark.slow
@pytest.mark.filterwarnings("error:There is a performance drop")
@pytest.mark.parametrize("reduce", ["sum", "max"])
def test_vmap(device, compiler, reduce):
    src, index, _ = example("middle")
    got = torch.vmap(lambda x: ours.scatter(x, index.to(device), 0, None, GROUPS, reduce))(
        src.to(device)
    )
    assert_near(got, reference(src.double(), index, 1, GROUPS, reduce), torch.float32)


@pytest.mark.parametrize("reduce", ["mean", "mul", "max"])
def test_second_derivatives(device, float64, reduce):
    src = torch.randn(5, 2, dtype=float64, device=device, requires_grad=True)
    index = torch.tensor([2, 0, 2, 0, 2], device=device)

    def function(x):
        return ours.scatter(x, index, 0, reduce=reduce) ** 2

    assert torch.autograd.gradgradcheck(function, src, fast_mode=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, ids: ours.scatter_max(x, ids([0, 3, 1]), 0, dim_size=3), "invalid index 3"),
        (lambda x, ids: ours.scatter_sum(x, ids([0, -1, 1]), 0), "invalid index -1"),
        (lambda x, ids: ours.scatter_min(x, ids([[0, 2]] * 3), 1, dim_size=2), "invalid index 2"),
        (lambda x, ids: ours.scatter_sum(x, ids([0, 1]), 0), "2 entries for 3 items"),
        (lambda x, ids: ours.scatter_sum(x, ids([[0] * 3] * 3), 0), "does not broadcast"),
        (lambda x, ids: ours.scatter_sum(x, ids([0.0] * 3), 0), "int32 or int64"),
        (lambda x, ids: ours.scatter_sum(x, ids([0] * 3), 2), "no axis 2"),
        (lambda x, ids: ours.scatter_sum(x, ids([0] * 3), 0, x[:, :1]), "out must be"),
        (lambda x, ids: ours.segment_csr(x, ids([0, 2, 1])), "must ascend between 0 and 3"),
        (lambda x, ids: ours.segment_csr(x, ids([0, 4])), "between 0 and 3"),
        (lambda x, ids: ours.gather_csr(x, ids([0, 4])), "3 values for 1 segments"),
        (lambda x, ids: ours.segment_coo(x, ids([0] * 3), reduce="mul"), "not 'mul'"),
        (lambda x, ids: ours.scatter_softmax(ids([1]), ids([0])), "floating-point"),
    ],
)
def test_bad_input_is_named(device, call, message):
    with pytest.raises((RuntimeError, ValueError), match=message):
        call(torch.ones(3, 2, device=device), lambda ids: torch.tensor(ids, device=device))


@pytest.mark.slow
@pytest.mark.parametrize("reduce", ["sum", "max"])
@pytest.mark.parametrize("size", [GROUPS, None])
def test_compiled_code_is_one_graph_if_it_is_given_the_size(device, compiler, reduce, size):
    def function(x, index, ptr):
        pooled = ours.scatter(ours.scatter_softmax(x, index, 0, size), index, 0, None, size, reduce)
        return pooled.sum(0) + ours.segment_csr(x, ptr, reduce=reduce)

    compiled = compiler(function, backend="aot_eager", fullgraph=size is not None)
    ptr = torch.tensor([0, 4, 11], device=device)
    for _ in range(2):
        src, index, _ = example("rows")
        x, index = src.to(device).requires_grad_(), index.to(device)
        got, wanted = compiled(x, index, ptr), function(x, index, ptr)
        assert_near(got, wanted, torch.float32)
        gradients = [torch.autograd.grad(y.square().sum(), x)[0] for y in (got, wanted)]
        assert_near(*gradients, torch.float32)
