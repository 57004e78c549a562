"""The operators of SpMM and SDDMM. Each one's gradient is made of the other."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.library import Needs, Operator
from tanglewood._sparse.ops.degrees import divide_by_degree
from tanglewood._sparse.ops.operands import (
    BINARIES,
    DIVISORS,
    REDUCERS,
    TARGETS,
    aligned,
    broadcast_shape,
    column_sums,
    in_type,
    kernels,
    repeat_of,
    sum_to_shape,
    upcast,
)
from tanglewood._sparse.relation import GraphError, Relation, is_traced


def is_weight_per_head(x: Tensor, weight: Tensor) -> bool:
    """Whether each of an edge's weights scales one run of columns, long enough for a subwarp."""
    shape, heads = x.shape[1:], math.prod(weight.shape[1:])
    if shape != broadcast_shape(shape, weight.shape[1:]):
        return False
    repeat = repeat_of(weight.shape[1:], shape)
    return heads * repeat == math.prod(shape) and (heads == 1 or repeat >= 4)


def spmm_weighted(
    relation: Relation, x: Tensor, weight: Tensor, src_divisor: str, dst_divisor: str
) -> Tensor:
    x, weight = aligned(x, weight)
    if is_weight_per_head(x, weight):
        return SpmmSum.call(relation, x, "u", weight, src_divisor, dst_divisor, None)
    return spmm_binary(relation, "mul", x, weight, src_divisor, dst_divisor)


def spmm_binary(
    relation: Relation, op: str, x: Tensor, weight: Tensor, src_divisor: str, dst_divisor: str
) -> Tensor:
    """The normalised sum of `op(x[source], weight[edge])`, for aligned operands."""
    if src_divisor == "one":
        return _SpmmBinary.call(relation, op, x, "u", weight, dst_divisor)
    # In 16 bits the quotients would be rounded before they are summed.
    sent = divide_by_degree(relation, "src", src_divisor, upcast(x))
    return in_type(_SpmmBinary.call(relation, op, sent, "u", upcast(weight), dst_divisor), x.dtype)


def _operands(
    lhs: Tensor, lhs_target: str, rhs: Tensor | None, rhs_target: str
) -> tuple[Tensor, Any, int, Tensor | None, Any, int, Sequence[int]]:
    """Each operand with its target and its repeat, and then the shape of a message."""
    if rhs is None:
        return lhs, TARGETS[lhs_target], 1, None, TARGETS["e"], 1, lhs.shape[1:]
    own, other = lhs.shape[1:], rhs.shape[1:]
    shape = broadcast_shape(own, other)
    left, right = repeat_of(own, shape), repeat_of(other, shape)
    if not (left and right and len(own) == len(other)):
        raise GraphError(f"operands of shape {lhs.shape} and {rhs.shape} must be aligned first")
    return lhs, TARGETS[lhs_target], left, rhs, TARGETS[rhs_target], right, shape


def spmm_generic(
    relation: Relation,
    op: str,
    reducer: str,
    lhs: Tensor,
    rhs: Tensor,
    lhs_target: str = "u",
    divisor: str = "one",
) -> Tensor:
    """The kernel alone, which has no gradient and cannot be traced."""
    how = BINARIES[op], REDUCERS[reducer], DIVISORS[divisor], *_operands(lhs, lhs_target, rhs, "e")
    return kernels.spmm_generic(relation, *how, None)[0]


def segment_sum(
    relation: Relation, target: str, x: Tensor, factor: Tensor | None = None, at: str = "e"
) -> Tensor:
    """The sum, for each row of a target, of the edges' `x` times the `factor` at another."""
    oriented = relation.reversed() if target == "u" else relation
    if factor is not None:
        if {target, at} == {"u", "v"}:
            return spmm_weighted(oriented, factor, x, "one", "one")
        x, factor = aligned(x, factor)
        if at == "e" != target and x.element_size() == 2:  # stored products would be rounded
            return _SpmmBinary.call(oriented, "mul", x, "e", factor, "one")
        x = SddmmElementwise.call(relation, "mul", x, "e", factor, at)
    return x if target == "e" else SpmmSum.call(oriented, x, "e", None, "one", "one", None)


def _copy(relation: Relation, target: str, x: Tensor) -> Tensor:
    return SddmmElementwise.call(relation, "copy", x, target, None, "e")


