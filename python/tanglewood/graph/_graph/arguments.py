"""Checks of the arguments that functions of a whole graph have in common."""

from __future__ import annotations

import operator
from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.relation import Relation
from tanglewood._sparse.transfer import moved
from tanglewood.graph._errors import GraphAssertionError, GraphKeyError, GraphValueError
from tanglewood.graph._graph.ids import check_range, host_array, positions_of, where_true
from tanglewood.graph.heterograph import DGLGraph


def square_relation(g: DGLGraph, job: str) -> Relation:
    """The edges of a homogeneous graph."""
    if not g.is_homogeneous:
        found = "a block" if g.is_block else f"the types {g.ntypes} and {g.etypes}"
        raise GraphAssertionError(f"{job} needs one type of node and of edge, but got {found}")
    return g._relation()


def whole_number(value: Any, name: str, least: int) -> int:
    if not hasattr(value, "__index__") or value < least:
        raise GraphValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return operator.index(value)


def one_each(values: Any, count: int, name: str, device: torch.device) -> Tensor:
    """`count` numbers on a device, from a tensor, an array or a list. A column will do."""
    tensor = values if isinstance(values, Tensor) else torch.from_numpy(host_array(values).copy())
    if tensor.shape not in ((count,), (count, 1)):
        raise GraphAssertionError(f"{name} needs shape ({count},), not {tuple(tensor.shape)}")
    return moved(tensor.reshape(count), device)


def integers(values: Any, count: int, name: str, device: torch.device) -> Tensor:
    """The same, as int64."""
    tensor = one_each(values, count, name, device)
    if count and tensor.is_floating_point():
        raise GraphValueError(f"{name} must hold integers, not {tensor.dtype}")
    return tensor.long()


def permutation(values: Any, count: int, name: str, prototype: Tensor) -> tuple[Tensor, Tensor]:
    """A copy of a permutation, and its inverse, with the type and device of `prototype`."""
    order = integers(values, count, name, prototype.device)
    check_range(order, count, name)
    order = order.to(prototype.dtype, copy=True)
    inverse = positions_of(order, count)
    if len(where_true(inverse < 0, prototype)):
        raise GraphValueError(f"{name} must hold each of the ids below {count} once")
    return order, inverse


def edge_weights(g: DGLGraph, name: str) -> Tensor:
    """A feature of the only relation, with shape (edges,). Integers become float32."""
    frame = g._edge_frames[g.get_etype_id(None)]
    if name not in frame:
        raise GraphKeyError(f"there is no edge feature {name!r}, only {list(frame)}")
    weights = one_each(frame[name], frame.num_rows, f"the edge feature {name!r}", g.device)
    return weights if weights.is_floating_point() else weights.float()
