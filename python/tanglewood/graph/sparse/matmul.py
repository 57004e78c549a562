"""The matrix products, as functions."""

from typing import Any

from torch import Tensor

from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph.sparse._products import times_dense, times_sparse
from tanglewood.graph.sparse.sparse_matrix import SparseMatrix, check_sparse


def spmm(A: SparseMatrix, X: Tensor) -> Tensor:
    """Multiply a sparse matrix by a dense one.

    Args:
        A: The sparse matrix, with shape (n, m).
        X: A tensor of shape (m, k) or (m,).

    Returns:
        A tensor of shape (n, k) or (n,).
    """
    check_sparse(A, "A")
    return times_dense(A._entries, X)


def bspmm(A: SparseMatrix, X: Tensor) -> Tensor:
    """Multiply a batch of sparse matrices that share their entries by a batch of dense ones.

    Args:
        A: A matrix of shape (n, m), whose values have shape (nnz, b).
        X: A tensor of shape (m, k, b).

    Returns:
        A tensor of shape (n, k, b).
    """
    return spmm(A, X)


def spspmm(A: SparseMatrix, B: SparseMatrix) -> SparseMatrix:
    """Multiply two sparse matrices of numbers.

    Args:
        A: A matrix of shape (n, m).
        B: A matrix of shape (m, p).

    Returns:
        A matrix of shape (n, p). If one is a square `diag`, it has the entries of the other, in
        their order. Otherwise neither may have duplicates, and it is coalesced.

    Example:
        >>> import torch
        >>> import tanglewood.graph.sparse as dglsp
        >>> path = dglsp.spmatrix(torch.tensor([[0, 1, 2], [1, 2, 3]]), shape=(4, 4))
        >>> dglsp.spspmm(path, path).indices()
        tensor([[0, 1],
                [2, 3]])
    """
    check_sparse(A, "A")
    check_sparse(B, "B")
    return SparseMatrix(*times_sparse(A._entries, B._entries))


def matmul(A: Tensor | SparseMatrix, B: Tensor | SparseMatrix) -> Any:
    """Return `A @ B`, by `spmm`, `bspmm`, `spspmm` or torch. It is sparse if both are.

    Args:
        A: A sparse matrix, or a tensor if `B` is one.
        B: A sparse matrix or a tensor.
    """
    if not isinstance(A, Tensor):
        return spspmm(A, B) if isinstance(B, SparseMatrix) else spmm(A, B)
    if not isinstance(B, Tensor):
        raise GraphAssertionError(
            f"a tensor cannot be multiplied by a {type(B).__name__}: use (B.T @ A.T).T"
        )
    return A @ B
