"""The operators that work entry by entry, as functions."""

from typing import Any

from torch import Tensor

from tanglewood.graph.sparse.sparse_matrix import SparseMatrix, check_sparse


def add(A: SparseMatrix, B: SparseMatrix) -> SparseMatrix:
    """Return `A + B`, which is coalesced and has an entry wherever either has one.

    Args:
        A: A matrix.
        B: A matrix of the same shape.
    """
    return A + B


def sub(A: SparseMatrix, B: SparseMatrix) -> SparseMatrix:
    """Return `A - B`, which is coalesced and has an entry wherever either has one.

    Args:
        A: A matrix.
        B: A matrix of the same shape.
    """
    return A - B


def mul(A: SparseMatrix | float | Tensor, B: SparseMatrix | float | Tensor) -> SparseMatrix:
    """Return `A * B`. That of two matrices is coalesced, and has the entries that both have.

    Args:
        A: A matrix, a number, or a tensor without dimensions.
        B: The same. At least one is a matrix, and two must have one shape and no duplicates.
    """
    return _applied("mul", A, B) if isinstance(A, SparseMatrix) else _applied("mul", B, A)


def div(A: SparseMatrix, B: SparseMatrix | float | Tensor) -> SparseMatrix:
    """Return `A / B`, which has the entries of `A` in their order.

    Args:
        A: A matrix.
        B: A number, a tensor without dimensions, or a matrix with entries at the same places, in
            any order and without duplicates.
    """
    return _applied("truediv", A, B)


def power(A: SparseMatrix, scalar: float | Tensor) -> SparseMatrix:
    """Return `A ** scalar`: each stored entry raised to a power.

    Args:
        A: A matrix.
        scalar: A number, or a tensor without dimensions.
    """
    return _applied("pow", A, scalar)


def _applied(name: str, matrix: Any, other: Any) -> SparseMatrix:
    """Calls the method, since Dynamo cannot trace an operator between a matrix and a tensor."""
    check_sparse(matrix, "A")
    result: SparseMatrix = getattr(matrix, f"__{name}__")(other)
    if result is NotImplemented:
        given = f"shape {tuple(other.shape)}" if isinstance(other, Tensor) else type(other).__name__
        raise TypeError(f"{name} of a sparse matrix takes a number, not an operand of {given}")
    return result
