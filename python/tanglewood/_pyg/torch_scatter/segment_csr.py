"""Reductions of the segments that lie between offsets."""

import torch
from torch import Tensor


def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    """Reduce the items from each offset up to the next, along the last axis of `indptr`.

    Args:
        src: Numbers of shape (..., items, ...).
        indptr: Ascending offsets of shape (..., segments + 1), whose other axes are the first ones
            of `src`, or 1.
        out: Where to write the result.
        reduce: "sum", "add", "mean", "min" or "max".

    Returns:
        A tensor of shape (..., segments, ...). An empty segment gives 0.
    """
    return torch.ops.tanglewood.segment_csr(src, indptr, out, reduce)


def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Give each item the values of its segment.

    Args:
        src: Values of shape (..., segments, ...).
        indptr: Ascending offsets of shape (..., segments + 1).
        out: Where to write the result. Its items that lie in no segment stay as they are.

    Returns:
        A tensor of shape (..., items, ...), where the last offset is the number of items.
    """
    return torch.ops.tanglewood.gather_csr(src, indptr, out)


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """`segment_csr` for the sum."""
    return torch.ops.tanglewood.segment_csr(src, indptr, out, "sum")


def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """`segment_csr` for the mean."""
    return torch.ops.tanglewood.segment_csr(src, indptr, out, "mean")


def segment_min_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """`segment_csr` for the least value, with its position as `scatter_max` gives it."""
    return torch.ops.tanglewood.segment_arg_csr(src, indptr, out, "min")


def segment_max_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """`segment_csr` for the greatest value, with its position as `scatter_max` gives it."""
    return torch.ops.tanglewood.segment_arg_csr(src, indptr, out, "max")


segment_add_csr = segment_sum_csr
