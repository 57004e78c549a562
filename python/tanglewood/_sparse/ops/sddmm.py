"""Generalised SDDMM: a value for each edge, from its own row and the rows at its ends."""

from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.ops.autograd import SddmmDot, SddmmElementwise
from tanglewood._sparse.ops.operands import BINARY_OPS, checked, operand, operand_pair, upcast
from tanglewood._sparse.relation import GraphError, Relation, ids_at


def sddmm_copy(relation: Relation, target: str, x: Tensor) -> Tensor:
    """For each edge, the row of `x` at its target. Any type will do."""
    x = checked(x)
    if target == "e":
        _check_edges(relation, x)
        return x
    if x.is_floating_point():  # torch's own gradient would add with atomics
        return SddmmElementwise.call(relation, "copy", x, target, None, "e")
    count = relation.num_src if target == "u" else relation.num_dst
    if x.shape[0] != count:
        raise GraphError(
            f"expected a row for each of {count} nodes, but there are {x.shape[0]} rows"
        )
    return x.index_select(0, ids_at(relation, "src" if target == "u" else "dst", torch.int32))


def sddmm(
    relation: Relation,
    op: str,
    lhs: Any,
    rhs: Any,
    lhs_target: str = "u",
    rhs_target: str = "v",
    cast: bool = True,
) -> Tensor:
    """`op` of two operands for each edge. Without `cast`, autocast narrows nothing."""
    if op in ("copy_lhs", "copy_rhs"):
        x, target = (lhs, lhs_target) if op == "copy_lhs" else (rhs, rhs_target)
        return sddmm_copy(relation, target, operand(x, cast))
    if op != "dot" and op not in BINARY_OPS:
        raise GraphError(
            f"op must be one of {[*BINARY_OPS, 'dot', 'copy_lhs', 'copy_rhs']}, not {op!r}"
        )
    lhs, rhs = operand_pair(lhs, rhs, cast)
    if op != "dot" or lhs.dim() == 1:
        return SddmmElementwise.call(
            relation, "mul" if op == "dot" else op, lhs, lhs_target, rhs, rhs_target
        )
    if lhs.shape[1:] != rhs.shape[1:] or {lhs_target, rhs_target} != {"u", "v"}:
        wide = upcast(lhs), lhs_target, upcast(rhs), rhs_target
        products = SddmmElementwise.call(relation, "mul", *wide)
        return products.sum(-1, keepdim=True).to(lhs.dtype)
    src, dst = (lhs, rhs) if lhs_target == "u" else (rhs, lhs)
    return SddmmDot.call(relation, src, dst, (*lhs.shape[1:-1], 1))


def _check_edges(relation: Relation, x: Tensor) -> None:
    if x.shape[0] != relation.num_edges:
        raise GraphError(
            f"expected a row for each of {relation.num_edges} edges, not {x.shape[0]} rows"
        )
