"""The functions of `pyg_lib.ops` on points and clusters. Each has its operator's docstring."""

import torch
from torch import Tensor

from tanglewood._pyg import points


def knn(
    x: Tensor,
    y: Tensor,
    k: int = 1,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    cosine: bool = False,
    num_workers: int = 1,
) -> Tensor:
    return torch.ops.pyg.knn(x, y, ptr_x, ptr_y, k, cosine, num_workers)


def radius(
    x: Tensor,
    y: Tensor,
    r: float = 1.0,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    ignore_same_index: bool = False,
) -> Tensor:
    return torch.ops.pyg.radius(
        x, y, ptr_x, ptr_y, r, max_num_neighbors, num_workers, ignore_same_index
    )


def nearest(
    x: Tensor, y: Tensor, ptr_x: Tensor | None = None, ptr_y: Tensor | None = None
) -> Tensor:
    return torch.ops.pyg.nearest(x, y, ptr_x, ptr_y)


def fps(src: Tensor, ptr: Tensor, ratio: float = 0.5, random_start: bool = True) -> Tensor:
    return torch.ops.pyg.fps(src, ptr, ratio, random_start)


def grid_cluster(
    pos: Tensor, size: Tensor, start: Tensor | None = None, end: Tensor | None = None
) -> Tensor:
    return torch.ops.pyg.grid_cluster(pos, size, start, end)


def graclus_cluster(rowptr: Tensor, col: Tensor, weight: Tensor | None = None) -> Tensor:
    return torch.ops.pyg.graclus_cluster(rowptr, col, weight)


for _function in knn, radius, nearest, fps, grid_cluster, graclus_cluster:
    _function.__doc__ = getattr(points, _function.__name__).__doc__
