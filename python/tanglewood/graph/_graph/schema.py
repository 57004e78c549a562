"""The node types of a graph and the relations between them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tanglewood._sparse.tracing import memoized
from tanglewood.graph.base import DGLError

Triple = tuple[str, str, str]
EdgeType = str | Triple | None


def in_order(names: Iterable[str]) -> list[str]:
    """A set is sorted, since its own order changes from one process to the next."""
    return sorted(names) if isinstance(names, set | frozenset) else list(names)


class Schema:
    """Immutable, and shared by the graphs that have it: get one from `schema_of`.

    A block lists its source types and then, from `first_dst`, its destination types, so a name may
    occur twice. In other graphs `first_dst` is 0.
    """

    def __init__(
        self, ntypes: tuple[str, ...], links: tuple[tuple[int, str, int], ...], first_dst: int
    ) -> None:
        self.ntypes = ntypes
        self.links = links
        self.first_dst = first_dst
        self.is_block = first_dst > 0
        self.ends = tuple((src, dst) for src, _, dst in links)
        self.triples = tuple((ntypes[src], name, ntypes[dst]) for src, name, dst in links)

        targets = {dst for _, dst in self.ends}
        if first_dst:
            targets = set(range(first_dst, len(ntypes)))
        self.is_unibipartite = all(src not in targets for src, _ in self.ends)
        by_name = sorted((name, i) for i, name in enumerate(ntypes))
        if self.is_unibipartite:
            self.src_ids = {name: i for name, i in by_name if i not in targets}
            self.dst_ids = {name: i for name, i in by_name if i in targets}
        else:
            self.src_ids = self.dst_ids = {name: i for i, name in enumerate(ntypes)}

        self._etype_ids: dict[EdgeType, int | None] = {}
        for i, triple in enumerate(self.triples):
            self._etype_ids[triple] = i
            self._etype_ids[triple[1]] = None if triple[1] in self._etype_ids else i
        self._etype_ids[None] = 0 if len(links) == 1 else None

    def __reduce__(self) -> tuple[Any, ...]:
        return schema_of, (self.ntypes, self.links, self.first_dst)

    def find_edge(self, etype: int) -> tuple[int, int]:
        return self.ends[etype]

    def ntype_id(self, name: str | None) -> int:
        if name is None:
            if len(self.ntypes) == 1:
                return 0
            raise DGLError(f"name one of the node types {list(self.ntypes)}")
        if self.is_unibipartite and isinstance(name, str) and name[:4] in ("SRC/", "DST/"):
            return (self.src_id if name[0] == "S" else self.dst_id)(name[4:])
        if name in self.src_ids:
            return self.src_ids[name]
        if name in self.dst_ids:
            return self.dst_ids[name]
        raise DGLError(f"there is no node type {name!r}, only {list(self.ntypes)}")

    def src_id(self, name: str | None) -> int:
        return _find(self.src_ids, name, "source")

    def dst_id(self, name: str | None) -> int:
        return _find(self.dst_ids, name, "destination")

    def matching(self, key: Any) -> list[int]:
        """The relations that a name picks, or a triple in which `:` stands for any name."""
        pattern = key if isinstance(key, tuple) else (slice(None), key, slice(None))
        if len(pattern) != 3 or any(isinstance(p, slice) and p != slice(None) for p in pattern):
            raise DGLError(f"select relations by a name, or a triple of names and ':', not {key!r}")
        given = [i for i in range(3) if not isinstance(pattern[i], slice)]
        if given in ([1], [0, 1, 2]) and all(isinstance(pattern[i], str) for i in given):
            only = self._etype_ids.get(pattern if len(given) == 3 else pattern[1])
            if only is not None:
                return [only]
        return [
            i
            for i, triple in enumerate(self.triples)
            if all(pattern[k] == triple[k] for k in given)
        ]

    def etype_id(self, etype: EdgeType) -> int:
        if etype not in self._etype_ids:
            raise DGLError(f"there is no edge type {etype!r}, only {list(self.triples)}")
        found = self._etype_ids[etype]
        if found is None:
            problem = "name" if etype is None else f"edge type {etype!r} is ambiguous: name"
            raise DGLError(f"{problem} one of the edge types {list(self.triples)}")
        return found


def _find(ids: dict[str, int], name: str | None, side: str) -> int:
    if name is None:
        if len(ids) == 1:
            return next(iter(ids.values()))
        raise DGLError(f"name one of the {side} node types {list(ids)}")
    if name not in ids:
        raise DGLError(f"there is no {side} node type {name!r}, only {list(ids)}")
    return ids[name]


@memoized
def schema_of(
    ntypes: tuple[str, ...], links: tuple[tuple[int, str, int], ...], first_dst: int
) -> Schema:
    return Schema(ntypes, links, first_dst)


def sorted_schema(ntypes: Iterable[str], triples: Iterable[Triple]) -> Schema:
    names = tuple(sorted(ntypes))
    ids = {name: i for i, name in enumerate(names)}
    return schema_of(names, tuple((ids[u], e, ids[v]) for u, e, v in sorted(triples)), 0)


def block_schema(
    srctypes: Iterable[str], dsttypes: Iterable[str], triples: Iterable[Triple]
) -> Schema:
    sources, targets = tuple(srctypes), tuple(dsttypes)
    links = tuple((sources.index(u), e, len(sources) + targets.index(v)) for u, e, v in triples)
    return schema_of(sources + targets, links, len(sources))


HOMOGENEOUS = schema_of(("_N",), ((0, "_E", 0),), 0)
