"""Reductions by index and by offsets, the gathers that undo them, and what each does to `out`."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tanglewood._pyg.reductions.folds import counts, extremes, fold
from tanglewood._pyg.reductions.groups import (
    Groups,
    aligned_index,
    by_index,
    by_offsets,
    checked_axis,
    index_bound,
    resized,
)
from tanglewood._sparse.ops.fold import divided
from tanglewood._sparse.relation import GraphError
from tanglewood._sparse.tracing import is_tracing
from tanglewood._sparse.transfer import read

# For our sums. On one core of an EPYC torch's took half our time for 3,000 rows of 64 values, and a
# quarter for 500,000 single values; ours took 0.6 of its time for 500,000 rows of 32.
least_values_on_cpu = 1 << 20
least_width_on_cpu = 8


def scatter(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None, reduce: str
) -> Tensor:
    """`out` takes part in the reduction."""
    reduce = _checked_name(reduce, "sum", "mean", "mul", "min", "max")
    if reduce in ("sum", "mean") and _suits_torch(src, index, checked_axis(dim, src)):
        return _scatter_add(src, index, checked_axis(dim, src), out, dim_size, reduce)
    return _reduce(index_groups(src, index, dim, out, dim_size), src, out, reduce)


def scatter_arg(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None, reduce: str
) -> tuple[Tensor, Tensor]:
    return _extremes(index_groups(src, index, dim, out, dim_size), src, out, reduce)


def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None, reduce: str, includes_out: bool
) -> Tensor:
    """`out` is overwritten, unless the reduction `includes_out`."""
    reduce = _checked_name(reduce, "sum", "mean", "min", "max")
    groups = _offset_groups(src, indptr, out)
    if out is None or includes_out:
        return _reduce(groups, src, out, reduce)
    return out.copy_(_reduce(groups, src, None, reduce))


def segment_arg_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None, reduce: str, includes_out: bool
) -> tuple[Tensor, Tensor]:
    groups = _offset_groups(src, indptr, out)
    if out is None or includes_out:
        return _extremes(groups, src, out, reduce)
    values, positions = extremes(groups, src, reduce)
    return out.copy_(values), positions


def segment_coo(
    src: Tensor, index: Tensor, out: Tensor | None, dim_size: int | None, reduce: str
) -> Tensor:
    reduce = _checked_name(reduce, "sum", "mean", "min", "max")
    return scatter(src, index, last_axis(index, src), out, dim_size, reduce)


def segment_arg_coo(
    src: Tensor, index: Tensor, out: Tensor | None, dim_size: int | None, reduce: str
) -> tuple[Tensor, Tensor]:
    return scatter_arg(src, index, last_axis(index, src), out, dim_size, reduce)


def gather_coo(src: Tensor, index: Tensor, out: Tensor | None) -> Tensor:
    dim = last_axis(index, src)
    shape = resized(src.shape, dim, index.shape[-1])
    check_out(out, src, shape)
    values = by_index(index, shape, dim, src.shape[dim]).spread(src)
    return values if out is None else out.copy_(values)


def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None) -> Tensor:
    """Items of `out` that lie in no segment stay as they are."""
    dim = last_axis(indptr, src)
    if out is not None:
        length = out.shape[checked_axis(dim, out)]
    elif is_tracing(indptr):
        length = max(index_bound(indptr) - 1, 0)
    else:
        length = max(read(indptr[..., -1:].reshape(-1)), default=0)
    shape = resized(src.shape, dim, length)
    check_out(out, src, shape)
    groups = by_offsets(indptr, shape, dim)
    if src.shape[dim] != groups.size:
        raise GraphError(f"there are {src.shape[dim]} values for {groups.size} segments")
    if out is None:
        return groups.spread(src)
    inside = groups.spread(src.new_ones(groups.without_columns(src.shape), dtype=torch.bool))
    return out.copy_(torch.where(inside, groups.spread(src), out))


def index_groups(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None
) -> Groups:
    dim = checked_axis(dim, src)
    return by_index(index, src.shape, dim, _size(src, dim, out, dim_size))


def last_axis(ids: Tensor, src: Tensor) -> int:
    """The axis along which segments run."""
    if not 0 < ids.dim() <= src.dim():
        raise GraphError(
            f"segments of shape {tuple(ids.shape)} do not fit values of shape {tuple(src.shape)}"
        )
    return ids.dim() - 1


def check_out(out: Tensor | None, src: Tensor, shape: Sequence[int]) -> None:
    if out is not None and (out.dtype, out.device, [*out.shape]) != (src.dtype, src.device, shape):
        raise GraphError(
            f"out must be {src.dtype} of shape {tuple(shape)} on {src.device}, "
            f"not {out.dtype} of shape {tuple(out.shape)} on {out.device}"
        )


def _size(src: Tensor, dim: int, out: Tensor | None, dim_size: int | None) -> int | None:
    if out is None:
        return dim_size
    size = out.shape[checked_axis(dim, out)]
    check_out(out, src, resized(src.shape, dim, size))
    return size


def _offset_groups(src: Tensor, indptr: Tensor, out: Tensor | None) -> Groups:
    groups = by_offsets(indptr, src.shape, last_axis(indptr, src))
    check_out(out, src, resized(src.shape, groups.dim, groups.size))
    return groups


def _checked_name(reduce: str, *known: str) -> str:
    if reduce != "add" and reduce not in known:
        raise ValueError(f"reduce must be one of {['add', *known]}, not {reduce!r}")
    return "sum" if reduce == "add" else reduce


def _reduce(groups: Groups, src: Tensor, out: Tensor | None, reduce: str) -> Tensor:
    if reduce in ("min", "max"):
        return _extremes(groups, src, out, reduce)[0]
    if out is None:
        return fold(groups, src, reduce)
    if reduce == "mul":
        return out.mul_(fold(groups, src, "mul"))
    out.add_(fold(groups, src, "sum"))
    return out if reduce == "sum" else out.copy_(divided(out, counts(groups, src)))


def _extremes(
    groups: Groups, src: Tensor, out: Tensor | None, reduce: str
) -> tuple[Tensor, Tensor]:
    values, positions = extremes(groups, src, reduce)
    if out is None:
        return values, positions
    wins = (positions < groups.length) & (values > out if reduce == "max" else out > values)
    return out.copy_(torch.where(wins, values, out)), positions.masked_fill(~wins, groups.length)


def _suits_torch(src: Tensor, index: Tensor, dim: int) -> bool:
    """Whether torch's sum is the better one: ours sorts the index first."""
    if not src.is_floating_point():
        return src.is_complex()
    if src.is_cpu and src.element_size() >= 4:  # there its sums are as exact, and repeat too
        return src.numel() < max(least_values_on_cpu, least_width_on_cpu * index.numel())
    if index.dim() == 1:
        return False
    ids, batch_axes = aligned_index(index, src.shape, dim)
    return bool(batch_axes) and ids.numel() == src.numel()


def _scatter_add(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None, reduce: str
) -> Tensor:
    ids, size = aligned_index(index, src.shape, dim)[0].long(), _size(src, dim, out, dim_size)
    size = index_bound(index) if size is None else size
    start = src.new_zeros(resized(src.shape, dim, size)) if out is None else out
    sums = start.scatter_add(dim, ids.expand(src.shape), src)
    if reduce == "mean":
        ones = ids.new_ones(ids.shape, dtype=torch.float32)
        sizes = ones.new_zeros(resized(ids.shape, dim, size)).scatter_add(dim, ids, ones)
        sums = divided(sums, sizes)
    return sums if out is None else out.copy_(sums)
