"""Arithmetic of the entries of a matrix with a number for each row or for each column."""

import operator

from torch import Tensor

from tanglewood._sparse.ops.operands import per_row
from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph.sparse._checks import MatrixError, check_dense
from tanglewood.graph.sparse._lines import spread
from tanglewood.graph.sparse.sparse_matrix import SparseMatrix, check_sparse


def sp_broadcast_v(A: SparseMatrix, v: Tensor, op: str) -> SparseMatrix:
    """Combine each stored entry with the number of its row or of its column.

    Args:
        A: The matrix, with shape (n, m).
        v: A number for each column, with shape (m,) or (1, m); or for each row, with shape (n, 1).
        op: "add", "sub", "mul", "truediv", or another binary function of Python's `operator`.

    Returns:
        A matrix with the entries of `A`, and the values `op(A.val, v)`.

    Example:
        >>> import torch
        >>> import tanglewood.graph.sparse as dglsp
        >>> A = dglsp.spmatrix(torch.tensor([[0, 0, 1], [0, 1, 1]]))
        >>> dglsp.sp_broadcast_v(A, torch.tensor([[10.0], [20.0]]), "add").val
        tensor([11., 11., 21.])
    """
    check_sparse(A, "A")
    check_dense(v, "v", A.device)
    if not hasattr(operator, op):
        raise MatrixError(f"op must be a name such as 'add', 'sub', 'mul' or 'truediv', not {op!r}")
    rows, columns = A.shape
    shape = (1, v.shape[0]) if v.dim() == 1 else tuple(v.shape)
    if shape != (1, columns) and shape != (rows, 1):
        raise GraphAssertionError(
            f"v must have shape ({columns},), (1, {columns}) or ({rows}, 1) for a matrix of shape "
            f"{A.shape}, not {tuple(v.shape)}"
        )
    numbers = spread(A._pattern, "dst" if shape == (1, columns) else "src", v.flatten())
    return A._with_values(getattr(operator, op)(A.val, per_row(numbers, A.val)))


def sp_add_v(A: SparseMatrix, v: Tensor) -> SparseMatrix:
    """Return each stored entry plus the number of its row or of its column.

    Args:
        A: The matrix, with shape (n, m).
        v: A number for each column, with shape (m,) or (1, m); or for each row, with shape (n, 1).
    """
    return sp_broadcast_v(A, v, "add")


def sp_sub_v(A: SparseMatrix, v: Tensor) -> SparseMatrix:
    """Return each stored entry minus the number of its row or of its column.

    Args:
        A: The matrix, with shape (n, m).
        v: A number for each column, with shape (m,) or (1, m); or for each row, with shape (n, 1).
    """
    return sp_broadcast_v(A, v, "sub")


def sp_mul_v(A: SparseMatrix, v: Tensor) -> SparseMatrix:
    """Return each stored entry times the number of its row or of its column.

    Args:
        A: The matrix, with shape (n, m).
        v: A number for each column, with shape (m,) or (1, m); or for each row, with shape (n, 1).
    """
    return sp_broadcast_v(A, v, "mul")


def sp_div_v(A: SparseMatrix, v: Tensor) -> SparseMatrix:
    """Return each stored entry over the number of its row or of its column.

    Args:
        A: The matrix, with shape (n, m).
        v: A number for each column, with shape (m,) or (1, m); or for each row, with shape (n, 1).
    """
    return sp_broadcast_v(A, v, "truediv")
