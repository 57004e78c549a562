"""Sums, products and extremes of groups, for any real type."""

from typing import Any

import torch
from torch import Tensor

from tanglewood._pyg.reductions.groups import Groups
from tanglewood._sparse.library import Needs, Operator
from tanglewood._sparse.ops.operands import in_type, kernels, upcast
from tanglewood._sparse.ops.sddmm import sddmm_copy
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import GraphError, Relation


def fold(groups: Groups, x: Tensor, reduce: str) -> Tensor:
    """The "sum", "mean" or "mul" of each group."""
    if reduce == "mean" and not x.is_floating_point():
        return divided(fold(groups, x, "sum"), counts(groups, x))
    if reduce != "mul" and x.is_floating_point():
        rows = spmm(groups.relation, "copy_rhs", reduce, None, groups.rows(x), cast=False)
    else:
        rows = in_type(_Fold.call(groups.relation, reduce, _widened(groups.rows(x))), x.dtype)
    return groups.of_groups(rows, x.shape)


def counts(groups: Groups, x: Tensor) -> Tensor:
    """The number of items in each group, as int64, shaped to broadcast over a fold of `x`."""
    ones = torch.ones(groups.without_columns(x.shape), dtype=torch.int64, device=x.device)
    return fold(groups, ones, "sum")


def divided(sums: Tensor, counts: Tensor) -> Tensor:
    """Means. An empty group counts as one item, and integers are rounded down."""
    divisors = counts.masked_fill(counts == 0, 1)
    if sums.is_floating_point() or sums.is_complex():
        return in_type(upcast(sums) / divisors, sums.dtype)
    return in_type(sums.div(divisors, rounding_mode="floor"), sums.dtype)


def extremes(groups: Groups, x: Tensor, reduce: str) -> tuple[Tensor, Tensor]:
    """The "max" or "min" of each group, and the position of the first item that holds it.

    NaN never wins, nor does the infinity at the other end. With no winner the result is 0, and its
    position is the number of items.
    """
    rows = groups.rows(x)
    edges = _ArgFold.call(groups.relation, reduce, _widened(rows.detach())).long()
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


class _Fold(Operator):
    """The "sum" of integers, or the "mul" of any numbers."""

    name, operands, saves_result = "fold_edges", "str fold, Tensor x", True

    @staticmethod
    def run(relation: Relation, fold: str, x: Tensor) -> Any:
        return kernels.fold_edges(relation, kernels.Fold[fold], x)[0]

    @staticmethod
    def fake(relation: Relation, fold: str, x: Tensor) -> Any:
        return x.new_empty((relation.num_dst, *x.shape[1:]))

    @staticmethod
    def save(ctx: Any, needs: Needs, fold: str, x: Tensor, products: Tensor) -> Any:
        return x, products

    @staticmethod
    def backward(ctx: Any, relation: Relation, needs: Needs, saved: Any, g: Tensor) -> Any:
        # A factor of 0 gets no gradient, as in the libraries that this stands in for.
        x, products = saved
        return None, sddmm_copy(relation, "v", g * products) / x.masked_fill(x == 0, 1)


class _ArgFold(Operator):
    """The edge that holds each "max" or "min", or -1."""

    name, operands = "arg_fold_edges", "str fold, Tensor x"

    @staticmethod
    def run(relation: Relation, fold: str, x: Tensor) -> Any:
        return kernels.fold_edges(relation, kernels.Fold[fold], x)[1]

    @staticmethod
    def fake(relation: Relation, fold: str, x: Tensor) -> Any:
        return x.new_empty((relation.num_dst, *x.shape[1:]), dtype=torch.int32)
