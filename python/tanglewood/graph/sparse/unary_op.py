"""Negation and inversion."""

from tanglewood.graph.sparse.sparse_matrix import SparseMatrix, check_sparse


def neg(A: SparseMatrix) -> SparseMatrix:
    """Return `-A`.

    Args:
        A: A matrix.
    """
    return -A


def inv(A: SparseMatrix) -> SparseMatrix:
    """Return the inverse of a diagonal matrix.

    Args:
        A: A square matrix of numbers that is stored as a diagonal, as those of `diag` are.
    """
    check_sparse(A, "A")
    return A.inv()
