"""Products in which each row or edge has the matrix of its type.

Matrices are (types, in, out), or if block-diagonal (types, blocks, in, out).
"""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from tanglewood._sparse.cache import IndexCache
from tanglewood._sparse.library import RELATION, Layout, Needs, Operator
from tanglewood._sparse.ops.operands import (
    DIVISORS,
    TARGETS,
    StandIn,
    autocast,
    checked,
    in_type,
    kernels,
    upcast,
)
from tanglewood._sparse.ops.sddmm import sddmm_copy
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import GraphError, Relation, TracedRelation, relation_of
from tanglewood._sparse.tracing import is_tracing, may_need_gradient

# For each end of a relation, the relation from its nodes to its edges.
_incidences: WeakKeyDictionary[Relation, dict[str, Relation]] = WeakKeyDictionary()


def typed_linear(x: Tensor, weight: Tensor, types: Tensor) -> Tensor:
    """x[i] @ weight[types[i]]"""
    if isinstance(x, StandIn) and not is_dynamo_compiling():
        out: Tensor = torch.overrides.handle_torch_function(typed_linear, (x,), x, weight, types)
        return out
    x, weight = _checked(x, weight, types)
    return in_type(_multiply(None, types, x, weight, None), x.dtype)


def gathered_typed_linear(
    relation: Relation, target: str, x: Tensor, weight: Tensor, types: Tensor
) -> Tensor:
    """For each edge, x[its node at `target`] @ weight[types[edge]]."""
    own = _incidences.setdefault(relation, {})
    if target not in own:
        nodes = relation.ids("src" if target == "u" else "dst", torch.int32)
        edges = torch.arange(len(nodes), dtype=nodes.dtype, device=nodes.device)
        own[target] = Relation(nodes, edges, len(x), len(edges))
    return typed_gather(own[target], x, weight, types)


def typed_gather(incidence: Relation, x: Tensor, weight: Tensor, types: Tensor) -> Tensor:
    """`typed_spmm` where edge i leads to destination i, so that there is nothing to sum."""
    x, weight = _checked(x, weight, types)
    return in_type(_multiply(incidence, types, x, weight, None, is_incidence=True), x.dtype)


def typed_spmm(
    relation: Relation, x: Tensor, weight: Tensor, types: Tensor, norm: Tensor | None = None
) -> Tensor:
    """The sum of norm[edge] · x[source] @ weight[types[edge]] over each node's in-edges."""
    x, weight = _checked(x, weight, types)
    if norm is not None and (may_need_gradient(norm) or norm.numel() != relation.num_edges):
        messages = _multiply(None, types, sddmm_copy(relation, "u", upcast(x)), weight, None)
        scales = norm.unsqueeze(1) if norm.dim() == 1 else norm
        sums = spmm(relation, "copy_rhs", "sum", None, messages * scales, cast=False)
    else:
        sums = _multiply(relation, types, x, weight, norm)
    return in_type(sums, x.dtype)


def _checked(x: Tensor, weight: Tensor, types: Tensor) -> tuple[Tensor, Tensor]:
    if not isinstance(types, Tensor):
        raise GraphError(f"the types must be a tensor, not {type(types).__name__}")
    x, weight = autocast(checked(x)), autocast(checked(weight))
    if x.dim() != 2 or weight.dim() not in (3, 4) or x.dtype != weight.dtype:
        raise GraphError(
            f"cannot multiply {x.dtype} rows of shape {tuple(x.shape)} "
            f"by {weight.dtype} matrices of shape {tuple(weight.shape)}"
        )
    return x, weight


def _multiply(
    relation: Relation | None,
    types: Tensor,
    x: Tensor,
    weight: Tensor,
    norm: Tensor | None,
    is_incidence: bool = False,
) -> Tensor:
    """The result is in at least float32."""
    blocks = weight if weight.dim() == 4 else weight.unsqueeze(1)
    traced = is_tracing(types, x) or isinstance(relation, TracedRelation)
    edges = (_TypedEdges if traced else _SortedEdges)(relation, types, weight.shape[0])
    if is_incidence:
        edges.is_incidence = True
    rows = upcast(x)
    scales = None if norm is None else norm.reshape(-1).to(rows.dtype)
    return _TypedMatmul.call(edges, rows, upcast(blocks), scales, False)


class _TypedEdges:
    """Edges with a type each. Without a relation, edge i leads from row i to row i."""

    is_incidence = False  # edge i leads to destination i, so there is nothing to sum

    def __init__(self, relation: Relation | None, types: Tensor, num_types: int) -> None:
        self.relation = relation
        self.types = types
        self.num_types = num_types


# Sorting by type costs more than a product, and a model passes the same tensor at every step.
_sorted: IndexCache[Any] = IndexCache(kernels.TypedEdges.has_types)


