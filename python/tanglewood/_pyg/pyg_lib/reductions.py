"""The reductions in which `pyg_lib` differs from `torch_scatter`, mostly over `out`."""

import torch
from torch import Tensor


def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    """As in `torch_scatter`, but `out` takes part in any reduction other than the mean."""
    return torch.ops.tanglewood.segment_csr(src, indptr, out, reduce, reduce != "mean")


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """`segment_csr` for the sum."""
    return torch.ops.pyg.segment_sum_csr(src, indptr, out)


def segment_min_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """`segment_csr` for the least value, with its position as `scatter_max` gives it."""
    return torch.ops.pyg.segment_min_csr(src, indptr, out)


def segment_max_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """`segment_csr` for the greatest value, with its position as `scatter_max` gives it."""
    return torch.ops.pyg.segment_max_csr(src, indptr, out)


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None, eps: float = 1e-12
) -> Tensor:
    """As in `torch_scatter`, with the last two arguments the other way round."""
    return torch.ops.tanglewood.scatter_log_softmax(src, index, dim, eps, dim_size)


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """As in `torch_scatter`, but `out` only gives the values of empty groups."""
    return torch.ops.tanglewood.scatter_logsumexp(src, index, dim, out, dim_size, eps, False)


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """As in `torch_scatter`, but nothing is added to the divisor."""
    return torch.ops.tanglewood.scatter_std(src, index, dim, out, dim_size, unbiased, 0.0)


segment_add_csr = segment_sum_csr
