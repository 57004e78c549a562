"""Consecutive runs of rows, as a relation with an edge from each row to its run."""

import torch
from torch import Tensor

from tanglewood._sparse.library import NO_STRUCTURE, Operator
from tanglewood._sparse.relation import Relation, TracedRelation
from tanglewood._sparse.tracing import is_tracing


def segments_of(lengths: Tensor, total: int) -> Relation:
    """For runs of these lengths, which must add up to `total`."""
    if not is_tracing(lengths):
        return Relation.of_segments(lengths, total)
    rows = torch.arange(total, dtype=torch.int32, device=lengths.device)
    return TracedRelation(rows, _SegmentIds.call(None, lengths, total), total, lengths.shape[0])


class _SegmentIds(Operator):
    name, operands, layout = "segment_ids", "Tensor lengths, SymInt total", NO_STRUCTURE

    @staticmethod
    def run(_: None, lengths: Tensor, total: int) -> Tensor:
        ids: Tensor = Relation.of_segments(lengths, total).ids("dst", torch.int32)
        return ids

    @staticmethod
    def fake(_: None, lengths: Tensor, total: int) -> Tensor:
        return lengths.new_empty(total, dtype=torch.int32)