class _SortedEdges(_TypedEdges):
    """The same in order of type, as kernels take them."""

    def __init__(self, relation: Relation | None, types: Tensor, num_types: int) -> None:
        self.relation, self.types, self.num_types = relation, types, num_types
        key = num_types, id(relation)  # the entry goes with the relation, before its id is free
        self.sorted: Any = _sorted.find((types,), key) or _sorted.add(
            (types,), key, lambda: kernels.TypedEdges(relation, types, num_types), relation
        )


def _flatten(edges: _TypedEdges) -> tuple[Any, ...]:
    ends = (None, None, 0, 0) if edges.relation is None else RELATION.flatten(edges.relation)
    return *ends, edges.types, edges.num_types


def _build(src: Any, dst: Any, num_src: int, num_dst: int, *types: Any) -> _SortedEdges:
    return _SortedEdges(None if src is None else relation_of(src, dst, num_src, num_dst), *types)


def _wrap(src: Any, dst: Any, num_src: int, num_dst: int, *types: Any) -> _TypedEdges:
    return _TypedEdges(None if src is None else TracedRelation(src, dst, num_src, num_dst), *types)


_TYPED = Layout(
    ("Tensor? src", "Tensor? dst", *RELATION.schema[2:], "Tensor types", "SymInt num_types"),
    _SortedEdges,
    _flatten,
    _build,
    _wrap,
)


def _check_constant(needs: Needs) -> None:
    if needs[2]:
        raise GraphError("norm needs a gradient, which it did not when this program was traced")


class _TypedMatmul(Operator):
    """With `reverse`, messages go from the destinations to the sources."""

    name, layout = "typed_matmul", _TYPED
    operands = "Tensor x, Tensor matrices, Tensor? norm, bool reverse"

    @staticmethod
    def run(edges: _SortedEdges, x: Tensor, matrices: Tensor, norm: Any, reverse: bool) -> Any:
        messages = (edges.sorted.reversed() if reverse else edges.sorted).product(x, matrices)
        if edges.relation is None or (edges.is_incidence and not reverse):
            return messages
        relation, one = edges.relation.reversed() if reverse else edges.relation, DIVISORS["one"]
        return kernels.spmm_sum(relation, messages, TARGETS["e"], norm, one, one, None)

    @staticmethod
    def fake(edges: _TypedEdges, x: Tensor, matrices: Tensor, norm: Any, reverse: bool) -> Any:
        rows = x.shape[0]
        if edges.relation is not None:
            rows = edges.relation.num_src if reverse else edges.relation.num_dst
        return x.new_empty((rows, matrices.shape[1] * matrices.shape[3]))

    @staticmethod
    def save(ctx: Any, needs: Needs, x: Tensor, matrices: Tensor, norm: Any, reverse: bool) -> Any:
        ctx.form = reverse
        return x, matrices, norm

    @staticmethod
    def backward(ctx: Any, edges: _TypedEdges, needs: Needs, saved: Any, g: Tensor) -> Any:
        _check_constant(needs)
        (x, matrices, norm), reverse, g = saved, ctx.form, g.contiguous()
        grad_x = grad_matrices = None
        if needs[0]:
            grad_x = _TypedMatmul.call(edges, g, matrices.mT, norm, not reverse)
        if needs[1]:
            grad_matrices = _TypedOuterProduct.call(edges, x, g, norm, reverse, matrices.shape[1])
        return grad_x, grad_matrices, None, None


class _TypedOuterProduct(Operator):
    name, layout = "typed_outer_product", _TYPED
    operands = "Tensor x, Tensor y, Tensor? norm, bool reverse, SymInt blocks"

    @staticmethod
    def run(
        edges: _SortedEdges, x: Tensor, y: Tensor, norm: Any, reverse: bool, blocks: int
    ) -> Any:
        return (edges.sorted.reversed() if reverse else edges.sorted).outer_sum(x, y, norm, blocks)

    @staticmethod
    def fake(
        edges: _TypedEdges, x: Tensor, y: Tensor, norm: Any, reverse: bool, blocks: int
    ) -> Any:
        return x.new_empty((edges.num_types, blocks, x.shape[1] // blocks, y.shape[1] // blocks))

    @staticmethod
    def save(ctx: Any, needs: Needs, x: Tensor, y: Tensor, norm: Any, reverse: bool, _: int) -> Any:
        ctx.form = reverse
        return x, y, norm

    @staticmethod
    def backward(ctx: Any, edges: _TypedEdges, needs: Needs, saved: Any, g: Tensor) -> Any:
        _check_constant(needs)
        (x, y, norm), reverse = saved, ctx.form
        grad_x = _TypedMatmul.call(edges, y, g.mT, norm, not reverse) if needs[0] else None
        grad_y = _TypedMatmul.call(edges, x, g, norm, reverse) if needs[1] else None
        return grad_x, grad_y, None, None, None
