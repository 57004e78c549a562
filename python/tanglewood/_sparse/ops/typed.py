"""Products in which each row or edge has the matrix of its type.

Matrices are (types, in, out), or if block-diagonal (types, blocks, in, out).
"""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from tanglewood._sparse.ops.operands import Differentiable, autocast, eager, kernels, upcast
from tanglewood._sparse.ops.sddmm import gather
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import GraphError, Relation


class _TypedEdges(NamedTuple):
    """Edges in order of type. Without a relation, edge i leads from row i to row i."""

    typed: Any
    relation: Any
    norm: Tensor | None

    def reversed(self) -> _TypedEdges:
        relation = None if self.relation is None else self.relation.reversed()
        return _TypedEdges(self.typed.reversed(), relation, self.norm)


@eager
def typed_linear(x: Tensor, weight: Tensor, types: Tensor) -> Tensor:
    """x[i] @ weight[types[i]]"""
    return _multiply(_TypedEdges(_grouped(None, types, len(weight)), None, None), x, weight)


@eager
def typed_spmm(
    relation: Relation, x: Tensor, weight: Tensor, types: Tensor, norm: Tensor | None = None
) -> Tensor:
    """The sum of norm[edge] · x[source] @ weight[types[edge]] over each node's in-edges."""
    if norm is not None and (norm.requires_grad or norm.numel() != relation.num_edges):
        messages = typed_linear(gather(relation, "u", x), weight, types)
        scales = norm.unsqueeze(1) if norm.dim() == 1 else norm
        return spmm(relation, "copy_rhs", "sum", None, messages * scales)
    scales_or_none = None if norm is None else norm.reshape(-1).to(upcast(x[:0]).dtype)
    edges = _TypedEdges(_grouped(relation, types, len(weight)), relation, scales_or_none)
    return _multiply(edges, x, weight)


def _multiply(edges: _TypedEdges, x: Tensor, weight: Tensor) -> Tensor:
    x, weight = autocast(x), autocast(weight)
    if x.dim() != 2 or weight.dim() not in (3, 4) or x.dtype != weight.dtype:
        raise GraphError(
            f"cannot multiply {x.dtype} rows of shape {tuple(x.shape)} "
            f"by {weight.dtype} matrices of shape {tuple(weight.shape)}"
        )
    blocks = weight if weight.dim() == 4 else weight.unsqueeze(1)
    return _TypedMatmul.call(edges, upcast(x), upcast(blocks)).to(x.dtype)


# Sorting by type costs more than a product, and a model passes the same tensor at every step.
_sorted: Any = WeakIdKeyDictionary()


def _grouped(relation: Any, types: Tensor, count: int) -> Any:
    if not isinstance(types, Tensor):
        raise GraphError(f"the types must be a tensor, not {type(types).__name__}")
    if types.is_inference():  # it has no version, so a write to it would go unseen
        return kernels.TypedEdges(relation, types, count)
    key = types._version, count, None if relation is None else weakref.ref(relation)
    known = _sorted.get(types)
    if known is None or known[0] != key:
        known = _sorted[types] = key, kernels.TypedEdges(relation, types, count)
    return known[1]


class _TypedMatmul(Differentiable):
    @staticmethod
    def forward(ctx: Any, edges: _TypedEdges, x: Tensor, matrices: Tensor) -> Any:
        ctx.edges = edges
        ctx.save_for_backward(x, matrices)
        messages = edges.typed.product(x, matrices)
        if edges.relation is None:
            return messages
        return kernels.spmm_sum(edges.relation, messages, "e", edges.norm, "one", "one", None)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (g,), (x, matrices), edges = gradients, ctx.saved_tensors, ctx.edges
        g = g.contiguous()
        grad_x = (
            _TypedMatmul.call(edges.reversed(), g, matrices.mT) if ctx.needs_input_grad[1] else None
        )
        if not ctx.needs_input_grad[2]:
            return None, grad_x, None
        return None, grad_x, _TypedOuterProduct.call(edges, x, g, matrices.shape[1])


class _TypedOuterProduct(Differentiable):
    @staticmethod
    def forward(ctx: Any, edges: _TypedEdges, x: Tensor, y: Tensor, blocks: int) -> Any:
        ctx.edges = edges
        ctx.save_for_backward(x, y)
        return edges.typed.outer_sum(x, y, edges.norm, blocks)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (g,), (x, y), edges = gradients, ctx.saved_tensors, ctx.edges
        grad_x = _TypedMatmul.call(edges.reversed(), y, g.mT) if ctx.needs_input_grad[1] else None
        grad_y = _TypedMatmul.call(edges, x, g) if ctx.needs_input_grad[2] else None
        return None, grad_x, grad_y, None
