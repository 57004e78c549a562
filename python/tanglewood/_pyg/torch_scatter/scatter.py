"""Reductions of the items that share an index."""

import torch
from torch import Tensor


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduce the items of `src` along one axis that have the same index.

    Args:
        src: Numbers of shape (..., items, ...).
        index: The group of each item, with shape (items,). It may instead have the first axes of
            `src`, or all of them, with 1 where it is broadcast.
        dim: The axis of the items.
        out: Values of the result's shape, which take part in the reduction and are replaced by it.
        dim_size: The number of groups. By default it is the largest index plus one.
        reduce: "sum", "add", "mul", "mean", "min" or "max". A mean of integers is rounded down.

    Returns:
        A tensor of shape (..., groups, ...). An empty group gives 0, or for "mul" 1.
    """
    return torch.ops.tanglewood.scatter(src, index, dim, out, dim_size, reduce)


def scatter_sum(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """`scatter` for the sum."""
    return torch.ops.tanglewood.scatter(src, index, dim, out, dim_size, "sum")


def scatter_mean(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """`scatter` for the mean."""
    return torch.ops.tanglewood.scatter(src, index, dim, out, dim_size, "mean")


def scatter_mul(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """`scatter` for the product."""
    return torch.ops.tanglewood.scatter(src, index, dim, out, dim_size, "mul")


def scatter_min(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """`scatter` for the least value, with its position as `scatter_max` gives it."""
    return torch.ops.tanglewood.scatter_arg(src, index, dim, out, dim_size, "min")


def scatter_max(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """`scatter` for the greatest value, and its position along `dim`.

    Returns:
        Values and int64 positions, both of the shape that `scatter` gives. The first of equal
        values wins and gets the whole gradient; NaN never wins. Where no item wins, the position is
        `src.size(dim)`.
    """
    return torch.ops.tanglewood.scatter_arg(src, index, dim, out, dim_size, "max")


scatter_add = scatter_sum
