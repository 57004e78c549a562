"""PyG's `scatter`, `softmax`, `segment` and poolings on our kernels."""

import pytest
import torch
from pyg_fusion_support import (
    EDGES,
    NODES,
    edges,
    leaf,
    pyg,
    pygs_own,
    same_as_pyg,
    sort_all,  # noqa: F401
)

from tanglewood._pyg.reductions.composite import softmax_csr

pytestmark = pytest.mark.usefixtures("sort_all")
utils = pyg.utils
REDUCERS = "sum", "mean", "max", "min"
LAYOUTS = [((EDGES,), 0), ((EDGES, 2, 5), 0), ((3, EDGES, 4), -2), ((3, EDGES), 1)]


def offsets(device):
    return torch.tensor([0, 0, 5, 6, 6, 100, EDGES, EDGES], device=device)


@pytest.mark.parametrize("reduce", REDUCERS)
@pytest.mark.parametrize(("shape", "dim"), LAYOUTS)
def test_scatter(reduce, shape, dim, device):
    x, index = leaf(device, *shape), edges(device)[1]
    for size in None, NODES:
        same_as_pyg(lambda: utils.scatter(x, index, dim, size, reduce).square(), [x], 2)  # noqa: B023


@pytest.mark.parametrize("reduce", ["max", "min"])
def test_ties_share_their_gradient_as_in_pyg(reduce, device):
    given, sign = edges(device), 1 if reduce == "max" else -1
    x, rows = (
        (sign * torch.randint(-2, 2, (count, 6), device=device).float()).requires_grad_()
        for count in (NODES, EDGES)
    )
    with torch.no_grad():
        for each in x, rows:
            each[:, :3] -= sign  # so that some ties are at zero
    same_as_pyg(lambda: utils.scatter(rows, given[1], 0, NODES, reduce), [rows])
    same_as_pyg(lambda: pyg.nn.SimpleConv(reduce)(x, given), [x])


@pytest.mark.parametrize("value", ["nan", "inf", "-inf"])
def test_values_that_are_not_finite(value, device):
    x, index = torch.randn(EDGES, 2), edges("cpu")[1]
    x[index == 1] = x[7] = float(value)
    calls = [(utils.scatter, index, 0, NODES, reduce) for reduce in REDUCERS]
    calls += [(utils.segment, offsets("cpu"), reduce) for reduce in REDUCERS]
    for function, ids, *options in *calls, (utils.softmax, index):
        with pygs_own():
            expected = function(x, ids, *options)
        actual = function(x.to(device), ids.to(device), *options).cpu()
        torch.testing.assert_close(actual, expected, equal_nan=True)


@pytest.mark.parametrize(("shape", "dim"), LAYOUTS)
def test_softmax(shape, dim, device):
    x, index = leaf(device, *shape), edges(device)[1]
    same_as_pyg(lambda: utils.softmax(x, index, dim=dim), [x], 2)


def test_a_segment_that_is_all_masked_has_no_weight(device):
    x, ptr = torch.randn(EDGES, 3, device=device), offsets(device)
    x[:8] = -torch.inf
    expected = torch.cat([torch.zeros_like(x[:6]), x[6:100].softmax(0), x[100:].softmax(0)])
    for weights in utils.softmax(x.requires_grad_(), ptr=ptr), softmax_csr(x, ptr, 0):
        torch.testing.assert_close(weights, expected)
        assert not torch.autograd.grad(weights.square().sum(), x)[0][:8].any()


def test_softmax_over_segments(device):
    x, runs = leaf(device, EDGES, 3), torch.repeat_interleave(offsets(device).diff())
    with pygs_own():
        expected = utils.softmax(x, runs)
    torch.testing.assert_close(utils.softmax(x, ptr=offsets(device)), expected)


@pytest.mark.parametrize("reduce", REDUCERS)
def test_segment_and_pooling(reduce, device, monkeypatch):
    x, ptr = leaf(device, EDGES, 5), offsets(device)
    batch = torch.repeat_interleave(ptr.diff())
    with pygs_own():
        expected = utils.scatter(x, batch, 0, len(ptr) - 1, reduce)
    torch.testing.assert_close(utils.segment(x.detach(), ptr, reduce), expected)
    if pool := getattr(pyg.nn, f"global_{reduce.replace('sum', 'add')}_pool", None):
        same_as_pyg(lambda: pool(x, batch), [x])


def test_what_is_left_to_pyg(device):
    x, index = leaf(device, EDGES, 3), edges(device)[1]
    same_as_pyg(lambda: utils.scatter(index, index).float(), fused=False)
    same_as_pyg(lambda: utils.scatter(x.detach()[:0], index[:0], dim_size=2), fused=False)
    with pytest.raises(ValueError, match="invalid `reduce`"):
        utils.scatter(x, index, reduce="median")
    with pytest.raises(ValueError, match="`dim` argument"):
        utils.scatter(x, index, dim=2)
    with pytest.raises((IndexError, RuntimeError), match="out of bounds"):
        utils.scatter(x, index, dim_size=3)
