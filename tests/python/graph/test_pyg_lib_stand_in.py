"""The operators of the stand-in for pyg_lib, against plain torch."""

import pytest
import torch
from rounding import assert_all_near, assert_near
from scipy.interpolate import BSpline

from tanglewood._pyg.pyg_lib import ops, sampler


def check(function, expected, inputs, device):
    """Compare a result and its gradients with those of a function in float64."""
    given = [x.to(device, copy=True).requires_grad_() for x in inputs]
    wide = [x.double().requires_grad_() for x in inputs]
    got, wanted = function(*given), expected(*wide)
    assert_near(got, wanted, torch.float32)
    weights = torch.randn(got.shape)
    gradients = torch.autograd.grad(got, given, weights.to(device))
    assert_all_near(gradients, torch.autograd.grad(wanted, wide, weights.double()), torch.float32)


@pytest.mark.parametrize("segments", [3, 20])
def test_segment_matmul(device, segments):
    lengths = torch.arange(segments) % 4
    ptr = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)]).to(device)
    types = torch.repeat_interleave(lengths)
    check(
        lambda x, weight, bias: ops.segment_matmul(x, ptr, weight, bias),
        lambda x, weight, bias: (x.unsqueeze(1) @ weight[types]).squeeze(1) + bias[types],
        [torch.randn(len(types), 5), torch.randn(segments, 5, 4), torch.randn(segments, 4)],
        device,
    )


def test_grouped_matmul(device):
    check(
        lambda a, b, c, d, bias: torch.cat(ops.grouped_matmul([a, b], [c, d], [bias, -bias])),
        lambda a, b, c, d, bias: torch.cat([a @ c + bias, b @ d - bias]),
        [torch.randn(shape) for shape in ((3, 5), (2, 6), (5, 4), (6, 4), (4,))],
        device,
    )


@pytest.mark.parametrize("name", ["add", "sub", "mul", "div"])
def test_sampled_arithmetic(device, name):
    function, plain = getattr(ops, f"sampled_{name}"), getattr(torch, name)
    left, right = torch.randint(4, (2, 6))
    inputs = [torch.randn(4, 3), torch.rand(6, 3) + 1]
    there = left.to(device), right.to(device)
    check(
        lambda x, y: function(x, y, *there), lambda x, y: plain(x[left], y[right]), inputs, device
    )
    check(lambda x, y: function(x, y, there[0]), lambda x, y: plain(x[left], y), inputs, device)


def test_softmax_csr(device):
    ptr = torch.tensor([0, 2, 2, 7], device=device)
    check(
        lambda x: ops.softmax_csr(x, ptr, -2),
        lambda x: torch.cat([part.softmax(1) for part in x.split([2, 5], 1)], 1),
        [torch.randn(2, 7, 3)],
        device,
    )


def test_index_sort_is_stable(device, idtype):
    keys = torch.randint(50, (700,), dtype=idtype)
    values, order = ops.index_sort(keys.to(device), 50)
    expected = keys.sort(stable=True)
    assert (values.dtype, order.dtype) == (idtype, torch.int64)
    assert (values.tolist(), order.tolist()) == (expected[0].tolist(), expected[1].tolist())


@pytest.mark.parametrize("odd", [-1, 2**40])
def test_index_sort_takes_keys_beyond_our_sort(device, float64, odd):
    keys = [7, odd, 0]
    assert ops.index_sort(torch.tensor(keys, device=device))[0].tolist() == sorted(keys)


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_spline_basis(device, degree):
    sizes, is_open = [5, 4], [1, 0]
    pseudo = torch.rand(9, 2)
    pseudo[0] = torch.tensor([0.0, 1.0])
    bump = BSpline.basis_element(range(degree + 2), extrapolate=False)

    def along(axis, derivative=0):
        """The value of each control point's spline."""
        at = pseudo[:, axis].double() * (sizes[axis] - degree * is_open[axis])
        shifted = (at.unsqueeze(1) + degree - torch.arange(sizes[axis])) % sizes[axis]
        return torch.from_numpy(bump(shifted.numpy(), derivative)).nan_to_num()

    there = pseudo.to(device, copy=True).requires_grad_()
    basis, index = ops.spline_basis(there, *torch.tensor([sizes, is_open], device=device), degree)
    dense = basis.new_zeros(9, 20).scatter_add(1, index, basis).view(9, 4, 5)
    assert_near(dense, along(1).unsqueeze(2) * along(0).unsqueeze(1), torch.float32)
    (slopes,) = torch.autograd.grad(dense[:, :, 2].sum(), there)
    assert_near(slopes[1:, 0], along(0, 1)[1:, 2] * (5 - degree), torch.float32)


