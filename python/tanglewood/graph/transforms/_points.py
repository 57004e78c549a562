"""Graphs that join points which lie near one another. Every pair's distance is worked out."""

from typing import Any

import torch
from torch import Tensor

from tanglewood.graph._graph.batch_sizes import BatchSizes
from tanglewood.graph._graph.ids import where_true
from tanglewood.graph.base import DGLError
from tanglewood.graph.convert import graph
from tanglewood.graph.heterograph import DGLGraph

_ALGORITHMS = ("bruteforce-blas", "bruteforce", "bruteforce-sharemem", "kd-tree", "nn-descent")
_DISTANCES_AT_ONCE = 1 << 26


def knn_graph(
    x: Tensor,
    k: int,
    algorithm: str = "bruteforce-blas",
    dist: str = "euclidean",
    exclude_self: bool = False,
) -> DGLGraph:
    """Make a graph with edges to each point from its nearest points.

    Args:
        x: Points of shape (points, dimensions), or sets of them: (sets, points, dimensions).
        k: The number of neighbours, which is cut to as many as there are.
        algorithm: "bruteforce-blas", "bruteforce", "bruteforce-sharemem", "kd-tree" or
            "nn-descent". All run the same exact search, which computes every distance.
        dist: "euclidean" or "cosine".
        exclude_self: Whether a point is left out of its own neighbours.

    Returns:
        A graph on the device of `x`. Several sets give a batch, with a member for each.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> dgl.knn_graph(torch.tensor([[0.0], [1], [5]]), 1, exclude_self=True).edges()
        (tensor([1, 0, 1]), tensor([0, 1, 2]))
    """
    if algorithm not in _ALGORITHMS or dist not in ("euclidean", "cosine"):
        raise DGLError(f"there is no algorithm {algorithm!r} for the distance {dist!r}")
    if k <= 0 or x.dim() not in (2, 3) or 0 in x.shape[:-1]:
        raise DGLError(f"cannot find {k} neighbours among points of shape {tuple(x.shape)}")
    sets = x.detach() if x.dim() == 3 else x.detach().unsqueeze(0)
    if dist == "cosine":
        sets = torch.nn.functional.normalize(sets, dim=-1)
    members, points = sets.shape[:2]
    k = min(k, points - exclude_self)
    step, nearest = max(1, _DISTANCES_AT_ONCE // (members * points)), []
    for first in range(0, points, step):
        distances = torch.cdist(sets[:, first : first + step], sets)
        distances.diagonal(first, 1, 2).fill_(torch.inf if exclude_self else -1)
        nearest.append(distances.topk(k, largest=False).indices)
    ids = torch.arange(members * points, device=x.device)
    src = torch.cat(nearest, 1) + ids[::points, None, None]
    g = graph((src.flatten(), ids.repeat_interleave(k)), num_nodes=len(ids))
    g._node_splits, g._edge_splits = (
        [BatchSizes([points] * members)],
        [BatchSizes([points * k] * members)],
    )
    return g


def radius_graph(
    x: Tensor,
    r: float,
    p: float = 2,
    self_loop: bool = False,
    compute_mode: str = "donot_use_mm_for_euclid_dist",
    get_distances: bool = False,
) -> Any:
    """Make a graph with an edge each way between points that lie within a distance.

    Args:
        x: Points of shape (points, dimensions).
        r: The greatest distance.
        p: The order of the norm; 2 is Euclidean.
        self_loop: Whether each point has an edge to itself.
        compute_mode: How distances are computed, as in `torch.cdist`.
        get_distances: Whether to return the edges' lengths too.

    Returns:
        The graph; with `get_distances`, a pair of that and lengths of shape (edges, 1), through
        which gradients reach `x`.
    """
    if r <= 0 or p <= 0 or x.dim() != 2 or not len(x):
        raise DGLError(f"cannot join points of shape {tuple(x.shape)} within {r} by the {p}-norm")
    points, ids = x.detach(), torch.arange(len(x), dtype=torch.int32, device=x.device)
    step, sources, destinations = max(1, _DISTANCES_AT_ONCE // len(x)), [], []
    for first in range(0, len(x), step):
        rows, columns = torch.meshgrid(ids[first : first + step], ids, indexing="ij")
        near = torch.cdist(points[first : first + step], points, p, compute_mode) <= r
        near = near | (rows == columns) if self_loop else near & (rows != columns)
        found = where_true(near.flatten(), ids)
        sources.append(rows.flatten()[found])
        destinations.append(columns.flatten()[found])
    src, dst = torch.cat(sources).long(), torch.cat(destinations).long()
    g = graph((src, dst), num_nodes=len(x))
    if not get_distances:
        return g
    # Not from cdist, whose gradient older versions of torch lack on mps.
    return g, torch.linalg.vector_norm(x[src] - x[dst], p, dim=1, keepdim=True)