def _factors(op: str, lhs: Tensor, rhs: Any, needs_lhs: bool, needs_rhs: bool) -> Any:
    """The operands that the gradients read. The caller may overwrite the others."""
    if op not in ("mul", "div"):
        return None, None
    return lhs if needs_rhs else None, rhs if needs_lhs or op == "div" else None


def _widened(is_partial: bool, g: Tensor, factor: Any) -> Any:
    """Both in at least float32, if what a kernel makes of them is not yet the gradient."""
    if not is_partial:
        return g, factor
    return upcast(g), None if factor is None else upcast(factor)


def _divisor_gradient(of_product: Tensor, divisor: Tensor) -> Tensor:
    """The gradient of a divisor, given the one that it would have as a factor."""
    # A node without edges gets no gradient, even if its divisor is 0.
    safe = torch.where((divisor == 0) & (of_product == 0), 1, divisor)
    return -of_product / safe / safe


class SddmmElementwise(Operator):
    name = "sddmm_elementwise"
    operands = "str op, Tensor lhs, str lhs_target, Tensor? rhs, str rhs_target"

    @staticmethod
    def run(relation: Relation, op: str, lhs: Tensor, left: str, rhs: Any, right: str) -> Any:
        return kernels.sddmm_elementwise(relation, BINARIES[op], *_operands(lhs, left, rhs, right))

    @staticmethod
    def fake(relation: Relation, op: str, lhs: Tensor, left: str, rhs: Any, right: str) -> Any:
        shape = lhs.shape[1:] if rhs is None else broadcast_shape(lhs.shape[1:], rhs.shape[1:])
        return lhs.new_empty((relation.num_edges, *shape))

    @staticmethod
    def batched(relation: Relation, op: str, lhs: Tensor, left: str, rhs: Any, right: str) -> Any:
        if rhs is not None:
            lhs, rhs = aligned(lhs, rhs)
        return SddmmElementwise.call(relation, op, lhs, left, rhs, right)

    @staticmethod
    def save(ctx: Any, needs: Needs, op: str, lhs: Tensor, left: str, rhs: Any, right: str) -> Any:
        ctx.form = op, left, right, lhs.shape, None if rhs is None else rhs.shape
        return _factors(op, lhs, rhs, needs[1], needs[3])

    @staticmethod
    def backward(ctx: Any, relation: Relation, needs: Needs, saved: Any, g: Tensor) -> Any:
        (lhs, rhs), (op, left, right, lhs_shape, rhs_shape) = saved, ctx.form
        grad_lhs = grad_rhs = None
        if needs[1]:
            terms, factor = _widened(op == "div" or lhs_shape[1:] != g.shape[1:], g, rhs)
            factor = factor.reciprocal() if op == "div" else factor
            grad_lhs = sum_to_shape(segment_sum(relation, left, terms, factor, right), lhs_shape)
        if needs[3]:
            terms, factor = _widened(op == "div" or rhs_shape[1:] != g.shape[1:], g, lhs)
            grad_rhs = sum_to_shape(segment_sum(relation, right, terms, factor, left), rhs_shape)
            if op == "div":
                grad_rhs = _divisor_gradient(grad_rhs, rhs)
            elif op == "sub":
                grad_rhs = -grad_rhs
        return None, grad_lhs, None, grad_rhs, None


class SddmmDot(Operator):
    name, operands = "sddmm_dot", "Tensor x_src, Tensor x_dst, SymInt[] shape"

    @staticmethod
    def run(relation: Relation, src: Tensor, dst: Tensor, shape: Sequence[int]) -> Any:
        return kernels.sddmm_dot(relation, src, dst, shape)

    @staticmethod
    def fake(relation: Relation, src: Tensor, dst: Tensor, shape: Sequence[int]) -> Any:
        return src.new_empty((relation.num_edges, *shape))

    @staticmethod
    def batched(relation: Relation, src: Tensor, dst: Tensor, shape: Sequence[int]) -> Any:
        return SddmmDot.call(relation, src, dst, (src.shape[1], *shape))

    @staticmethod
    def save(ctx: Any, needs: Needs, src: Tensor, dst: Tensor, shape: Sequence[int]) -> Any:
        return _factors("mul", src, dst, needs[0], needs[1])

    @staticmethod
    def backward(ctx: Any, relation: Relation, needs: Needs, saved: Any, g: Tensor) -> Any:
        src, dst = saved
        grad_src = segment_sum(relation, "u", g, dst, "v") if needs[0] else None
        grad_dst = segment_sum(relation, "v", g, src, "u") if needs[1] else None
        return grad_src, grad_dst, None


