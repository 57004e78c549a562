"""Softmax over the edges that share a node."""

from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.ops.autograd import SddmmElementwise, segment_sum
from tanglewood._sparse.ops.operands import Differentiable, eager, kernels, upcast
from tanglewood._sparse.relation import GraphError, Relation


@eager
def softmax(relation: Relation, scores: Tensor, end: str = "dst") -> Tensor:
    """For each column, over the edges that have the same node at `end`."""
    if not isinstance(scores, Tensor):
        raise GraphError(f"the scores must be a tensor, not {type(scores).__name__}")
    oriented = relation if end == "dst" else relation.reversed()
    return _EdgeSoftmax.call(oriented, upcast(scores)).to(scores.dtype)


class _EdgeSoftmax(Differentiable):
    """It recomputes its result in the backward pass, so the caller may overwrite that."""

    @staticmethod
    def forward(ctx: Any, relation: Relation, scores: Tensor) -> Any:
        normalisers = kernels.find_normalisers(relation, scores, None, 1.0)
        ctx.relation = relation
        ctx.save_for_backward(scores, normalisers)
        return kernels.normalise_edges(relation, scores, normalisers)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (g,), (scores, normalisers), relation = gradients, ctx.saved_tensors, ctx.relation
        if torch.is_grad_enabled():
            weights = _EdgeSoftmax.call(relation, scores)
        else:
            weights = kernels.normalise_edges(relation, scores, normalisers)
        means = segment_sum(relation, "v", weights * g)
        return None, weights * SddmmElementwise.call(relation, "sub", g, "e", means, "v")
