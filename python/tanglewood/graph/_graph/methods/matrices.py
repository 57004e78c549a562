"""A relation as a sparse matrix."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.relation import ends_of
from tanglewood._sparse.transfer import moved, read
from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph._graph.ids import arange_like, where_true
from tanglewood.graph._graph.methods.base import GraphBase
from tanglewood.graph._graph.schema import EdgeType
from tanglewood.graph._graph.structure import FORMATS
from tanglewood.graph.base import DGLError
from tanglewood.graph.sparse._pattern import Pattern
from tanglewood.graph.sparse.sparse_matrix import SparseMatrix


class MatrixMixin(GraphBase):
    def adj(self, etype: EdgeType = None, eweight_name: str | None = None) -> SparseMatrix:
        """Make the adjacency matrix, which has a row for each source.

        Args:
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.
            eweight_name: The edge feature that gives the entries. By default they are ones.

        Returns:
            A `SparseMatrix` of shape (sources, destinations), with an entry for each edge in order.
            It is on the graph's device, and shares the graph's sparse formats.
        """
        i = self.get_etype_id(etype)
        frame = self._edge_frames[i]
        if eweight_name is None:
            values = torch.ones(frame.num_rows, device=self.device)
        else:
            values = frame[eweight_name]
        pattern = self._graph.cached(
            ("pattern", i), lambda: Pattern(self._graph.relations[i], self.idtype, self.device)
        )
        return SparseMatrix(pattern, values)

    adjacency_matrix = adj

    def adj_tensors(self, fmt: str, etype: EdgeType = None) -> Any:
        """Give the arrays of the adjacency matrix in a sparse format.

        Args:
            fmt: "coo"; "csr", which groups the edges by source; or "csc", by destination.
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.

        Returns:
            For "coo", (sources, destinations). Otherwise (offsets, neighbours, edge ids), of shapes
            (nodes + 1,), (edges,) and (edges,). The edge ids are empty if the graph was made from
            that format with its edges in order.
        """
        if fmt == "coo":
            return self._graph.ends(self.get_etype_id(etype))
        if fmt not in ("csr", "csc"):
            raise DGLError(f"fmt must be 'coo', 'csr' or 'csc', not {fmt!r}")
        end, structure = "src" if fmt == "csr" else "dst", self._graph
        offsets, others, ids = self._relation(etype).adjacency(end, self.idtype)
        as_given = (structure.created, structure.allowed) == ((fmt,), FORMATS)
        in_order = as_given and not read((ids != arange_like(len(ids), ids)).any())
        return offsets, others, ids[:0] if in_order else ids

    def adj_external(
        self,
        transpose: bool = False,
        ctx: Any = "cpu",
        scipy_fmt: str | None = None,
        etype: EdgeType = None,
    ) -> Any:
        """Make the adjacency matrix as torch or SciPy holds one.

        Args:
            transpose: Whether the rows are the destinations, in place of the sources.
            ctx: The device of the torch tensor that is returned.
            scipy_fmt: A format of SciPy's, such as "csr" or "coo". By default the result is
                torch's.
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.

        Returns:
            A sparse COO tensor or a SciPy matrix of shape (sources, destinations), or its
            transpose, with a 1 for each edge.
        """
        relation = self._relation(etype).reversed() if transpose else self._relation(etype)
        ends = torch.stack(ends_of(relation, self._graph.id_prototype))
        shape = (relation.num_src, relation.num_dst)
        if scipy_fmt is None:
            return _coo_tensor(ends, torch.ones(relation.num_edges, device=ctx), shape)
        import scipy.sparse

        ones = torch.ones(relation.num_edges, dtype=torch.int64, device="cpu").numpy()
        if scipy_fmt == "csr":  # SciPy's own conversion would merge parallel edges
            offsets, others, _ = relation.adjacency("src", self.idtype)
            arrays = [moved(ids, torch.device("cpu")).numpy() for ids in (others, offsets)]
            return scipy.sparse.csr_matrix((ones, *arrays), shape)
        on_host = moved(ends, torch.device("cpu")).numpy()
        return scipy.sparse.coo_matrix((ones, tuple(on_host)), shape).asformat(scipy_fmt)

    def inc(self, typestr: str, ctx: Any = "cpu", etype: EdgeType = None) -> Tensor:
        """Make the incidence matrix.

        Args:
            typestr: "in" for a 1 at each edge's destination, "out" for a 1 at its source, or "both"
                for the first minus the second.
            ctx: The device of the torch tensor that is returned.
            etype: The edge type, as a name or a (source type, name, destination type) triple. It
                may be left out if there is only one.

        Returns:
            A sparse COO tensor of shape (nodes, edges).
        """
        relation = self._relation(etype)
        src, dst, ids = self._graph.edges(self.get_etype_id(etype))
        if typestr == "both":
            if relation.num_src != relation.num_dst:
                raise GraphAssertionError("'both' needs as many sources as destinations")
            proper = where_true(src != dst, ids)
            nodes, ids = torch.cat([src[proper], dst[proper]]), ids[proper].repeat(2)
        elif typestr in ("in", "out"):
            nodes = dst if typestr == "in" else src
        else:
            raise DGLError(f"typestr must be 'in', 'out' or 'both', not {typestr!r}")
        values = torch.ones(len(ids), device=ctx)
        if typestr == "both":
            values[: len(ids) // 2] = -values[: len(ids) // 2]
        rows = relation.num_dst if typestr == "in" else relation.num_src
        return _coo_tensor(torch.stack([nodes, ids]), values, (rows, relation.num_edges))

    incidence_matrix = inc


def _coo_tensor(indices: Tensor, values: Tensor, shape: tuple[int, int]) -> Tensor:
    indices = moved(indices, values.device).long()
    return torch.sparse_coo_tensor(indices, values, shape, check_invariants=False)
