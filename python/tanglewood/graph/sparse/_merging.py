"""Coalescing, and the arithmetic of two matrices entry by entry."""

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.relation import Relation, distinct_edges
from tanglewood._sparse.transfer import read
from tanglewood.graph._graph.ids import where_true
from tanglewood.graph.sparse._checks import MatrixError
from tanglewood.graph.sparse._lines import fold
from tanglewood.graph.sparse._pattern import Entries, Pattern
from tanglewood.graph.sparse._plans import planned


def coalesce(matrix: Entries) -> Entries:
    pattern, val = matrix
    if pattern.is_coalesced:
        return matrix
    merged, merging = planned(_union, pattern, pattern)
    return Entries(merged, fold(merging, val, "sum"))


def add(a: Entries, b: Entries) -> Entries:
    _check_alike(a, b, "add")
    if _is_same(a.pattern, b.pattern):
        return coalesce(Entries(a.pattern, a.val + b.val))
    merged, merging = planned(_union, a.pattern, b.pattern)
    return Entries(merged, fold(merging, torch.cat([a.val, b.val]), "sum"))


def multiply(a: Entries, b: Entries) -> Entries:
    _check_alike(a, b, "multiply")
    for pattern in a.pattern, b.pattern:
        pattern.check_distinct("multiplying entry by entry")
    if _is_same(a.pattern, b.pattern):
        return coalesce(Entries(a.pattern, a.val * b.val))
    common, in_a, in_b = planned(_intersection, a.pattern, b.pattern)
    return Entries(common, a.val.index_select(0, in_a) * b.val.index_select(0, in_b))


def divide(a: Entries, b: Entries) -> Entries:
    _check_alike(a, b, "divide")
    for pattern in a.pattern, b.pattern:
        pattern.check_distinct("dividing entry by entry")
    if _is_same(a.pattern, b.pattern):
        return Entries(a.pattern, a.val / b.val)
    (in_b,) = planned(_matches, a.pattern, b.pattern)
    return Entries(a.pattern, a.val / b.val.index_select(0, in_b))


def _check_alike(a: Entries, b: Entries, verb: str) -> None:
    if a.pattern.shape != b.pattern.shape:
        raise MatrixError(
            f"cannot {verb} matrices of shapes {a.pattern.shape} and {b.pattern.shape}"
        )
    if a.val.device != b.val.device:
        raise MatrixError(f"cannot {verb} matrices on {a.val.device} and {b.val.device}")
    own, other = a.val.shape[1:], b.val.shape[1:]
    if own != other:
        raise MatrixError(f"cannot {verb} entries of shapes {tuple(own)} and {tuple(other)}")


def _is_same(a: Pattern, b: Pattern) -> bool:
    """For patterns of one shape."""
    return a is b or (a.is_diag and b.is_diag)


def _union(a: Pattern, b: Pattern) -> tuple[Pattern, Relation]:
    """And a relation to it from the entries of `a`, followed by those of `b` if that is another."""
    both = a.concrete()
    if b is not a:
        both = _core.graph.join([both, b.concrete()], [0, 0], [0, 0], *a.shape)
    merged, merging = distinct_edges(both)
    return Pattern(merged, torch.int64, a.device, is_coalesced=True), merging


def _intersection(a: Pattern, b: Pattern) -> tuple[Pattern, Tensor, Tensor]:
    """And the position of each of its entries in `a` and in `b`."""
    in_a = _core.graph.edges_by_ends(a.concrete(), torch.int32)
    in_b = _positions(a, b)[in_a]
    kept = where_true(in_b >= 0, in_a)
    common = _core.graph.select_edges(a.concrete(), in_a[kept])
    idtype = torch.promote_types(a.idtype, b.idtype)
    return Pattern(common, idtype, a.device, is_coalesced=True), in_a[kept], in_b[kept]


def _matches(a: Pattern, b: Pattern) -> tuple[Tensor]:
    in_b = _positions(a, b)
    if len(in_b) != b.concrete().num_edges or read((in_b < 0).any()):
        raise MatrixError("to divide two matrices, their entries must lie at the same places")
    return (in_b,)


def _positions(a: Pattern, b: Pattern) -> Tensor:
    """The position in `b` of each entry of `a`, or -1."""
    row, col = (a.concrete().ids(end, torch.int32) for end in ("src", "dst"))
    return _core.graph.first_edges(b.concrete(), row, col)
