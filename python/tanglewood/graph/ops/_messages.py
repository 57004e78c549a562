"""Messages on the edges of one relation, and their reduction at its destinations.

An operand's target says what it has a row for: sources ("u"), destinations ("v") or edges ("e").
"""

import math
from typing import Any

import torch
from torch import Tensor

from tanglewood.graph._bridge import DGLError, Relation
from tanglewood.graph.ops._operands import (
    Differentiable,
    aligned,
    autocast,
    broadcast_shape,
    checked,
    column_sums,
    eager,
    kernels,
    per_row,
    repeat_of,
    summed_like,
    widened,
)

_ABSENT = (None, "e", 1)
_BINARY = ("add", "sub", "mul", "div")
_POWERS = {"one": 0.0, "root": -0.5, "degree": -1.0}


@eager
def gather(relation: Relation, target: str, x: Tensor) -> Tensor:
    """For each edge, the row of `x` at its target. Any type will do."""
    checked(x)
    if target == "e":
        _check_edges(relation, x)
        return x
    if x.is_floating_point():  # torch's own gradient would add with atomics
        return _Map.call(relation, "copy", x, target, None, "e")
    count = relation.num_src if target == "u" else relation.num_dst
    if len(x) != count:
        raise DGLError(f"expected a row for each of {count} nodes, but there are {len(x)} rows")
    return x.index_select(0, relation.ids("src" if target == "u" else "dst", torch.int32))


@eager
def sddmm(
    relation: Relation, op: str, lhs: Any, rhs: Any, lhs_target: str = "u", rhs_target: str = "v"
) -> Tensor:
    """`op` of two operands for each edge."""
    if op in ("copy_lhs", "copy_rhs"):
        x, target = (lhs, lhs_target) if op == "copy_lhs" else (rhs, rhs_target)
        return gather(relation, target, autocast(x))
    if op != "dot" and op not in _BINARY:
        raise DGLError(f"op must be one of {[*_BINARY, 'dot', 'copy_lhs', 'copy_rhs']}, not {op!r}")
    lhs, rhs = aligned(autocast(lhs), autocast(rhs))
    if op != "dot" or lhs.dim() == 1:
        return _Map.call(relation, "mul" if op == "dot" else op, lhs, lhs_target, rhs, rhs_target)
    if lhs.shape[1:] != rhs.shape[1:] or {lhs_target, rhs_target} != {"u", "v"}:
        products = _Map.call(relation, "mul", lhs, lhs_target, rhs, rhs_target)
        return products.sum(-1, keepdim=True).to(lhs.dtype)
    src, dst = (lhs, rhs) if lhs_target == "u" else (rhs, lhs)
    return _Dot.call(relation, src, dst, (*lhs.shape[1:-1], 1))


@eager
def spmm(relation: Relation, op: str, reducer: str, lhs: Any, rhs: Any) -> Tensor:
    """Reduce `op(lhs[source], rhs[edge])` over each node's in-edges, or give 0 if it has none."""
    if reducer not in ("sum", "mean", "max", "min"):
        raise DGLError(f"the reducer must be 'sum', 'mean', 'max' or 'min', not {reducer!r}")
    extreme, divisor = reducer in ("max", "min"), "degree" if reducer == "mean" else "one"
    if op in ("copy_lhs", "copy_rhs"):
        x, target = (autocast(lhs), "u") if op == "copy_lhs" else (autocast(rhs), "e")
        if extreme:
            return _Extreme.call(relation, reducer, x, target)
        return _Sum.call(relation, x, target, None, "one", divisor, None)
    if op not in _BINARY:
        raise DGLError(f"op must be one of {[*_BINARY, 'copy_lhs', 'copy_rhs']}, not {op!r}")
    lhs, rhs = aligned(autocast(lhs), autocast(rhs))
    if extreme:
        if torch.is_grad_enabled() and (lhs.requires_grad or rhs.requires_grad):
            return _Extreme.call(
                relation, reducer, _Map.call(relation, op, lhs, "u", rhs, "e"), "e"
            )
        return _reduce(relation, op, reducer, lhs, rhs)
    if op in ("add", "sub"):
        left = _Sum.call(relation, lhs, "u", None, "one", divisor, None)
        right = _Sum.call(relation, rhs, "e", None, "one", divisor, None)
        return left + right if op == "add" else left - right
    return _product_sum(relation, lhs, rhs if op == "mul" else _inverse(rhs), divisor)