class SpmmSum(Operator):
    """Weights and a divisor of the sources need features of the sources."""

    name = "spmm_sum"
    operands = (
        "Tensor x, str target, Tensor? weight, str src_divisor, str dst_divisor, Tensor? bias"
    )

    @staticmethod
    def run(
        relation: Relation, x: Tensor, target: str, weight: Any, src: str, dst: str, bias: Any
    ) -> Any:
        return kernels.spmm_sum(
            relation, x, TARGETS[target], weight, DIVISORS[src], DIVISORS[dst], bias
        )

    @staticmethod
    def fake(relation: Relation, x: Tensor, *rest: Any) -> Any:
        return x.new_empty((relation.num_dst, *x.shape[1:]))

    @staticmethod
    def batched(
        relation: Relation, x: Tensor, target: str, weight: Any, src: str, dst: str, bias: Any
    ) -> Any:
        if weight is None:
            out = SpmmSum.call(relation, x, target, None, src, dst, None)
        else:
            out = spmm_weighted(relation, x, weight, src, dst)
        return out if bias is None else out + bias.movedim(1, 0).reshape(out.shape[1:])

    @staticmethod
    def save(
        ctx: Any, needs: Needs, x: Tensor, target: str, weight: Any, src: str, dst: str, bias: Any
    ) -> Any:
        ctx.form = target, src, dst, [None if t is None else t.shape for t in (weight, bias)]
        return _factors("mul", x, weight, needs[0], needs[2])

    @staticmethod
    def backward(ctx: Any, relation: Relation, needs: Needs, saved: Any, g: Tensor) -> Any:
        (x, weight), (target, src_divisor, dst_divisor, (weight_shape, bias_shape)) = (
            saved,
            ctx.form,
        )
        grad_x = grad_weight = grad_bias = None
        if needs[0] and target == "u":
            grad_x = SpmmSum.call(
                relation.reversed(), g, "u", weight, dst_divisor, src_divisor, None
            )
        elif needs[0]:
            grad_x = _copy(relation, "v", divide_by_degree(relation, "dst", dst_divisor, g))
        if needs[2]:
            dst, src = _widened(src_divisor != "one" or dst_divisor != "one", g, x)
            src = divide_by_degree(relation, "src", src_divisor, src)
            dst = divide_by_degree(relation, "dst", dst_divisor, dst)
            grad_weight = SddmmDot.call(relation, src, dst, weight_shape[1:])
        if needs[5]:
            grad_bias = column_sums(g).view(bias_shape)
        return grad_x, None, grad_weight, None, None, grad_bias


class _SpmmBinary(Operator):
    """Sums `op(x, weight)`, with any broadcasting. Only "mul" takes an `x` of the edges."""

    name, operands = "spmm_binary", "str op, Tensor x, str target, Tensor weight, str divisor"

    @staticmethod
    def run(
        relation: Relation, op: str, x: Tensor, target: str, weight: Tensor, divisor: str
    ) -> Any:
        shared = op == "div" and x.shape[1:] != weight.shape[1:] and is_weight_per_head(x, weight)
        if shared and x.element_size() > 2:  # a far faster kernel; only 1 / subnormal overflows
            return SpmmSum.run(relation, x, target, weight.reciprocal(), "one", divisor, None)
        return spmm_generic(relation, op, "sum", x, weight, target, divisor)

    @staticmethod
    def fake(relation: Relation, op: str, x: Tensor, target: str, weight: Tensor, _: str) -> Any:
        return x.new_empty((relation.num_dst, *broadcast_shape(x.shape[1:], weight.shape[1:])))

    @staticmethod
    def batched(
        relation: Relation, op: str, x: Tensor, target: str, weight: Tensor, divisor: str
    ) -> Any:
        x, weight = aligned(x, weight)
        return _SpmmBinary.call(relation, op, x, target, weight, divisor)

    @staticmethod
    def save(
        ctx: Any, needs: Needs, op: str, x: Tensor, target: str, weight: Tensor, divisor: str
    ) -> Any:
        ctx.form = op, target, divisor, x.shape, weight.shape
        return _factors(op, x, weight, needs[1], needs[3])

    @staticmethod
    def backward(ctx: Any, relation: Relation, needs: Needs, saved: Any, g: Tensor) -> Any:
        (x, weight), (op, target, divisor, x_shape, weight_shape) = saved, ctx.form
        grad_x = grad_weight = None
        dtype = g.dtype
        if divided := divisor != "one":
            g = divide_by_degree(relation, "dst", divisor, upcast(g))
        if needs[1]:
            terms, factor = _widened(divided or x_shape[1:] != g.shape[1:], g, weight)
            if target == "e":
                sums = SddmmElementwise.call(relation, op, terms, "v", factor, "e")
            elif op == "div":
                sums = _SpmmBinary.call(relation.reversed(), op, terms, "u", factor, "one")
            elif op == "mul":
                sums = spmm_weighted(relation.reversed(), terms, factor, "one", "one")
            else:
                sums = SpmmSum.call(relation.reversed(), terms, "u", None, "one", "one", None)
            grad_x = sum_to_shape(sums, x_shape)
        if needs[3] and op in ("add", "sub"):
            rows = in_type(sum_to_shape(g, (g.shape[0], *weight_shape[1:])), dtype)
            grad_weight = _copy(relation, "v", rows if op == "add" else -rows)
        elif needs[3]:
            is_partial = divided or op == "div" or weight_shape[1:] != g.shape[1:]
            terms, factor = _widened(is_partial, g, x)
            if op == "div" and is_weight_per_head(x, weight):
                products = SddmmDot.call(relation, factor, terms, weight_shape[1:])
            else:
                products = SddmmElementwise.call(relation, "mul", factor, target, terms, "v")
            grad_weight = sum_to_shape(products, weight_shape)
            if op == "div":
                grad_weight = _divisor_gradient(grad_weight, weight)
        return None, grad_x, None, grad_weight, None


