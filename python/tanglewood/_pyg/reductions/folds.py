"""Sums, products and extremes of groups, for any real type."""

import torch
from torch import Tensor

from tanglewood._pyg.reductions.groups import Groups
from tanglewood._sparse.ops.fold import ArgFold, Fold, divided
from tanglewood._sparse.ops.operands import in_type, upcast
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import GraphError


def fold(groups: Groups, x: Tensor, reduce: str) -> Tensor:
    """The "sum", "mean" or "mul" of each group."""
    if reduce == "mean" and not x.is_floating_point():
        return divided(fold(groups, x, "sum"), counts(groups, x))
    if reduce != "mul" and x.is_floating_point():
        rows = spmm(groups.relation, "copy_rhs", reduce, None, groups.rows(x), cast=False)
    else:
        rows = in_type(Fold.call(groups.relation, reduce, _widened(groups.rows(x))), x.dtype)
    return groups.of_groups(rows, x.shape)


def counts(groups: Groups, x: Tensor) -> Tensor:
    """The number of items in each group, as int64, shaped to broadcast over a fold of `x`."""
    ones = torch.ones(groups.without_columns(x.shape), dtype=torch.int64, device=x.device)
    return fold(groups, ones, "sum")


def extremes(groups: Groups, x: Tensor, reduce: str) -> tuple[Tensor, Tensor]:
    """The "max" or "min" of each group, and the position of the first item that holds it.

    NaN never wins, nor does the infinity at the other end. With no winner the result is 0, and its
    position is the number of items.
    """
    rows = groups.rows(x)
    edges = ArgFold.call(groups.relation, reduce, _widened(rows.detach())).long()
    missing = edges < 0
    if rows.shape[0] == 0:
        values = in_type(rows.sum(0), x.dtype).expand(edges.shape)  # so that it has a gradient
    else:  # `gather` would keep all of `x` for its gradient
        columns = torch.arange(rows.shape[1], device=x.device)
        places = edges.masked_fill(missing, 0) * rows.shape[1] + columns
        values = rows.reshape(-1).index_select(0, places.view(-1)).view(edges.shape)
    positions = edges % groups.length if groups.batch_axes and groups.length else edges
    return (
        groups.of_groups(values.masked_fill(missing, 0), x.shape),
        groups.of_groups(positions.masked_fill(missing, groups.length), x.shape),
    )


def _widened(x: Tensor) -> Tensor:
    if x.is_complex():
        raise GraphError(f"this reduction takes real numbers, not {x.dtype}")
    return upcast(x) if x.is_floating_point() else x.long()
