"""Turns recorded calls into work on the nodes, products on the edges and fused kernels."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import layer_norm, linear

from tanglewood._sparse.fusion import settings
from tanglewood._sparse.fusion.calls import (
    STORED_TYPES,
    VIEWS,
    concatenation,
    dims_of,
    is_per_edge,
    linear_map,
)
from tanglewood._sparse.fusion.formulas import FORMULAS
from tanglewood._sparse.fusion.node import Call, Node
from tanglewood._sparse.ops import dense
from tanglewood._sparse.ops.degrees import degrees
from tanglewood._sparse.ops.expression import (
    LOADS,
    Expression,
    in_order,
    leaves_of,
    replaced,
    to_text,
)
from tanglewood._sparse.ops.fused import Message, fused_sddmm, fused_spmm, safe_from_edits
from tanglewood._sparse.ops.operands import in_type, kernels, per_row, wide_matmul
from tanglewood._sparse.ops.typed import gathered_typed_linear
from tanglewood._sparse.relation import Relation

_COMPARED_TYPES = {torch.float32}, {torch.float64}


class Operand(NamedTuple):
    tensor: Tensor
    shared: bool
    """The user can reach it, and may overwrite it before the backward pass."""


@dataclass(slots=True)
class Value:
    """An expression for each edge, with the shape and type of its rows."""

    expression: Expression
    shape: tuple[int, ...]
    dtype: torch.dtype
    by_torch: Callable[[], Tensor] | None = None
    """Computes a single step on the edges' own rows, where a fused kernel would gain nothing."""

    @property
    def target(self) -> str | None:
        """What it has a row for, if it is no more than an operand."""
        is_load = self.expression.op in LOADS
        return self.expression.op if is_load and self.tensor.shape[1:] == self.shape else None

    @property
    def tensor(self) -> Tensor:
        tensor: Tensor = self.expression.payload.tensor
        return tensor


def _load(target: str, x: Tensor, shared: bool = False) -> Value:
    return Value(Expression(target, payload=Operand(x, shared)), tuple(x.shape[1:]), x.dtype)


def _is_rounded(value: Value) -> bool:
    """Whether a kernel holds it with no more digits than its type has."""
    is_stored = value.expression.op in LOADS and value.tensor.dtype == value.dtype
    return is_stored or value.dtype in (torch.bool, torch.float64)


def _is_long(expression: Expression) -> bool:
    """Whether the gradient of anything longer might not fit in one kernel."""
    has_many_operands = 2 * len(leaves_of([expression])) >= kernels.max_operands
    return bool(has_many_operands or 4 * len(in_order([expression])) >= kernels.max_instructions)


def _detached(expression: Expression) -> Expression:
    leaves = [leaf for leaf in leaves_of([expression]) if leaf.payload.tensor.requires_grad]
    new = {x: _load(x.op, x.payload.tensor.detach(), x.payload.shared).expression for x in leaves}
    return replaced([expression], new)[0]