class SpmmMinMax(Operator):
    """The whole gradient goes to the argmax or argmin edge: among ties, that of lowest id."""

    name, operands, extras = "spmm_min_max", "str reducer, Tensor x, str target", 1

    @staticmethod
    def run(relation: Relation, reducer: str, x: Tensor, target: str) -> Any:
        how = BINARIES["copy"], REDUCERS[reducer], DIVISORS["one"], *_operands(x, target, None, "e")
        return kernels.spmm_generic(relation, *how, None)

    @staticmethod
    def fake(relation: Relation, reducer: str, x: Tensor, target: str) -> Any:
        shape = relation.num_dst, *x.shape[1:]
        return x.new_empty(shape), x.new_empty(shape, dtype=torch.int32)

    @staticmethod
    def batched(relation: Relation, *operands: Any) -> Any:
        return SpmmMinMax.call_registered(relation, *operands)

    @staticmethod
    def save(ctx: Any, needs: Needs, reducer: str, x: Tensor, target: str, arg_edges: Any) -> Any:
        ctx.form = target
        return (arg_edges,)

    @staticmethod
    def backward(ctx: Any, relation: Relation, needs: Needs, saved: Any, g: Tensor) -> Any:
        (arg_edges,) = saved
        if ctx.form == "u":
            return None, _SpmmMinMaxBackward.call(relation, g, arg_edges), None
        # The first row takes the gradients of nodes without in-edges.
        rows = g.new_zeros((relation.num_edges + 1, *g.shape[1:]))
        scatter = rows.scatter if is_traced(relation) else rows.scatter_  # vmap lacks the second
        return None, scatter(0, arg_edges.long() + 1, g)[1:], None


class _SpmmMinMaxBackward(Operator):
    """Sends each value of a destination to the source of its argmax or argmin edge."""

    name, operands = "spmm_min_max_backward", "Tensor gradient, Tensor arg_edges"

    @staticmethod
    def run(relation: Relation, g: Tensor, arg_edges: Tensor) -> Any:
        how = BINARIES["copy"], REDUCERS["sum"], DIVISORS["one"], *_operands(g, "u", None, "e")
        return kernels.spmm_generic(relation.reversed(), *how, arg_edges)[0]

    @staticmethod
    def fake(relation: Relation, g: Tensor, arg_edges: Tensor) -> Any:
        return g.new_empty((relation.num_src, *g.shape[1:]))

    @staticmethod
    def batched(relation: Relation, *operands: Any) -> Any:
        return _SpmmMinMaxBackward.call(relation, *operands)

    @staticmethod
    def save(ctx: Any, needs: Needs, g: Tensor, arg_edges: Tensor) -> Any:
        return (arg_edges,)

    @staticmethod
    def backward(ctx: Any, relation: Relation, needs: Needs, saved: Any, g: Tensor) -> Any:
        rows = torch.cat([g.new_zeros((1, *g.shape[1:])), _copy(relation, "u", g)])
        return rows.gather(0, saved[0].long() + 1), None
