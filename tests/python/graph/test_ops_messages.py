"""Messages, reductions and softmax, with their gradients, against dense matrices."""

from functools import partial
from itertools import permutations

import pytest
import torch
from ops_reference import DTYPES, SHAPES, Dense, by_row, check, combine, dense_graph, normal
from rounding import assert_near

from tanglewood._sparse.ops.spmm import normalized_spmm
from tanglewood.graph import ops

REDUCERS = ["sum", "mean", "max", "min"]
ARITHMETIC = ["add", "sub", "mul", "div"]
BROADCASTS = [
    ((), ()),
    ((8,), (8,)),
    ((5,), (1,)),
    ((1,), (6,)),
    ((7,), ()),
    ((3, 8), (3, 1)),
    ((2, 5), (2, 1)),
    ((3, 2), (3, 1)),
    ((3, 4), (4,)),
    ((3, 1), (1, 4)),
    ((2, 3, 4), (2, 1, 4)),
    ((2, 19), (1, 19)),
    ((2, 19), (2, 1)),
]
# On either side of each size of subwarp and of vector, and of several tiles.
WIDTHS = [0, 1, 2, 3, 4, 7, 15, 16, 17, 32, 33, 41, 64, 65, 100, 128, 129, 260]


def check_spmm(dense, op, reducer, rows, device, **options):
    def reference(x, w):
        return dense.reduce(reducer, combine(op, dense.gather("u", x), w))

    inputs = normal((dense.num_src, *rows[0]), (dense.rows("e"), *rows[1]))
    check(partial(ops.gspmm, dense.on(device), op, reducer), reference, inputs, device, **options)


def check_copy(dense, target, reducer, row, device, **options):
    ours = partial(getattr(ops, f"copy_{target}_{reducer}"), dense.on(device))
    inputs = normal((dense.rows(target), *row))
    check(ours, lambda x: dense.reduce(reducer, dense.gather(target, x)), inputs, device, **options)


def check_sddmm(dense, op, targets, rows, device, **options):
    left, right = targets

    def reference(x, y):
        return combine(op, dense.gather(left, x), dense.gather(right, y))

    ours = partial(getattr(ops, f"{left}_{op}_{right}"), dense.on(device))
    inputs = normal((dense.rows(left), *rows[0]), (dense.rows(right), *rows[1]))
    check(ours, reference, inputs, device, **options)


def check_softmax(dense, end, row, device, **options):
    ours = partial(ops.edge_softmax, dense.on(device), norm_by=end)
    reference = partial(dense.softmax, target="u" if end == "src" else "v")
    (scores,) = normal((dense.rows("e"), *row))
    check(ours, reference, [scores], device, **options)
    # A weight is a ratio of positive terms, so even the smallest is right to its own last digits.
    scores = scores.to(options.get("dtype", torch.float32))
    ratios = ours(scores.to(device)).cpu().double() / reference(scores.double())
    assert_near(ratios, torch.ones_like(ratios), scores.dtype, "each weight")


@pytest.mark.everywhere
@pytest.mark.parametrize("shape", ["no edges", "sparse", "huge row"])
def test_each_kernel(shape, device):
    dense = dense_graph(shape)
    check_copy(dense, "u", "mean", (7,), device)
    check_copy(dense, "e", "sum", (8,), device)
    check_copy(dense, "u", "max", (3,), device)
    check_spmm(dense, "mul", "sum", ((2, 20), (2, 1)), device)
    check_spmm(dense, "div", "sum", ((4,), (4,)), device)
    check_sddmm(dense, "sub", "uv", ((4,), (4,)), device)
    check_sddmm(dense, "dot", "uv", ((8,), (8,)), device, order=2)
    check_softmax(dense, "dst", (2,), device)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("reducer", REDUCERS)
@pytest.mark.parametrize("target", "ue")
def test_copies(shape, reducer, target, device):
    for row in (), (5,), (2, 4):
        check_copy(dense_graph(shape), target, reducer, row, device, order=2)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("reducer", REDUCERS)
@pytest.mark.parametrize("op", ARITHMETIC)
def test_reductions(shape, reducer, op, device):
    for rows in BROADCASTS:
        check_spmm(dense_graph(shape), op, reducer, rows, device, order=2)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("op", [*ARITHMETIC, "dot"])
def test_edge_functions(shape, op, device):
    for targets in permutations("uve", 2):
        for rows in BROADCASTS:
            check_sddmm(dense_graph(shape), op, targets, rows, device, order=2)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("shape", ["sparse", "huge row"])
