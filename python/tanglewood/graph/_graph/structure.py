"""The nodes and edges of a graph, without features."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from tanglewood._sparse.ops.degrees import degree_power
from tanglewood._sparse.relation import Relation, ends_of
from tanglewood._sparse.tracing import is_tracing, untraced
from tanglewood.graph._graph.batch_sizes import define_segments_input
from tanglewood.graph._graph.ids import MAX_IDS, Device, arange_like, check_idtype
from tanglewood.graph._graph.schema import Schema, schema_of
from tanglewood.graph.base import DGLError

T = TypeVar("T")

FORMATS = ("coo", "csr", "csc")


def id_prototype(idtype: torch.dtype, device: Device) -> Tensor:
    """The one empty tensor that stands for an id type on a device."""
    check_idtype(idtype)
    place = torch.device(device)
    if place.index is None and place.type != "cpu":
        place = torch.empty(0, device=place).device
    return _id_prototype(idtype, torch.device("cpu") if place.type == "cpu" else place)


@functools.cache
def _id_prototype(idtype: torch.dtype, device: torch.device) -> Tensor:
    define_segments_input(device)
    with untraced():
        return torch.empty(0, dtype=idtype, device=device)


def node_count(count: Any) -> int:
    """`count` as the number of nodes of one type, if it can be that."""
    if int(count) != count or not 0 <= count <= MAX_IDS:
        raise DGLError(f"a node type can have 0 to {MAX_IDS} nodes, not {count}")
    return int(count)


class Structure:
    """A relation for each edge type. Graphs share it, so its nodes and edges never change.

    Any operation may build any sparse format that it needs. `allowed` and `created` only keep what
    the user asked of `formats`, to report it back.
    """

    __slots__ = (
        "_cache",
        "allowed",
        "created",
        "id_prototype",
        "node_counts",
        "pinned",
        "relations",
        "schema",
    )

    def __init__(
        self,
        schema: Schema,
        node_counts: Iterable[int],
        relations: Iterable[Relation],
        prototype: Tensor,
        allowed: tuple[str, ...] = FORMATS,
        created: tuple[str, ...] = ("coo",),
    ) -> None:
        self.schema = schema
        self.node_counts = tuple(node_counts)
        self.relations = tuple(relations)
        self.id_prototype = prototype
        self.allowed = allowed
        self.created = created
        self.pinned = False
        self._cache: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        fields = (self.schema, self.node_counts, self.relations, self.id_prototype)
        return _unpickle, (*fields, self.allowed, self.created)

    def replace(
        self,
        schema: Schema | None = None,
        node_counts: Iterable[int] | None = None,
        relations: Iterable[Relation] | None = None,
        prototype: Tensor | None = None,
    ) -> Structure:
        return Structure(
            schema or self.schema,
            self.node_counts if node_counts is None else node_counts,
            self.relations if relations is None else relations,
            self.id_prototype if prototype is None else prototype,
            self.allowed,
            self.created,
        )

    def with_relation(self, etype: int, relation: Relation) -> Structure:
        return self.replace(relations=replaced(self.relations, etype, relation))

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        """`make()`, once for this structure. What a trace makes is not kept."""
        if is_tracing(self.id_prototype):
            return make()
        if key not in self._cache:
            with torch.inference_mode(False):  # or training could not use what inference made
                self._cache[key] = make()
        value: T = self._cache[key]
        return value

    def degree_power(self, end: str, power: float, dtype: torch.dtype) -> Tensor:
        """A power of each node's degree, taken as at least 1, at one end of the only relation."""
        relation = self.relations[self.schema.etype_id(None)]
        return self.cached((end, power, dtype), lambda: degree_power(relation, end, power, dtype))

    def only(self, etype: int) -> Structure:
        """One relation, and the node types at its ends."""

        def make() -> Structure:
            src, name, dst = self.schema.links[etype]
            types = (src,) if src == dst else (src, dst)
            names = tuple(self.schema.ntypes[i] for i in types)
            schema = schema_of(names, ((0, name, len(types) - 1),), int(self.schema.is_block))
            counts = [self.node_counts[i] for i in types]
            return self.replace(schema, counts, [self.relations[etype]])

        return self.cached(("only", etype), make)

    def ends(self, etype: int) -> tuple[Tensor, Tensor]:
        return ends_of(self.relations[etype], self.id_prototype)

    # The rest has the names of DGL's graph index, which programs reach as `g._graph`.

    def num_nodes(self, ntype: int) -> int:
        return self.node_counts[ntype]

    def num_edges(self, etype: int) -> int:
        count: int = self.relations[etype].num_edges
        return count

    def edges(self, etype: int) -> tuple[Tensor, Tensor, Tensor]:
        return (*self.ends(etype), arange_like(self.num_edges(etype), self.id_prototype))

    @property
    def metagraph(self) -> Schema:
        return self.schema

    def is_metagraph_unibipartite(self) -> bool:
        return self.schema.is_unibipartite

    def reverse(self) -> Structure:
        def transposed(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(
                f for f, flipped in zip(FORMATS, ("coo", "csc", "csr")) if flipped in names
            )

        links = tuple((dst, name, src) for src, name, dst in self.schema.links)
        return Structure(
            schema_of(self.schema.ntypes, links, 0),
            self.node_counts,
            [relation.reversed() for relation in self.relations],
            self.id_prototype,
            transposed(self.allowed),
            transposed(self.created),
        )

    def formats(self, formats: str | Sequence[str] | None = None) -> Any:
        if formats is None:
            waiting = [name for name in self.allowed if name not in self.created]
            return {"created": list(self.created), "not created": waiting}
        names = {formats} if isinstance(formats, str) else set(formats)
        if not names or not names <= set(FORMATS):
            raise DGLError(f"formats must be among {list(FORMATS)}, not {formats!r}")
        other = self.replace()
        other.allowed = tuple(name for name in FORMATS if name in names)
        kept = tuple(name for name in self.created if name in names)
        other.created = kept or other.allowed[:1]
        other.pinned = self.pinned and bool(kept)
        return other

    def create_formats_(self) -> None:
        for name, end in (("csr", "src"), ("csc", "dst")):
            if name in self.allowed:
                for relation in self.relations:
                    relation.build_adjacency(end)
        self.created = self.allowed
        for value in self._cache.values():
            if isinstance(value, Structure):
                value.created = self.allowed

    def pin_memory(self) -> Structure:
        if self.id_prototype.device.type != "cpu":
            raise DGLError(
                f"only a graph on the CPU can be pinned, not one on {self.id_prototype.device}"
            )
        other = self.replace()
        other.pinned = True
        return other


def _unpickle(
    schema: Schema,
    counts: Sequence[int],
    relations: Sequence[Relation],
    prototype: Tensor,
    *rest: Any,
) -> Structure:
    return Structure(
        schema, counts, relations, id_prototype(prototype.dtype, prototype.device), *rest
    )


def replaced(items: Sequence[T], place: int, item: T) -> list[T]:
    return [*items[:place], item, *items[place + 1 :]]
