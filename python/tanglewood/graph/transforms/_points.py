"""Graphs that join points which lie near one another."""

import operator
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.ops.operands import in_type, kernels, upcast
from tanglewood._sparse.points import NO_LIMIT, Members, coordinates
from tanglewood._sparse.transfer import read
from tanglewood.graph._graph.batch_sizes import BatchSizes
from tanglewood.graph._graph.ids import where_true
from tanglewood.graph.base import DGLError, DGLWarning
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
            "nn-descent". All run the same exact search.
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
    if x.dim() not in (2, 3) or 0 in x.shape[:-1]:
        raise DGLError(f"cannot find {k} neighbours among points of shape {tuple(x.shape)}")
    sizes = [x.shape[-2]] * (len(x) if x.dim() == 3 else 1)
    return segmented_knn_graph(x.flatten(0, -2), k, sizes, algorithm, dist, exclude_self)


def segmented_knn_graph(
    x: Tensor,
    k: int,
    segs: Sequence[int] | Tensor,
    algorithm: str = "bruteforce-blas",
    dist: str = "euclidean",
    exclude_self: bool = False,
) -> DGLGraph:
    """Make a `knn_graph` for each of several sets of points, which may differ in size.

    Args:
        x: The points of one set after another, with shape (points, dimensions).
        k: The number of neighbours, which is cut to as many as the smallest set has.
        segs: The number of points in each set.
        algorithm: As for `knn_graph`.
        dist: "euclidean" or "cosine".
        exclude_self: Whether a point is left out of its own neighbours.

    Returns:
        A batch on the device of `x`, with a member for each set.
    """
    points, members, sizes = _sets(x, segs, algorithm, dist)
    k = _cut(k, min(sizes) - bool(exclude_self))
    # A point is its own first neighbour, however many others lie on top of it.
    others = k if exclude_self else k - 1
    dst, src = kernels.find_neighbors(points, members, points, members, others, skips_same_id=True)
    if not exclude_self:
        ids = torch.arange(len(x), device=x.device).unsqueeze(1)
        src, dst = (torch.cat([ids, end.view(len(x), others)], 1).flatten() for end in (src, dst))
    g = graph((src, dst), num_nodes=len(x))
    g._node_splits, g._edge_splits = [BatchSizes(sizes)], [BatchSizes([n * k for n in sizes])]
    return g


def knn(
    k: int,
    x: Tensor,
    x_segs: Sequence[int],
    y: Tensor | None = None,
    y_segs: Sequence[int] | None = None,
    algorithm: str = "bruteforce",
    dist: str = "euclidean",
) -> Tensor:
    """Find, for each query, the nearest points of the set that has the same position.

    Args:
        k: The number of neighbours, which is cut to as many as the smallest set has.
        x: The points, set after set, with shape (points, dimensions).
        x_segs: The size of each set.
        y: The queries, with shape (queries, dimensions); by default the points.
        y_segs: The number of queries for each set.
        algorithm: Any of DGL's names. The search is exact whichever it is.
        dist: "euclidean" or "cosine".

    Returns:
        The int64 ids of the queries above those of their neighbours, with shape (2, queries * k).
    """
    points, members, sizes = _sets(x, x_segs, algorithm, dist)
    if y is not None and (y_segs is None or len(y_segs) != len(sizes)):
        raise DGLError(f"y_segs needs a size for each of the {len(sizes)} sets")
    queries = (points, members) if y is None else _sets(y, y_segs, algorithm, dist)[:2]
    return kernels.find_neighbors(points, members, *queries, _cut(k, min(sizes)))


def _sets(x: Tensor, segs: Any, algorithm: str, dist: str) -> tuple[Tensor, Members, list[int]]:
    if algorithm not in _ALGORITHMS or dist not in ("euclidean", "cosine"):
        raise DGLError(f"there is no algorithm {algorithm!r} for the distance {dist!r}")
    if x.dim() != 2:
        raise DGLError(f"cannot find neighbours among points of shape {tuple(x.shape)}")
    sizes = [operator.index(size) for size in (read(segs) if isinstance(segs, Tensor) else segs)]
    if min(sizes, default=0) <= 0 or sum(sizes) != len(x):
        raise DGLError(f"segs must be positive and add up to {len(x)} points, not {sizes}")
    points = kernels.unit_vectors(coordinates(x), 0) if dist == "cosine" else coordinates(x)
    return points, Members.of_sizes(sizes), sizes


def _cut(k: int, most: int) -> int:
    if k <= 0:
        raise DGLError(f"cannot find {k} neighbours")
    if k > most:
        warnings.warn(f"k is {k}, but a set has only {most} neighbours", DGLWarning, stacklevel=3)
    return min(operator.index(k), most)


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
        p: The order of the norm; 2 is Euclidean. Any other works out every pair's distance.
        self_loop: Whether each point has an edge to itself.
        compute_mode: Ignored: distances always come from differences, which is exact.
        get_distances: Whether to return the edges' lengths too.

    Returns:
        The graph; with `get_distances`, a pair of that and lengths of shape (edges, 1), through
        which gradients reach `x`.
    """
    if r <= 0 or p <= 0 or x.dim() != 2 or not len(x):
        raise DGLError(f"cannot join points of shape {tuple(x.shape)} within {r} by the {p}-norm")
    points = coordinates(x)
    if p == 2:
        whole = Members.of_sizes([len(x)])
        src, dst = kernels.find_neighbors(
            points,
            whole,
            points,
            whole,
            NO_LIMIT,
            float(r),
            includes_radius=True,
            skips_same_id=not self_loop,
        )
    else:
        src, dst = _within_by_norm(points, r, p, self_loop)
    g = graph((src, dst), num_nodes=len(x))
    if not get_distances:
        return g
    ends = x if x.is_floating_point() else points
    # Not from cdist, whose gradient older versions of torch lack on mps.
    lengths = torch.linalg.vector_norm(upcast(ends[src]) - ends[dst], p, dim=1, keepdim=True)
    return g, in_type(lengths, x.dtype if x.is_floating_point() else torch.get_default_dtype())


def _within_by_norm(points: Tensor, r: float, p: float, self_loop: bool) -> tuple[Tensor, Tensor]:
    """The kernels measure by the 2-norm alone, so this works out every distance."""
    ids = torch.arange(len(points), dtype=torch.int32, device=points.device)
    step, sources, destinations = max(1, _DISTANCES_AT_ONCE // len(points)), [], []
    for first in range(0, len(points), step):
        rows, columns = torch.meshgrid(ids[first : first + step], ids, indexing="ij")
        near = torch.cdist(points[first : first + step], points, p) <= r
        near = near | (rows == columns) if self_loop else near & (rows != columns)
        found = where_true(near.flatten(), ids)
        sources.append(rows.flatten()[found])
        destinations.append(columns.flatten()[found])
    return torch.cat(sources).long(), torch.cat(destinations).long()