def test_spline_weighting(device):
    index = torch.randint(6, (9, 4))
    check(
        lambda x, weight, basis: ops.spline_weighting(x, weight, basis, index.to(device)),
        lambda x, weight, basis: torch.einsum("ei,esio,es->eo", x, weight[index], basis),
        [torch.randn(9, 3), torch.randn(6, 3, 5), torch.rand(9, 4)],
        device,
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, ids: ops.segment_matmul(x, ids([0, 2]), x.T[None]), "from 0 to 3"),
        (lambda x, ids: ops.segment_matmul(x, ids([0, 1, 3]), x.T[None]), "need 2 offsets"),
        (lambda x, ids: ops.segment_matmul(x, ids([0, 3]), x[None]), "cannot multiply"),
        (lambda x, ids: ops.grouped_matmul([x, x], [x.T]), "2 inputs for 1 matrices"),
        (lambda x, ids: ops.sampled_add(x, x, ids([0]), ids([3])), "invalid .* 3"),
        (lambda x, ids: ops.sampled_add(x, x, ids([0])), "1 left rows for 3"),
        (lambda x, ids: ops.index_sort(ids([[0]])), "expected a vector"),
        (lambda x, ids: ops.spline_basis(x, ids([3, 3]), ids([1, 1]), 4), "degree"),
        (lambda x, ids: ops.spline_basis(x, ids([3]), ids([1])), "for each column"),
        (lambda x, ids: ops.spline_weighting(x, x.T[None], x, ids([[0, 1]] * 3)), "invalid .* 1"),
    ],
)
def test_bad_operands_are_named(device, call, message):
    with pytest.raises(RuntimeError, match=message):
        call(torch.ones(3, 2, device=device), lambda ids: torch.tensor(ids, device=device))


def test_the_functions_on_points_pass_their_arguments_on(device):
    x = torch.tensor([[0.0], [1], [3], [7]], device=device)
    ptr = torch.tensor([0, 2, 4], device=device)
    assert ops.knn(x, x[1:2], 2).tolist() == [[0, 0], [1, 0]]
    assert ops.radius(x, x, 4.0, ptr, ptr, ignore_same_index=True).tolist() == [[0, 1], [1, 0]]
    assert ops.nearest(x, x[1:3], ptr, ptr // 2).tolist() == [0, 0, 1, 1]
    assert ops.fps(x, ptr[::2], 0.5, False).tolist() == [0, 3]
    assert ops.grid_cluster(x, x[2]).tolist() == [0, 0, 1, 2]
    assert ops.graclus_cluster(ptr, ptr.new_tensor([1, 1, 0, 0])).tolist() == [0, 0]


def test_a_walk_stays_at_a_dead_end(device, idtype):
    rowptr, col, seed = (
        torch.tensor(x, dtype=idtype, device=device) for x in ([0, 1, 2, 2], [1, 2], [0])
    )
    walks = sampler.random_walk(rowptr, col, seed, 3)
    assert (walks.tolist(), walks.dtype) == ([[0, 1, 2, 2]], idtype)


@pytest.mark.slow
def test_compiled_code_leaves_out_a_search_and_keeps_the_rest(device, compiler):
    def function(x, ptr, weight):
        near = ops.knn(x, x, 2)[1]
        return ops.softmax_csr(ops.segment_matmul(x, ptr, weight), ptr)[near]

    given = [
        x.to(device) for x in (torch.randn(6, 3), torch.tensor([0, 2, 6]), torch.randn(2, 3, 4))
    ]
    assert_near(compiler(function, backend="aot_eager")(*given), function(*given), torch.float32)
