"""Sparse matrices with gradients, on the kernels that pass messages.

>>> import torch, tanglewood.graph.sparse as dglsp
>>> A = dglsp.spmatrix(torch.tensor([[0, 1], [1, 0]])) + dglsp.identity((2, 2))
>>> A @ torch.tensor([1.0, 2.0])
tensor([3., 3.])
"""

from tanglewood.graph._compat._missing import not_provided
from tanglewood.graph.sparse._conversion import (
    from_torch_sparse,
    to_torch_sparse_coo,
    to_torch_sparse_csc,
    to_torch_sparse_csr,
)
from tanglewood.graph.sparse._creation import (
    diag,
    from_coo,
    from_csc,
    from_csr,
    identity,
    spmatrix,
    val_like,
)
from tanglewood.graph.sparse.broadcast import (
    sp_add_v,
    sp_broadcast_v,
    sp_div_v,
    sp_mul_v,
    sp_sub_v,
)
from tanglewood.graph.sparse.elementwise_op import add, div, mul, power, sub
from tanglewood.graph.sparse.matmul import bspmm, matmul, spmm, spspmm
from tanglewood.graph.sparse.reduction import reduce, smax, smean, smin, sprod, sum
from tanglewood.graph.sparse.sddmm import bsddmm, sddmm
from tanglewood.graph.sparse.softmax import softmax
from tanglewood.graph.sparse.sparse_matrix import SparseMatrix
from tanglewood.graph.sparse.unary_op import inv, neg

# DGL's other names for the operators.
sp_add = spsp_add = add
sp_sub = sub
sp_mul = spsp_mul = mul
sp_div = spsp_div = div
sp_power = power

__all__ = [
    "SparseMatrix",
    "add",
    "bsddmm",
    "bspmm",
    "diag",
    "div",
    "from_coo",
    "from_csc",
    "from_csr",
    "from_torch_sparse",
    "identity",
    "inv",
    "matmul",
    "mul",
    "neg",
    "power",
    "reduce",
    "sddmm",
    "smax",
    "smean",
    "smin",
    "softmax",
    "sp_add",
    "sp_add_v",
    "sp_broadcast_v",
    "sp_div",
    "sp_div_v",
    "sp_mul",
    "sp_mul_v",
    "sp_power",
    "sp_sub",
    "sp_sub_v",
    "spmatrix",
    "spmm",
    "sprod",
    "spsp_add",
    "spsp_div",
    "spsp_mul",
    "spspmm",
    "sub",
    "sum",
    "to_torch_sparse_coo",
    "to_torch_sparse_csc",
    "to_torch_sparse_csr",
    "val_like",
]
__getattr__ = not_provided(__name__)
