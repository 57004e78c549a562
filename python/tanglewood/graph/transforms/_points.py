"""Graphs that join points which lie near one another. Every pair's distance is worked out."""

import operator
from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.ops.operands import doubled_type, in_type, kernels, upcast
from tanglewood.graph._graph.batch_sizes import BatchSizes
from tanglewood.graph._graph.ids import where_true
from tanglewood.graph.base import DGLError
from tanglewood.graph.convert import graph
from tanglewood.graph.heterograph import DGLGraph

_ALGORITHMS = ("bruteforce-blas", "bruteforce", "bruteforce-sharemem", "kd-tree", "nn-descent")
_DISTANCES_AT_ONCE = 1 << 26
_SPARE_CANDIDATES = 8  # beyond the k wanted, so that few points need the slow search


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
    sets = _coordinates(x if x.dim() == 3 else x.unsqueeze(0))
    members, points = sets.shape[:2]
    k, skipped = min(operator.index(k), points - bool(exclude_self)), int(bool(exclude_self))
    ids = torch.arange(members * points, device=x.device)
    with torch.autocast(x.device.type, enabled=False):
        if dist == "cosine":
            sets = torch.nn.functional.normalize(sets, dim=-1)
        src = _nearest(sets, ids.view(members, points), skipped + k)[:, skipped:]
    g = graph((src.flatten(), ids.repeat_interleave(k)), num_nodes=len(ids))
    g._node_splits, g._edge_splits = (
        [BatchSizes([points] * members)],
        [BatchSizes([points * k] * members)],
    )
    return g


def _coordinates(x: Tensor) -> Tensor:
    """The points, in a type that can hold their distances."""
    if x.is_floating_point():
        return upcast(x.detach())
    return x.to(torch.float64 if kernels.has_float64(x.device) else torch.float32)


def _nearest(sets: Tensor, ids: Tensor, k: int) -> Tensor:
    """The ids of each point's k nearest in its set, itself first, with shape (all points, k)."""
    points, width = sets.shape[1:]

    def search(dtype: torch.dtype, rows: int) -> tuple[Tensor, Tensor, bool]:
        nearest, unsettled = _search(sets, ids, k, dtype, rows)
        # Measuring every distance of a point costs about (width + 8) / 4 searches in float64.
        return nearest, unsettled, len(unsettled) * (width + 8) > 4 * len(nearest)

    # Tight clusters that are far apart need more digits. Where no wait is lost, a sample tells.
    wide, sample = doubled_type(sets), points // 128 if sets.is_cpu else 0
    if not (failed := bool(wide and sample >= 4 and search(sets.dtype, sample)[2])):
        nearest, unsettled, failed = search(sets.dtype, points)
    if failed and wide:
        nearest, unsettled, _ = search(wide, points)
    if len(unsettled):
        flat, starts = sets.flatten(0, 1), ids[:, :1].expand(-1, points).flatten()
        for rows in unsettled.split(max(1, _DISTANCES_AT_ONCE // (points * (width + 4)))):
            nearest[rows] = _measure(flat, rows, starts[rows, None] + ids[0], k)[0]
    return nearest


def _search(
    sets: Tensor, ids: Tensor, k: int, dtype: torch.dtype, rows: int
) -> tuple[Tensor, Tensor]:
    """`_nearest` for the first `rows` points of each set, and the positions of those in doubt.

    |a|² + |b|² - 2 a·b is fast, but it cancels. So it only bounds the distances from below, in
    `dtype`, and the points with the least bounds are measured by their differences.
    """
    members, points, width = sets.shape
    flat, count = sets.flatten(0, 1), min(k + _SPARE_CANDIDATES, points)
    centered = in_type(sets, dtype) - sets.mean(1, keepdim=True)
    squares = centered.square().sum(-1, keepdim=True) * (1 - _product_error(centered))
    left = torch.cat([-2 * centered, squares, squares.new_full(squares.shape, 1)], -1)
    right = torch.cat([centered, left[..., -1:], squares], -1)
    step = max(1, _DISTANCES_AT_ONCE * 4 // dtype.itemsize // members // max(points, count * width))
    found, settled = [], []
    for first in range(0, rows, step):
        part = slice(first, min(first + step, rows))
        own, bounds = ids[:, part], left[:, part] @ right.mT
        bounds.diagonal(first, 1, 2).fill_(-torch.inf)
        least, places = bounds.topk(count, largest=False)
        candidates = places + ids[:, :1, None]
        near, radius = _measure(flat, own.flatten(), candidates.flatten(0, 1), k)
        others = least[..., -1].clamp(min=0)  # no other point's squared distance is less
        found.append(near.view(*own.shape, k))
        settled.append((others >= radius.view(own.shape).square()) & (others < torch.inf))
    nearest = torch.cat(found, 1).flatten(0, 1)
    if count == points:
        return nearest, ids[0, :0]
    return nearest, where_true(~torch.cat(settled, 1).flatten(), ids)


def _measure(points: Tensor, own: Tensor, candidates: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """For each point in `own`, the k nearest of its `candidates`, and the last one's distance."""
    others = points.index_select(0, candidates.flatten()).unflatten(0, candidates.shape)
    distances = torch.linalg.vector_norm(others.add_(points[own, None], alpha=-1), dim=-1)
    least, places = distances.masked_fill_(candidates == own[:, None], -1).topk(k, largest=False)
    rows = torch.arange(len(own), device=own.device)
    return candidates[rows[:, None], places], least[:, -1].clamp(min=0)


def _product_error(x: Tensor) -> float:
    """The greatest error of |a|² + |b|² - 2 a·b, as a share of |a|² + |b|²."""
    try:
        precision = torch.get_float32_matmul_precision() if x.dtype == torch.float32 else "highest"
    except RuntimeError:  # it has been set for one backend alone
        precision = "medium"
    inputs = {"highest": 0, "high": 2**-8, "medium": 2**-5}[precision]  # TF32 and bfloat16
    return inputs + 2 * (x.shape[-1] + 4) * torch.finfo(x.dtype).eps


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
    points, ids = _coordinates(x), torch.arange(len(x), dtype=torch.int32, device=x.device)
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
    ends = x if x.is_floating_point() else points
    # Not from cdist, whose gradient older versions of torch lack on mps.
    lengths = torch.linalg.vector_norm(upcast(ends[src]) - ends[dst], p, dim=1, keepdim=True)
    return g, in_type(lengths, x.dtype if x.is_floating_point() else torch.get_default_dtype())
