"""What the operators of `torch.ops.pyg` on points and clusters do. All indices are int64."""

import math

import torch
from torch import Tensor

from tanglewood._sparse.ops.operands import in_type, kernels
from tanglewood._sparse.points import NO_LIMIT, Members, coordinates
from tanglewood._sparse.transfer import read


def knn(
    x: Tensor,
    y: Tensor,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    k: int = 1,
    cosine: bool = False,
    num_workers: int = 1,
) -> Tensor:
    """Find the k nearest points of `x` for each point of `y`.

    Args:
        x: Points of shape (n, dimensions).
        y: Queries of shape (m, dimensions).
        ptr_x: The offsets of the members of a batch in `x`, with shape (members + 1,).
        ptr_y: The same in `y`.
        k: The number of neighbours. A smaller member gives all that it has.
        cosine: Whether the angle between points is their distance.
        num_workers: Ignored: the CPU uses torch's threads.

    Returns:
        Pairs of shape (2, pairs), whose rows index `y` and `x`. They are in order of query, and
        then nearest first, with ties to the lower index.
    """
    return k_nearest(x, y, *_both_members(x, y, ptr_x, ptr_y), k, cosine)


def radius(
    x: Tensor,
    y: Tensor,
    ptr_x: Tensor | None = None,
    ptr_y: Tensor | None = None,
    r: float = 1.0,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    ignore_same_index: bool = False,
) -> Tensor:
    """Find the points of `x` at a distance below `r` from each point of `y`.

    Args:
        x: Points of shape (n, dimensions).
        y: Queries of shape (m, dimensions).
        ptr_x: The offsets of the members of a batch in `x`, with shape (members + 1,).
        ptr_y: The same in `y`.
        r: The radius.
        max_num_neighbors: The most that a query gets. It keeps the lowest indices.
        num_workers: Ignored: the CPU uses torch's threads.
        ignore_same_index: Whether `x[i]` is left out for `y[i]`.

    Returns:
        Pairs of shape (2, pairs), whose rows index `y` and `x`, in that order.
    """
    members = _both_members(x, y, ptr_x, ptr_y)
    return within(x, y, *members, r, max_num_neighbors, ignore_same_index)


def fps(src: Tensor, ptr: Tensor, ratio: float = 0.5, random_start: bool = True) -> Tensor:
    """Sample points, each the farthest from those before it.

    Args:
        src: Points of shape (n, dimensions).
        ptr: The offsets of the members of a batch, with shape (members + 1,).
        ratio: The share of each member to take, which is rounded up.
        random_start: Whether a member starts at a point drawn by torch's seed, or at its first.

    Returns:
        Indices into `src`, of shape (samples,), in order of member and then of choice.
    """
    return farthest(src, members_of(src, ptr), [ratio], random_start)


def nearest(
    x: Tensor, y: Tensor, ptr_x: Tensor | None = None, ptr_y: Tensor | None = None
) -> Tensor:
    """Find the nearest point of `y` for each point of `x`.

    Args:
        x: Queries of shape (n, dimensions).
        y: Points of shape (m, dimensions).
        ptr_x: The offsets of the members of a batch in `x`, with shape (members + 1,).
        ptr_y: The same in `y`.

    Returns:
        Indices into `y`, of shape (n,). Ties go to the lower index.
    """
    return one_nearest(x, y, *_both_members(x, y, ptr_x, ptr_y))


def grid_cluster(
    pos: Tensor, size: Tensor, start: Tensor | None = None, end: Tensor | None = None
) -> Tensor:
    """Number the voxel of each point, with the first axis running fastest.

    Args:
        pos: Points of shape (n, dimensions).
        size: The edges of a voxel, with shape (dimensions,).
        start: The grid's lowest corner, with shape (dimensions,). By default the points'.
        end: Its highest corner, likewise.

    Returns:
        Numbers of shape (n,).
    """
    points = coordinates(_rows(pos))
    for name, given in ("size", size), ("start", start), ("end", end):
        if given is not None and given.numel() != points.shape[1]:
            raise ValueError(f"{name} has {given.numel()} values for {points.shape[1]} dimensions")
    if not len(points):
        return torch.empty(0, dtype=torch.int64, device=pos.device)
    start = points.min(0).values if start is None else start
    end = points.max(0).values if end is None else end
    grid = [in_type(row.detach().reshape(-1), points.dtype) for row in (start, size, end)]
    return kernels.number_voxels(points, torch.stack(grid))


