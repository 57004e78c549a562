"""SDDMM and SpMM whose message is any elementwise expression. Their gradients are such too."""

import math
from collections.abc import Collection, Sequence
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tanglewood._sparse.library import Needs, Operator
from tanglewood._sparse.ops.autograd import (
    SddmmDot,
    SddmmElementwise,
    SpmmMinMax,
    SpmmSum,
    is_weight_per_head,
)
from tanglewood._sparse.ops.degrees import divide_by_degree
from tanglewood._sparse.ops.expression import LOADS, Expression, from_text, in_order, to_text
from tanglewood._sparse.ops.fused_backward import backward_passes, read_backward, with_masks
from tanglewood._sparse.ops.operands import (
    DIVISORS,
    REDUCERS,
    in_type,
    kernels,
    repeat_of,
    sum_to_shape,
    upcast,
)
from tanglewood._sparse.ops.sddmm import sddmm_copy
from tanglewood._sparse.relation import GraphError, Relation

_BINARY_TEXTS = {
    f"{left} {right} {op},0,1 output,2": (op, left, right)
    for op in ("add", "sub", "mul")
    for left, right in ("uv", "vu")
}


class Message(NamedTuple):
    """An expression's text and operands, whose rows have as many dimensions as `shape`."""

    text: str
    operands: Sequence[Tensor]
    shape: tuple[int, ...]


def fused_sddmm(
    relation: Relation, message: Message, dtype: torch.dtype, summed: int = 0
) -> Tensor:
    """The message of each edge, summed over its last `summed` dimensions, which stay as 1."""
    text, operands, shape = message = _fitted(relation, message, dtype)
    if all(x.shape[1:] == shape and x.dtype == dtype for x in operands):
        if text in ("u output,0", "v output,0") and not summed:
            return sddmm_copy(relation, text[0], operands[0])
        if text == "e output,0" and not summed:
            return operands[0]
        if text in ("u v mul,0,1 output,2", "v u mul,0,1 output,2") and summed:
            ends = operands if text[0] == "u" else operands[::-1]
            return SddmmDot.call(relation, *ends, _summed_shape(shape, summed))
        if text in _BINARY_TEXTS and not summed:
            op, left, right = _BINARY_TEXTS[text]
            return SddmmElementwise.call(relation, op, operands[0], left, operands[1], right)
    return FusedSddmm.call(relation, text, shape, dtype, summed, *_broadcast(message))


def fused_spmm(relation: Relation, message: Message, dtype: torch.dtype, reducer: str) -> Tensor:
    """The reduced messages of each destination. Several outputs lie along dimension 1."""
    text, operands, shape = message = _fitted(relation, message, dtype)
    is_min_max, divisor = reducer in ("max", "min"), "degree" if reducer == "mean" else "one"
    x, *others = operands[::-1] if text.startswith("e u ") else operands
    alike = all(other.dtype == x.dtype for other in others)
    if alike and x.shape[1:] == shape and torch.promote_types(x.dtype, dtype) == x.dtype:
        if text in ("u output,0", "e output,0"):
            if is_min_max:
                return in_type(SpmmMinMax.call(relation, reducer, x, text[0]), dtype)
            return in_type(SpmmSum.call(relation, x, text[0], None, "one", divisor, None), dtype)
        is_product = text in ("u e mul,0,1 output,2", "e u mul,0,1 output,2")
        if is_product and not is_min_max and is_weight_per_head(x, others[0]):
            return in_type(SpmmSum.call(relation, x, "u", others[0], "one", divisor, None), dtype)
    exact = torch.float64 if _arithmetic(operands, dtype) == torch.float64 else dtype
    op = _FusedMinMax if is_min_max else FusedSpmm
    return in_type(op.call(relation, text, shape, exact, reducer, *_broadcast(message)), dtype)


def safe_from_edits(relation: Relation, message: Message, shared: Collection[int]) -> Message:
    """The same message, whose backward pass reads none of the `shared` operands.

    Unfused, it would have read intermediate values, so the caller is free to overwrite these.
    """
    text, operands, shape = message
    needs = tuple(x.requires_grad for x in operands)
    if not (torch.is_grad_enabled() and any(needs)):
        return message
    read = read_backward(text, needs).intersection(shared)
    size = (relation.num_edges, *shape)
    large = frozenset(i for i in read if operands[i].shape == size)
    if large and (parts := with_masks(text, needs, large)):
        *comparisons, (text, order) = parts
        known = list(operands)
        for comparison, own in comparisons:
            compared = Message(comparison, [operands[i].detach() for i in own], shape)
            known.append(fused_sddmm(relation, compared, torch.bool))
        operands = [known[i] for i in order]
        needs = tuple(x.requires_grad for x in operands)
        read = {i for i in read_backward(text, needs) if order[i] in shared}
    copies = {i: operands[i].clone(memory_format=torch.contiguous_format) for i in read}
    return Message(text, [copies.get(i, x) for i, x in enumerate(operands)], shape)


