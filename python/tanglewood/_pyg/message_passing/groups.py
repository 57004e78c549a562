"""Stands in for `utils.scatter`, `softmax` and `segment`, and so for the poolings.

Compiled code keeps PyG's own, which the compiler fuses with whatever makes their rows.
"""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from tanglewood import DeviceUnavailable
from tanglewood._pyg.message_passing import costs
from tanglewood._pyg.message_passing.checks import exp_type, is_feature, is_large_index
from tanglewood._pyg.message_passing.recorded import running_relation, stored
from tanglewood._pyg.message_passing.reductions import reduced, rows_at
from tanglewood._pyg.message_passing.structure import groups_for
from tanglewood._sparse.fusion.lazy import LazyTensor
from tanglewood._sparse.ops import softmax as edge_softmax
from tanglewood._sparse.ops.operands import in_type, without_infinities
from tanglewood._sparse.relation import GraphError, Relation

_REDUCERS = {"add": "sum", "amax": "max", "amin": "min"}
_REDUCERS |= {name: name for name in ("sum", "mean", "max", "min")}


def scatter(src: Any, index: Any, dim: Any = 0, dim_size: Any = None, reduce: Any = "sum") -> Any:
    if not is_large_index(index, 1) or is_dynamo_compiling() or reduce not in _REDUCERS:
        return NotImplemented
    reducer = _REDUCERS[reduce]
    each = costs.SCATTERED_SUM if reducer in ("sum", "mean") else costs.SCATTERED_EXTREME
    if (relation := _of_index(src, index, dim, dim_size, each)) is None:
        return NotImplemented
    return rows_at(reduced(relation, reducer, _rows_first(src, dim), "e"), dim)


def softmax(
    src: Any, index: Any = None, ptr: Any = None, num_nodes: Any = None, dim: Any = 0
) -> Any:
    if is_dynamo_compiling():
        return NotImplemented
    if type(ptr) is Tensor and dim == 0:
        relation = _of_offsets(src, ptr, costs.costs_for(ptr).softmax)
    elif ptr is None and is_large_index(index, 1):
        each = costs.costs_for(index).softmax
        relation = _of_index(src, index, dim, num_nodes, each, any_count=True)
    else:
        relation = None
    if relation is None:
        return NotImplemented
    scores = in_type(_rows_first(src, dim), exp_type(src.dtype, src.device))
    normalize = edge_softmax.softmax if ptr is None else edge_softmax.masked_softmax  # as PyG's
    return rows_at(normalize(relation, scores), dim)


def segment(src: Any, ptr: Any, reduce: Any = "sum") -> Any:
    if is_dynamo_compiling() or reduce not in ("sum", "mean", "max", "min"):
        return NotImplemented
    is_extreme = reduce in ("max", "min")
    # PyG's gradient for ties here is that of whichever package it has found.
    if is_extreme and torch.is_grad_enabled() and getattr(src, "requires_grad", True):
        return NotImplemented
    if (relation := _of_offsets(src, ptr, costs.SCATTERED_EXTREME)) is None:
        return NotImplemented
    out = reduced(relation, reduce, stored(src), "e")
    return without_infinities(out) if is_extreme else out


def _has_rows(src: Any, dim: Any, index: Tensor) -> bool:
    is_lazy = isinstance(src, LazyTensor) and src.is_floating_point()
    return (is_lazy or is_feature(src, index)) and type(dim) is int and -src.ndim <= dim < src.ndim


def _of_index(
    src: Any, index: Tensor, dim: Any, count: Any, each: float, any_count: bool = False
) -> Relation | None:
    """`any_count` says that the result is the same however many empty groups follow."""
    if not _has_rows(src, dim, index) or src.shape[dim] != index.shape[0]:
        return None
    if count is not None and type(count) is not int:
        return None
    running = running_relation(index)
    if running is not None and (count == running.num_dst or (count is None and any_count)):
        return running
    return groups_for(index, count, each * src.numel())


def _of_offsets(src: Any, ptr: Any, each: float) -> Relation | None:
    """Segments need no sort, so nothing is kept."""
    if type(ptr) is not Tensor or not _has_rows(src, 0, ptr):
        return None
    if not is_large_index(ptr, 1, src.shape[0]) or len(ptr) < 2:
        return None
    if each * src.numel() <= costs.costs_for(ptr).of_sorting(0):
        return None
    try:
        return Relation.of_segments(ptr[1:] - ptr[:-1], src.shape[0])
    except (GraphError, DeviceUnavailable):  # offsets that leave rows out are for PyG to judge
        return None


def _rows_first(src: Tensor, dim: int) -> Tensor:
    return stored(src).movedim(dim, 0) if dim % src.ndim else stored(src)
