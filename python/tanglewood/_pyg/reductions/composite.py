"""Softmax, log-sum-exp and the standard deviation of groups."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from tanglewood._pyg.reductions.folds import counts, extremes, fold
from tanglewood._pyg.reductions.groups import Groups, by_offsets, checked_axis
from tanglewood._pyg.reductions.scatter import index_groups
from tanglewood._sparse.ops.fold import divided
from tanglewood._sparse.ops.operands import in_type, upcast, without_infinities
from tanglewood._sparse.ops.softmax import masked_softmax, softmax


def scatter_softmax(src: Tensor, index: Tensor, dim: int, dim_size: int | None) -> Tensor:
    return _softmax(index_groups(src, index, dim, None, dim_size), src, softmax)


def softmax_csr(src: Tensor, ptr: Tensor, dim: int) -> Tensor:
    groups = by_offsets(ptr.reshape(-1), src.shape, checked_axis(dim, src))
    return _softmax(groups, src, masked_softmax)


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int, eps: float, dim_size: int | None
) -> Tensor:
    groups, x = index_groups(src, index, dim, None, dim_size), _floating(src)
    shifted = x - groups.spread(extremes(groups, x.detach(), "max")[0])
    logs = (fold(groups, shifted.exp(), "sum") + eps).log()
    return in_type(shifted - groups.spread(logs), src.dtype)


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int,
    out: Tensor | None,
    dim_size: int | None,
    eps: float,
    includes_out: bool,
) -> Tensor:
    """NaN is passed over. A group with nothing above minus infinity gives 0, or leaves `out`."""
    groups, x = index_groups(src, index, dim, out, dim_size), _floating(src)
    x = x.masked_fill(x != x, -math.inf)
    top, positions = extremes(groups, x.detach(), "max")
    empty = positions == groups.length
    before = None if out is None else upcast(out)
    if before is not None and includes_out:
        top = torch.where(before > top, before.detach(), top)
    top = without_infinities(top)
    sums = fold(groups, (x - groups.spread(top)).exp(), "sum")
    if before is not None and includes_out:
        sums = sums + (before - top).exp()
    logs = in_type((sums.masked_fill(empty, 1) + eps).log() + top, src.dtype)
    return logs.masked_fill(empty, 0) if out is None else out.copy_(torch.where(empty, out, logs))


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int,
    out: Tensor | None,
    dim_size: int | None,
    unbiased: bool,
    eps: float,
) -> Tensor:
    """The squared deviations are added to `out`, and `eps` to their divisor."""
    groups, x = index_groups(src, index, dim, out, dim_size), _floating(src)
    sizes = counts(groups, x)
    deviations = x - groups.spread(divided(fold(groups, x, "sum"), sizes))
    squares = fold(groups, deviations * deviations, "sum")
    if out is not None:
        squares = upcast(out.add_(squares))
    divisors = (sizes - int(unbiased)).to(x.dtype).clamp(min=1)
    return in_type((squares / (divisors + eps)).sqrt(), src.dtype)


def _softmax(groups: Groups, src: Tensor, normalize: Callable[..., Tensor]) -> Tensor:
    weights = normalize(groups.relation, groups.rows(_floating(src)))
    return groups.of_items(in_type(weights, src.dtype), src.shape)


def _floating(src: Tensor) -> Tensor:
    """`src` in at least float32."""
    if not src.is_floating_point():
        raise ValueError(f"src must hold floating-point numbers, not {src.dtype}")
    return upcast(src)
