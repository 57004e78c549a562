"""What `g.adj()` returns."""

from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation, ends_of
from tanglewood.graph._compat._missing import missing
from tanglewood.graph._graph.index_put import index_put


class SparseMatrix:
    """A row for each source, a column for each destination, and the value `val` of each edge."""

    def __init__(self, relation: Relation, prototype: Tensor, val: Tensor) -> None:
        self._relation = relation
        self.row, self.col = ends_of(relation, prototype)
        self.val = val
        self.shape = (relation.num_src, relation.num_dst)
        self.nnz = relation.num_edges
        self.dtype = val.dtype
        self.device = val.device

    def coo(self) -> tuple[Tensor, Tensor]:
        """Return the row and the column of each entry, each of shape (nnz,)."""
        return self.row, self.col

    def indices(self) -> Tensor:
        """Return the rows above the columns, with shape (2, nnz)."""
        return torch.stack(self.coo())

    def to_dense(self) -> Tensor:
        """Return the matrix as a dense tensor, in which parallel edges add up."""
        dense = self.val.new_zeros(*self.shape, *self.val.shape[1:])
        return index_put(dense, self.coo(), self.val, accumulate=True)

    def __matmul__(self, dense: Tensor) -> Tensor:
        return spmm(self._relation.reversed(), "mul", "sum", dense, self.val)

    def __repr__(self) -> str:
        return f"SparseMatrix(indices={self.indices()}, values={self.val}, shape={self.shape})"

    def __getattr__(self, name: str) -> Any:
        raise missing(f"dgl.sparse.SparseMatrix.{name}")