@eager
def propagate(
    relation: Relation,
    x: Tensor,
    src_divisor: str = "one",
    dst_divisor: str = "one",
    weight: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    """bias + Σ weight · x[u] / src_divisor(u) / dst_divisor(v), in one pass.

    A divisor is "one", the node's "degree" at that end, or its "root". No degree counts as 0.
    """
    x = autocast(x)
    if weight is not None:
        x, weight = aligned(x, autocast(weight))
    if weight is not None and not _weighs_heads(x, weight):
        x = _divided(relation, "src", src_divisor, x)
        out = _divided(relation, "dst", dst_divisor, _product_sum(relation, x, weight, "one"))
    else:
        if bias is not None and bias.numel() == math.prod(x.shape[1:]):
            return _Sum.call(relation, x, "u", weight, src_divisor, dst_divisor, bias.to(x.dtype))
        out = _Sum.call(relation, x, "u", weight, src_divisor, dst_divisor, None)
    return out if bias is None else out + bias


def degree_power(relation: Relation, end: str, power: float, dtype: torch.dtype) -> Tensor:
    """A power of each node's degree at one end, taken as at least 1."""
    degrees: Tensor = relation.degrees(end, torch.int32)
    exact = torch.promote_types(dtype, torch.float32)
    return degrees.clamp_(min=1).to(exact).pow_(power).to(dtype)


def _divided(relation: Relation, end: str, divisor: str, x: Tensor) -> Tensor:
    if divisor == "one":
        return x
    return x * per_row(degree_power(relation, end, _POWERS[divisor], x.dtype), x)


def _inverse(x: Tensor) -> Tensor:
    return widened(x).reciprocal().to(x.dtype)


def _check_edges(relation: Relation, x: Tensor) -> None:
    if len(x) != relation.num_edges:
        raise DGLError(f"expected a row for each of {relation.num_edges} edges, not {len(x)} rows")


def _weighs_heads(x: Tensor, weight: Tensor) -> bool:
    """Whether each of an edge's weights multiplies one run of columns, long enough for a team."""
    shape, heads = x.shape[1:], math.prod(weight.shape[1:])
    if shape != broadcast_shape(shape, weight.shape[1:]):
        return False
    repeat = repeat_of(weight.shape[1:], shape)
    return heads * repeat == math.prod(shape) and (heads == 1 or repeat >= 4)


def _product_sum(relation: Relation, x: Tensor, weight: Tensor, divisor: str) -> Tensor:
    x, weight = aligned(x, weight)
    if _weighs_heads(x, weight):
        return _Sum.call(relation, x, "u", weight, "one", divisor, None)
    return _divided(relation, "dst", divisor, _ProductSum.call(relation, x, weight))


def _operands(lhs: Tensor, lhs_target: str, rhs: Tensor | None, rhs_target: str) -> tuple[Any, ...]:
    if rhs is None:
        return (lhs, lhs_target, 1), _ABSENT, lhs.shape[1:]
    shape = broadcast_shape(lhs.shape[1:], rhs.shape[1:])
    left, right = repeat_of(lhs.shape[1:], shape), repeat_of(rhs.shape[1:], shape)
    return (lhs, lhs_target, left), (rhs, rhs_target, right), shape


def _reduce(relation: Relation, op: str, reducer: str, lhs: Tensor, rhs: Tensor) -> Tensor:
    out: Tensor = kernels.reduce_rows(relation, op, reducer, *_operands(lhs, "u", rhs, "e"), None)[
        0
    ]
    return out


def _sum_at(
    relation: Relation, target: str, x: Tensor, factor: Tensor | None = None, at: str = "e"
) -> Tensor:
    """The sum, for each row of a target, of the edges' `x` times the `factor` at another."""
    towards = relation.reversed() if target == "u" else relation
    if factor is not None:
        if {target, at} == {"u", "v"}:
            return _product_sum(towards, factor, x, "one")
        x, factor = aligned(x, factor)
        x = _Map.call(relation, "mul", x, "e", factor, at)
    return x if target == "e" else _Sum.call(towards, x, "e", None, "one", "one", None)


class _Map(Differentiable):
    @staticmethod
    def forward(
        ctx: Any, relation: Relation, op: str, lhs: Tensor, left: str, rhs: Any, right: str
    ) -> Any:
        ctx.form = relation, op, left, right, lhs.shape, None if rhs is None else rhs.shape
        if op in ("mul", "div"):
            ctx.save_for_backward(lhs, rhs)
        return kernels.map_edges(relation, op, *_operands(lhs, left, rhs, right))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (g,), (relation, op, left, right, lhs_shape, rhs_shape) = gradients, ctx.form
        saved: Any = ctx.saved_tensors or (None, None)
        lhs, rhs = saved
        of_lhs = of_rhs = None
        if ctx.needs_input_grad[2]:
            factor = _inverse(rhs) if op == "div" else rhs
            of_lhs = summed_like(_sum_at(relation, left, g, factor, right), lhs_shape)
        if ctx.needs_input_grad[4]:
            of_rhs = summed_like(_sum_at(relation, right, g, lhs, left), rhs_shape)
            if op == "div":
                # A node without edges gets no gradient, even if its divisor is 0.
                safe = torch.where((rhs == 0) & (of_rhs == 0), 1, rhs)
                of_rhs = -of_rhs / safe / safe
            elif op == "sub":
                of_rhs = -of_rhs
        return None, None, of_lhs, None, of_rhs, None


class _Dot(Differentiable):
    @staticmethod
    def forward(ctx: Any, relation: Relation, src: Tensor, dst: Tensor, shape: Any) -> Any:
        ctx.relation = relation
        ctx.save_for_backward(src, dst)
        return kernels.dot_edges(relation, src, dst, shape)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (g,), (src, dst), relation = gradients, ctx.saved_tensors, ctx.relation
        of_src = _sum_at(relation, "u", g, dst, "v") if ctx.needs_input_grad[1] else None
        of_dst = _sum_at(relation, "v", g, src, "u") if ctx.needs_input_grad[2] else None
        return None, of_src, of_dst, None


class _Sum(Differentiable):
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
        return kernels.sum_rows(relation, x, target, weight, src_divisor, dst_divisor, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (g,), (x, weight) = gradients, ctx.saved_tensors
        relation, target, src_divisor, dst_divisor, bias_shape = ctx.form
        of_x = of_weight = of_bias = None
        if ctx.needs_input_grad[1] and target == "u":
            of_x = _Sum.call(relation.reversed(), g, "u", weight, dst_divisor, src_divisor, None)
        elif ctx.needs_input_grad[1]:
            of_x = gather(relation, "v", _divided(relation, "dst", dst_divisor, g))
        if ctx.needs_input_grad[3]:
            src = _divided(relation, "src", src_divisor, x)
            dst = _divided(relation, "dst", dst_divisor, g)
            of_weight = _Dot.call(relation, src, dst, weight.shape[1:])
        if ctx.needs_input_grad[6]:
            of_bias = column_sums(g).view(bias_shape)
        return None, of_x, None, of_weight, None, None, of_bias


class _ProductSum(Differentiable):
    """For weights that broadcast in any other way."""

    @staticmethod
    def forward(ctx: Any, relation: Relation, x: Tensor, weight: Tensor) -> Any:
        ctx.relation = relation
        ctx.save_for_backward(x, weight)
        return _reduce(relation, "mul", "sum", x, weight)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (g,), (x, weight), relation = gradients, ctx.saved_tensors, ctx.relation
        of_x = of_weight = None
        if ctx.needs_input_grad[1]:
            of_x = summed_like(_product_sum(relation.reversed(), g, weight, "one"), x.shape)
        if ctx.needs_input_grad[2]:
            of_weight = summed_like(_Map.call(relation, "mul", x, "u", g, "v"), weight.shape)
        return None, of_x, of_weight


class _Extreme(Differentiable):
    """The whole gradient goes to the edge that won: among equals, the one of lowest id."""

    @staticmethod
    def forward(ctx: Any, relation: Relation, reducer: str, x: Tensor, target: str) -> Any:
        operands = _operands(x, target, None, "e")
        out, winners = kernels.reduce_rows(relation, "copy", reducer, *operands, None)
        ctx.form = relation, target
        ctx.save_for_backward(winners)
        return out

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (g,), (winners,), (relation, target) = gradients, ctx.saved_tensors, ctx.form
        if target == "u":
            return None, None, _ToWinners.call(relation, g, winners), None
        # The first row takes the gradients of nodes that have no winner.
        rows = g.new_zeros(relation.num_edges + 1, *g.shape[1:])
        return None, None, rows.scatter_(0, winners.long() + 1, g)[1:], None


class _ToWinners(Differentiable):
    """Sends each value of a destination to the source of the edge that won it."""

    @staticmethod
    def forward(ctx: Any, relation: Relation, g: Tensor, winners: Tensor) -> Any:
        ctx.relation = relation
        ctx.save_for_backward(winners)
        operands = _operands(g, "u", None, "e")
        return kernels.reduce_rows(relation.reversed(), "copy", "sum", *operands, winners)[0]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (g,), (winners,) = gradients, ctx.saved_tensors
        rows = torch.cat([g.new_zeros(1, *g.shape[1:]), gather(ctx.relation, "u", g)])
        return None, rows.gather(0, winners.long() + 1), None
