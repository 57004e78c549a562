"""A relation as a sparse matrix."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.relation import ends_of
from tanglewood._sparse.transfer import moved, read
from tanglewood.graph._graph.ids import arange_like, where_true
from tanglewood.graph._graph.matrix import SparseMatrix
from tanglewood.graph._graph.methods.base import GraphBase
from tanglewood.graph._graph.schema import EdgeType
from tanglewood.graph._graph.structure import FORMATS
from tanglewood.graph.base import DGLError


class MatrixMixin(GraphBase):
    def adj(self, etype: EdgeType = None, eweight_name: str | None = None) -> SparseMatrix:
        """The adjacency matrix, whose values are ones or else an edge feature."""
        i = self.get_etype_id(etype)
        frame = self._edge_frames[i]
        if eweight_name is None:
            values = torch.ones(frame.num_rows, device=self.device)
        else:
            values = frame[eweight_name]
        return SparseMatrix(self._graph.relations[i], self._graph.id_prototype, values)

    adjacency_matrix = adj

    def adj_tensors(self, fmt: str, etype: EdgeType = None) -> Any:
        """(sources, destinations) for "coo"; (offsets, neighbours, edge ids) for "csr" or "csc".

        A graph that was made from that format without edge ids gives none back.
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
        """The adjacency matrix, a row for each source: torch's sparse kind, or else SciPy's."""
        relation = self._relation(etype).reversed() if transpose else self._relation(etype)
        ends = torch.stack(ends_of(relation, self._graph.id_prototype))
        shape = (relation.num_src, relation.num_dst)
        if scipy_fmt is None:
            return _coo_tensor(ends, torch.ones(relation.num_edges, device=ctx), shape)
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
        return _coo_tensor(torch.stack([nodes, ids]), values, (rows, relation.num_edges))

    incidence_matrix = inc


def _coo_tensor(indices: Tensor, values: Tensor, shape: tuple[int, int]) -> Tensor:
    indices = moved(indices, values.device).long()
    return torch.sparse_coo_tensor(indices, values, shape, check_invariants=False)
