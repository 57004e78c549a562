"""Reductions over a node's in-edges that SpMM lacks."""

from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.library import Needs, Operator
from tanglewood._sparse.ops.operands import in_type, kernels, upcast
from tanglewood._sparse.ops.sddmm import sddmm_copy
from tanglewood._sparse.relation import Relation


def divided(sums: Tensor, counts: Tensor) -> Tensor:
    """Means. An empty group counts as one item, and integers are rounded down."""
    divisors = counts.masked_fill(counts == 0, 1)
    if sums.is_floating_point() or sums.is_complex():
        return in_type(upcast(sums) / divisors, sums.dtype)
    return in_type(sums.div(divisors, rounding_mode="floor"), sums.dtype)


class Fold(Operator):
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


class ArgFold(Operator):
    """The edge that holds each "max" or "min", or -1."""

    name, operands = "arg_fold_edges", "str fold, Tensor x"

    @staticmethod
    def run(relation: Relation, fold: str, x: Tensor) -> Any:
        return kernels.fold_edges(relation, kernels.Fold[fold], x)[1]

    @staticmethod
    def fake(relation: Relation, fold: str, x: Tensor) -> Any:
        return x.new_empty((relation.num_dst, *x.shape[1:]), dtype=torch.int32)
