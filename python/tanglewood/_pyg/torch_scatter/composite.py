"""Softmax, log-sum-exp and the standard deviation of the items that share an index."""

import torch
from torch import Tensor


def scatter_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None
) -> Tensor:
    """The softmax within each group. The arguments are `scatter`'s, and the shape that of `src`."""
    return torch.ops.tanglewood.scatter_softmax(src, index, dim, dim_size)


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """The logarithm of `scatter_softmax`, with `eps` added to each group's sum."""
    return torch.ops.tanglewood.scatter_log_softmax(src, index, dim, eps, dim_size)


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """`scatter` for log(eps + Σ exp). An empty group gives 0, or leaves its value in `out`."""
    return torch.ops.tanglewood.scatter_logsumexp(src, index, dim, out, dim_size, eps, True)


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """`scatter` for the standard deviation. The result is a new tensor.

    The squared deviations are added to `out`, if given. Their divisor is the group's size, less one
    if `unbiased`, but at least 1; plus 1e-6.
    """
    return torch.ops.tanglewood.scatter_std(src, index, dim, out, dim_size, unbiased, 1e-6)
