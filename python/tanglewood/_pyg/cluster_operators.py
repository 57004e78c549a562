"""The operators of `torch.ops.torch_cluster`, which importing this module defines.

Those that end in `_of_batch` or `_of_edges` are ours. They take a batch vector or an edge list as
it is, which saves the functions of `torch_cluster` some waits for the device.
"""

import math

import torch
from torch import Tensor

from tanglewood._pyg import points
from tanglewood._pyg.registry import define_opaque
from tanglewood._sparse.ops.operands import in_type, kernels
from tanglewood._sparse.points import Members
from tanglewood._sparse.relation import GraphError, Relation
from tanglewood._sparse.transfer import read


def _members(name: str, x: Tensor, batch: Tensor | None, batch_size: int | None) -> Members:
    if batch is None:
        return Members.of_sizes([len(x)])
    if batch.shape != (len(x),):
        raise ValueError(f"{name} has shape {tuple(batch.shape)}, but there are {len(x)} points")
    try:
        members = Members.of_ids(batch, batch_size or 0)
    except GraphError as error:
        raise ValueError(f"{name}: {error}") from None
    if batch_size is not None and len(members) > batch_size:
        raise ValueError(f"{name} has {len(members)} members, but batch_size is {batch_size}")
    return members


def _both_members(
    x: Tensor, y: Tensor, batch_x: Tensor | None, batch_y: Tensor | None, batch_size: int | None
) -> tuple[Members, Members]:
    of_x = _members("batch_x", x, batch_x, batch_size)
    same = batch_y is batch_x and len(x) == len(y)
    of_y = of_x if same else _members("batch_y", y, batch_y, batch_size)
    if (batch_x is None or batch_y is None) and max(len(of_x), len(of_y)) > 1:
        raise ValueError("a batch of several members needs both batch_x and batch_y")
    return of_x, of_y


def _flips(flow: str | None) -> bool:
    if flow not in (None, "source_to_target", "target_to_source"):
        raise ValueError(f"flow must be 'source_to_target' or 'target_to_source', not {flow!r}")
    return flow == "source_to_target"


def _knn_of_batch(
    x: Tensor,
    y: Tensor,
    batch_x: Tensor | None,
    batch_y: Tensor | None,
    batch_size: int | None,
    k: int,
    cosine: bool,
    skip_same: bool,
    flow: str | None,
) -> Tensor:
    members = _both_members(x, y, batch_x, batch_y, batch_size)
    return points.k_nearest(x, y, *members, k, cosine, skip_same, _flips(flow))


def _radius_of_batch(
    x: Tensor,
    y: Tensor,
    batch_x: Tensor | None,
    batch_y: Tensor | None,
    batch_size: int | None,
    r: float,
    limit: int,
    skip_same: bool,
    flow: str | None,
) -> Tensor:
    members = _both_members(x, y, batch_x, batch_y, batch_size)
    return points.within(x, y, *members, r, limit, skip_same, _flips(flow))


def _nearest_of_batch(
    x: Tensor, y: Tensor, batch_x: Tensor | None, batch_y: Tensor | None
) -> Tensor:
    of_x, of_y = _members("batch_x", x, batch_x, None), _members("batch_y", y, batch_y, None)
    return points.one_nearest(x, y, of_x, of_y)


def _fps(src: Tensor, ptr: Tensor, ratio: Tensor, random_start: bool) -> Tensor:
    return points.farthest(src, points.members_of(src, ptr), read(ratio.flatten()), random_start)


def _fps_of_batch(
    src: Tensor, batch: Tensor | None, batch_size: int | None, ratio: Tensor, random_start: bool
) -> Tensor:
    members = _members("batch", src, batch, batch_size)
    return points.farthest(src, members, read(ratio.flatten()), random_start)


def _graclus_of_edges(row: Tensor, col: Tensor, weight: Tensor | None, nodes: int | None) -> Tensor:
    if weight is not None and weight.shape != col.shape:
        raise ValueError(f"weight has shape {tuple(weight.shape)}, but col {tuple(col.shape)}")
    rowptr, neighbors, edges = _square(row, col, nodes).adjacency("src", torch.int32)
    weights = None if weight is None else weight.detach().index_select(0, edges)
    return points.graclus_cluster(rowptr, neighbors, weights)


def _random_walk(
    rowptr: Tensor, col: Tensor, start: Tensor, steps: int, p: float, q: float, sorted: bool = False
) -> tuple[Tensor, Tensor]:
    rowptr, col, start = (_wide(ids) for ids in (rowptr, col, start))
    return kernels.take_walks(rowptr, col, start, steps, p, q, sorted, points.draw_seed())


