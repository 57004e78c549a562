"""Products of a sparse matrix with dense ones and with another sparse one."""

import torch
from torch import Tensor

from tanglewood._sparse.ops.operands import in_type, operand_pair, upcast
from tanglewood._sparse.ops.product import masked_product, product_pattern, sparse_product
from tanglewood._sparse.ops.sddmm import sddmm
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation, reverse
from tanglewood._sparse.tracing import uncompiled
from tanglewood.graph.sparse._checks import MatrixError, check_dense, check_floating
from tanglewood.graph.sparse._lines import resized, spread
from tanglewood.graph.sparse._pattern import Diagonal, Entries, Pattern
from tanglewood.graph.sparse._plans import planned


def times_dense(matrix: Entries, x: Tensor) -> Tensor:
    pattern, val = matrix
    check_dense(x, "the dense operand", val.device)
    if x.shape[0] != pattern.shape[1]:
        raise MatrixError(
            f"cannot multiply a matrix of shape {pattern.shape} by a tensor of shape "
            f"{tuple(x.shape)}"
        )
    is_batched = val.dim() == 2 and x.dim() == 3
    x, val = operand_pair(x, val)
    if pattern.is_diag:
        return resized(val * x[: val.shape[0]], pattern.shape[0])
    check_floating(x.dtype, "spmm")
    relation = reverse(pattern.relation)
    if is_batched:  # the fast kernel needs the columns that share a weight side by side
        out = spmm(relation, "mul", "sum", x.transpose(1, 2), val.transpose(1, 2))
        return out.transpose(1, 2).contiguous()
    return spmm(relation, "mul", "sum", x, val)


def sampled_product(matrix: Entries, left: Tensor, right: Tensor) -> Tensor:
    """The values of `(left @ right) * matrix`."""
    pattern, val = matrix
    check_dense(left, "X1", val.device)
    check_dense(right, "X2", val.device)
    rows = left.unsqueeze(1) if left.dim() == 1 else left
    columns = right.unsqueeze(1) if right.dim() == 1 else right.transpose(0, 1)
    fits = rows.shape[1:] == columns.shape[1:] and rows.dim() <= 3
    if not fits or (rows.shape[0], columns.shape[0]) != pattern.shape:
        raise MatrixError(
            f"the product of tensors of shapes {tuple(left.shape)} and {tuple(right.shape)} "
            f"cannot be sampled by a matrix of shape {pattern.shape}"
        )
    if rows.dim() == 3:
        if val.dim() > 1 and val.shape[1:] != rows.shape[2:]:
            raise MatrixError(
                f"X1 and X2 are a batch of {rows.shape[2]}, but val has shape {tuple(val.shape)}"
            )
        rows, columns = rows.transpose(1, 2), columns.transpose(1, 2)
    check_floating(torch.promote_types(left.dtype, right.dtype), "sddmm")
    dots = sddmm(pattern.relation, "dot", rows, columns).squeeze(-1)
    if dots.dim() > val.dim():
        return dots * val.unsqueeze(1)
    return (dots.unsqueeze(1) if dots.dim() < val.dim() else dots) * val


def times_sparse(a: Entries, b: Entries) -> Entries:
    (rows, inner), columns = a.pattern.shape, b.pattern.shape[1]
    if inner != b.pattern.shape[0]:
        raise MatrixError(
            f"cannot multiply matrices of shapes {a.pattern.shape} and {b.pattern.shape}"
        )
    if a.val.device != b.val.device:
        raise MatrixError(f"cannot multiply matrices on {a.val.device} and {b.val.device}")
    if a.val.dim() != 1 or b.val.dim() != 1:
        raise MatrixError(
            "a product of sparse matrices needs one number for each entry, but the values have "
            f"shapes {tuple(a.val.shape)} and {tuple(b.val.shape)}"
        )
    if a.pattern.is_diag and b.pattern.is_diag:
        length = min(rows, inner, columns)
        val = resized(a.val[:length] * b.val[:length], min(rows, columns))
        return Entries(Diagonal((rows, columns), val.device), val)
    if a.pattern.is_diag and rows == inner:
        return Entries(b.pattern, spread(b.pattern, "src", a.val) * b.val)
    if b.pattern.is_diag and inner == columns:
        return Entries(a.pattern, a.val * spread(a.pattern, "dst", b.val))
    return _general_product(a, b)


@uncompiled
def _general_product(a: Entries, b: Entries) -> Entries:
    dtype = torch.promote_types(a.val.dtype, b.val.dtype)
    check_floating(dtype, "a product of sparse matrices")
    for pattern in a.pattern, b.pattern:
        pattern.check_distinct("a product of sparse matrices")
    left, right = a.pattern.concrete(), b.pattern.concrete()
    if not (torch.is_grad_enabled() and (a.val.requires_grad or b.val.requires_grad)):
        relation, val = sparse_product(left, in_type(a.val, dtype), right, in_type(b.val, dtype))
        return Entries(_pattern_of(relation, a.pattern, b.pattern), val)
    # A product can be far larger than its factors, so only one that training repeats is kept.
    (pattern,) = planned(_product_pattern, a.pattern, b.pattern)
    a_val, b_val = (upcast(in_type(val, dtype)) for val in (a.val, b.val))
    val = masked_product(pattern.relation, left, a_val, right, b_val)
    return Entries(pattern, in_type(val, dtype))


def _product_pattern(a: Pattern, b: Pattern) -> tuple[Pattern]:
    return (_pattern_of(product_pattern(a.concrete(), b.concrete()), a, b),)


def _pattern_of(product: Relation, a: Pattern, b: Pattern) -> Pattern:
    idtype = torch.promote_types(a.idtype, b.idtype)
    return Pattern(product, idtype, a.device, "src", is_coalesced=True)
