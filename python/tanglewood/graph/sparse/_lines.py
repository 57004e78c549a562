"""From the entries of a matrix to its rows or columns, and back."""

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.ops.degrees import degrees
from tanglewood._sparse.ops.fold import Fold, divided
from tanglewood._sparse.ops.operands import in_type, per_row, upcast
from tanglewood._sparse.ops.sddmm import sddmm_copy
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation, TracedRelation, reverse
from tanglewood._sparse.tracing import is_tracing, may_need_gradient
from tanglewood.graph.sparse._checks import MatrixError, end_across
from tanglewood.graph.sparse._pattern import Entries, Pattern

_REDUCERS = {"sum": "sum", "smax": "max", "smin": "min", "smean": "mean", "sprod": "mul"}


def reduce(matrix: Entries, dim: int | None, rtype: str) -> Tensor:
    if rtype not in _REDUCERS:
        raise MatrixError(f"rtype must be one of {list(_REDUCERS)}, not {rtype!r}")
    (pattern, val), reducer = matrix, _REDUCERS[rtype]
    if dim is None:
        if reducer == "sum":
            return val.sum(0)
        if reducer == "mul" and not val.is_floating_point():
            val = val.long()  # as torch widens it
        if reducer == "mul" and val.shape[0] == 0:
            return val.sum(0) + 1
        return fold(_one_line(val), val, reducer)[0]
    end = end_across(dim)
    if pattern.is_diag:
        return resized(val, pattern.shape[1 - dim]).clone()
    return fold(pattern.relation if end == "dst" else reverse(pattern.relation), val, reducer)


def fold(relation: Relation, val: Tensor, reducer: str) -> Tensor:
    """Reduce the values of each destination's edges, or give 0 if it has none. Any real type."""
    if val.is_complex():
        raise MatrixError(f"only real values can be reduced, not {val.dtype}")
    if val.is_floating_point() and reducer != "mul":
        if reducer in ("max", "min") and torch.is_grad_enabled() and may_need_gradient(val):
            return _extreme(relation, val, reducer)
        return spmm(relation, "copy_rhs", reducer, None, val, cast=False)
    counts = degrees(relation, "dst", torch.int32)
    if val.is_floating_point():
        out = _product(relation, upcast(val)).masked_fill(per_row(counts == 0, val), 0)
        return in_type(out, val.dtype)
    out = Fold.call(relation, "sum" if reducer == "mean" else reducer, val.long())
    if reducer == "mean":
        out = divided(out, per_row(counts, val))
    elif reducer != "sum":  # on mps, `masked_fill` may cut integers to 32 bits
        lines = torch.arange(out.shape[0], device=out.device).masked_fill(counts == 0, out.shape[0])
        out = resized(out, out.shape[0] + 1).index_select(0, lines)
    return in_type(out, val.dtype)


def _extreme(relation: Relation, val: Tensor, reducer: str) -> Tensor:
    """Entries that tie share the gradient, as in `torch.amax`. SpMM would give it all to one."""
    fixed = upcast(val.detach())
    best = spmm(relation, "copy_rhs", reducer, None, fixed, cast=False)
    wins = (fixed == sddmm_copy(relation, "v", best)) & ~fixed.isinf()
    zeros = torch.where(wins, upcast(val) - fixed, 0)
    ties = fold(relation, wins.to(fixed.dtype), "sum").clamp(min=1)
    return in_type(best + fold(relation, zeros, "sum") / ties, val.dtype)


def _product(relation: Relation, val: Tensor) -> Tensor:
    """The kernel's gradient divides by each factor, so factors of 0 are multiplied in apart."""
    is_zero = val == 0
    others = Fold.call(relation, "mul", val.masked_fill(is_zero, 1))
    count = fold(relation, is_zero.to(val.dtype), "sum")
    zeros = fold(relation, torch.where(is_zero, val, 0), "sum")
    return others * torch.where(count == 1, zeros, (count == 0).to(val.dtype))


def _one_line(val: Tensor) -> Relation:
    if not is_tracing(val):
        return _core.graph.segments([val.shape[0]], val.device)
    entries = torch.arange(val.shape[0], dtype=torch.int32, device=val.device)
    return TracedRelation(entries, torch.zeros_like(entries), val.shape[0], 1)


def spread(pattern: Pattern, end: str, x: Tensor) -> Tensor:
    """For each entry, the item of `x` at its row ("src") or its column ("dst")."""
    if pattern.is_diag:
        return x[: min(pattern.shape)]
    return sddmm_copy(pattern.relation, "u" if end == "src" else "v", x)


def resized(x: Tensor, length: int) -> Tensor:
    """`x` cut to this many rows, or with zeros after its own."""
    if x.shape[0] >= length:
        return x[:length]
    return torch.cat([x, x.new_zeros((length - x.shape[0], *x.shape[1:]))])
