"""Stands in for `pyg_lib.ops`."""

import torch
from torch import Tensor

from tanglewood._pyg.pyg_lib.points import fps, graclus_cluster, grid_cluster, knn, nearest, radius
from tanglewood._pyg.pyg_lib.reductions import (
    scatter_log_softmax,
    scatter_logsumexp,
    scatter_std,
    segment_add_csr,
    segment_csr,
    segment_max_csr,
    segment_min_csr,
    segment_sum_csr,
)
from tanglewood._pyg.torch_scatter import (
    gather_coo,
    gather_csr,
    scatter,
    scatter_add,
    scatter_max,
    scatter_mean,
    scatter_min,
    scatter_mul,
    scatter_softmax,
    scatter_sum,
    segment_add_coo,
    segment_coo,
    segment_max_coo,
    segment_mean_coo,
    segment_mean_csr,
    segment_min_coo,
    segment_sum_coo,
)

__all__ = [
    "fps",
    "gather_coo",
    "gather_csr",
    "graclus_cluster",
    "grid_cluster",
    "grouped_matmul",
    "index_sort",
    "knn",
    "nearest",
    "radius",
    "sampled_add",
    "sampled_div",
    "sampled_mul",
    "sampled_sub",
    "scatter",
    "scatter_add",
    "scatter_log_softmax",
    "scatter_logsumexp",
    "scatter_max",
    "scatter_mean",
    "scatter_min",
    "scatter_mul",
    "scatter_softmax",
    "scatter_std",
    "scatter_sum",
    "segment_add_coo",
    "segment_add_csr",
    "segment_coo",
    "segment_csr",
    "segment_matmul",
    "segment_max_coo",
    "segment_max_csr",
    "segment_mean_coo",
    "segment_mean_csr",
    "segment_min_coo",
    "segment_min_csr",
    "segment_sum_coo",
    "segment_sum_csr",
    "softmax_csr",
    "spline_basis",
    "spline_weighting",
]


def segment_matmul(
    inputs: Tensor, ptr: Tensor, other: Tensor, bias: Tensor | None = None
) -> Tensor:
    """Multiply each segment of rows by its own matrix.

    Args:
        inputs: Rows of shape (rows, in).
        ptr: The segments' offsets, from 0 to the number of rows, with shape (segments + 1,).
        other: Matrices of shape (segments, in, out).
        bias: What to add to each segment's rows, with shape (segments, out).

    Returns:
        A tensor of shape (rows, out).
    """
    out = torch.ops.pyg.segment_matmul(inputs, ptr, other)
    if bias is not None:
        out = out + gather_csr(bias, ptr if ptr.device == bias.device else ptr.to(bias.device))
    return out


def grouped_matmul(
    inputs: list[Tensor], others: list[Tensor], biases: list[Tensor] | None = None
) -> list[Tensor]:
    """Multiply pairs of matrices, whose sizes may differ from pair to pair.

    Args:
        inputs: Matrices of shape (rows, in).
        others: One for each of them, of shape (in, out).
        biases: One for each of them, of shape (out,).

    Returns:
        Matrices of shape (rows, out).
    """
    outs = torch.ops.pyg.grouped_matmul(inputs, others)
    if biases is not None:
        outs = [out + biases[i] for i, out in enumerate(outs)]
    return outs


def sampled_add(
    left: Tensor, right: Tensor, left_index: Tensor | None = None, right_index: Tensor | None = None
) -> Tensor:
    """Return `left[left_index] + right[right_index]`.

    Args:
        left: Rows of shape (left rows, width).
        right: Rows of shape (right rows, width).
        left_index: The left row of each pair, with shape (pairs,). By default, each row in turn.
        right_index: The same for the right.

    Returns:
        A tensor of shape (pairs, width).
    """
    return torch.ops.pyg.sampled_op(left, right, left_index, right_index, "add")


def sampled_sub(
    left: Tensor, right: Tensor, left_index: Tensor | None = None, right_index: Tensor | None = None
) -> Tensor:
    """`sampled_add` for the difference."""
    return torch.ops.pyg.sampled_op(left, right, left_index, right_index, "sub")


def sampled_mul(
    left: Tensor, right: Tensor, left_index: Tensor | None = None, right_index: Tensor | None = None
) -> Tensor:
    """`sampled_add` for the product."""
    return torch.ops.pyg.sampled_op(left, right, left_index, right_index, "mul")


def sampled_div(
    left: Tensor, right: Tensor, left_index: Tensor | None = None, right_index: Tensor | None = None
) -> Tensor:
    """`sampled_add` for the quotient."""
    return torch.ops.pyg.sampled_op(left, right, left_index, right_index, "div")


def index_sort(inputs: Tensor, max_value: int | None = None) -> tuple[Tensor, Tensor]:
    """Sort indices, keeping equal ones in order.

    Args:
        inputs: Integers of shape (n,).
        max_value: A bound on them, which only helps to choose the method.

    Returns:
        The sorted values and the int64 position of each in `inputs`, both of shape (n,).
    """
    return torch.ops.pyg.index_sort(inputs, max_value)


def softmax_csr(src: Tensor, ptr: Tensor, dim: int = 0) -> Tensor:
    """Return the softmax within each segment, with the shape of `src`.

    Args:
        src: Scores of shape (..., items, ...).
        ptr: Ascending offsets of shape (segments + 1,).
        dim: The axis of the items.
    """
    return torch.ops.pyg.softmax_csr(src, ptr, dim)


def spline_basis(
    pseudo: Tensor, kernel_size: Tensor, is_open_spline: Tensor, degree: int = 1
) -> tuple[Tensor, Tensor]:
    """Evaluate the products of B-splines that are not 0 at each edge's coordinates.

    Args:
        pseudo: Coordinates between 0 and 1, of shape (edges, axes).
        kernel_size: The number of control points along each axis, with shape (axes,).
        is_open_spline: For each axis 1, or 0 if it wraps round, with shape (axes,).
        degree: 1, 2 or 3.

    Returns:
        The products and their control points' numbers, both of shape (edges, (degree + 1) ** axes).
    """
    return torch.ops.pyg.spline_basis(pseudo, kernel_size, is_open_spline, degree)


def spline_weighting(x: Tensor, weight: Tensor, basis: Tensor, weight_index: Tensor) -> Tensor:
    """For each edge e, return the sum over s of `basis[e, s] * x[e] @ weight[weight_index[e, s]]`.

    Args:
        x: Features of shape (edges, in).
        weight: Matrices of shape (control points, in, out).
        basis: The first result of `spline_basis`.
        weight_index: Its second result.

    Returns:
        A tensor of shape (edges, out).
    """
    return torch.ops.pyg.spline_weighting(x, weight, basis, weight_index)