def _random_walk_of_edges(
    row: Tensor,
    col: Tensor,
    start: Tensor,
    steps: int,
    p: float,
    q: float,
    sort: bool,
    nodes: int | None,
) -> tuple[Tensor, Tensor]:
    relation = _square(row, col, nodes, kernels.id_bound(start) if nodes is None else 0)
    rowptr, neighbors, _ = relation.adjacency("src", torch.int64)
    if sort:
        neighbors = col.index_select(0, kernels.edges_by_ends(relation, torch.int32))
    return _random_walk(rowptr, neighbors, start, steps, p, q, sort)


def _neighbor_sampler(start: Tensor, rowptr: Tensor, count: int, factor: float) -> Tensor:
    if not (start.is_cpu and rowptr.is_cpu):
        raise ValueError("neighbor_sampler takes tensors on the CPU alone")
    if count < 1 and not factor > 0:
        raise ValueError(f"the size of a sample must be positive, not {factor}")
    if kernels.id_bound(start) >= len(rowptr):
        raise ValueError(f"start names a node beyond the {len(rowptr) - 1} of rowptr")
    drawn = [torch.empty(0, dtype=torch.int64, device="cpu")]
    for first, end in zip(read(rowptr[start]), read(rowptr[start + 1])):
        wanted = count if count > 0 else math.ceil(factor * (end - first))
        drawn.append(first + torch.randperm(end - first, device="cpu")[:wanted])
    return torch.cat(drawn)


def _square(row: Tensor, col: Tensor, nodes: int | None, least: int = 0) -> Relation:
    """The edges, among `nodes` nodes or else as many as they and `least` need."""
    relation = Relation(row, col, nodes, nodes)
    count = max(relation.num_src, relation.num_dst, least)
    return relation.resized(count, count)


def _wide(ids: Tensor) -> Tensor:
    return in_type(ids, torch.int64) if ids.dtype == torch.int32 else ids


_POINTS = "Tensor x, Tensor y, Tensor? ptr_x, Tensor? ptr_y"
_BATCH = "Tensor x, Tensor y, Tensor? batch_x, Tensor? batch_y"
_WALK = "Tensor col, Tensor start, int walk_length, float p, float q"
_GRAPH = "bool skip_same, str? flow"

define_opaque(
    "torch_cluster::knn", f"({_POINTS}, int k, bool cosine, int num_workers) -> Tensor", points.knn
)
define_opaque(
    "torch_cluster::radius",
    f"({_POINTS}, float r, int max_num_neighbors, int num_workers, bool ignore_same_index=False)"
    " -> Tensor",
    points.radius,
)
define_opaque("torch_cluster::nearest", f"({_POINTS}) -> Tensor", points.nearest)
define_opaque(
    "torch_cluster::fps",
    "(Tensor src, Tensor ptr, Tensor ratio, bool random_start) -> Tensor",
    _fps,
)
define_opaque(
    "torch_cluster::grid",
    "(Tensor pos, Tensor size, Tensor? start, Tensor? end) -> Tensor",
    points.grid_cluster,
)
define_opaque(
    "torch_cluster::graclus",
    "(Tensor rowptr, Tensor col, Tensor? weight) -> Tensor",
    points.graclus_cluster,
)
define_opaque(
    "torch_cluster::random_walk", f"(Tensor rowptr, {_WALK}) -> (Tensor, Tensor)", _random_walk
)
define_opaque(
    "torch_cluster::neighbor_sampler",
    "(Tensor start, Tensor rowptr, int count, float factor) -> Tensor",
    _neighbor_sampler,
)

define_opaque(
    "torch_cluster::knn_of_batch",
    f"({_BATCH}, int? batch_size, int k, bool cosine, {_GRAPH}) -> Tensor",
    _knn_of_batch,
)
define_opaque(
    "torch_cluster::radius_of_batch",
    f"({_BATCH}, int? batch_size, float r, int limit, {_GRAPH}) -> Tensor",
    _radius_of_batch,
)
define_opaque("torch_cluster::nearest_of_batch", f"({_BATCH}) -> Tensor", _nearest_of_batch)
define_opaque(
    "torch_cluster::fps_of_batch",
    "(Tensor src, Tensor? batch, int? batch_size, Tensor ratio, bool random_start) -> Tensor",
    _fps_of_batch,
)
define_opaque(
    "torch_cluster::graclus_of_edges",
    "(Tensor row, Tensor col, Tensor? weight, int? num_nodes) -> Tensor",
    _graclus_of_edges,
)
define_opaque(
    "torch_cluster::random_walk_of_edges",
    f"(Tensor row, {_WALK}, bool sort, int? num_nodes) -> (Tensor, Tensor)",
    _random_walk_of_edges,
)
