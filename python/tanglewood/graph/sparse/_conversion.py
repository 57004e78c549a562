"""From and to torch's sparse tensors. Both ways share the arrays where their order allows."""

import torch
from torch import Tensor

from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph.sparse._checks import check_dense
from tanglewood.graph.sparse._creation import from_csc, from_csr, spmatrix
from tanglewood.graph.sparse.sparse_matrix import SparseMatrix, check_sparse


def from_torch_sparse(torch_sparse_tensor: Tensor) -> SparseMatrix:
    """Make a matrix of a sparse tensor of torch's.

    Args:
        torch_sparse_tensor: A COO, CSR or CSC tensor of shape (n, m), or (n, m, d) with a dense
            last dimension.

    Returns:
        A matrix with the same entries in the same order. A COO tensor that needs a gradient is
        coalesced first, since torch passes none back otherwise.
    """
    x = torch_sparse_tensor
    check_dense(x, "torch_sparse_tensor")
    if x.layout not in (torch.sparse_coo, torch.sparse_csr, torch.sparse_csc):
        raise GraphAssertionError(f"the tensor must be sparse COO, CSR or CSC, not {x.layout}")
    if x.sparse_dim() != 2 or x.dim() - x.dense_dim() != 2:
        raise GraphAssertionError(
            f"the tensor must have 2 dimensions that are not dense, not {x.dim() - x.dense_dim()}"
        )
    if x.layout == torch.sparse_coo:
        if x.requires_grad and torch.is_grad_enabled():
            x = x.coalesce()
        matrix = spmatrix(
            x._indices(), x.values() if x.is_coalesced() else x._values(), x.shape[:2]
        )
        matrix._arrays["coo"] = x._indices()
    elif x.layout == torch.sparse_csr:
        matrix = from_csr(x.crow_indices(), x.col_indices(), x.values(), x.shape[:2])
        matrix._arrays["src"] = x.crow_indices(), x.col_indices(), None
    else:
        matrix = from_csc(x.ccol_indices(), x.row_indices(), x.values(), x.shape[:2])
        matrix._arrays["dst"] = x.ccol_indices(), x.row_indices(), None
    return matrix


def to_torch_sparse_coo(spmat: SparseMatrix) -> Tensor:
    """Return a matrix as a sparse COO tensor, with the same entries in the same order.

    Args:
        spmat: The matrix.
    """
    check_sparse(spmat, "spmat")
    return torch.sparse_coo_tensor(spmat.indices(), spmat.val, _size(spmat), check_invariants=False)


def to_torch_sparse_csr(spmat: SparseMatrix) -> Tensor:
    """Return a matrix as a sparse CSR tensor, with the entries as `SparseMatrix.csr` gives them.

    Args:
        spmat: The matrix. Some of torch's operations need it to be coalesced.
    """
    return _compressed(spmat, torch.sparse_csr)


def to_torch_sparse_csc(spmat: SparseMatrix) -> Tensor:
    """Return a matrix as a sparse CSC tensor, with the entries as `SparseMatrix.csc` gives them.

    Args:
        spmat: The matrix. Some of torch's operations need it to be coalesced.
    """
    return _compressed(spmat, torch.sparse_csc)


def _compressed(matrix: SparseMatrix, layout: torch.layout) -> Tensor:
    check_sparse(matrix, "spmat")
    offsets, others, order = matrix.csr() if layout == torch.sparse_csr else matrix.csc()
    val = matrix.val if order is None else matrix.val.index_select(0, order)
    return torch.sparse_compressed_tensor(
        offsets,
        others,
        val,
        _size(matrix),
        layout=layout,
        device=val.device,
        check_invariants=False,
    )


def _size(matrix: SparseMatrix) -> tuple[int, ...]:
    return *matrix.shape, *matrix.val.shape[1:]