def _arithmetic(operands: Sequence[Tensor], *dtypes: torch.dtype) -> torch.dtype:
    is_double = torch.float64 in dtypes or any(x.dtype == torch.float64 for x in operands)
    return torch.float64 if is_double else torch.float32


def _summed_shape(shape: Sequence[int], summed: int) -> tuple[int, ...]:
    return *shape[: len(shape) - summed], *[1] * summed


def _broadcast(message: Message) -> list[Tensor]:
    """The operands, of which those whose broadcast kernels cannot follow are expanded."""
    _, operands, shape = message
    return [x if repeat_of(x.shape[1:], shape) else x.expand(x.shape[0], *shape) for x in operands]


@lru_cache(maxsize=1024)
def _fits(text: str) -> bool:
    words = text.split()
    return bool(
        len(words) <= kernels.max_instructions
        and sum(word in LOADS for word in words) <= kernels.max_operands
        and text.count("number") <= kernels.max_numbers
    )


def _fitted(relation: Relation, message: Message, dtype: torch.dtype) -> Message:
    """The message. While it is too long for one kernel, a part becomes an operand of the edges."""
    if _fits(message.text):
        return message
    outputs, leaves = from_text(message.text)
    operands = {leaf: message.operands[leaf.payload] for leaf in leaves}
    wide = _arithmetic(message.operands, dtype)

    def message_of(parts: Sequence[Expression]) -> Message:
        text, own = to_text(parts)
        return Message(text, [operands[leaf] for leaf in own], message.shape)

    def store(part: Expression) -> None:
        if part.arguments:
            operands[part] = fused_sddmm(relation, message_of([part]), wide)
            part.op, part.arguments, part.payload = "e", (), part

    for leaf in leaves:
        leaf.payload = leaf
    for part in in_order(outputs):
        if not _fits(to_text([part])[0]):
            for argument in part.arguments:
                store(argument)
    if not _fits(to_text(outputs)[0]):
        for output in outputs:
            store(output)
    return message_of(outputs)


@lru_cache(maxsize=1024)
def _compiled(text: str) -> Any:
    expression = kernels.Expression()
    for op, *fields in (word.split(",") for word in text.split()):
        if op in LOADS:
            expression.load(kernels.Rows[op])
        elif op == "number":
            expression.number(float(fields[0]))
        elif op == "output":
            expression.output(int(fields[0]))
        else:
            expression.apply(kernels.Opcode[op], *map(int, (fields + fields[-1:] * 2)[:3]))
    return expression


def _kernel_arguments(
    text: str, shape: Sequence[int], operands: Sequence[Tensor]
) -> tuple[Any, Any, list[int], int]:
    shape = tuple(shape)
    for x in operands:
        own = x.shape[1:]
        if len(own) != len(shape) or any(a not in (1, b) for a, b in zip(own, shape)):
            raise GraphError(f"rows of shape {tuple(own)} do not broadcast to {shape}")
    repeats = [repeat_of(x.shape[1:], shape) for x in operands]
    return _compiled(text), operands, repeats, math.prod(shape)


def _save(ctx: Any, needs: Needs, text: str, shape: Any, operands: Sequence[Tensor]) -> Any:
    read = read_backward(text, tuple(needs[4:]))
    ctx.form = text, tuple(shape), [(x.shape, x.dtype) for x in operands]
    return [x if i in read else None for i, x in enumerate(operands)]


def _backward(
    ctx: Any, relation: Relation, needs: Needs, known: list[Any], target: str, selects: bool
) -> Any:
    """`known` has the saved operands, and then what `backward_passes` adds to them."""
    text, shape, layouts = ctx.form
    found: list[Tensor | None] = [None] * len(layouts)
    types = {dtype for (_, dtype), needed in zip(layouts, needs[4:]) if needed}
    widest = reduce(torch.promote_types, types, torch.bool)
    whole = frozenset(
        i for i, (size, own) in enumerate(layouts) if (size[1:], own) == (shape, widest)
    )
    for each in backward_passes(text, tuple(needs[4:]), target, selects, whole):
        message = Message(each.text, [known[i] for i in each.operands], shape)
        sizes, dtypes = zip(*[layouts[i] for own in each.receivers for i in own])
        summed = 0
        while each.target == "e" and summed < len(shape) and sizes[0][-1 - summed] == 1:
            summed += 1
        # What torch is still to sum must not be rounded to 16 bits first.
        made = _summed_shape(shape, summed)
        is_final = all(size[0] != 1 and size[1:] == made for size in sizes)
        dtype = dtypes[0] if is_final and len(set(dtypes)) == 1 else _arithmetic((), *dtypes)
        if each.target == "e":
            parts: Sequence[Tensor] = [fused_sddmm(relation, message, dtype, summed)]
            known += parts
        else:
            oriented = relation.reversed() if each.target == "u" else relation
            sums = fused_spmm(oriented, message, dtype, "sum")
            parts = [sums] if len(each.receivers) == 1 else sums.unbind(1)
        for part, own in zip(parts, each.receivers):
            for i in own:
                found[i] = sum_to_shape(part, layouts[i][0])
    return None, None, None, None, *found


