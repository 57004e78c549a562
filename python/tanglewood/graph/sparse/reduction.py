"""Reductions over the stored entries of a matrix."""

from torch import Tensor

from tanglewood.graph.sparse.sparse_matrix import SparseMatrix, check_sparse


def reduce(input: SparseMatrix, dim: int | None = None, rtype: str = "sum") -> Tensor:
    """Reduce the stored entries of a matrix. Duplicates count apart.

    Args:
        input: The matrix.
        dim: 0 for a result for each column, 1 for each row, or None for one in all.
        rtype: "sum", "smax", "smin", "smean" or "sprod".

    Returns:
        A tensor of shape (columns,), (rows,) or (), followed by d if the values are vectors. A row
        or a column without entries gets 0. The mean of integers is rounded down.

    Example:
        >>> import torch
        >>> import tanglewood.graph.sparse as dglsp
        >>> A = dglsp.spmatrix(torch.tensor([[0, 0, 2], [0, 1, 1]]), torch.tensor([-4, -3, 5]))
        >>> dglsp.reduce(A, 1, "smax")
        tensor([-3,  0,  5])
    """
    check_sparse(input, "input")
    return input.reduce(dim, rtype)


def sum(input: SparseMatrix, dim: int | None = None) -> Tensor:
    """Return the sum of the stored entries, as `reduce` does.

    Args:
        input: The matrix.
        dim: 0 for a result for each column, 1 for each row, or None for one in all.
    """
    return reduce(input, dim, "sum")


def smax(input: SparseMatrix, dim: int | None = None) -> Tensor:
    """Return the greatest of the stored entries, as `reduce` does.

    Args:
        input: The matrix.
        dim: 0 for a result for each column, 1 for each row, or None for one in all.
    """
    return reduce(input, dim, "smax")


def smin(input: SparseMatrix, dim: int | None = None) -> Tensor:
    """Return the least of the stored entries, as `reduce` does.

    Args:
        input: The matrix.
        dim: 0 for a result for each column, 1 for each row, or None for one in all.
    """
    return reduce(input, dim, "smin")


def smean(input: SparseMatrix, dim: int | None = None) -> Tensor:
    """Return the mean of the stored entries, as `reduce` does.

    Args:
        input: The matrix.
        dim: 0 for a result for each column, 1 for each row, or None for one in all.
    """
    return reduce(input, dim, "smean")


def sprod(input: SparseMatrix, dim: int | None = None) -> Tensor:
    """Return the product of the stored entries, as `reduce` does.

    Args:
        input: The matrix.
        dim: 0 for a result for each column, 1 for each row, or None for one in all.
    """
    return reduce(input, dim, "sprod")
