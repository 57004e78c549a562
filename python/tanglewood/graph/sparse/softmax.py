"""The softmax over the stored entries of a matrix."""

from tanglewood.graph.sparse.sparse_matrix import SparseMatrix, check_sparse


def softmax(input: SparseMatrix, dim: int = 1) -> SparseMatrix:
    """Return the softmax of the stored entries, for each of the d values of a vector apart.

    Args:
        input: The matrix.
        dim: 1 makes each row add up to 1, and 0 each column.
    """
    check_sparse(input, "input")
    return input.softmax(dim)
