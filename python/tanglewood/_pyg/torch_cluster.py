"""Stands in for `torch_cluster`: neighbour search, sampling and clustering, on every device.

A batch vector gives the member of each point, and must be sorted. All indices are int64. What is
random follows `torch.manual_seed`.
"""

import torch
from torch import Tensor

from tanglewood._pyg import cluster_operators as _operators  # noqa: F401

__version__ = "1.6.3"  # that of the API that this module follows

__all__ = [
    "fps",
    "graclus_cluster",
    "grid_cluster",
    "knn",
    "knn_graph",
    "nearest",
    "neighbor_sampler",
    "radius",
    "radius_graph",
    "random_walk",
]


# PyG 2.7 passes `batch_size` only if it finds that word in this docstring.
def knn(
    x: Tensor,
    y: Tensor,
    k: int,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """Find the k nearest points of `x` for each point of `y`.

    Args:
        x: Points of shape (n, dimensions).
        y: Queries of shape (m, dimensions).
        k: The number of neighbours. A smaller member gives all that it has.
        batch_x: The batch vector of `x`, with shape (n,).
        batch_y: That of `y`, with shape (m,).
        cosine: Whether the angle between points is their distance.
        num_workers: Ignored: the CPU uses torch's threads.
        batch_size: The number of members, if known.

    Returns:
        Pairs of shape (2, pairs), whose rows index `y` and `x`. They are in order of query, and
        then nearest first, with ties to the lower index.
    """
    pairs: Tensor = torch.ops.torch_cluster.knn_of_batch(
        x, y, batch_x, batch_y, batch_size, k, cosine, False, None
    )
    return pairs


def knn_graph(
    x: Tensor,
    k: int,
    batch: Tensor | None = None,
    loop: bool = False,
    flow: str = "source_to_target",
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """Join each point to its k nearest.

    Args:
        x: Points of shape (n, dimensions).
        k: The number of neighbours. A smaller member gives all that it has.
        batch: The batch vector, with shape (n,).
        loop: Whether a point may be its own neighbour.
        flow: "source_to_target" puts the neighbours in row 0, and "target_to_source" in row 1.
        cosine: Whether the angle between points is their distance.
        num_workers: Ignored: the CPU uses torch's threads.
        batch_size: The number of members, if known.

    Returns:
        Edges of shape (2, edges), in the order that `knn` gives.
    """
    edges: Tensor = torch.ops.torch_cluster.knn_of_batch(
        x, x, batch, batch, batch_size, k, cosine, not loop, flow
    )
    return edges


def radius(
    x: Tensor,
    y: Tensor,
    r: float,
    batch_x: Tensor | None = None,
    batch_y: Tensor | None = None,
    max_num_neighbors: int = 32,
    num_workers: int = 1,
    batch_size: int | None = None,
    ignore_same_index: bool = False,
) -> Tensor:
    """Find the points of `x` at a distance below `r` from each point of `y`.

    Args:
        x: Points of shape (n, dimensions).
        y: Queries of shape (m, dimensions).
        r: The radius.
        batch_x: The batch vector of `x`, with shape (n,).
        batch_y: That of `y`, with shape (m,).
        max_num_neighbors: The most that a query gets. It keeps the lowest indices.
        num_workers: Ignored: the CPU uses torch's threads.
        batch_size: The number of members, if known.
        ignore_same_index: Whether `x[i]` is left out for `y[i]`.

    Returns:
        Pairs of shape (2, pairs), whose rows index `y` and `x`, in that order.
    """
    pairs: Tensor = torch.ops.torch_cluster.radius_of_batch(
        x, y, batch_x, batch_y, batch_size, r, max_num_neighbors, ignore_same_index, None
    )
    return pairs


def radius_graph(
    x: Tensor,
    r: float,
    batch: Tensor | None = None,
    loop: bool = False,
    max_num_neighbors: int = 32,
    flow: str = "source_to_target",
    num_workers: int = 1,
    batch_size: int | None = None,
) -> Tensor:
    """Join each point to those at a distance below `r`.

    Args:
        x: Points of shape (n, dimensions).
        r: The radius.
        batch: The batch vector, with shape (n,).
        loop: Whether a point may be its own neighbour.
        max_num_neighbors: The most that a point gets. It keeps the lowest indices.
        flow: "source_to_target" puts the neighbours in row 0, and "target_to_source" in row 1.
        num_workers: Ignored: the CPU uses torch's threads.
        batch_size: The number of members, if known.

    Returns:
        Edges of shape (2, edges), in the order that `radius` gives.
    """
    edges: Tensor = torch.ops.torch_cluster.radius_of_batch(
        x, x, batch, batch, batch_size, r, max_num_neighbors, not loop, flow
    )
    return edges


def nearest(
    x: Tensor, y: Tensor, batch_x: Tensor | None = None, batch_y: Tensor | None = None
) -> Tensor:
    """Find the nearest point of `y` for each point of `x`.

    Args:
        x: Queries of shape (n, dimensions).
        y: Points of shape (m, dimensions).
        batch_x: The batch vector of `x`, with shape (n,).
        batch_y: That of `y`, with shape (m,). It must name every member that `batch_x` does.

    Returns:
        Indices into `y`, of shape (n,). Ties go to the lower index.
    """
    found: Tensor = torch.ops.torch_cluster.nearest_of_batch(x, y, batch_x, batch_y)
    return found


def fps(
    src: Tensor,
    batch: Tensor | None = None,
    ratio: Tensor | float | None = None,
    random_start: bool = True,
    batch_size: int | None = None,
    ptr: Tensor | list[int] | None = None,
) -> Tensor:
    """Sample points, each the farthest from those before it.

    Args:
        src: Points of shape (n, dimensions).
        batch: The batch vector, with shape (n,).
        ratio: The share of each member to take, which is rounded up: a number, or a tensor of shape
            (members,). By default it is a half.
        random_start: Whether a member starts at a random point, or at its first.
        batch_size: The number of members, if known.
        ptr: The offsets of the members, with shape (members + 1,), in place of `batch`.

    Returns:
        Indices into `src`, of shape (samples,), in order of member and then of choice.
    """
    if ratio is None:
        shares = torch.full([1], 0.5, dtype=torch.float32, device="cpu")
    elif isinstance(ratio, Tensor):
        shares = ratio
    else:
        shares = torch.full([1], ratio, dtype=torch.float32, device="cpu")
    if ptr is None:
        samples: Tensor = torch.ops.torch_cluster.fps_of_batch(
            src, batch, batch_size, shares, random_start
        )
    elif isinstance(ptr, Tensor):
        samples = torch.ops.torch_cluster.fps(src, ptr, shares, random_start)
    else:
        offsets = torch.tensor(ptr, device="cpu")
        samples = torch.ops.torch_cluster.fps(src, offsets, shares, random_start)
    return samples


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
    voxels: Tensor = torch.ops.torch_cluster.grid(pos, size, start, end)
    return voxels


def graclus_cluster(
    row: Tensor, col: Tensor, weight: Tensor | None = None, num_nodes: int | None = None
) -> Tensor:
    """Pair each node, in a random order, with its heaviest free neighbour.

    Args:
        row: The source of each edge, with shape (edges,).
        col: Its destination, with shape (edges,).
        weight: Weights of shape (edges,). By default all are equal.
        num_nodes: The number of nodes. By default, as many as the edges name.

    Returns:
        For each node the lower index of its pair, or its own, with shape (nodes,).
    """
    clusters: Tensor = torch.ops.torch_cluster.graclus_of_edges(row, col, weight, num_nodes)
    return clusters


def random_walk(
    row: Tensor,
    col: Tensor,
    start: Tensor,
    walk_length: int,
    p: float = 1.0,
    q: float = 1.0,
    coalesced: bool = True,
    num_nodes: int | None = None,
    return_edge_indices: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Walk along random out-edges, with the bias of node2vec (Grover and Leskovec, 2016).

    Args:
        row: The source of each edge, with shape (edges,).
        col: Its destination, with shape (edges,).
        start: The first node of each walk, with shape (walks,).
        walk_length: The number of steps.
        p: A step back to the previous node has the weight 1 / p.
        q: A step to a node that has no edge to the previous one has the weight 1 / q.
        coalesced: Whether edges are numbered in order of `row` and `col`, or of `row` alone.
        num_nodes: The number of nodes. By default, as many as the edges and `start` name.
        return_edge_indices: Whether to return the numbers of the edges taken too.

    Returns:
        Nodes of shape (walks, walk_length + 1), or a pair of those and edges of shape
        (walks, walk_length). At a dead end the node repeats, and the edge is -1.
    """
    walks: tuple[Tensor, Tensor] = torch.ops.torch_cluster.random_walk_of_edges(
        row, col, start, walk_length, p, q, coalesced, num_nodes
    )
    if return_edge_indices:
        return walks
    return walks[0]


def neighbor_sampler(start: Tensor, rowptr: Tensor, size: float) -> Tensor:
    """Draw some edges of each node, without replacement. It takes tensors on the CPU alone.

    Args:
        start: The nodes, with shape (n,).
        rowptr: The offsets of a CSR, with shape (nodes + 1,).
        size: How many edges of each; or, if it is at most 1, what share of them.

    Returns:
        The edges' positions in the CSR, with shape (edges drawn,).
    """
    count = int(size) if size > 1 else -1
    edges: Tensor = torch.ops.torch_cluster.neighbor_sampler(start, rowptr, count, size)
    return edges