def _product(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """In at least float32, for a term that is still to be added to others."""
    out = wide_matmul(x, weight.t())
    return out if bias is None else out.add_(bias)


def _faster_form(relation: Relation, call: Call) -> Tensor | None:
    """The result of a dense layer, if we have a form of our own for this call of it."""
    if call.function is linear:
        x, weight, bias = linear_map("linear", call)
        is_learned = bias is not None and bias.requires_grad and torch.is_grad_enabled()
        return dense.linear(x, weight, bias) if is_learned and x.dim() == 2 else None
    if call.function is not layer_norm or len(call.inputs()) != 3:
        return None
    x, weight, bias = call.inputs()  # torch passes the parameters by keyword, in this order
    is_single = weight.dtype == bias.dtype == torch.float32 and (
        x.dtype == torch.float32
        or (x.is_cuda and torch.is_autocast_enabled("cuda") and x.element_size() == 2)
    )
    if not is_single or x.shape[1:] != weight.shape or x.dim() != 2 or len(weight) > 256:
        return None
    return dense.layer_norm(relation, x, weight, bias, call.kwargs["eps"])


class Lowering:
    """Each node is lowered once, and then lets go of its inputs."""

    def __init__(self, relation: Relation, reads_copies: bool = False) -> None:
        """With `reads_copies`, no user can reach the tensors in the calls."""
        self._relation = relation
        self._reads_copies = reads_copies
        self._fillers: dict[str, tuple[Tensor, Tensor]] = {}
        self.steps: Counter[str] = Counter()  # what was done, for the report

    def on_edges(self, node: Node) -> Tensor:
        """The node's value, which the user is then given."""
        if node.kind in VIEWS and node.call is not None:  # it shares memory as torch decides
            call = node.take_call()
            out: Tensor = call.run([self.on_edges(call.args[0])])
        else:
            out = self._stored(self._lower(node))
        node.lowered = _load("e", out, shared=True)
        return out

    def summary(self) -> list[str]:
        return [f"{what}: {count}" for what, count in sorted(self.steps.items())]

    def update_statistics(self, nodes: list[Node]) -> None:
        """Run those of these calls that have not run, and empty the list."""
        while nodes:
            self._lower(nodes.pop())

    def reduced(self, node: Node, reducer: str, dtype: torch.dtype) -> Tensor:
        """The node's values, reduced at each destination."""
        if node.call is not None and node.kind == "reshape":
            out = self.reduced(node.take_call().args[0], reducer, dtype)
            return out.reshape(len(out), *node.shape)
        if node.call is not None and node.kind == "linear" and reducer in ("sum", "mean"):
            x = linear_map(node.name, node.call)[0]
            if x.kind != "cat" and x.shape[-1] <= 2 * node.shape[-1]:
                return in_type(self._linear_after_sum(node, reducer), dtype)
        self.steps["fused kernels"] += 1
        return fused_spmm(self._relation, self._message(self._lower(node)), dtype, reducer)

    def _linear_after_sum(self, node: Node, reducer: str) -> Tensor:
        x, weight, bias = linear_map(node.name, node.take_call())
        sums = self.reduced(x, reducer, torch.promote_types(node.dtype, torch.float32))
        self.steps["steps moved to the nodes"] += 1
        out = _product(sums, weight, None)
        if bias is None:
            return out
        counts = degrees(self._relation, "dst", torch.int32)
        weights = (counts if reducer == "sum" else counts > 0).to(out.dtype)
        return out.add_(per_row(weights, out) * bias)

    def _lower(self, node: Node) -> Value:
        if node.lowered is None:
            if node.value is not None:
                node.lowered = _load("e", node.value, shared=True)
            else:
                node.lowered = getattr(self, f"_{node.kind}")(node, node.take_call())
        value: Value = node.lowered
        return value

    def _inputs(self, call: Call) -> list[Any]:
        return [self._lower(x) if isinstance(x, Node) else x for x in call.inputs()]

    def _message(self, value: Value) -> Message:
        text, operands = to_text([value.expression])
        message = Message(text, [operand.tensor for operand in operands], value.shape)
        if self._reads_copies:
            return message
        shared = {i for i, operand in enumerate(operands) if operand.shared}
        return safe_from_edits(self._relation, message, shared)

    def _stored(self, value: Value) -> Tensor:
        """A tensor with a row for each edge. Later uses of the value read that."""
        if value.target == "e" and value.tensor.dtype == value.dtype:
            return value.tensor
        if value.by_torch is not None:
            out = value.by_torch()
        else:
            self.steps["fused kernels"] += 1
            out = fused_sddmm(self._relation, self._message(value), value.dtype)
        value.expression, value.by_torch = _load("e", out).expression, None
        return out

    def _node_rows(self, value: Value) -> Tensor:
        """The rows of an operand at one end, for torch to work on.

        A node without edges takes the row of one that has some. Its own could make a NaN, which
        its gradient of 0 would not stop.
        """
        target, (x, shared) = value.expression.op, value.expression.payload
        if shared and torch.is_grad_enabled():
            end = "src" if target == "u" else "dst"
            x = x.clone() if self._relation.degree_range(end)[0] else self._filled(end, x)
            value.expression = _load(target, x).expression
        return in_type(x, value.dtype)

    def _filled(self, end: str, x: Tensor) -> Tensor:
        if end not in self._fillers:
            counts = degrees(self._relation, end, torch.int32)
            self._fillers[end] = counts > 0, counts.float().max(0, keepdim=True).indices
        has_edges, filler = self._fillers[end]
        return torch.where(per_row(has_edges, x), x, x.detach().index_select(0, filler))

    def _by_torch(self, node: Node, call: Call) -> Value:
        """The call itself: on the nodes if it reads one end alone, and otherwise on the edges."""
        inputs = self._inputs(call)
        if end := self._only_end(node, inputs):
            self.steps["steps moved to the nodes"] += 1
            rows = [self._node_rows(x) if isinstance(x, Value) else x for x in inputs]
            return _load(end, call.run(rows))
        return _load("e", self._run_on_edges(call, inputs))

    _rowwise = _cat = _update = _by_torch

    def _run_on_edges(self, call: Call, inputs: Sequence[Any]) -> Tensor:
        self.steps["steps of torch on the edges"] += 1
        call = call.given([self._stored(x) if isinstance(x, Value) else x for x in inputs])
        if call.inputs()[0].device.type in settings.slow_dense_devices:
            faster = _faster_form(self._relation, call)
            if faster is not None:
                return faster
        out: Tensor = call.function(*call.args, **call.kwargs)
        return out

    @staticmethod
    def _only_end(node: Node, inputs: Sequence[Any]) -> str | None:
        targets = {x.target for x in inputs if isinstance(x, Value)}
        tensors = [x for x in inputs if isinstance(x, Tensor)]
        if node.kind == "elementwise":
            reads_edges = any(is_per_edge(x, len(node.shape)) for x in tensors)
        else:  # a batch's statistics are over the edges
            reads_edges = node.kind == "update" or (node.kind == "cat" and bool(tensors))
        return targets.pop() if targets in ({"u"}, {"v"}) and not reads_edges else None

    def _gather(self, node: Node, call: Call) -> Value:
        return _load(node.name, call.args[2], shared=True)

    def _rows(self, node: Node, call: Call) -> Value:
        return _load("e", call.args[0])

    def _typed(self, node: Node, call: Call) -> Value:
        x, weight, types = self._inputs(call)
        if x.target not in ("u", "v"):
            return _load("e", self._run_on_edges(call, [x, weight, types]))
        self.steps["typed products that gather"] += 1
        # Unfused, the backward pass would have read the gathered copy.
        is_at_risk = x.expression.payload.shared and not self._reads_copies
        rows = in_type(x.tensor.clone() if is_at_risk else x.tensor, x.dtype)
        return _load("e", gathered_typed_linear(self._relation, x.target, rows, weight, types))

    def _cast(self, node: Node, call: Call) -> Value:
        value = self._lower(call.args[0])
        widens = torch.promote_types(value.dtype, node.dtype) == node.dtype
        if not (widens and _is_rounded(value)):
            return self._by_torch(node, call)
        return Value(value.expression, node.shape, node.dtype)

    def _elementwise(self, node: Node, call: Call) -> Value:
        inputs = self._inputs(call)
        values = [x for x in inputs if isinstance(x, Value)]
        is_narrow = math.prod(node.shape) < settings.least_width
        is_stored = all(x.target == "e" for x in values)
        # Our GELU is good to float32's precision only. Booleans are made by comparisons alone,
        # and those of 16 bits must be of rounded values.
        lacks_formula = (
            node.name not in FORMULAS
            or (node.name == "gelu" and node.dtype == torch.float64)
            or (node.dtype == torch.bool and {x.dtype for x in inputs} not in _COMPARED_TYPES)
        )
        if lacks_formula or (is_narrow and is_stored) or self._only_end(node, inputs):
            return self._by_torch(node, call)

        terms = []
        for i, x in enumerate(inputs):
            if isinstance(x, Value):
                # What is broadcast would be computed again for each column.
                if x.expression.arguments and (x.shape != node.shape or _is_long(x.expression)):
                    self._stored(x)
                terms.append(x.expression)
                continue
            # torch would keep a factor for the gradient of the other, and forbid edits to it.
            is_kept = node.name == "mul" and call.inputs()[1 - i].requires_grad
            terms.append(self._operand(x, node, shared=not is_kept))
        try:
            expression = Call(FORMULAS[node.name], call.args, call.kwargs).run(terms)
        except TypeError:
            return self._by_torch(node, call)
        value = Value(
            expression if node.requires_grad else _detached(expression), node.shape, node.dtype
        )
        if is_stored:
            value.by_torch = partial(self._run_on_edges, call, inputs)
        return value

    @staticmethod
    def _operand(x: Tensor, node: Node, shared: bool) -> Expression:
        if x.dtype not in STORED_TYPES:
            x, shared = x.to(torch.promote_types(node.dtype, torch.float32)), False
        elif x.dim() == 0 and x.dtype == torch.float64 and node.dtype not in (x.dtype, torch.bool):
            # It promotes nothing.
            x, shared = x.float(), False
        rank = len(node.shape)
        if is_per_edge(x, rank):
            return _load("e", x, shared).expression
        return _load("c", x.reshape(*[1] * (rank + 1 - x.dim()), *x.shape), shared).expression

    def _sum(self, node: Node, call: Call) -> Value:
        value, dims = self._lower(call.args[0]), dims_of(call, 1)
        assert dims is not None
        is_last = dims[0] + len(dims) == len(value.shape) + 1
        if value.target or not is_last or not node.dtype.is_floating_point:
            return self._by_torch(node, call)
        if node.name == "mean":
            scale = 1 / math.prod(value.shape[-len(dims) :])
            value = Value(value.expression * scale, value.shape, value.dtype)
        self.steps["fused kernels"] += 1
        out = fused_sddmm(self._relation, self._message(value), node.dtype, len(dims))
        return _load("e", out.reshape(len(out), *node.shape))

    def _reshape(self, node: Node, call: Call) -> Value:
        return self._rearranged(node, call, lambda x: x.reshape(len(x), *node.shape))

    def _index(self, node: Node, call: Call) -> Value:
        return self._rearranged(node, call, lambda x: x[call.args[1]])

    def _rearranged(self, node: Node, call: Call, arrange: Callable[[Tensor], Tensor]) -> Value:
        """Elementwise work does not mind where a value lies, so its operands are rearranged."""
        value = self._lower(call.args[0])
        for leaf in leaves_of([value.expression]):
            own = leaf.payload.tensor.shape[1:]
            if leaf.op != "c" and own != value.shape and math.prod(own) != 1:
                self._stored(value)
                break
        moved = {}
        for leaf in leaves_of([value.expression]):
            x, shared = leaf.payload
            if x.shape[1:] != value.shape and math.prod(x.shape[1:]) == 1:
                x = x.reshape(len(x), *[1] * len(node.shape))
            else:
                x = arrange(x if x.shape[1:] == value.shape else x.expand(len(x), *value.shape))
            moved[leaf] = _load(leaf.op, x, shared).expression
        return Value(replaced([value.expression], moved)[0], node.shape, node.dtype)

    def _linear(self, node: Node, call: Call) -> Value:
        """The columns that one end gives are multiplied on the nodes.

        A difference of the two ends is no operand of either, so it comes before its product.
        """
        x, weight, bias = linear_map(node.name, call)
        if x.kind != "cat" or x.call is None:
            return self._by_torch(node, call)
        given, dim = concatenation(*x.call.args, **x.call.kwargs)
        if dim not in (-1, len(x.shape)):
            return self._by_torch(node, call)
        parts = [self._lower(p) if isinstance(p, Node) else _load("e", p, True) for p in given]
        groups: dict[str, list[tuple[Value, Tensor]]] = {"u": [], "v": [], "e": []}
        for part, columns in zip(parts, weight.split([p.shape[-1] for p in parts], 1)):
            if part.shape[-1]:
                groups[part.target or "e"].append((part, columns))
        if sum(map(bool, groups.values())) == 1:
            return self._by_torch(node, call)

        terms = []
        for target, group in groups.items():
            if not group:
                continue
            columns = torch.cat([own for _, own in group], 1)
            if target == "e":
                terms.append(self._edge_product([p for p, _ in group], columns, x.dtype, node))
                continue
            self.steps["steps moved to the nodes"] += 1
            rows = [in_type(self._node_rows(part), x.dtype) for part, _ in group]
            product = _product(rows[0] if len(rows) == 1 else torch.cat(rows, -1), columns, bias)
            terms.append(_load(target, product).expression)
            bias = None
        return Value(sum(terms[1:], terms[0]), node.shape, node.dtype)

    def _edge_product(
        self, parts: Sequence[Value], weight: Tensor, dtype: torch.dtype, node: Node
    ) -> Expression:
        rows = [in_type(self._stored(part), dtype) for part in parts]
        shared = parts[0].expression.payload.shared
        if weight.shape[1] == 1:  # such as a distance
            return _load("e", rows[0], shared).expression * self._operand(weight[:, 0], node, False)
        self.steps["steps of torch on the edges"] += 1
        # The concatenation was a copy, which kept the product's gradient safe from edits.
        is_copied = len(rows) > 1 or (shared and weight.requires_grad and node.dtype == dtype)
        return _load("e", linear(torch.cat(rows, -1) if is_copied else rows[0], weight)).expression
