"""Sampling from point clouds."""

import operator

import torch
from torch import Tensor

from tanglewood._sparse.ops.operands import kernels
from tanglewood._sparse.points import Members, coordinates
from tanglewood.graph import random
from tanglewood.graph._compat._missing import not_provided
from tanglewood.graph.base import DGLError

__all__ = ["farthest_point_sampler"]


def farthest_point_sampler(pos: Tensor, npoints: int, start_idx: int | None = None) -> Tensor:
    """Sample points from each set, each the farthest from those before it.

    Args:
        pos: Sets of points, with shape (sets, points, dimensions).
        npoints: How many to take from each.
        start_idx: The first of each set's samples. By default it is random, and follows `seed`.

    Returns:
        Positions within each set, as int64 of shape (sets, npoints), in order of choice.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> dgl.geometry.farthest_point_sampler(torch.tensor([[[0.0], [1], [4], [9]]]), 3, 0)
        tensor([[0, 3, 2]])
    """
    if pos.dim() != 3:
        raise DGLError(f"expected the shape (sets, points, dimensions), not {tuple(pos.shape)}")
    (sets, points, _), count = pos.shape, operator.index(npoints)
    start, seed = (None, random._draw()) if start_idx is None else (operator.index(start_idx), 0)
    members = Members.of_sizes([points] * sets)
    ids = kernels.sample_farthest(
        coordinates(pos).flatten(0, 1), members, [count] * sets, start, seed
    )
    return ids.view(sets, count) - points * torch.arange(sets, device=pos.device).unsqueeze(1)


__getattr__ = not_provided(__name__)
