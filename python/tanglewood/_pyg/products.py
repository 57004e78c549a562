"""Products of segments of rows with their own matrices, and arithmetic on pairs of chosen rows."""

import operator
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from tanglewood._sparse.ops.sddmm import sddmm
from tanglewood._sparse.ops.segments import segments_of
from tanglewood._sparse.ops.typed import typed_linear
from tanglewood._sparse.relation import GraphError, TracedRelation, ids_at, relation_of
from tanglewood._sparse.tracing import is_tracing
from tanglewood._sparse.transfer import moved, read

# Up to here torch's product for each segment costs no more launches than a grouped product does.
_FEW_SEGMENTS = 8
_ARITHMETIC = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
}


def segment_matmul(inputs: Tensor, ptr: Tensor, other: Tensor) -> Tensor:
    if (inputs.dim(), other.dim()) != (2, 3) or inputs.shape[1] != other.shape[1]:
        raise GraphError(
            f"cannot multiply rows of shape {tuple(inputs.shape)} "
            f"by matrices of shape {tuple(other.shape)}"
        )
    count, rows = other.shape[0], inputs.shape[0]
    if ptr.shape != (count + 1,):
        raise GraphError(f"{count} matrices need {count + 1} offsets, not {tuple(ptr.shape)}")
    if not is_tracing(inputs, ptr, other):
        offsets = read(ptr)
        lengths = [end - start for start, end in pairwise(offsets)]
        if (offsets[0], offsets[-1]) != (0, rows) or min(lengths, default=0) < 0:
            raise GraphError(f"ptr must ascend from 0 to {rows}, the number of rows")
        if 0 < count <= _FEW_SEGMENTS:
            return torch.cat(grouped_matmul(inputs.split(lengths), other.unbind()))
    segments = segments_of(moved(ptr[1:] - ptr[:-1], inputs.device), rows)
    return typed_linear(inputs, other, ids_at(segments, "dst", torch.int32))


def grouped_matmul(inputs: Sequence[Tensor], others: Sequence[Tensor]) -> list[Tensor]:
    if len(inputs) != len(others):
        raise GraphError(f"there are {len(inputs)} inputs for {len(others)} matrices")
    return [x @ matrix for x, matrix in zip(inputs, others)]


def sampled_op(
    left: Tensor, right: Tensor, left_index: Tensor | None, right_index: Tensor | None, op: str
) -> Tensor:
    if op not in _ARITHMETIC:
        raise GraphError(f"op must be one of {list(_ARITHMETIC)}, not {op!r}")
    if left_index is not None and right_index is not None and left.is_floating_point():
        pairs = TracedRelation if is_tracing(left, left_index) else relation_of
        relation = pairs(left_index, right_index, left.shape[0], right.shape[0])
        return sddmm(relation, op, left, right, cast=False)
    lhs = left if left_index is None else left.index_select(0, left_index)
    rhs = right if right_index is None else right.index_select(0, right_index)
    if lhs.shape[0] != rhs.shape[0]:
        raise GraphError(f"there are {lhs.shape[0]} left rows for {rhs.shape[0]} right ones")
    if op == "div" and not lhs.is_floating_point():
        return lhs.div(rhs, rounding_mode="trunc")
    result: Tensor = _ARITHMETIC[op](lhs, rhs)
    return result
