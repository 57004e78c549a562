"""The autograd functions of SpMM and SDDMM. Each one's gradient is made of the other."""

import math
from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.ops.degrees import divide_by_degree
from tanglewood._sparse.ops.operands import (
    Differentiable,
    aligned,
    broadcast_shape,
    column_sums,
    kernels,
    repeat_of,
    sum_to_shape,
    upcast,
)
from tanglewood._sparse.relation import Relation

_ABSENT = (None, "e", 1)


def _gather(relation: Relation, target: str, x: Tensor) -> Tensor:
    return SddmmElementwise.call(relation, "copy", x, target, None, "e")


def reciprocal(x: Tensor) -> Tensor:
    return upcast(x).reciprocal().to(x.dtype)


def is_weight_per_head(x: Tensor, weight: Tensor) -> bool:
    """Whether each of an edge's weights scales one run of columns, long enough for a subwarp."""
    shape, heads = x.shape[1:], math.prod(weight.shape[1:])
    if shape != broadcast_shape(shape, weight.shape[1:]):
        return False
    repeat = repeat_of(weight.shape[1:], shape)
    return heads * repeat == math.prod(shape) and (heads == 1 or repeat >= 4)


def spmm_weighted(relation: Relation, x: Tensor, weight: Tensor, divisor: str) -> Tensor:
    x, weight = aligned(x, weight)
    if is_weight_per_head(x, weight):
        return SpmmSum.call(relation, x, "u", weight, "one", divisor, None)
    return divide_by_degree(relation, "dst", divisor, _SpmmProduct.call(relation, x, weight))


def _operands(lhs: Tensor, lhs_target: str, rhs: Tensor | None, rhs_target: str) -> tuple[Any, ...]:
    if rhs is None:
        return (lhs, lhs_target, 1), _ABSENT, lhs.shape[1:]
    shape = broadcast_shape(lhs.shape[1:], rhs.shape[1:])
    left, right = repeat_of(lhs.shape[1:], shape), repeat_of(rhs.shape[1:], shape)
    return (lhs, lhs_target, left), (rhs, rhs_target, right), shape


def spmm_generic(relation: Relation, op: str, reducer: str, lhs: Tensor, rhs: Tensor) -> Tensor:
    operands = _operands(lhs, "u", rhs, "e")
    out: Tensor = kernels.spmm_generic(relation, op, reducer, *operands, None)[0]
    return out


def segment_sum(
    relation: Relation, target: str, x: Tensor, factor: Tensor | None = None, at: str = "e"
) -> Tensor:
    """The sum, for each row of a target, of the edges' `x` times the `factor` at another."""
    oriented = relation.reversed() if target == "u" else relation
    if factor is not None:
        if {target, at} == {"u", "v"}:
            return spmm_weighted(oriented, factor, x, "one")
        x, factor = aligned(x, factor)
        x = SddmmElementwise.call(relation, "mul", x, "e", factor, at)
    return x if target == "e" else SpmmSum.call(oriented, x, "e", None, "one", "one", None)


class SddmmElementwise(Differentiable):
    @staticmethod
    def forward(
        ctx: Any, relation: Relation, op: str, lhs: Tensor, left: str, rhs: Any, right: str
    ) -> Any:
        ctx.form = relation, op, left, right, lhs.shape, None if rhs is None else rhs.shape
        if op in ("mul", "div"):
            ctx.save_for_backward(lhs, rhs)
        return kernels.sddmm_elementwise(relation, op, *_operands(lhs, left, rhs, right))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (g,), (relation, op, left, right, lhs_shape, rhs_shape) = gradients, ctx.form
        saved: Any = ctx.saved_tensors or (None, None)
        lhs, rhs = saved
        grad_lhs = grad_rhs = None
        if ctx.needs_input_grad[2]:
            factor = reciprocal(rhs) if op == "div" else rhs
            grad_lhs = sum_to_shape(segment_sum(relation, left, g, factor, right), lhs_shape)
        if ctx.needs_input_grad[4]:
            grad_rhs = sum_to_shape(segment_sum(relation, right, g, lhs, left), rhs_shape)
            if op == "div":
                # A node without edges gets no gradient, even if its divisor is 0.
                safe = torch.where((rhs == 0) & (grad_rhs == 0), 1, rhs)
                grad_rhs = -grad_rhs / safe / safe
            elif op == "sub":
                grad_rhs = -grad_rhs
        return None, None, grad_lhs, None, grad_rhs, None


