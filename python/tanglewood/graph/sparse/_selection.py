"""Some of the rows or columns of a matrix, or some of their entries."""

import operator
from typing import Any

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.ops.sddmm import sddmm_copy
from tanglewood._sparse.relation import Relation, edges_at
from tanglewood._sparse.transfer import moved
from tanglewood.graph import random
from tanglewood.graph._graph.ids import check_range, distinct, id_tensor
from tanglewood.graph.sparse._checks import MatrixError, end_of
from tanglewood.graph.sparse._lines import reduce, spread
from tanglewood.graph.sparse._pattern import Entries, Pattern, on_real_ids


def select(matrix: Entries, dim: int, index: Any, name: str = "index") -> Entries:
    pattern, entries = _lines_at(matrix.pattern, dim, index, name)
    return Entries(pattern, _taken(matrix.val, entries))


def sample(matrix: Entries, dim: int, fanout: int, ids: Any, replace: bool, bias: bool) -> Entries:
    weights = None
    if bias:
        if matrix.val.shape[1:].numel() != 1:
            raise MatrixError(
                f"bias needs one number for each entry, not shape {tuple(matrix.val.shape)}"
            )
        if ids is not None:  # so that only their weights are converted
            matrix, ids = select(matrix, dim, ids, "ids"), None
        weights = _chances(Entries(matrix.pattern, matrix.val.detach().flatten()), dim)
    pattern, entries = _draw(matrix.pattern, dim, ids, fanout, replace, weights)
    return Entries(pattern, _taken(matrix.val, entries))


@on_real_ids
def compact(pattern: Pattern, dim: int, leading: Any) -> tuple[Pattern, Tensor]:
    end, relation = end_of(dim), pattern.concrete()
    ends = [relation.ids(each, pattern.idtype) for each in ("src", "dst")]
    if leading is None:
        kept, ends[dim] = distinct(ends[dim])
    else:
        first = _line_ids(pattern, dim, leading, "leading_indices")
        order = torch.cat([first, distinct(ends[dim])[0], ends[dim]])
        kept, places = _core.graph.renumber(order, pattern.shape[dim], in_range=True)
        ends[dim] = places[len(order) - relation.num_edges :]
    shape = (len(kept), relation.num_dst) if end == "src" else (relation.num_src, len(kept))
    smaller = Pattern(Relation(ends[0], ends[1], *shape), pattern.idtype, pattern.device)
    smaller.is_distinct = pattern.is_distinct
    return smaller, kept


@on_real_ids
def _lines_at(pattern: Pattern, dim: int, index: Any, name: str) -> tuple[Pattern, Tensor]:
    end = end_of(dim)
    relation, entries = edges_at(pattern.concrete(), end, _line_ids(pattern, dim, index, name))
    return Pattern(relation, pattern.idtype, pattern.device, end), entries


@on_real_ids
def _draw(
    pattern: Pattern, dim: int, ids: Any, fanout: int, replace: bool, weights: Tensor | None
) -> tuple[Pattern, Tensor]:
    end, lines = end_of(dim), _line_ids(pattern, dim, slice(None) if ids is None else ids, "ids")
    options = operator.index(fanout), bool(replace), random._draw(), weights
    relation, entries = _core.graph.sample_edges(
        pattern.concrete(), end, lines, *options, in_range=True
    )
    return Pattern(relation, pattern.idtype, pattern.device), entries


def _line_ids(pattern: Pattern, dim: int, index: Any, name: str) -> Tensor:
    """Rows or columns that are in range, with the type and the device of the matrix's indices."""
    if isinstance(index, slice):
        lines = range(pattern.shape[dim])[index]
        steps = torch.arange(len(lines), dtype=pattern.idtype, device=pattern.device)
        return steps * lines.step + lines.start
    ids = id_tensor(index, name)
    check_range(ids, pattern.shape[dim], name)
    return moved(ids, pattern.device, dtype=pattern.idtype)


def _chances(matrix: Entries, dim: int) -> Tensor:
    """The values in float32. Those of float64 keep their range, as each line's are scaled first."""
    val = matrix.val
    if val.dtype == torch.float64:
        scales = spread(matrix.pattern, end_of(dim), reduce(matrix, 1 - dim, "smax"))
        val = torch.where(val > 0, (val / scales).clamp(min=torch.finfo(torch.float32).tiny), 0)
    return val.float().contiguous()


def _taken(val: Tensor, entries: Tensor) -> Tensor:
    if not (val.requires_grad and torch.is_grad_enabled()):
        return val.index_select(0, entries)
    # An entry may be taken twice, and torch's gradient would then add with atomics.
    return sddmm_copy(_sources(entries, val.shape[0]), "v", val)


@on_real_ids
def _sources(entries: Tensor, count: int) -> Relation:
    return _core.graph.groups_of(entries, count)
