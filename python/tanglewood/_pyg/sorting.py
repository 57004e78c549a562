"""A stable sort of indices."""

from contextlib import suppress

import torch
from torch import Tensor

from tanglewood._sparse.ops.operands import kernels
from tanglewood._sparse.relation import GraphError
from tanglewood._sparse.tracing import is_tracing


def index_sort(indices: Tensor, max_value: int | None) -> tuple[Tensor, Tensor]:
    if indices.dim() != 1:
        raise GraphError(f"expected a vector, not a tensor of shape {tuple(indices.shape)}")
    # Our sort waits for the range of its keys, which torch's sort on CUDA need not.
    if not indices.is_cuda and not is_tracing(indices) and (max_value or 0) < 2**31:
        with suppress(GraphError):  # it takes only integers of 31 bits
            return kernels.sort_index(indices)
    values, order = torch.sort(indices, stable=True)
    return values, order
