"""The attention of GAT, fused so that nothing is stored for an edge."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from tanglewood._sparse.library import NO_STRUCTURE, Needs, Operator
from tanglewood._sparse.ops.autograd import SddmmDot, SddmmElementwise, segment_sum
from tanglewood._sparse.ops.operands import (
    autocast,
    checked,
    column_sums,
    in_type,
    kernels,
    upcast,
    wide_matmul,
)
from tanglewood._sparse.ops.softmax import empty_stats, softmax, softmax_gradient
from tanglewood._sparse.relation import GraphError, Relation, is_traced


def fused_attention(
    relation: Relation,
    src: Tensor,
    dst: Tensor | None,
    attn_src: Tensor,
    attn_dst: Tensor,
    slope: float,
    dropout: float = 0.0,
    bias: Tensor | None = None,
) -> Tensor:
    """bias + Σ dropout(softmax(LeakyReLU(attn_src · src[u] + attn_dst · dst[v]))) src[u]

    Features are (nodes, heads, width), and no `dst` means the first rows of `src`. The scores are
    in at least float32, since their exponentials magnify any rounding.
    """
    src = autocast(checked(src))
    if dst is None and src.shape[0] < relation.num_dst:
        raise GraphError(f"there are {relation.num_dst} destinations, but only {src.shape[0]} rows")
    wide = torch.promote_types(src.dtype, torch.float32)
    if dst is None:
        projection, dst_scores = _by_head(torch.cat([attn_src, attn_dst]), wide), None
    else:
        projection = _by_head(attn_src, wide)
        dst_scores = wide_matmul(dst.flatten(1), _by_head(attn_dst, wide).t())
    # Drawn on the device by torch, so that its seed holds and a captured step draws anew.
    # On mps older versions of torch draw 32 bits, whatever the range.
    seed = torch.randint(2**31 - 1, (1,), device=src.device) if dropout else None
    offsets = None if bias is None else bias.to(src.dtype)
    return _FusedAttention.call(
        relation, src, projection, dst_scores, offsets, slope, dropout, seed
    )


def _by_head(vectors: Tensor, dtype: torch.dtype) -> Tensor:
    """A block-diagonal matrix, with which one product gives the scores of all heads."""
    heads = torch.eye(vectors.shape[1], dtype=dtype, device=vectors.device)
    return (heads.unsqueeze(-1) * in_type(vectors, dtype).unsqueeze(1)).flatten(2).flatten(0, 1)


def _scores(
    relation: Relation, x: Tensor, projection: Tensor, dst_scores: Tensor | None
) -> tuple[Tensor, Tensor]:
    scores, heads = wide_matmul(x.flatten(1), projection.t()), x.shape[1]
    if dst_scores is None:
        return scores[:, :heads].contiguous(), scores[: relation.num_dst, heads:].contiguous()
    return scores, dst_scores


class _FusedAttention(Operator):
    name, extras = "attention", 2
    operands = (
        "Tensor x, Tensor projection, Tensor? dst_scores, Tensor? bias, "
        "float slope, float dropout, Tensor? seed"
    )

    @staticmethod
    def run(
        relation: Relation, x: Tensor, projection: Tensor, dst_scores: Any, bias: Any, *options: Any
    ) -> Any:
        left, right = _scores(relation, x, projection, dst_scores)
        slope, dropout, seed = options
        stats = kernels.softmax_stats(relation, left, right, slope)
        return kernels.attention(relation, left, stats, slope, dropout, seed, x, bias), left, stats

    @staticmethod
    def fake(relation: Relation, x: Tensor, *rest: Any) -> Any:
        left = upcast(x.new_empty(x.shape[:2]))
        out = x.new_empty((relation.num_dst, *x.shape[1:]))
        return out, left, empty_stats(relation, left)

    @staticmethod
    def save(
        ctx: Any, needs: Needs, x: Tensor, projection: Tensor, dst_scores: Any, *rest: Any
    ) -> Any:
        _, slope, dropout, seed, left, stats = rest
        ctx.form = slope, dropout
        return x, projection, dst_scores, seed, left, stats

    @staticmethod
    def backward(ctx: Any, relation: Relation, needs: Needs, saved: Any, g: Tensor) -> Any:
        x, projection, dst_scores, seed, left, stats = saved
        slope, dropout = ctx.form
        options, differentiable = (slope, dropout, seed), torch.is_grad_enabled()
        found: Any
        if differentiable:
            scores = _scores(relation, x, projection, dst_scores)
            found = _unfused_gradients(relation, *scores, *options, upcast(x), upcast(g))
        elif is_traced(relation, g):
            found = _AttentionBackward.call_registered(relation, left, stats, *options, x, g)
        else:
            found = _AttentionBackward.run(relation, left, stats, *options, x, g)
        grad_x, grad_scores, grad_dst = found
        if dst_scores is None:
            padded = torch.nn.functional.pad(grad_dst, (0, 0, 0, x.shape[0] - grad_dst.shape[0]))
            grad_scores, grad_dst = torch.cat([grad_scores, padded], 1), None
        if differentiable or is_traced(relation, g):
            grad_x = grad_x + wide_matmul(grad_scores, projection).view(x.shape)
        else:
            grad_x = upcast(grad_x)
            grad_x.flatten(1).addmm_(grad_scores, projection)
        grad_projection = wide_matmul(grad_scores.t(), x.flatten(1))
        grad_bias = column_sums(g) if needs[3] else None
        return in_type(grad_x, x.dtype), grad_projection, grad_dst, grad_bias, None, None, None


class _AttentionBackward(Operator):
    """The gradients of `x`, of the sources' scores and of the destinations'."""

    name, extras = "attention_backward", 2
    operands = (
        "Tensor src_scores, Tensor stats, float slope, float dropout, Tensor? seed, "
        "Tensor x, Tensor gradient"
    )

    @staticmethod
    def run(relation: Relation, *operands: Any) -> Any:
        return kernels.attention_backward(relation, *operands)

    @staticmethod
    def fake(relation: Relation, left: Tensor, *rest: Any) -> Any:
        x, of_dst = rest[-2], left.new_empty((relation.num_dst, left.shape[1]))
        return x.new_empty(x.shape), left.new_empty(left.shape), of_dst


class _AttentionDropout(Operator):
    """The factors by which the fused kernels multiply weights of this shape and type."""

    name, layout = "attention_dropout", NO_STRUCTURE
    operands = "Tensor prototype, float dropout, Tensor seed"

    @staticmethod
    def run(_: None, prototype: Tensor, dropout: float, seed: Tensor) -> Any:
        return kernels.draw_dropout(prototype, dropout, seed)

    @staticmethod
    def fake(_: None, prototype: Tensor, dropout: float, seed: Tensor) -> Any:
        return prototype.new_empty(prototype.shape)


def _unfused_gradients(
    relation: Relation,
    left: Tensor,
    right: Tensor,
    slope: float,
    dropout: float,
    seed: Tensor | None,
    x: Tensor,
    g: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """What `_AttentionBackward` gives, from operators that can be differentiated again."""
    sums = SddmmElementwise.call(relation, "add", left, "u", right, "v")
    weights = kept = softmax(relation, leaky_relu(sums, slope))
    grad_weights = SddmmDot.call(relation, x, g, (x.shape[1], 1)).squeeze(-1)
    if dropout:
        factors = _AttentionDropout.call(None, weights.detach(), dropout, seed)
        kept, grad_weights = weights * factors, grad_weights * factors
    grad_sums = softmax_gradient(relation, weights, grad_weights)
    grad_sums = torch.where(sums > 0, grad_sums, grad_sums * slope)
    grad_x = segment_sum(relation, "u", kept.unsqueeze(-1), g, "v")
    return grad_x, segment_sum(relation, "u", grad_sums), segment_sum(relation, "v", grad_sums)
