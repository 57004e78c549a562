"""Products of dense matrices, at the entries of a sparse one."""

from torch import Tensor

from tanglewood.graph.sparse._products import sampled_product
from tanglewood.graph.sparse.sparse_matrix import SparseMatrix, check_sparse


def sddmm(A: SparseMatrix, X1: Tensor, X2: Tensor) -> SparseMatrix:
    """Compute `(X1 @ X2) * A` at the entries of `A` alone.

    Args:
        A: The sparse matrix, with shape (n, m).
        X1: A tensor of shape (n, k), or (n,) for k = 1.
        X2: A tensor of shape (k, m), or (m,) for k = 1.

    Returns:
        A matrix with the entries of `A`.

    Example:
        >>> import torch
        >>> import tanglewood.graph.sparse as dglsp
        >>> A = dglsp.spmatrix(torch.tensor([[0, 1], [1, 1]]))
        >>> dglsp.sddmm(A, torch.tensor([2.0, 3.0]), torch.tensor([10.0, 100.0])).val
        tensor([200., 300.])
    """
    check_sparse(A, "A")
    return A._with_values(sampled_product(A._entries, X1, X2))


def bsddmm(A: SparseMatrix, X1: Tensor, X2: Tensor) -> SparseMatrix:
    """Compute `sddmm` for each of a batch of dense matrices.

    Args:
        A: A matrix of shape (n, m), whose values have shape (nnz,) or (nnz, b).
        X1: A tensor of shape (n, k, b).
        X2: A tensor of shape (k, m, b).

    Returns:
        A matrix with the entries of `A`, whose values have shape (nnz, b).
    """
    return sddmm(A, X1, X2)
