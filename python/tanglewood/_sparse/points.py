"""Points as the kernels of neighbour search take them."""

from typing import TypeAlias

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.ops.operands import kernels, upcast

Members: TypeAlias = _core.graph.Members  # how rows divide into the point sets of a batch
NO_LIMIT = 2**31 - 1


def coordinates(x: Tensor) -> Tensor:
    """`x` without its gradient, in a type that can hold its distances."""
    if x.is_complex():
        raise TypeError(f"coordinates must be real, not {x.dtype}")
    if x.is_floating_point():
        return upcast(x.detach())
    return x.to(torch.float64 if kernels.has_float64(x.device) else torch.float32)
