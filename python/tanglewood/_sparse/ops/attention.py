"""The attention of GAT, fused so that nothing is stored for an edge."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu, linear

from tanglewood._sparse.ops.operands import (
    Differentiable,
    autocast,
    column_sums,
    eager,
    kernels,
    upcast,
)
from tanglewood._sparse.ops.sddmm import sddmm
from tanglewood._sparse.ops.softmax import softmax
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import GraphError, Relation


@eager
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

    Features are (nodes, heads, width), and no `dst` means the first rows of `src`.
    """
    src = autocast(src)
    if dst is None and len(src) < relation.num_dst:
        raise GraphError(f"there are {relation.num_dst} destinations, but only {len(src)} rows")
    if dst is None:
        projection, dst_scores = _by_head(torch.cat([attn_src, attn_dst])), None
    else:
        projection, dst_scores = _by_head(attn_src), linear(dst.flatten(1), _by_head(attn_dst))
    # Drawn on the device by torch, so that its seed holds and a captured step draws anew.
    # On mps older versions of torch draw 32 bits, whatever the range.
    seed = torch.randint(2**31 - 1, (1,), device=src.device) if dropout else None
    offsets = None if bias is None else bias.to(src.dtype)
    options = slope, dropout, seed
    return _FusedAttention.call(
        relation, src, projection.to(src.dtype), dst_scores, offsets, options
    )


def _by_head(vectors: Tensor) -> Tensor:
    """A block-diagonal matrix, with which one product gives the scores of all heads."""
    heads = torch.eye(vectors.shape[1], dtype=vectors.dtype, device=vectors.device)
    return (heads.unsqueeze(-1) * vectors.unsqueeze(1)).flatten(2).flatten(0, 1)


def _scores(
    relation: Relation, x: Tensor, projection: Tensor, dst_scores: Tensor | None
) -> tuple[Tensor, Tensor]:
    scores, heads = upcast(linear(x.flatten(1), projection)), x.shape[1]
    if dst_scores is None:
        return scores[:, :heads].contiguous(), scores[: relation.num_dst, heads:].contiguous()
    return scores, upcast(dst_scores)


class _FusedAttention(Differentiable):
    @staticmethod
    def forward(
        ctx: Any,
        relation: Relation,
        x: Tensor,
        projection: Tensor,
        dst_scores: Tensor | None,
        bias: Tensor | None,
        options: tuple[Any, ...],
    ) -> Any:
        left, right = _scores(relation, x, projection, dst_scores)
        normalisers = kernels.find_normalisers(relation, left, right, options[0])
        ctx.relation, ctx.options = relation, options
        ctx.save_for_backward(x, projection, dst_scores, left, normalisers)
        return kernels.attend(relation, (left, normalisers, *options), x, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (g,), (x, projection, dst_scores, left, normalisers) = gradients, ctx.saved_tensors
        grad_bias = column_sums(g) if ctx.needs_input_grad[4] else None
        if torch.is_grad_enabled():
            return None, *_composed_gradients(ctx, g, x, projection, dst_scores), grad_bias, None
        attention = (left, normalisers, *ctx.options)
        grad_x, grad_scores, grad_dst = kernels.attend_backward(ctx.relation, attention, x, g)
        if dst_scores is None:
            padded = torch.nn.functional.pad(grad_dst, (0, 0, 0, len(x) - len(grad_dst)))
            grad_scores, grad_dst = torch.cat([grad_scores, padded], 1), None
        grad_scores = grad_scores.to(x.dtype)
        grad_x.flatten(1).addmm_(grad_scores, projection)
        return None, grad_x, grad_scores.t() @ x.flatten(1), grad_dst, grad_bias, None


def _composed_gradients(ctx: Any, g: Tensor, *inputs: Any) -> list[Tensor | None]:
    """The same gradients from the unfused operators, which can be differentiated again."""
    relation, (slope, dropout, seed) = ctx.relation, ctx.options
    # Aliases, or the path from one input to another would be counted here and by the caller too.
    x, *rest = aliases = [None if value is None else value.view_as(value) for value in inputs]
    assert x is not None
    left, right = _scores(relation, x, *rest)  # type: ignore[arg-type]
    weights = softmax(relation, leaky_relu(sddmm(relation, "add", left, right), slope))
    if dropout:
        weights = weights * kernels.draw_dropout(weights, dropout, seed)
    out = spmm(relation, "mul", "sum", x, weights.to(x.dtype).unsqueeze(-1))
    needed = ctx.needs_input_grad[1:4]
    wanted: list[Any] = [value for value, need in zip(aliases, needed) if need]
    found = iter(torch.autograd.grad(out, wanted, g, create_graph=True) if wanted else ())
    return [next(found) if need else None for need in needed]
