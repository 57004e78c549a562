"""Questions about nodes and edges. A Python int in gives a Python int or bool out."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.ops.degrees import degrees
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
        parallel = (distinct_edges(r)[0].num_edges < r.num_edges for r in self._graph.relations)
        return self._graph.cached("multigraph", lambda: any(parallel))

    def has_nodes(self, vid: Ids, ntype: str | None = None) -> Any:
        """Tell which ids are those of nodes.

        Args:
            vid: An id, or several.
            ntype: The node type. It may be left out if there is only one.

        Returns:
            A bool for an int, or else a boolean tensor of shape (len(vid),).
        """
        ids = moved(id_tensor(vid, "vid"), self.device)
        found = (ids >= 0) & (ids < self._graph.node_counts[self.get_ntype_id(ntype)])
        return read(found[0]) if is_scalar(vid) else found

    def has_edges_between(self, u: Ids, v: Ids, etype: EdgeType = None) -> Any:
        """Tell which pairs of nodes an edge joins.

        Args:
            u: Source ids. A single one is paired with each of `v`.
            v: Destination ids. A single one is paired with each of `u`.
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.

        Returns:
            A bool for two ints, or else a boolean tensor of shape (pairs,).
        """
        found = self._first_edges(u, v, etype, required=False) >= 0
        return read(found[0]) if is_scalar(u) and is_scalar(v) else found

    def edge_ids(self, u: Ids, v: Ids, return_uv: bool = False, etype: EdgeType = None) -> Any:
        """Look up edges by their ends.

        Args:
            u: Source ids. A single one is paired with each of `v`.
            v: Destination ids. A single one is paired with each of `u`.
            return_uv: Whether to find every edge between the pairs, parallel ones included.
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.

        Returns:
            The lowest id of an edge between each pair: an int for two ints, or else a tensor of
            shape (pairs,). With `return_uv`, (sources, destinations, ids) of the edges found.

        Raises:
            DGLError: A pair has no edge, and `return_uv` is false.
        """
        if not return_uv:
            found = self._first_edges(u, v, etype, required=True)
            return read(found[0]) if is_scalar(u) and is_scalar(v) else found
        src, dst = broadcast_pair(self._ids(u, "u"), self._ids(v, "v"))
        ids = _core.graph.edges_between(self._relation(etype), src, dst)
        return *self.find_edges(ids, etype), ids

    def find_edges(self, eid: Ids, etype: EdgeType = None) -> tuple[Tensor, Tensor]:
        """Return the (sources, destinations) of some edges, each of shape (len(eid),).

        Args:
            eid: The ids of the edges.
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.
        """
        if self._asked_from_gpu(eid):
            src, dst = self.find_edges(moved(eid, self.device), etype)
            return moved(src, eid.device), moved(dst, eid.device)
        chosen = _core.graph.select_edges(self._relation(etype), self._ids(eid, "eid"))
        return ends_of(chosen, self._graph.id_prototype)

    def predecessors(self, v: int, etype: EdgeType = None) -> Tensor:
        """Return the source of each edge into a node, with shape (in-degree,).

        Args:
            v: The id of the node.
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.
        """
        return self._edges_at("dst", v, etype)[0]

    def successors(self, v: int, etype: EdgeType = None) -> Tensor:
        """Return the destination of each edge out of a node, with shape (out-degree,).

        Args:
            v: The id of the node.
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.
        """
        return self._edges_at("src", v, etype)[1]

    def in_edges(self, v: Ids, form: str = "uv", etype: EdgeType = None) -> Any:
        """List the edges into each of some nodes in turn.

        Args:
            v: The ids of the destinations.
            form: "uv" for (sources, destinations), "eid" for the edge ids, or "all" for
                (sources, destinations, edge ids).
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.

        Returns:
            What `form` names, each of shape (edges found,).

        Example:
            >>> import tanglewood.graph as dgl
            >>> dgl.graph(([0, 1, 2], [2, 2, 0])).in_edges(2, form="all")
            (tensor([0, 1]), tensor([2, 2]), tensor([0, 1]))
        """
        return _in_form(form, *self._edges_at("dst", v, etype))

    def out_edges(self, u: Ids, form: str = "uv", etype: EdgeType = None) -> Any:
        """List the edges out of each of some nodes in turn.

        Args:
            u: The ids of the sources.
            form: "uv" for (sources, destinations), "eid" for the edge ids, or "all" for
                (sources, destinations, edge ids).
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.

        Returns:
            What `form` names, each of shape (edges found,).
        """
        return _in_form(form, *self._edges_at("src", u, etype))

    def _edges_at(self, end: str, nodes: Ids, etype: EdgeType) -> tuple[Tensor, Tensor, Tensor]:
        wanted = self._ids(nodes, "nodes")
        found, ids = edges_at(self._relation(etype), end, wanted)
        src, dst = ends_of(found, wanted)
        return (wanted[src], dst, ids) if end == "src" else (src, wanted[dst], ids)

    def all_edges(self, form: str = "uv", order: str | None = "eid", etype: EdgeType = None) -> Any:
        """List every edge. `g.edges(...)` does the same.

        Args:
            form: "uv" for (sources, destinations), "eid" for the edge ids, or "all" for
                (sources, destinations, edge ids).
            order: "eid" or None to sort by id, or "srcdst" by source and then destination.
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.

        Returns:
            What `form` names, each of shape (edges,).
        """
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
        """Count the edges into nodes.

        Args:
            v: The ids of the destinations; by default all of them.
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.

        Returns:
            An int for an int, or else a tensor of shape (nodes,) and of the graph's `idtype`.

        Example:
            >>> import tanglewood.graph as dgl
            >>> dgl.graph(([0, 1, 2], [2, 2, 0])).in_degrees()
            tensor([1, 0, 2])
        """
        return self._degrees("dst", v, etype)

    def out_degrees(self, u: Ids = ALL, etype: EdgeType = None) -> Any:
        """Count the edges out of nodes.

        Args:
            u: The ids of the sources; by default all of them.
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.

        Returns:
            An int for an int, or else a tensor of shape (nodes,) and of the graph's `idtype`.
        """
        return self._degrees("src", u, etype)

    def _degrees(self, end: str, nodes: Ids, etype: EdgeType) -> Any:
        if is_all(nodes):
            return degrees(self._relation(etype), end, self.idtype)
        if self._asked_from_gpu(nodes):
            return moved(self._degrees(end, moved(nodes, self.device), etype), nodes.device)
        found = _core.graph.degrees_at(self._relation(etype), end, self._ids(nodes, "nodes"))
        return read(found[0]) if is_scalar(nodes) else found

    def _asked_from_gpu(self, ids: Ids) -> bool:
        """A pinned graph is sampled with ids on a GPU, so it answers for those too."""
        return self._graph.pinned and isinstance(ids, Tensor) and not ids.is_cpu


def _in_form(form: str, src: Tensor, dst: Tensor, ids: Tensor) -> Any:
    forms = {"uv": (src, dst), "eid": ids, "all": (src, dst, ids)}
    if form not in forms:
        raise DGLError(f"form must be one of {list(forms)}, not {form!r}")
    return forms[form]
