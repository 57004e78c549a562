"""Softmax over the edges that share a node."""

import math
from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.library import Needs, Operator
from tanglewood._sparse.ops.autograd import SddmmElementwise, segment_sum
from tanglewood._sparse.ops.operands import StandIn, kernels, upcast
from tanglewood._sparse.relation import GraphError, Relation, reverse
from tanglewood._sparse.tracing import is_tracing


def softmax(relation: Relation, scores: Tensor, end: str = "dst") -> Tensor:
    """For each column, over the edges that have the same node at `end`."""
    if not isinstance(scores, Tensor):
        raise GraphError(f"the scores must be a tensor, not {type(scores).__name__}")
    oriented = relation if end == "dst" else reverse(relation)
    weights = _EdgeSoftmax.call(
        oriented, upcast(scores.to_dense() if isinstance(scores, StandIn) else scores)
    )
    # The backward pass reads `weights`. The caller may overwrite both the scores and this copy.
    # Under `vmap`, a tensor does not tell that it needs a gradient.
    saved = weights.requires_grad or (torch.is_grad_enabled() and is_tracing(weights))
    return weights.to(scores.dtype, copy=saved)


def masked_softmax(relation: Relation, scores: Tensor) -> Tensor:
    """`softmax`, but a node whose scores are all minus infinity gets zeros and not NaN."""
    masked = scores == -math.inf
    finite = scores.masked_fill(masked, torch.finfo(scores.dtype).min)
    return softmax(relation, finite).masked_fill(masked, 0)


def softmax_gradient(relation: Relation, weights: Tensor, g: Tensor) -> Tensor:
    """The gradient of the scores, given that of the weights that they gave."""
    means = segment_sum(relation, "v", weights * g)
    return weights * SddmmElementwise.call(relation, "sub", g, "e", means, "v")


def empty_stats(relation: Relation, scores: Tensor) -> Tensor:
    columns = math.prod(scores.shape[1:])
    return scores.new_empty((relation.num_dst, columns, kernels.softmax_stats_width))


class _EdgeSoftmax(Operator):
    name, operands, saves_result = "edge_softmax", "Tensor scores", True

    @staticmethod
    def run(relation: Relation, scores: Tensor) -> Any:
        stats = kernels.softmax_stats(relation, scores, None, 1.0)
        return kernels.edge_softmax(relation, scores, stats)

    @staticmethod
    def fake(relation: Relation, scores: Tensor) -> Any:
        return scores.new_empty(scores.shape)

    @staticmethod
    def batched(relation: Relation, scores: Tensor) -> Any:
        return _EdgeSoftmax.call(relation, scores)

    @staticmethod
    def save(ctx: Any, needs: Needs, scores: Tensor, weights: Tensor) -> Any:
        return (weights,)

    @staticmethod
    def backward(ctx: Any, relation: Relation, needs: Needs, saved: Any, g: Tensor) -> Any:
        return (softmax_gradient(relation, saved[0], g),)
