"""Reductions of the segments that a sorted index gives."""

import torch
from torch import Tensor


def segment_coo(
    src: Tensor,
    index: Tensor,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """`scatter` along the last axis of `index`.

    Args:
        src: Numbers of shape (..., items, ...).
        index: The segment of each item, with shape (..., items): the first axes of `src`.
        out: Values of the result's shape, which take part in the reduction and are replaced by it.
        dim_size: The number of segments. By default it is the largest index plus one.
        reduce: "sum", "add", "mean", "min" or "max".

    Returns:
        A tensor of shape (..., segments, ...). An empty segment gives 0.
    """
    return torch.ops.tanglewood.segment_coo(src, index, out, dim_size, reduce)


def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    """Give each item the values of its segment.

    Args:
        src: Values of shape (..., segments, ...).
        index: The segment of each item, with shape (..., items).
        out: Where to write the result.

    Returns:
        A tensor of shape (..., items, ...).
    """
    return torch.ops.tanglewood.gather_coo(src, index, out)


def segment_sum_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """`segment_coo` for the sum."""
    return torch.ops.tanglewood.segment_coo(src, index, out, dim_size, "sum")


def segment_mean_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """`segment_coo` for the mean."""
    return torch.ops.tanglewood.segment_coo(src, index, out, dim_size, "mean")


def segment_min_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """`segment_coo` for the least value, with its position as `scatter_max` gives it."""
    return torch.ops.tanglewood.segment_arg_coo(src, index, out, dim_size, "min")


def segment_max_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """`segment_coo` for the greatest value, with its position as `scatter_max` gives it."""
    return torch.ops.tanglewood.segment_arg_coo(src, index, out, dim_size, "max")


segment_add_coo = segment_sum_coo
