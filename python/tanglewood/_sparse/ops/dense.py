"""Dense layers for the many short rows of edges, on which torch's CUDA kernels are slow."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tanglewood._sparse.ops.expression import text_of
from tanglewood._sparse.ops.fused import FusedSddmm
from tanglewood._sparse.ops.operands import column_sums, in_type
from tanglewood._sparse.relation import Relation

_MEAN = text_of(lambda x, share: x * share, "ec")
_VARIANCE = text_of(lambda x, mean, share: (x - mean) * (x - mean) * share, "eec")
_NORMALIZED = text_of(lambda x, mean, scale, w, b: (x - mean) * scale * w + b, "eeecc")


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`functional.linear`, for an `x` of two dimensions."""
    out: Tensor = _WithBias.apply(functional.linear(x, weight, bias.detach()), bias)
    return out


class _WithBias(torch.autograd.Function):
    """Gives the bias of a sum its gradient."""

    @staticmethod
    def forward(ctx: Any, total: Tensor, bias: Tensor) -> Tensor:
        ctx.mark_dirty(total)  # or the result would be a view, which may not be written to
        return total

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Any:
        return g, column_sums(g) if ctx.needs_input_grad[1] else None


def layer_norm(relation: Relation, x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    """`functional.layer_norm` of the edges' rows, with parameters and a result in float32."""
    out: Tensor = _LayerNorm.apply(relation, x, weight, bias, eps)
    return out


class _LayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, relation: Relation, x: Tensor, weight: Tensor, bias: Tensor, eps: float
    ) -> Tensor:
        def fused(text: str, summed: int, *operands: Tensor) -> Tensor:
            return FusedSddmm.call(
                relation, text, weight.shape, torch.float32, summed, x, *operands
            )

        share = weight.new_full((1, 1), 1 / len(weight))
        mean = fused(_MEAN, 1, share)
        scale = fused(_VARIANCE, 1, mean, share).add_(eps).rsqrt()
        ctx.save_for_backward(x, mean, scale, weight, bias)
        return fused(_NORMALIZED, 0, mean, scale, weight[None], bias[None])

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Any:
        x, mean, scale, weight, bias = ctx.saved_tensors
        saved = in_type(x, g.dtype), weight.shape, mean, scale, weight, bias
        needs = ctx.needs_input_grad[1:4]
        return None, *torch.ops.aten.native_layer_norm_backward(g.contiguous(), *saved, needs), None