def test_every_width(dtype, shape, device):
    dense = dense_graph(shape)
    for width in WIDTHS:
        check_copy(dense, "u", "mean", (width,), device, dtype=dtype)
        check_copy(dense, "u", "min", (width,), device, dtype=dtype, order=0)
        check_spmm(dense, "mul", "sum", ((3, width), (3, 1)), device, dtype=dtype)
        check_sddmm(dense, "dot", "uv", ((width,), (width,)), device, dtype=dtype)
        check_sddmm(dense, "mul", "ev", ((width,), (width,)), device, dtype=dtype)


@pytest.mark.parametrize("end", ["src", "dst"])
def test_dots_of_sorted_edges(end, device):
    dense = dense_graph("huge row")
    order = getattr(dense, end).argsort(stable=True)
    dense = Dense(dense.src[order], dense.dst[order], dense.num_src, dense.num_dst)
    for row in (16,), (2, 9), (130,):
        check_sddmm(dense, "dot", "uv", (row, row), device)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("src_divisor", ["one", "root", "degree"])
@pytest.mark.parametrize("dst_divisor", ["one", "root", "degree"])
def test_normalisation_and_bias_in_the_gather(shape, src_divisor, dst_divisor, device):
    dense, powers = dense_graph(shape), {"one": 0, "root": 0.5, "degree": 1}
    ours = partial(normalized_spmm, dense.on(device)._relation())

    def reference(x, bias, weight=None):
        messages = dense.gather("u", x / by_row(dense.degrees("u") ** powers[src_divisor], x))
        sums = dense.reduce("sum", messages if weight is None else combine("mul", messages, weight))
        return sums / by_row(dense.degrees("v") ** powers[dst_divisor], sums) + bias

    for width, weights in (6, []), (72, []), (40, [()]), (5, [(5,)]):
        edges = [(dense.rows("e"), *row) for row in weights]
        inputs = normal((dense.num_src, width), (width,), *edges)
        check(
            lambda x, bias, weight=None: ours(x, src_divisor, dst_divisor, weight, bias),
            reference,
            inputs,
            device,
            order=2,
        )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("end", ["src", "dst"])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_softmax(shape, end, dtype, device):
    for row in (), (1,), (3, 1), (9,):
        check_softmax(dense_graph(shape), end, row, device, dtype=dtype, order=2)


def test_softmax_of_extreme_scores(device):
    dense = dense_graph("huge row")
    (scores,) = normal((dense.rows("e"), 2))
    scores = (1e4 * scores).float()
    scores[:300, 0] = -torch.inf  # whole tasks of the cut row
    shares = ops.edge_softmax(dense.on(device), scores.to(device)).cpu()
    for node in dense.dst.unique():
        own = dense.dst == node
        torch.testing.assert_close(shares[own], scores[own].softmax(0))


@pytest.mark.parametrize("reducer", ["max", "min"])
def test_the_first_of_equal_edges_gets_the_gradient(reducer, device):
    dense = dense_graph("huge row")
    x = torch.ones(dense.rows("e"), device=device, requires_grad=True)
    ops.gspmm(dense.on(device), "copy_rhs", reducer, None, x).sum().backward()
    first = sorted(int((dense.dst == node).nonzero()[0]) for node in dense.dst.unique())
    assert x.grad.nonzero().flatten().tolist() == first


@pytest.mark.parametrize("reducer", REDUCERS)
@pytest.mark.parametrize("width", [3, 20])
def test_a_nan_reaches_only_the_neighbours_of_its_node(reducer, width, device):
    dense = dense_graph("sparse")
    x = torch.ones(dense.num_src, width)
    x[0] = x[dense.src[0]] = torch.nan
    out = ops.gspmm(dense.on(device), "copy_lhs", reducer, x.to(device), None).cpu()
    reached = dense.reduce("sum", dense.gather("u", x.isnan().double())) > 0
    assert torch.equal(out.isnan(), reached)


@pytest.mark.parametrize("reducer", REDUCERS)
def test_segments(reducer, device):
    lengths = torch.tensor([0, 3, 1, 0, 400, 2, 0])
    owners = torch.arange(len(lengths)).repeat_interleave(lengths)
    dense = Dense(torch.arange(406), owners, 406, len(lengths))
    ours = partial(ops.segment_reduce, lengths.to(device), reducer=reducer)
    check(ours, partial(dense.reduce, reducer), normal((406, 6)), device, order=2)
    check(partial(ops.segment_softmax, lengths), dense.softmax, normal((406, 2)), device)
