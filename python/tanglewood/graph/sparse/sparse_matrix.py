"""The sparse matrix."""

from __future__ import annotations

import builtins
import textwrap
from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.ops.softmax import softmax
from tanglewood._sparse.tracing import is_tracing
from tanglewood._sparse.transfer import moved
from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph._graph.ids import Device
from tanglewood.graph._graph.index_put import index_put
from tanglewood.graph._graph.structure import id_prototype
from tanglewood.graph.sparse import _lines, _merging, _products, _selection
from tanglewood.graph.sparse._checks import check_floating, check_values, end_across, is_scalar
from tanglewood.graph.sparse._pattern import Entries, Pattern, on_real_ids

__all__ = ["SparseMatrix"]

_Compressed = tuple[Tensor, Tensor, Tensor | None]


class SparseMatrix:
    """A matrix that stores only some entries, each of which holds a number or a vector.

    Make one with `spmatrix`, `from_coo`, `from_csr`, `from_csc`, `diag`, `identity`, `val_like` or
    `DGLGraph.adj`. It has the operators `+`, `-`, `*`, `/`, `**` and `@`: see `add`, `sub`, `mul`,
    `div`, `power` and `matmul`. Gradients flow to `val`.

    Args:
        pattern: Where the entries lie. Its type is private, so do not call the class.
        val: Their values, with shape (nnz,) or (nnz, d).

    Example:
        >>> import torch
        >>> import tanglewood.graph.sparse as dglsp
        >>> A = dglsp.spmatrix(torch.tensor([[0, 0, 1], [0, 1, 1]]))
        >>> (dglsp.diag(A.sum(1)) ** -1 @ A).to_dense()
        tensor([[0.5000, 0.5000],
                [0.0000, 1.0000]])
    """

    def __init__(self, pattern: Pattern, val: Tensor) -> None:
        self._pattern = pattern
        self._val = val
        # The index tensors that were handed out. Callers can write to them, so no kernel reads
        # them, and a graph's pattern does not hold them.
        self._arrays: dict[str, Any] = {}

    @property
    def _entries(self) -> Entries:
        return Entries(self._pattern, self._val)

    def _with_values(self, val: Tensor) -> SparseMatrix:
        other = SparseMatrix(self._pattern, val)
        if not is_tracing():
            other._arrays = self._arrays
        return other

    def __getstate__(self) -> dict[str, Any]:
        return {"pattern": self._pattern, "val": self._val}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._val, self._arrays = state["val"], {}
        if "pattern" in state:
            self._pattern = state["pattern"]
        else:  # release 0.1.0
            self._pattern = Pattern(state["_relation"], state["row"].dtype, self._val.device)

    def __repr__(self) -> str:
        def field(name: str, tensor: Tensor) -> str:
            return f"{name}={tensor}".replace("\n", "\n" + " " * len(f"{name}="))

        sizes = f"shape={self.shape}, nnz={self.nnz}"
        if self._val.dim() > 1:
            sizes += f", val_size={tuple(self._val.shape[1:])}"
        fields = ",\n".join([field("indices", self.indices()), field("values", self._val), sizes])
        opening = f"{type(self).__name__}("
        return f"{opening}{textwrap.indent(fields, ' ' * len(opening)).lstrip()})"

    @property
    def val(self) -> Tensor:
        """The value of each entry, with shape (nnz,) or (nnz, d)."""
        return self._val

    @val.setter
    def val(self, val: Tensor) -> None:
        check_values(val, self.nnz, self.device)
        self._val = val

    @property
    def shape(self) -> tuple[builtins.int, builtins.int]:
        """The numbers of rows and of columns."""
        return self._pattern.shape

    @property
    def nnz(self) -> builtins.int:
        """The number of entries, with duplicates and stored zeros."""
        return self._val.shape[0]

    @property
    def dtype(self) -> torch.dtype:
        """The type of the values."""
        return self._val.dtype

    @property
    def device(self) -> torch.device:
        """Where the matrix is."""
        return self._val.device

    @property
    def row(self) -> Tensor:
        """The row of each entry, with shape (nnz,)."""
        return self.indices()[0]

    @property
    def col(self) -> Tensor:
        """The column of each entry, with shape (nnz,)."""
        return self.indices()[1]

    def coo(self) -> tuple[Tensor, Tensor]:
        """Return the row and the column of each entry, each of shape (nnz,)."""
        return self.row, self.col

    def indices(self) -> Tensor:
        """Return the rows above the columns, with shape (2, nnz)."""
        if is_tracing():
            return self._stacked_ids()
        if "coo" not in self._arrays:
            with torch.inference_mode(False):  # or training could not index with it
                self._arrays["coo"] = self._stacked_ids()
        indices: Tensor = self._arrays["coo"]
        return indices

    def _stacked_ids(self) -> Tensor:
        return torch.stack([self._pattern.ids("src"), self._pattern.ids("dst")])

    def csr(self) -> _Compressed:
        """Give the entries grouped by row. Within a row they keep their order.

        Returns:
            The offsets of the rows, with shape (rows + 1,); the columns, with shape (nnz,); and
            each entry's position in `val`, or None if the matrix was made in this format.
        """
        return self._compressed("src")

    def csc(self) -> _Compressed:
        """Give the entries grouped by column. Within a column they keep their order.

        Returns:
            The offsets of the columns, with shape (columns + 1,); the rows, with shape (nnz,); and
            each entry's position in `val`, or None if the matrix was made in this format.
        """
        return self._compressed("dst")

    @on_real_ids
    def _compressed(self, end: str) -> _Compressed:
        if end not in self._arrays:
            pattern = self._pattern
            offsets, others, order = pattern.concrete().adjacency(end, pattern.idtype)
            in_order = pattern.is_diag or pattern.compressed == end
            self._arrays[end] = offsets, others, None if in_order else order
        arrays: _Compressed = self._arrays[end]
        return arrays

    def to_dense(self) -> Tensor:
        """Return a tensor of shape (rows, columns) or (rows, columns, d). Duplicates add up."""
        dense = self._val.new_zeros((*self.shape, *self._val.shape[1:]))
        places = self._pattern.ids("src"), self._pattern.ids("dst")
        return index_put(dense, places, self._val, accumulate=True)

    def transpose(self) -> SparseMatrix:
        """Return the transpose, which shares the values and the sparse formats."""
        return SparseMatrix(self._pattern.transposed(), self._val)

    def t(self) -> SparseMatrix:
        """Return the transpose."""
        return self.transpose()

    @property
    def T(self) -> SparseMatrix:
        """The transpose."""
        return self.transpose()

    def to(self, device: Device | None = None, dtype: torch.dtype | None = None) -> SparseMatrix:
        """Move the matrix, or cast its values.

        Args:
            device: Where to. By default it stays.
            dtype: The new type of the values. By default they keep theirs.

        Returns:
            The matrix itself if nothing changes, or else a new one.
        """
        dtype = dtype or self.dtype
        if device is not None and device != self.device:
            place = id_prototype(torch.int64, device).device
            if place != self.device:
                val = moved(self._val, place, dtype=dtype)
                return SparseMatrix(self._pattern.moved(place), val)
        return self if dtype == self.dtype else self._with_values(self._val.to(dtype))

    def cuda(self) -> SparseMatrix:
        """Return the matrix on the current CUDA device."""
        return self.to("cuda")

    def cpu(self) -> SparseMatrix:
        """Return the matrix on the CPU."""
        return self.to("cpu")

    def float(self) -> SparseMatrix:
        """Return the matrix with float32 values."""
        return self.to(dtype=torch.float32)

    def double(self) -> SparseMatrix:
        """Return the matrix with float64 values."""
        return self.to(dtype=torch.float64)

    def int(self) -> SparseMatrix:
        """Return the matrix with int32 values."""
        return self.to(dtype=torch.int32)

    def long(self) -> SparseMatrix:
        """Return the matrix with int64 values."""
        return self.to(dtype=torch.int64)

    def coalesce(self) -> SparseMatrix:
        """Return the matrix with its duplicates added up, sorted by row and then by column."""
        return SparseMatrix(*_merging.coalesce(self._entries))

    def has_duplicate(self) -> bool:
        """Return whether two entries have the same row and column."""
        return self._pattern.has_duplicate()

    def is_diag(self) -> bool:
        """Return whether it is stored as a diagonal, as those of `diag` and `identity` are."""
        return self._pattern.is_diag

    def index_select(self, dim: builtins.int, index: Tensor) -> SparseMatrix:
        """Take some rows or columns.

        Args:
            dim: 0 for rows, or 1 for columns.
            index: Which ones, with shape (k,), in any order. One may be taken more than once.

        Returns:
            A matrix of shape (k, columns) or (rows, k).
        """
        if not isinstance(index, Tensor):
            raise TypeError(f"index must be a tensor, not {type(index).__name__}")
        return SparseMatrix(*_selection.select(self._entries, dim, index))

    def range_select(self, dim: builtins.int, index: slice) -> SparseMatrix:
        """Take a slice of the rows or of the columns.

        Args:
            dim: 0 for rows, or 1 for columns.
            index: The slice, which means what it does for a list.

        Returns:
            A matrix of those rows or columns.
        """
        if not isinstance(index, slice):
            raise TypeError(f"index must be a slice, not {type(index).__name__}")
        return SparseMatrix(*_selection.select(self._entries, dim, index))

    def sample(
        self,
        dim: builtins.int,
        fanout: builtins.int,
        ids: Tensor | None = None,
        replace: bool = False,
        bias: bool = False,
    ) -> SparseMatrix:
        """Draw some entries of each of some rows or columns. The draw follows `seed`.

        Args:
            dim: 0 for rows, or 1 for columns.
            fanout: The most entries to draw from each, where -1 takes all.
            ids: Which ones, with shape (k,). By default all.
            replace: Whether an entry may be drawn more than once.
            bias: Whether the values weight the draw. One that is not positive is then never drawn.

        Returns:
            A matrix of shape (k, columns) or (rows, k), with the entries drawn.
        """
        return SparseMatrix(*_selection.sample(self._entries, dim, fanout, ids, replace, bias))

    def compact(
        self, dim: builtins.int, leading_indices: Tensor | None = None
    ) -> tuple[SparseMatrix, Tensor]:
        """Drop the rows or the columns that have no entries.

        Args:
            dim: 0 for rows, or 1 for columns.
            leading_indices: Those that come first, in this order, even if they are empty. The
                others follow in ascending order.

        Returns:
            The smaller matrix, with the same `val`, and the old index of each row or column.
        """
        pattern, kept = _selection.compact(self._pattern, dim, leading_indices)
        return SparseMatrix(pattern, self._val), kept

    def reduce(self, dim: builtins.int | None = None, rtype: str = "sum") -> Tensor:
        """Reduce the stored entries. Duplicates count apart.

        Args:
            dim: 0 for a result for each column, 1 for each row, or None for one in all.
            rtype: "sum", "smax", "smin", "smean" or "sprod".

        Returns:
            A tensor of shape (columns,), (rows,) or (), followed by d if the values are vectors.
            A row or a column without entries gets 0.
        """
        return _lines.reduce(self._entries, dim, rtype)

    def sum(self, dim: builtins.int | None = None) -> Tensor:
        """Return the sum of the stored entries, as `reduce` does.

        Args:
            dim: 0 for a result for each column, 1 for each row, or None for one in all.
        """
        return self.reduce(dim, "sum")

    def smax(self, dim: builtins.int | None = None) -> Tensor:
        """Return the greatest of the stored entries, as `reduce` does.

        Args:
            dim: 0 for a result for each column, 1 for each row, or None for one in all.
        """
        return self.reduce(dim, "smax")

    def smin(self, dim: builtins.int | None = None) -> Tensor:
        """Return the least of the stored entries, as `reduce` does.

        Args:
            dim: 0 for a result for each column, 1 for each row, or None for one in all.
        """
        return self.reduce(dim, "smin")

    def smean(self, dim: builtins.int | None = None) -> Tensor:
        """Return the mean of the stored entries, as `reduce` does.

        Args:
            dim: 0 for a result for each column, 1 for each row, or None for one in all.
        """
        return self.reduce(dim, "smean")

    def sprod(self, dim: builtins.int | None = None) -> Tensor:
        """Return the product of the stored entries, as `reduce` does.

        Args:
            dim: 0 for a result for each column, 1 for each row, or None for one in all.
        """
        return self.reduce(dim, "sprod")

    def softmax(self, dim: builtins.int = 1) -> SparseMatrix:
        """Return the softmax of the stored entries, for each of the d values of a vector apart.

        Args:
            dim: 1 makes each row add up to 1, and 0 each column.
        """
        check_floating(self.dtype, "softmax")
        return self._with_values(softmax(self._pattern.relation, self._val, end_across(dim)))

    def neg(self) -> SparseMatrix:
        """Return the matrix with the sign of each value changed."""
        return self._with_values(-self._val)

    def inv(self) -> SparseMatrix:
        """Return the inverse of a square matrix of numbers that is stored as a diagonal."""
        if not self.is_diag():
            raise GraphAssertionError("only a matrix that is stored as a diagonal can be inverted")
        if self.shape[0] != self.shape[1] or self._val.dim() > 1:
            shape = (*self.shape, *self._val.shape[1:])
            raise GraphAssertionError(f"a matrix of shape {shape} has no inverse")
        return self._with_values(self._val.new_ones(()) / self._val)

    def __neg__(self) -> SparseMatrix:
        return self.neg()

    def __add__(self, other: SparseMatrix) -> SparseMatrix:
        if not isinstance(other, SparseMatrix):
            return NotImplemented
        return SparseMatrix(*_merging.add(self._entries, other._entries))

    def __sub__(self, other: SparseMatrix) -> SparseMatrix:
        return self + other.neg() if isinstance(other, SparseMatrix) else NotImplemented

    def __mul__(self, other: Any) -> SparseMatrix:
        if isinstance(other, SparseMatrix):
            return SparseMatrix(*_merging.multiply(self._entries, other._entries))
        return self._with_values(self._val * other) if is_scalar(other) else NotImplemented

    def __rmul__(self, other: Any) -> SparseMatrix:
        return self.__mul__(other)

    def __truediv__(self, other: Any) -> SparseMatrix:
        if isinstance(other, SparseMatrix):
            return SparseMatrix(*_merging.divide(self._entries, other._entries))
        return self._with_values(self._val / other) if is_scalar(other) else NotImplemented

    def __pow__(self, other: Any) -> SparseMatrix:
        return self._with_values(self._val**other) if is_scalar(other) else NotImplemented

    def __matmul__(self, other: Tensor | SparseMatrix) -> Any:
        if isinstance(other, SparseMatrix):
            return SparseMatrix(*_products.times_sparse(self._entries, other._entries))
        return _products.times_dense(self._entries, other)


def check_sparse(matrix: Any, name: str) -> None:
    if not isinstance(matrix, SparseMatrix):
        raise GraphAssertionError(f"{name} must be a SparseMatrix, not {type(matrix).__name__}")