class SddmmDot(Differentiable):
    @staticmethod
    def forward(ctx: Any, relation: Relation, src: Tensor, dst: Tensor, shape: Any) -> Any:
        ctx.relation = relation
        ctx.save_for_backward(src, dst)
        return kernels.sddmm_dot(relation, src, dst, shape)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (g,), (src, dst), relation = gradients, ctx.saved_tensors, ctx.relation
        grad_src = segment_sum(relation, "u", g, dst, "v") if ctx.needs_input_grad[1] else None
        grad_dst = segment_sum(relation, "v", g, src, "u") if ctx.needs_input_grad[2] else None
        return None, grad_src, grad_dst, None


class SpmmSum(Differentiable):
    """Weights and a divisor of the sources need features of the sources."""

    @staticmethod
    def forward(
        ctx: Any,
        relation: Relation,
        x: Tensor,
        target: str,
        weight: Tensor | None,
        src_divisor: str,
        dst_divisor: str,
        bias: Tensor | None,
    ) -> Any:
        ctx.form = relation, target, src_divisor, dst_divisor, None if bias is None else bias.shape
        ctx.save_for_backward(x if ctx.needs_input_grad[3] else None, weight)
        return kernels.spmm_sum(relation, x, target, weight, src_divisor, dst_divisor, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (g,), (x, weight) = gradients, ctx.saved_tensors
        relation, target, src_divisor, dst_divisor, bias_shape = ctx.form
        grad_x = grad_weight = grad_bias = None
        if ctx.needs_input_grad[1] and target == "u":
            grad_x = SpmmSum.call(
                relation.reversed(), g, "u", weight, dst_divisor, src_divisor, None
            )
        elif ctx.needs_input_grad[1]:
            grad_x = _gather(relation, "v", divide_by_degree(relation, "dst", dst_divisor, g))
        if ctx.needs_input_grad[3]:
            src = divide_by_degree(relation, "src", src_divisor, x)
            dst = divide_by_degree(relation, "dst", dst_divisor, g)
            grad_weight = SddmmDot.call(relation, src, dst, weight.shape[1:])
        if ctx.needs_input_grad[6]:
            grad_bias = column_sums(g).view(bias_shape)
        return None, grad_x, None, grad_weight, None, None, grad_bias


class _SpmmProduct(Differentiable):
    """For weights that broadcast in any other way."""

    @staticmethod
    def forward(ctx: Any, relation: Relation, x: Tensor, weight: Tensor) -> Any:
        ctx.relation = relation
        ctx.save_for_backward(x, weight)
        return spmm_generic(relation, "mul", "sum", x, weight)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (g,), (x, weight), relation = gradients, ctx.saved_tensors, ctx.relation
        grad_x = grad_weight = None
        if ctx.needs_input_grad[1]:
            grad_x = sum_to_shape(spmm_weighted(relation.reversed(), g, weight, "one"), x.shape)
        if ctx.needs_input_grad[2]:
            grad_weight = sum_to_shape(
                SddmmElementwise.call(relation, "mul", x, "u", g, "v"), weight.shape
            )
        return None, grad_x, grad_weight


class SpmmMinMax(Differentiable):
    """The whole gradient goes to the argmax or argmin edge: among ties, that of lowest id."""

    @staticmethod
    def forward(ctx: Any, relation: Relation, reducer: str, x: Tensor, target: str) -> Any:
        operands = _operands(x, target, None, "e")
        out, arg_edges = kernels.spmm_generic(relation, "copy", reducer, *operands, None)
        ctx.form = relation, target
        ctx.save_for_backward(arg_edges)
        return out

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (g,), (arg_edges,), (relation, target) = gradients, ctx.saved_tensors, ctx.form
        if target == "u":
            return None, None, _SpmmMinMaxBackward.call(relation, g, arg_edges), None
        # The first row takes the gradients of nodes without in-edges.
        rows = g.new_zeros(relation.num_edges + 1, *g.shape[1:])
        return None, None, rows.scatter_(0, arg_edges.long() + 1, g)[1:], None


class _SpmmMinMaxBackward(Differentiable):
    """Sends each value of a destination to the source of its argmax or argmin edge."""

    @staticmethod
    def forward(ctx: Any, relation: Relation, g: Tensor, arg_edges: Tensor) -> Any:
        ctx.relation = relation
        ctx.save_for_backward(arg_edges)
        operands = _operands(g, "u", None, "e")
        return kernels.spmm_generic(relation.reversed(), "copy", "sum", *operands, arg_edges)[0]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (g,), (arg_edges,) = gradients, ctx.saved_tensors
        rows = torch.cat([g.new_zeros(1, *g.shape[1:]), _gather(ctx.relation, "u", g)])
        return None, rows.gather(0, arg_edges.long() + 1), None
