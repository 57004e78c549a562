"""Softmax over the edges that share a node."""

import math
from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.library import Needs, Operator
from tanglewood._sparse.ops.autograd import SddmmElementwise, segment_sum
from tanglewood._sparse.ops.operands import kernels, upcast
from tanglewood._sparse.relation import GraphError, Relation, is_traced, reverse


def softmax(relation: Relation, scores: Tensor, end: str = "dst") -> Tensor:
    """For each column, over the edges that have the same node at `end`."""
    if not isinstance(scores, Tensor):
        raise GraphError(f"the scores must be a tensor, not {type(scores).__name__}")
    oriented = relation if end == "dst" else reverse(relation)
    wide = upcast(scores)
    weights = _EdgeSoftmax.call(oriented, wide)
    return weights if wide is scores else weights.to(scores.dtype)


def softmax_gradient(relation: Relation, weights: Tensor, g: Tensor) -> Tensor:
    """The gradient of the scores, given that of the weights that they gave."""
    means = segment_sum(relation, "v", weights * g)
    return weights * SddmmElementwise.call(relation, "sub", g, "e", means, "v")


def empty_stats(relation: Relation, scores: Tensor) -> Tensor:
    columns = math.prod(scores.shape[1:])
    return scores.new_empty((relation.num_dst, columns, kernels.softmax_stats_width))


class _EdgeSoftmax(Operator):
    """It recomputes its result in the backward pass, so the caller may overwrite that."""

    name, operands, extras = "edge_softmax", "Tensor scores", 1

    @staticmethod
    def run(relation: Relation, scores: Tensor) -> Any:
        stats = kernels.softmax_stats(relation, scores, None, 1.0)
        return kernels.edge_softmax(relation, scores, stats), stats

    @staticmethod
    def fake(relation: Relation, scores: Tensor) -> Any:
        return scores.new_empty(scores.shape), empty_stats(relation, scores)

    @staticmethod
    def batched(relation: Relation, scores: Tensor) -> Any:
        weights, stats = _EdgeSoftmax.call_registered(relation, scores)
        return weights, stats.unflatten(1, (scores.shape[1], math.prod(scores.shape[2:])))

    @staticmethod
    def save(ctx: Any, needs: Needs, scores: Tensor, stats: Tensor) -> Any:
        return scores, stats

    @staticmethod
    def backward(ctx: Any, relation: Relation, needs: Needs, saved: Any, g: Tensor) -> Any:
        scores, stats = saved
        if torch.is_grad_enabled() or is_traced(relation):
            weights = _EdgeSoftmax.call(relation, scores)
        else:
            weights = kernels.edge_softmax(relation, scores, stats)
        return (softmax_gradient(relation, weights, g),)
