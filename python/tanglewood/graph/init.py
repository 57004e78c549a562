"""Initializers, which make the feature rows of nodes and edges that were given none."""

from collections.abc import Sequence

import torch
from torch import Tensor

__all__ = ["zero_initializer"]


def zero_initializer(
    shape: Sequence[int], dtype: torch.dtype, ctx: torch.device, id_range: slice
) -> Tensor:
    """Return zeros for new rows of a feature. This is the default initializer.

    Args:
        shape: (new rows, ...).
        dtype: The feature's dtype.
        ctx: Its device.
        id_range: The ids of the new rows.
    """
    return torch.zeros(shape, dtype=dtype, device=ctx)
