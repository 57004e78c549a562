"""The edges from one set of nodes to another. A `Relation` builds its CSR and CSC on first use.

Tracers cannot see into a `Relation`, so registered operators take `(src, dst, num_src, num_dst)`,
and `relation_of` finds the relation again.
"""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any, TypeAlias

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling
from torch.utils.weak import WeakIdKeyDictionary

from tanglewood import _core
from tanglewood._sparse.cache import IndexCache
from tanglewood._sparse.tracing import define_input, is_tracing, untraced

Relation: TypeAlias = _core.graph.Relation
GraphError = _core.graph.DGLError  # what the kernels raise, under the name that C++ gives it

if TYPE_CHECKING:
    _LikeRelation = Relation
else:
    _LikeRelation = object  # Dynamo cannot make an instance of a compiled class


class TracedRelation(_LikeRelation):
    """A relation as index tensors and sizes. Operators take it wherever they take a `Relation`."""

    num_src: int
    num_dst: int

    def __init__(self, src: Tensor, dst: Tensor, num_src: int, num_dst: int) -> None:
        self.tensors = src, dst
        self.num_src = num_src
        self.num_dst = num_dst

    @property
    def num_edges(self) -> int:
        return self.tensors[0].shape[0]

    def _untraceable(self, *args: Any, **kwargs: Any) -> Any:
        raise GraphError("this call needs a graph's sparse formats, which cannot be traced")

    adjacency = build_adjacency = has_adjacency = degree_range = degrees = _untraceable
    ids = resized = _untraceable

    def reversed(self) -> TracedRelation:
        return TracedRelation(self.tensors[1], self.tensors[0], self.num_dst, self.num_src)


_relations: IndexCache[Relation] = IndexCache(Relation.has_ids)
_tensors: weakref.WeakKeyDictionary[Relation, tuple[Tensor, Tensor]] = weakref.WeakKeyDictionary()
_owned: Any = WeakIdKeyDictionary()  # the tensors in `_tensors`, to which nothing writes


def relation_of(src: Tensor, dst: Tensor, num_src: int, num_dst: int) -> Relation:
    """The relation with these edges, which is built once while the tensors stay as they are."""
    if (found := _relations.find((src, dst), (num_src, num_dst))) is not None:
        return found
    if (found := _relations.find((dst, src), (num_dst, num_src))) is not None:
        return found.reversed()
    return _relations.add(
        (src, dst), (num_src, num_dst), lambda: Relation(src, dst, num_src, num_dst)
    )


def restored(src: Tensor, dst: Tensor, num_src: int, num_dst: int) -> Relation:
    """`relation_of`; and if the tensors are some relation's own, the result has the same ones."""
    found = relation_of(src, dst, num_src, num_dst)
    if src in _owned and dst in _owned:
        found = _copy(found)
        _tensors[found] = src, dst
    return found


def _copy(relation: Relation) -> Relation:
    """Another object with the same arrays, so that the cache keeps no relation's tensors alive."""
    return relation.reversed().reversed()


def findable_ends(relation: Relation) -> tuple[Tensor, Tensor]:
    """New int32 copies of the ends, from which `relation_of` finds what is built already."""
    ends = relation.ids("src", torch.int32), relation.ids("dst", torch.int32)
    _relations.add(ends, (relation.num_src, relation.num_dst), lambda: _copy(relation))
    return ends


def _tensors_of(relation: Relation) -> tuple[Tensor, Tensor]:
    """`findable_ends`, made once."""
    found = _tensors.get(relation)
    if found is None:
        with untraced():
            ends = findable_ends(relation)
        _owned[ends[0]] = _owned[ends[1]] = True
        found = _tensors.setdefault(relation, ends)
    return found


define_input(Relation, "tensors", _tensors_of)
for _size in ("num_src", "num_dst", "num_edges"):  # Dynamo cannot read a property of nanobind's
    _core.graph.define_getter(Relation, _size, vars(Relation)[_size].fget)


def stored_tensors(relation: Relation) -> tuple[Tensor, Tensor]:
    """The ends of the edges, which tracers take as inputs."""
    tensors: tuple[Tensor, Tensor] = relation.tensors  # type: ignore[attr-defined]
    return tensors


def is_traced(relation: Relation, *operands: Any) -> bool:
    """Whether work on this relation must go through registered operators."""
    return is_tracing(*operands) or type(relation) is not Relation


def index_tensors(relation: Relation) -> tuple[Tensor, Tensor]:
    """The ends of the edges, for a traced operator. They must not be written to."""
    src, dst = stored_tensors(relation)
    if not is_dynamo_compiling() and type(src) is Tensor:
        fake = torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE)
        if fake is not None and not fake.allow_non_fake_inputs:  # it takes them only as constants
            return torch.ops.aten.lift_fresh_copy(src), torch.ops.aten.lift_fresh_copy(dst)
    return src, dst


def reverse(relation: Relation) -> Relation:
    """`relation.reversed()`, in a form that Dynamo can trace."""
    if is_dynamo_compiling():
        src, dst = stored_tensors(relation)
        return TracedRelation(dst, src, relation.num_dst, relation.num_src)
    return relation.reversed()


def from_ends(src: Tensor, dst: Tensor, num_src: int, num_dst: int) -> Relation:
    """A relation for use by operators, in traced code too."""
    return (TracedRelation if is_tracing(src, dst) else Relation)(src, dst, num_src, num_dst)


def ids_at(relation: Relation, end: str, dtype: torch.dtype) -> Tensor:
    """A new tensor of the node at one end of each edge."""
    if is_traced(relation):
        src, dst = index_tensors(relation)
        return (dst if end == "dst" else src).to(dtype, copy=True)
    ids: Tensor = relation.ids(end, dtype)
    return ids


def ends_of(relation: Relation, prototype: Tensor) -> tuple[Tensor, Tensor]:
    return ids_at(relation, "src", prototype.dtype), ids_at(relation, "dst", prototype.dtype)


def distinct_edges(relation: Relation) -> tuple[Relation, Relation]:
    """Coalesce parallel edges, sorted by source and destination; and the inverse mapping.

    The second relation has an edge from each old edge's id to the new one's.
    """
    return _core.graph.distinct_edges(relation)


def edges_at(relation: Relation, end: str, nodes: Tensor) -> tuple[Relation, Tensor]:
    """The edges that have one of `nodes` at this end, in that order, and their ids.

    At that end the result numbers the nodes by their positions in `nodes`.
    """
    return _core.graph.sample_edges(relation, end, nodes)