def graclus_cluster(rowptr: Tensor, col: Tensor, weight: Tensor | None = None) -> Tensor:
    """Pair each node, in an order drawn by torch's seed, with its heaviest free neighbour.

    Args:
        rowptr: The offsets of a CSR, with shape (nodes + 1,).
        col: Its neighbours, with shape (edges,).
        weight: Weights of shape (edges,). By default all are equal.

    Returns:
        For each node the lower index of its pair, or its own, with shape (nodes,).
    """
    if weight is not None and weight.shape != col.shape:
        raise ValueError(f"weight has shape {tuple(weight.shape)}, but col {tuple(col.shape)}")
    weights = None if weight is None else coordinates(weight)
    return kernels.match_greedily(rowptr, col, weights, draw_seed())


# The same searches for callers that hold their batches as `Members`.


def k_nearest(
    x: Tensor,
    y: Tensor,
    of_x: Members,
    of_y: Members,
    k: int,
    cosine: bool = False,
    skip_same: bool = False,
    flip: bool = False,
) -> Tensor:
    """`knn`. With `skip_same`, `x[i]` is left out for `y[i]`; with `flip`, the rows are swapped."""
    if k <= 0:
        raise ValueError(f"k must be positive, not {k}")
    points, queries = _operands(x, y)
    if cosine:  # a zero has no direction, so it comes last
        units = kernels.unit_vectors(points, math.nan)
        queries = units if queries is points else kernels.unit_vectors(queries, math.nan)
        points = units
    return kernels.find_neighbors(
        points, of_x, queries, of_y, min(k, NO_LIMIT), skips_same_id=skip_same, neighbors_first=flip
    )


def within(
    x: Tensor,
    y: Tensor,
    of_x: Members,
    of_y: Members,
    r: float,
    limit: int,
    skip_same: bool,
    flip: bool = False,
) -> Tensor:
    """`radius`, with the options of `k_nearest`."""
    points, queries = _operands(x, y)
    limit = min(limit, NO_LIMIT)
    return kernels.find_neighbors(
        points, of_x, queries, of_y, limit, r, skips_same_id=skip_same, neighbors_first=flip
    )


def one_nearest(x: Tensor, y: Tensor, of_x: Members, of_y: Members) -> Tensor:
    if (member := of_x.first_missing(of_y)) is not None:
        raise ValueError(f"member {member} of the batch has points in x, but none in y")
    return k_nearest(y, x, of_y, of_x, 1, flip=True)[0]


def farthest(src: Tensor, members: Members, ratios: list[float], random_start: bool) -> Tensor:
    """`fps`, with one ratio or one for each member."""
    start, seed = (None, draw_seed()) if random_start else (0, 0)
    points = coordinates(_rows(src))
    return kernels.sample_farthest(points, members, members.shares(ratios), start, seed)


def members_of(x: Tensor, ptr: Tensor | None) -> Members:
    return Members.of_sizes([len(x)]) if ptr is None else Members.of_offsets(ptr, len(x))


def draw_seed() -> int:
    """A kernel's seed. It comes from the CPU's generator, so every device gets the same."""
    high, low = read(torch.randint(2**31 - 1, (2,), device="cpu"))
    return int(high << 31 | low)


def _both_members(
    x: Tensor, y: Tensor, ptr_x: Tensor | None, ptr_y: Tensor | None
) -> tuple[Members, Members]:
    of_x = members_of(x, ptr_x)
    of_y = of_x if ptr_y is ptr_x and len(x) == len(y) else members_of(y, ptr_y)
    # PyG's offsets end with the last member that has a point. The search takes the rest as empty.
    if (ptr_x is None or ptr_y is None) and len(of_x) != len(of_y):
        raise ValueError(f"the batch has {len(of_x)} members in x, but {len(of_y)} in y")
    return of_x, of_y


def _rows(x: Tensor) -> Tensor:
    if x.dim() == 0:
        raise ValueError("points need a first dimension, with a row for each")
    return x.unsqueeze(1) if x.dim() == 1 else x.flatten(1)


def _operands(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Both as matrices of one type, and as one tensor if they were."""
    points = coordinates(_rows(x))
    if y is x:
        return points, points
    queries = coordinates(_rows(y))
    if not (len(points) and len(queries)):  # an empty list of points has no width to speak of
        width = (points if len(points) else queries).shape[1]
        points, queries = points.reshape(len(points), width), queries.reshape(len(queries), width)
    if points.shape[1] != queries.shape[1]:
        raise ValueError(
            f"points of {points.shape[1]} and {queries.shape[1]} dimensions were given"
        )
    common = torch.promote_types(points.dtype, queries.dtype)
    return in_type(points, common), in_type(queries, common)
