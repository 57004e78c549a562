"""Draws of edges by weights of any type, at the cost of the edges that could be drawn."""

from collections.abc import Container

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation, edges_at
from tanglewood.graph import random
from tanglewood.graph._graph.ids import WAIT_COST, positions_among
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph


def edge_weights(g: DGLGraph, name: str | None, used: Container[int]) -> list[Tensor | None]:
    """Each relation's weights, of shape (edges,). One unused or without the feature has none."""
    frames = g._edge_frames
    if name is None:
        return [None] * len(frames)
    if not any(name in frame for frame in frames):
        raise DGLError(f"there is no edge feature {name!r} to weight the draw")
    return [
        _column(name, frame[name]) if i in used and name in frame else None
        for i, frame in enumerate(frames)
    ]


def _column(name: str, weights: Tensor) -> Tensor:
    if weights.numel() != len(weights):
        raise DGLError(f"{name!r} must hold a number an edge, not shape {tuple(weights.shape)}")
    return weights.detach().view(len(weights))


def draw_edges(
    relation: Relation,
    end: str,
    nodes: Tensor,
    fanout: int,
    replace: bool,
    weights: Tensor | None,
    excluded: Tensor | None = None,
) -> tuple[Relation, Tensor]:
    """As `edges_at`, for a sample of each node's edges. All the ids must be in range."""
    options = fanout, bool(replace), random._draw()
    if weights is not None and _converts_whole(weights, len(nodes)):
        weights = weights.float().contiguous()
    if weights is None or (weights.dtype == torch.float32 and weights.is_contiguous()):
        return _core.graph.sample_edges(
            relation, end, nodes, *options, weights, excluded, in_range=True
        )
    # The kernel reads float32, so only the weights at these nodes are converted.
    count = relation.num_dst if end == "dst" else relation.num_src
    once, places = _core.graph.renumber(nodes, count, in_range=True)
    near, ids = edges_at(relation, end, once)
    weights = weights.index_select(0, ids)
    if excluded is not None and len(excluded):
        weights = weights.masked_fill(positions_among(ids, excluded, relation.num_edges) >= 0, 0)
    weights = relative(near, end, weights) if weights.dtype == torch.float64 else weights.float()
    drawn, picks = _core.graph.sample_edges(near, end, places, *options, weights, in_range=True)
    return drawn, ids.index_select(0, picks)


def _converts_whole(weights: Tensor, nodes: int) -> bool:
    """Whether a pass over all the weights costs less than the waits to find those of the nodes."""
    if weights.is_cpu or weights.dtype == torch.float64:
        return False
    return len(weights) <= 1024 * nodes + WAIT_COST


def relative(relation: Relation, end: str, weights: Tensor) -> Tensor:
    """Each weight over the largest at its node, in float32. A positive one stays positive."""
    weights = weights.to(torch.promote_types(weights.dtype, torch.float32))
    weights = torch.where(weights > 0, weights.clamp(max=torch.finfo(weights.dtype).max), 0)
    by_node = relation if end == "dst" else relation.reversed()
    largest = spmm(by_node, "copy_rhs", "max", None, weights, cast=False)
    shares = weights / largest[relation.ids(end, torch.int64)]
    shares = shares.float().clamp(min=torch.finfo(torch.float32).tiny)
    return torch.where(weights > 0, shares, 0)