_OPERANDS = ", ".join(f"Tensor? x{i}=None" for i in range(1, kernels.max_operands))
_SCHEMA = "str expression, SymInt[] shape, ScalarType dtype, {}, Tensor x0, " + _OPERANDS


class FusedSddmm(Operator):
    name, operands = "fused_sddmm", _SCHEMA.format("int summed")

    @staticmethod
    def run(relation: Relation, text: str, shape: Any, dtype: Any, summed: int, *x: Tensor) -> Any:
        arguments = _kernel_arguments(text, shape, x)
        return kernels.fused_sddmm(relation, *arguments, _summed_shape(shape, summed), dtype)

    @staticmethod
    def fake(relation: Relation, text: str, shape: Any, dtype: Any, summed: int, *x: Tensor) -> Any:
        return x[0].new_empty((relation.num_edges, *_summed_shape(shape, summed)), dtype=dtype)

    @staticmethod
    def save(ctx: Any, needs: Needs, text: str, shape: Any, *rest: Any) -> Any:
        return _save(ctx, needs, text, shape, rest[2:])

    @staticmethod
    def backward(ctx: Any, relation: Relation, needs: Needs, saved: Any, g: Tensor) -> Any:
        # Each pass would copy a strided gradient for itself.
        return _backward(ctx, relation, needs, [*saved, g.contiguous()], "e", False)


def _reduced_shape(text: str, shape: Sequence[int]) -> tuple[int, ...]:
    outputs = text.count("output")
    return (*shape,) if outputs == 1 else (outputs, *shape)


def _reduce(relation: Relation, text: str, shape: Any, dtype: Any, how: str, *x: Tensor) -> Any:
    reducer, divisor = ("sum", "degree") if how == "mean" else (how, "one")
    result = _reduced_shape(text, shape), dtype, REDUCERS[reducer], DIVISORS[divisor]
    return kernels.fused_spmm(relation, *_kernel_arguments(text, shape, x), *result)


class FusedSpmm(Operator):
    """For the reducers "sum" and "mean"."""

    name, operands = "fused_spmm", _SCHEMA.format("str reducer")

    @staticmethod
    def run(relation: Relation, *arguments: Any) -> Any:
        return _reduce(relation, *arguments)[0]

    @staticmethod
    def fake(relation: Relation, text: str, shape: Any, dtype: Any, how: str, *x: Tensor) -> Any:
        return x[0].new_empty((relation.num_dst, *_reduced_shape(text, shape)), dtype=dtype)

    @staticmethod
    def save(ctx: Any, needs: Needs, text: str, shape: Any, _: Any, how: str, *x: Tensor) -> Any:
        ctx.reducer = how
        return _save(ctx, needs, text, shape, x)

    @staticmethod
    def backward(ctx: Any, relation: Relation, needs: Needs, saved: Any, g: Tensor) -> Any:
        if ctx.reducer == "mean":
            g = divide_by_degree(relation, "dst", "degree", upcast(g))
        seeds = [g] if ctx.form[0].count("output") == 1 else g.unbind(1)
        return _backward(ctx, relation, needs, [*saved, *map(Tensor.contiguous, seeds)], "v", False)


class _FusedMinMax(Operator):
    """The whole gradient goes to the argmax or argmin edge: among ties, that of lowest id."""

    name, operands, extras = "fused_min_max", _SCHEMA.format("str reducer"), 1

    run = staticmethod(_reduce)

    @staticmethod
    def fake(relation: Relation, *arguments: Any) -> Any:
        out = FusedSpmm.fake(relation, *arguments)
        return out, out.new_empty(out.shape, dtype=torch.int32)

    @staticmethod
    def save(ctx: Any, needs: Needs, text: str, shape: Any, *rest: Any) -> Any:
        return *_save(ctx, needs, text, shape, rest[2:-1]), rest[-1]

    @staticmethod
    def backward(ctx: Any, relation: Relation, needs: Needs, saved: Any, g: Tensor) -> Any:
        return _backward(ctx, relation, needs, [*saved[:-1], g.contiguous(), saved[-1]], "v", True)
