"""Questions about nodes and edges. A Python int in gives a Python int or bool out."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.relation import distinct_edges, edges_at, ends_of
from tanglewood._sparse.transfer import moved, read
from tanglewood.graph._graph.ids import Ids, arange_like, broadcast_pair, id_tensor, is_scalar
from tanglewood.graph._graph.methods.base import GraphBase
from tanglewood.graph._graph.schema import EdgeType
from tanglewood.graph.base import ALL, DGLError, is_all


class QueryMixin(GraphBase):
    @property
    def is_multigraph(self) -> bool:
        """Whether some relation has parallel edges."""
        return any(distinct_edges(r)[0].num_edges < r.num_edges for r in self._graph.relations)

    def has_nodes(self, vid: Ids, ntype: str | None = None) -> Any:
        ids = moved(id_tensor(vid, "vid"), self.device)
        found = (ids >= 0) & (ids < self._graph.node_counts[self.get_ntype_id(ntype)])
        return read(found[0]) if is_scalar(vid) else found

    def has_edges_between(self, u: Ids, v: Ids, etype: EdgeType = None) -> Any:
        found = self._first_edges(u, v, etype, required=False) >= 0
        return read(found[0]) if is_scalar(u) and is_scalar(v) else found

    def edge_ids(self, u: Ids, v: Ids, return_uv: bool = False, etype: EdgeType = None) -> Any:
        """The lowest id of an edge between each pair; with `return_uv`, (u, v, id) of all edges."""
        if not return_uv:
            found = self._first_edges(u, v, etype, required=True)
            return read(found[0]) if is_scalar(u) and is_scalar(v) else found
        src, dst = broadcast_pair(self._ids(u, "u"), self._ids(v, "v"))
        ids = _core.graph.edges_between(self._relation(etype), src, dst)
        return *self.find_edges(ids, etype), ids

    def find_edges(self, eid: Ids, etype: EdgeType = None) -> tuple[Tensor, Tensor]:
        """The sources and destinations of the edges with these ids."""
        chosen = _core.graph.select_edges(self._relation(etype), self._ids(eid, "eid"))
        return ends_of(chosen, self._graph.id_prototype)

    def predecessors(self, v: int, etype: EdgeType = None) -> Tensor:
        return self._edges_at("dst", v, etype)[0]

    def successors(self, v: int, etype: EdgeType = None) -> Tensor:
        return self._edges_at("src", v, etype)[1]

    def in_edges(self, v: Ids, form: str = "uv", etype: EdgeType = None) -> Any:
        """The edges into each of `v` in turn, as "uv", "eid" or "all" three."""
        return _in_form(form, *self._edges_at("dst", v, etype))

    def out_edges(self, u: Ids, form: str = "uv", etype: EdgeType = None) -> Any:
        """The edges out of each of `u` in turn, as "uv", "eid" or "all" three."""
        return _in_form(form, *self._edges_at("src", u, etype))

    def _edges_at(self, end: str, nodes: Ids, etype: EdgeType) -> tuple[Tensor, Tensor, Tensor]:
        wanted = self._ids(nodes, "nodes")
        found, ids = edges_at(self._relation(etype), end, wanted)
        src, dst = ends_of(found, wanted)
        return (wanted[src], dst, ids) if end == "src" else (src, wanted[dst], ids)

    def all_edges(self, form: str = "uv", order: str | None = "eid", etype: EdgeType = None) -> Any:
        """Every edge as "uv", "eid" or "all" three, in order of "eid" or of "srcdst"."""
        if order not in (None, "eid", "srcdst"):
            raise DGLError(f"order must be 'eid' or 'srcdst', not {order!r}")
        relation, prototype = self._relation(etype), self._graph.id_prototype
        if order == "srcdst":
            ids = _core.graph.edges_by_ends(relation, prototype.dtype)
            return _in_form(form, *self.find_edges(ids, etype), ids)
        if form == "uv":
            return ends_of(relation, prototype)
        return _in_form(
            form, *ends_of(relation, prototype), arange_like(relation.num_edges, prototype)
        )

    def in_degrees(self, v: Ids = ALL, etype: EdgeType = None) -> Any:
        return self._degrees("dst", v, etype)

    def out_degrees(self, u: Ids = ALL, etype: EdgeType = None) -> Any:
        return self._degrees("src", u, etype)

    def _degrees(self, end: str, nodes: Ids, etype: EdgeType) -> Any:
        if is_all(nodes):
            return self._relation(etype).degrees(end, self.idtype)
        degrees = _core.graph.degrees_at(self._relation(etype), end, self._ids(nodes, "nodes"))
        return read(degrees[0]) if is_scalar(nodes) else degrees


def _in_form(form: str, src: Tensor, dst: Tensor, ids: Tensor) -> Any:
    forms = {"uv": (src, dst), "eid": ids, "all": (src, dst, ids)}
    if form not in forms:
        raise DGLError(f"form must be one of {list(forms)}, not {form!r}")
    return forms[form]
