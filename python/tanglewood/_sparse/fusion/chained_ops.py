"""SDDMM and SpMM with built-in messages, which start, continue and end chains where that pays."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling

from tanglewood._sparse.fusion import settings
from tanglewood._sparse.fusion.calls import RULES
from tanglewood._sparse.fusion.chain import LEAST_SAVING, Link, is_on_side_stream
from tanglewood._sparse.fusion.lazy import LazyTensor, lock
from tanglewood._sparse.fusion.node import Call, Modes, Node, saved_tensor_hooks
from tanglewood._sparse.fusion.recorder import gather_node, is_plain, is_worth_gathering
from tanglewood._sparse.ops.operands import BINARY_OPS, operand_type
from tanglewood._sparse.ops.sddmm import sddmm, sddmm_copy
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation, is_traced

_BINARIES = {op: getattr(torch, op) for op in BINARY_OPS}
Term = tuple[str, Any]
"""A target and its features."""


def chained_copy(relation: Relation, target: str, x: Tensor) -> Tensor:
    """`sddmm_copy`"""
    made = _chained(relation, "copy", [(target, x)], narrows=False)
    return sddmm_copy(relation, target, x) if made is None else made


def chained_sddmm(
    relation: Relation, op: str, lhs: Any, rhs: Any, lhs_target: str, rhs_target: str
) -> Tensor:
    """`sddmm`"""
    terms = _terms(op, (lhs_target, lhs), (rhs_target, rhs))
    is_own_copy = len(terms) == 1 and terms[0][0] == "e"
    made = None if is_own_copy else _chained(relation, op, terms)
    return sddmm(relation, op, lhs, rhs, lhs_target, rhs_target) if made is None else made


def chained_spmm(relation: Relation, op: str, reducer: str, lhs: Any, rhs: Any) -> Tensor:
    """`spmm`"""
    made = None
    if type(rhs) is LazyTensor and op != "copy_lhs" and reducer in ("sum", "mean", "max", "min"):
        terms = _terms(op, ("u", lhs), ("e", rhs))
        made = _chained(relation, op, terms, op != "copy_rhs", reducer)
    return spmm(relation, op, reducer, lhs, rhs) if made is None else made


def _chained(
    relation: Relation, op: str, terms: list[Term], narrows: bool = True, reducer: str | None = None
) -> Tensor | None:
    """The message or its reduction, or None to leave it to the plain op."""
    # Without gradients nothing is kept for long, so there is little to save.
    if is_dynamo_compiling() or not torch.is_grad_enabled():
        return None
    if not any(type(x) is LazyTensor or _starts_chain(relation, op, t, x) for t, x in terms):
        return None
    with lock:
        if (found := _message(relation, op, terms, narrows)) is None:
            return None
        link, node, inputs = found
        if reducer is None:
            return link.extended(node, inputs)
        dtype = operand_type(node.dtype, link.device)
        return link.finished(node, inputs, lambda lowering, x: lowering.reduced(x, reducer, dtype))


def _terms(op: str, lhs: Term, rhs: Term) -> list[Term]:
    return [lhs] if op == "copy_lhs" else [rhs] if op == "copy_rhs" else [lhs, rhs]


def _message(
    relation: Relation, op: str, terms: list[Term], narrows: bool
) -> tuple[Link, Node, list[LazyTensor]] | None:
    """A link, the message's node and its lazy operands."""
    if (len(terms) == 2 and op not in _BINARIES) or (link := _link_for(relation, terms)) is None:
        return None
    lazies = [x for _, x in terms if isinstance(x, LazyTensor)]
    dtypes = [operand_type(x.dtype, link.device) if narrows else x.dtype for _, x in terms]
    if len({(dtype, x.dim()) for dtype, (_, x) in zip(dtypes, terms)}) > 1:
        return None
    if not dtypes[0].is_floating_point or any(x.dtype != dtypes[0] for x in lazies):
        return None
    most = max(x.numel() // max(len(x), 1) for _, x in terms) * relation.num_edges
    counts = {"u": relation.num_src, "v": relation.num_dst, "e": relation.num_edges}
    for target, x in terms:
        if isinstance(x, LazyTensor):
            if target != "e" or not link.continued_by(x):
                return None
        elif len(x) != counts.get(target) or not 0 < LEAST_SAVING * x.numel() <= most:
            return None

    copies = {id(x): x for _, x in terms if not isinstance(x, LazyTensor)}
    copies = {key: x.to(dtypes[0], copy=True) for key, x in copies.items()}
    nodes = [x.node if id(x) not in copies else _node(relation, t, copies[id(x)]) for t, x in terms]
    if len(nodes) == 1:
        return link, nodes[0], lazies
    name, rule = RULES[_BINARIES[op]]
    try:
        node = rule(name, Call(_BINARIES[op], tuple(nodes), {}), relation.num_edges, link.device)
    except RuntimeError:  # the plain op says why they do not broadcast
        return None
    return None if node is None else (link, node, lazies)


def _node(relation: Relation, target: str, x: Tensor) -> Node:
    return Node.stored(x) if target == "e" else gather_node(relation, target, x)


def _link_for(relation: Relation, terms: list[Term]) -> Link | None:
    if not settings.enabled or saved_tensor_hooks is None or forward_ad._current_level >= 0:
        return None
    if is_traced(relation) or not all(type(x) is LazyTensor or is_plain(x) for _, x in terms):
        return None
    device = terms[0][1].device
    if any(x.dim() == 0 or x.device != device for _, x in terms) or device != relation.device:
        return None
    modes = Modes.now(device.type)
    if modes.is_checkpointed or modes.transformed or is_on_side_stream(device):
        return None
    return Link(relation, device, modes)


def _starts_chain(relation: Relation, op: str, target: str, x: Any) -> bool:
    """A copy of constant features would be kept too, by the layer that takes it."""
    if target == "e" or type(relation) is not Relation or not is_worth_gathering(relation, x):
        return False
    return bool(x.requires_grad) or op == "copy"
