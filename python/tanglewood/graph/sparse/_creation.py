"""Making sparse matrices."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.relation import Relation, from_ends
from tanglewood._sparse.tracing import is_tracing
from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph._graph.edge_lists import read_edges
from tanglewood.graph._graph.ids import Device, id_tensor
from tanglewood.graph.base import DGLError
from tanglewood.graph.sparse._checks import MatrixError, check_dense, check_values, checked_shape
from tanglewood.graph.sparse._pattern import Diagonal, Pattern, on_real_ids
from tanglewood.graph.sparse.sparse_matrix import SparseMatrix, check_sparse

Shape = Sequence[int]


def spmatrix(
    indices: Tensor, val: Tensor | None = None, shape: Shape | None = None
) -> SparseMatrix:
    """Make a matrix from the coordinates of its entries, which may repeat.

    Args:
        indices: The rows above the columns, as int32 or int64 with shape (2, nnz). They are copied.
        val: The values, with shape (nnz,) or (nnz, d). By default ones.
        shape: The numbers of rows and of columns. By default the least that hold the entries.

    Returns:
        The matrix, with its entries in the order given.

    Example:
        >>> import torch
        >>> import tanglewood.graph.sparse as dglsp
        >>> dglsp.spmatrix(torch.tensor([[1, 0], [2, 0]]), torch.tensor([5.0, 7.0]))
        SparseMatrix(indices=tensor([[1, 0],
                                     [2, 0]]),
                     values=tensor([5., 7.]),
                     shape=(2, 3), nnz=2)
    """
    check_dense(indices, "indices")
    if indices.dim() != 2 or indices.shape[0] != 2:
        raise MatrixError(f"indices must have shape (2, nnz), not {tuple(indices.shape)}")
    return from_coo(indices[0], indices[1], val, shape)


def from_coo(
    row: Tensor, col: Tensor, val: Tensor | None = None, shape: Shape | None = None
) -> SparseMatrix:
    """Make a matrix from the rows and the columns of its entries, which may repeat.

    Args:
        row: The rows, as int32 or int64 with shape (nnz,).
        col: The columns, with the same shape.
        val: The values, with shape (nnz,) or (nnz, d). By default ones.
        shape: The numbers of rows and of columns. By default the least that hold the entries.

    Returns:
        The matrix, with its entries in the order given.
    """
    row, col = id_tensor(row, "row"), id_tensor(col, "col")
    if row.shape != col.shape:
        raise GraphAssertionError(f"row has {len(row)} entries, but col has {len(col)}")
    check_dense(col, "col", row.device)
    relation = _relation(row, col, None if shape is None else checked_shape(shape))
    return _matrix(Pattern(relation, torch.promote_types(row.dtype, col.dtype), row.device), val)


def from_csr(
    indptr: Tensor, indices: Tensor, val: Tensor | None = None, shape: Shape | None = None
) -> SparseMatrix:
    """Make a matrix from entries that are grouped by row.

    Args:
        indptr: Where each row starts, and then nnz, with shape (rows + 1,).
        indices: The column of each entry, with shape (nnz,).
        val: The values, with shape (nnz,) or (nnz, d). By default ones.
        shape: The numbers of rows and of columns. By default the least that hold the entries.

    Returns:
        The matrix, with its entries in the order given.
    """
    return _matrix(_compressed("csr", indptr, indices, shape), val)


def from_csc(
    indptr: Tensor, indices: Tensor, val: Tensor | None = None, shape: Shape | None = None
) -> SparseMatrix:
    """Make a matrix from entries that are grouped by column.

    Args:
        indptr: Where each column starts, and then nnz, with shape (columns + 1,).
        indices: The row of each entry, with shape (nnz,).
        val: The values, with shape (nnz,) or (nnz, d). By default ones.
        shape: The numbers of rows and of columns. By default the least that hold the entries.

    Returns:
        The matrix, with its entries in the order given.
    """
    return _matrix(_compressed("csc", indptr, indices, shape), val)


def val_like(mat: SparseMatrix, val: Tensor) -> SparseMatrix:
    """Give the entries of a matrix other values. Nothing is copied, checked or sorted again.

    Args:
        mat: The matrix.
        val: The new values, with shape (nnz,) or (nnz, d).

    Returns:
        A new matrix, which shares the sparse formats of `mat`.
    """
    check_sparse(mat, "mat")
    check_values(val, mat.nnz, mat.device)
    return mat._with_values(val)


def diag(val: Tensor, shape: Shape | None = None) -> SparseMatrix:
    """Return a matrix with these values on its main diagonal.

    Args:
        val: The values, with shape (n,) or (n, d).
        shape: The numbers of rows and of columns, of which the smaller is n. By default (n, n).
    """
    check_dense(val, "val")
    length = val.shape[0]
    sizes = checked_shape((length, length) if shape is None else shape)
    if min(sizes) != length:
        raise GraphAssertionError(
            f"the diagonal of shape {sizes} has {min(sizes)} entries, but val has {length}"
        )
    check_values(val, length, val.device)
    return SparseMatrix(Diagonal(sizes, val.device), val)


def identity(
    shape: Shape,
    d: int | None = None,
    dtype: torch.dtype | None = None,
    device: Device | None = None,
) -> SparseMatrix:
    """Return a matrix with ones on its main diagonal.

    Args:
        shape: The numbers of rows and of columns.
        d: The length of the vector in each entry. By default each holds a number.
        dtype: The type of the values. By default torch's.
        device: Where to make it. By default where torch would.
    """
    length = min(checked_shape(shape))
    ones = torch.ones((length,) if d is None else (length, d), dtype=dtype, device=device)
    return diag(ones, shape)


def _matrix(pattern: Pattern, val: Tensor | None) -> SparseMatrix:
    nnz = pattern.relation.num_edges
    if val is None:
        val = torch.ones(nnz, device=pattern.device)
    check_values(val, nnz, pattern.device)
    return SparseMatrix(pattern, val)


def _relation(row: Tensor, col: Tensor, shape: tuple[int, int] | None) -> Relation:
    if shape is not None and is_tracing(row, col):
        return from_ends(row, col, *shape)
    return _checked_relation(row, col, shape)


@on_real_ids
def _checked_relation(row: Tensor, col: Tensor, shape: tuple[int, int] | None) -> Relation:
    try:
        return Relation(row, col, *(shape or ()))
    except DGLError as error:
        matrix = "a matrix" if shape is None else f"a matrix of shape {shape}"
        raise MatrixError(f"bad indices for {matrix}, whose rows are sources: {error}") from None


@on_real_ids
def _compressed(layout: str, indptr: Tensor, indices: Tensor, shape: Shape | None) -> Pattern:
    row, col, _, least, _ = read_edges((layout, (indptr, indices, ())), None)
    dim, end = (0, "src") if layout == "csr" else (1, "dst")
    if shape is None:
        bound = _core.graph.id_bound(row if dim else col)
        shape = (bound, least[1]) if dim else (least[0], bound)
    sizes = checked_shape(shape)
    if sizes[dim] != least[dim]:
        raise MatrixError(
            f"indptr must have {sizes[dim] + 1} offsets for shape {sizes}, not {least[dim] + 1}"
        )
    return Pattern(_checked_relation(row, col, sizes), row.dtype, row.device, end)
