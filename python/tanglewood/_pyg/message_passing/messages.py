"""The messages that most layers send. They need no recording, so compiled code takes them too."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import dropout

from tanglewood._pyg.message_passing import costs
from tanglewood._pyg.message_passing.arguments import AtEnd
from tanglewood._pyg.message_passing.checks import is_feature
from tanglewood._pyg.message_passing.reductions import reduced, rows_at
from tanglewood._sparse.ops.autograd import SddmmDot, spmm_weighted
from tanglewood._sparse.ops.operands import in_type, per_row
from tanglewood._sparse.ops.softmax import softmax
from tanglewood._sparse.relation import Relation

_forms: dict[Any, str] = {}


class Plan(NamedTuple):
    work_per_edge: float
    run: Callable[[Relation], Tensor]


def learn(function: Any, form: str) -> None:
    """Know this `message` of PyG's, and any function that differs from it in names alone."""
    _forms[_fingerprint(function)] = form


def _fingerprint(function: Any) -> Any:
    code = getattr(function, "__code__", None)
    if code is None or code.co_freevars or any(n in function.__globals__ for n in code.co_names):
        return function  # the same code could mean something else
    return code.co_code, code.co_consts, code.co_names, code.co_argcount


def _form_of(kind: Any) -> str | None:
    return _forms.get(_fingerprint(kind.message))


_form_of._dynamo_marked_constant = True  # type: ignore[attr-defined]


def plan_for(layer: Any, given: dict[str, Any], reducer: str, index: Tensor) -> Plan | None:
    """How to send and reduce the layer's message with these arguments, if we know it."""
    form = None if "message" in layer.__dict__ else _form_of(type(layer))
    if form is None:
        return None
    if form == "transformer":
        return _transformer(layer, given, reducer, index)
    if len(given) != (1 if form == "copy" else 2):
        return None
    sent, *others = given.values()
    if not isinstance(sent, AtEnd) or sent.target != "u" or not is_feature(sent.rows, index):
        return None
    dim = layer.node_dim % sent.rows.dim()
    x = sent.rows.movedim(dim, 0) if dim else sent.rows
    width = math.prod(x.shape[1:])
    if form == "copy" or (form == "optional weight" and others[0] is None):
        if reducer in ("max", "min") and torch.compiler.is_dynamo_compiling():
            return None
        return Plan(costs.COPY * width, partial(_copy, reducer, x, dim))
    weight = others[0]
    if reducer not in ("sum", "mean") or not is_feature(weight, index):
        return None
    if form == "weight per head" and dim == 0 and weight.shape == (len(index), *x.shape[1:-1]):
        weight = weight.unsqueeze(-1)
    elif form != "weight per head" and dim == x.dim() - 2 and weight.numel() == len(index):
        weight = per_row(weight, x)
    else:
        return None
    if weight.dim() != x.dim():
        return None
    return Plan(costs.PRODUCT * width, partial(_weighted, reducer, x, weight, dim))


def _copy(reducer: str, x: Tensor, dim: int, relation: Relation) -> Tensor:
    return rows_at(reduced(relation, reducer, x, "u"), dim)


def _weighted(reducer: str, x: Tensor, weight: Tensor, dim: int, relation: Relation) -> Tensor:
    dtype = torch.promote_types(x.dtype, weight.dtype)
    # PyG keeps gathered copies for the weights' gradient, so the caller may overwrite `x`.
    x = x.to(dtype, copy=weight.requires_grad and torch.is_grad_enabled())
    divisor = "degree" if reducer == "mean" else "one"
    return rows_at(spmm_weighted(relation, x, in_type(weight, dtype), "one", divisor), dim)


def _transformer(layer: Any, given: dict[str, Any], reducer: str, index: Tensor) -> Plan | None:
    ends = given["query_i"], given["key_j"], given["value_j"]
    if reducer != "sum" or given["edge_attr"] is not None or layer.lin_edge is not None:
        return None
    if layer.node_dim != 0 or torch.is_autocast_enabled(index.device.type):
        return None
    shape = layer.heads, layer.out_channels
    for end in ends:
        if end is None or not is_feature(end.rows, index) or end.rows.shape[1:] != shape:
            return None
    query, key, value = (end.rows for end in ends)
    if not query.dtype == key.dtype == value.dtype:
        return None
    work = costs.costs_for(index).of_attention(*shape)
    return Plan(work, partial(_attend, layer, query, key, value))


def _attend(layer: Any, query: Tensor, key: Tensor, value: Tensor, relation: Relation) -> Tensor:
    products = SddmmDot.call(relation, key, query, (layer.heads, 1)).squeeze(-1)
    layer._alpha = weights = softmax(relation, products / math.sqrt(layer.out_channels))
    kept = dropout(weights, layer.dropout, layer.training)
    return spmm_weighted(relation, value, kept.unsqueeze(-1), "one", "one")
