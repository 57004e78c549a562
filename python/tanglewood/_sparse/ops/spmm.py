"""Generalised SpMM: a reduction, at each destination, of the messages on its in-edges."""

import math
from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.ops.autograd import (
    SddmmElementwise,
    SpmmMinMax,
    SpmmSum,
    is_weight_per_head,
    spmm_binary,
    spmm_generic,
    spmm_weighted,
)
from tanglewood._sparse.ops.operands import BINARY_OPS, operand, operand_pair
from tanglewood._sparse.relation import GraphError, Relation, is_traced


def spmm(
    relation: Relation, op: str, reducer: str, lhs: Any, rhs: Any, cast: bool = True
) -> Tensor:
    """Reduce `op(lhs[source], rhs[edge])` over each node's in-edges, or give 0 if it has none.

    Without `cast`, autocast narrows nothing.
    """
    if reducer not in ("sum", "mean", "max", "min"):
        raise GraphError(f"the reducer must be 'sum', 'mean', 'max' or 'min', not {reducer!r}")
    is_min_max, divisor = reducer in ("max", "min"), "degree" if reducer == "mean" else "one"
    if op in ("copy_lhs", "copy_rhs"):
        x, target = (operand(lhs, cast), "u") if op == "copy_lhs" else (operand(rhs, cast), "e")
        if is_min_max:
            return SpmmMinMax.call(relation, reducer, x, target)
        return SpmmSum.call(relation, x, target, None, "one", divisor, None)
    if op not in BINARY_OPS:
        raise GraphError(f"op must be one of {[*BINARY_OPS, 'copy_lhs', 'copy_rhs']}, not {op!r}")
    lhs, rhs = operand_pair(lhs, rhs, cast)
    if is_min_max:
        differentiable = torch.is_grad_enabled() and (lhs.requires_grad or rhs.requires_grad)
        if differentiable or is_traced(relation, lhs, rhs):
            messages = SddmmElementwise.call(relation, op, lhs, "u", rhs, "e")
            return SpmmMinMax.call(relation, reducer, messages, "e")
        return spmm_generic(relation, op, reducer, lhs, rhs)
    if op == "mul":
        return spmm_weighted(relation, lhs, rhs, "one", divisor)
    # Edge by edge: the sums of the two operands would cancel.
    return spmm_binary(relation, op, lhs, rhs, "one", divisor)


def normalized_spmm(
    relation: Relation,
    x: Tensor,
    src_divisor: str = "one",
    dst_divisor: str = "one",
    weight: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    """bias + Σ weight · x[u] / src_divisor(u) / dst_divisor(v), in one pass.

    A divisor is "one", the node's "degree" at that end, or its "root". No degree counts as 0.
    """
    x, weight = (operand(x), None) if weight is None else operand_pair(x, weight)
    if weight is not None and not is_weight_per_head(x, weight):
        out = spmm_weighted(relation, x, weight, src_divisor, dst_divisor)
    else:
        if bias is not None and bias.numel() == math.prod(x.shape[1:]):
            bias = bias.to(x.dtype)
            return SpmmSum.call(relation, x, "u", weight, src_divisor, dst_divisor, bias)
        out = SpmmSum.call(relation, x, "u", weight, src_divisor, dst_divisor, None)
    return out if bias is None else out + bias
