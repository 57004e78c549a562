"""Softmax over the edges that share a node."""

from typing import Any

import torch
from torch import Tensor

from tanglewood.graph._bridge import DGLError, Relation
from tanglewood.graph.ops._messages import _Map, _sum_at
from tanglewood.graph.ops._operands import Differentiable, eager, kernels, widened


@eager
def softmax(relation: Relation, scores: Tensor, end: str = "dst") -> Tensor:
    """For each column, over the edges that have the same node at `end`."""
    if not isinstance(scores, Tensor):
        raise DGLError(f"the scores must be a tensor, not {type(scores).__name__}")
    towards = relation if end == "dst" else relation.reversed()
    return _Softmax.call(towards, widened(scores)).to(scores.dtype)


class _Softmax(Differentiable):
    """It works its result out again in the backward pass, so the caller may overwrite that."""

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
            shares = _Softmax.call(relation, scores)
        else:
            shares = kernels.normalise_edges(relation, scores, normalisers)
        means = _sum_at(relation, "v", shares * g)
        return None, shares * _Map.call(relation, "sub", g, "e", means, "v")
