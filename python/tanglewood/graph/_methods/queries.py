"""Questions about nodes and edges. A Python int in gives a Python int or bool out."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood.graph._ids import (
    Ids,
    broadcast_pair,
    count_up,
    id_tensor,
    ids_like,
    is_scalar,
    where_true,
)
from tanglewood.graph._methods.types import Types
from tanglewood.graph._schema import EdgeType
from tanglewood.graph._structure import FORMATS, distinct_edges, edges_at, ends_of
from tanglewood.graph._transfer import moved, read
from tanglewood.graph.base import ALL, DGLError, is_all


class Queries(Types):
    def _ids(self, ids: Ids, name: str) -> Tensor:
        """Ids for a kernel, which checks their range itself."""
        return ids_like(self._graph.model, ids, name)

    def _node_ids(self, nodes: Ids, ntype: int) -> Tensor:
        return ids_like(self._graph.model, nodes, "nodes", self._graph.node_counts[ntype])

    def _edge_ids(self, edges: Ids, etype: int) -> Tensor:
        """From ids, or from a tuple of sources and destinations."""
        if isinstance(edges, tuple) and len(edges) == 2:
            triple = self._graph.schema.triples[etype]
            return self._first_edges(*edges, triple, required=True)
        return ids_like(self._graph.model, edges, "edges", self._graph.num_edges(etype))

    def _first_edges(self, u: Ids, v: Ids, etype: EdgeType, required: bool) -> Tensor:
        src, dst = broadcast_pair(self._ids(u, "u"), self._ids(v, "v"))
        found: Tensor = _core.graph.first_edges(self._relation(etype), src, dst)
        if required and len(absent := where_true(found < 0, found)):
            at = read(absent[0])
            raise DGLError(f"there is no edge from node {read(src[at])} to node {read(dst[at])}")
        return found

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
        return ends_of(chosen, self._graph.model)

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
        relation, model = self._relation(etype), self._graph.model
        if order == "srcdst":
            ids = _core.graph.edges_by_ends(relation, model.dtype)
            return _in_form(form, *self.find_edges(ids, etype), ids)
        if form == "uv":
            return ends_of(relation, model)
        return _in_form(form, *ends_of(relation, model), count_up(relation.num_edges, model))

    def in_degrees(self, v: Ids = ALL, etype: EdgeType = None) -> Any:
        return self._degrees("dst", v, etype)

    def out_degrees(self, u: Ids = ALL, etype: EdgeType = None) -> Any:
        return self._degrees("src", u, etype)

    def _degrees(self, end: str, nodes: Ids, etype: EdgeType) -> Any:
        if is_all(nodes):
            return self._relation(etype).degrees(end, self.idtype)
        degrees = _core.graph.degrees_at(self._relation(etype), end, self._ids(nodes, "nodes"))
        return read(degrees[0]) if is_scalar(nodes) else degrees

    def adj_tensors(self, fmt: str, etype: EdgeType = None) -> Any:
        """(sources, destinations) for "coo"; (offsets, neighbours, edge ids) for "csr" or "csc".

        A graph that was made from that format without edge ids gives none back.
        """
        if fmt == "coo":
            return self.all_edges(etype=etype)
        if fmt not in ("csr", "csc"):
            raise DGLError(f"fmt must be 'coo', 'csr' or 'csc', not {fmt!r}")
        end, structure = "src" if fmt == "csr" else "dst", self._graph
        offsets, others, ids = self._relation(etype).adjacency(end, self.idtype)
        as_given = (structure.created, structure.allowed) == ((fmt,), FORMATS)
        in_order = as_given and not read((ids != count_up(len(ids), ids)).any())
        return offsets, others, ids[:0] if in_order else ids

    def adj_external(
        self,
        transpose: bool = False,
        ctx: Any = "cpu",
        scipy_fmt: str | None = None,
        etype: EdgeType = None,
    ) -> Any:
        """The adjacency matrix, a row for each source: torch's sparse kind, or else SciPy's."""
        relation = self._relation(etype).reversed() if transpose else self._relation(etype)
        ends = torch.stack(ends_of(relation, self._graph.model))
        shape = (relation.num_src, relation.num_dst)
        if scipy_fmt is None:
            return _sparse(ends, torch.ones(relation.num_edges, device=ctx), shape)
        import scipy.sparse

        ones = torch.ones(relation.num_edges, dtype=torch.int64, device="cpu").numpy()
        on_host = moved(ends, torch.device("cpu")).numpy()
        return scipy.sparse.coo_matrix((ones, tuple(on_host)), shape).asformat(scipy_fmt)

    def inc(self, typestr: str, ctx: Any = "cpu", etype: EdgeType = None) -> Tensor:
        """The incidence matrix, nodes by edges: "in", "out", or "both", which is in minus out."""
        relation = self._relation(etype)
        src, dst, ids = self._graph.edges(self.get_etype_id(etype))
        if typestr == "both":
            if relation.num_src != relation.num_dst:
                raise DGLError("'both' needs as many sources as destinations")
            proper = where_true(src != dst, ids)
            nodes, ids = torch.cat([src[proper], dst[proper]]), ids[proper].repeat(2)
        elif typestr in ("in", "out"):
            nodes = dst if typestr == "in" else src
        else:
            raise DGLError(f"typestr must be 'in', 'out' or 'both', not {typestr!r}")
        values = torch.ones(len(ids), device=ctx)
        if typestr == "both":
            values[: len(ids) // 2] = -1
        rows = relation.num_dst if typestr == "in" else relation.num_src
        return _sparse(torch.stack([nodes, ids]), values, (rows, relation.num_edges))

    incidence_matrix = inc


def _in_form(form: str, src: Tensor, dst: Tensor, ids: Tensor) -> Any:
    forms = {"uv": (src, dst), "eid": ids, "all": (src, dst, ids)}
    if form not in forms:
        raise DGLError(f"form must be one of {list(forms)}, not {form!r}")
    return forms[form]


def _sparse(indices: Tensor, values: Tensor, shape: tuple[int, int]) -> Tensor:
    indices = moved(indices, values.device).long()
    return torch.sparse_coo_tensor(indices, values, shape, check_invariants=False)
