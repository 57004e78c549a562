"""Initializers, which make the feature rows of nodes and edges that were given none."""

from collections.abc import Sequence

import torch
from torch import Tensor

__all__ = ["zero_initializer"]


def zero_initializer(
    shape: Sequence[int], dtype: torch.dtype, ctx: torch.device, id_range: slice
) -> Tensor:
    """Fill new rows with zeros. This is the default."""
    return torch.zeros(shape, dtype=dtype, device=ctx)
