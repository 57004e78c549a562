"""From the nodes or edges of each graph in a batch to one row for that graph, and back."""

from __future__ import annotations

import torch
from torch import Tensor

from tanglewood._sparse.ops.operands import eager, upcast
from tanglewood._sparse.ops.sddmm import gather
from tanglewood._sparse.ops.softmax import softmax as _softmax
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation
from tanglewood.graph._graph.index_put import index_put
from tanglewood.graph._graph.schema import EdgeType
from tanglewood.graph.base import DGLError
from tanglewood.graph.frame import Frame
from tanglewood.graph.heterograph import DGLGraph

__all__ = [
    "broadcast_edges",
    "broadcast_nodes",
    "max_edges",
    "max_nodes",
    "mean_edges",
    "mean_nodes",
    "readout_edges",
    "readout_nodes",
    "softmax_edges",
    "softmax_nodes",
    "sum_edges",
    "sum_nodes",
    "topk_edges",
    "topk_nodes",
]


def readout_nodes(
    graph: DGLGraph,
    feat: str,
    weight: str | None = None,
    *,
    op: str = "sum",
    ntype: str | None = None,
) -> Tensor:
    """The "sum", "mean", "max" or "min" of a feature, times another. An empty graph gives 0."""
    values = _weighted(graph._node_frames[graph.get_ntype_id(ntype)], feat, weight)
    return _reduce(graph._node_segments(ntype), values, op)


def readout_edges(
    graph: DGLGraph,
    feat: str,
    weight: str | None = None,
    *,
    op: str = "sum",
    etype: EdgeType = None,
) -> Tensor:
    """`readout_nodes` for edges."""
    values = _weighted(graph._edge_frames[graph.get_etype_id(etype)], feat, weight)
    return _reduce(graph._edge_segments(etype), values, op)


def sum_nodes(
    graph: DGLGraph, feat: str, weight: str | None = None, *, ntype: str | None = None
) -> Tensor:
    """`readout_nodes` with "sum"."""
    return readout_nodes(graph, feat, weight, op="sum", ntype=ntype)


def mean_nodes(
    graph: DGLGraph, feat: str, weight: str | None = None, *, ntype: str | None = None
) -> Tensor:
    """`readout_nodes` with "mean"."""
    return readout_nodes(graph, feat, weight, op="mean", ntype=ntype)


def max_nodes(
    graph: DGLGraph, feat: str, weight: str | None = None, *, ntype: str | None = None
) -> Tensor:
    """`readout_nodes` with "max"."""
    return readout_nodes(graph, feat, weight, op="max", ntype=ntype)


def sum_edges(
    graph: DGLGraph, feat: str, weight: str | None = None, *, etype: EdgeType = None
) -> Tensor:
    """`readout_edges` with "sum"."""
    return readout_edges(graph, feat, weight, op="sum", etype=etype)


def mean_edges(
    graph: DGLGraph, feat: str, weight: str | None = None, *, etype: EdgeType = None
) -> Tensor:
    """`readout_edges` with "mean"."""
    return readout_edges(graph, feat, weight, op="mean", etype=etype)


def max_edges(
    graph: DGLGraph, feat: str, weight: str | None = None, *, etype: EdgeType = None
) -> Tensor:
    """`readout_edges` with "max"."""
    return readout_edges(graph, feat, weight, op="max", etype=etype)


def softmax_nodes(graph: DGLGraph, feat: str, *, ntype: str | None = None) -> Tensor:
    """Softmax of each column of a feature, over the nodes of each graph."""
    values = graph._node_frames[graph.get_ntype_id(ntype)][feat]
    return _softmax(graph._node_segments(ntype), values)


def softmax_edges(graph: DGLGraph, feat: str, *, etype: EdgeType = None) -> Tensor:
    """`softmax_nodes` for edges."""
    values = graph._edge_frames[graph.get_etype_id(etype)][feat]
    return _softmax(graph._edge_segments(etype), values)


def broadcast_nodes(graph: DGLGraph, graph_feat: Tensor, *, ntype: str | None = None) -> Tensor:
    """For each node, the row of its graph. The row of a lone graph needs no first dimension."""
    return _broadcast(graph._node_segments(ntype), graph_feat)


def broadcast_edges(graph: DGLGraph, graph_feat: Tensor, *, etype: EdgeType = None) -> Tensor:
    """`broadcast_nodes` for edges."""
    return _broadcast(graph._edge_segments(etype), graph_feat)


def topk_nodes(
    graph: DGLGraph,
    feat: str,
    k: int,
    *,
    descending: bool = True,
    sortby: int | None = None,
    ntype: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Each graph's first `k` rows by the column `sortby`, or values in each column; and their ids.

    A graph with fewer nodes is padded with zeros.
    """
    values = graph._node_frames[graph.get_ntype_id(ntype)][feat]
    return _topk(graph._node_segments(ntype), values, k, descending, sortby)


def topk_edges(
    graph: DGLGraph,
    feat: str,
    k: int,
    *,
    descending: bool = True,
    sortby: int | None = None,
    etype: EdgeType = None,
) -> tuple[Tensor, Tensor]:
    """`topk_nodes` for edges."""
    values = graph._edge_frames[graph.get_etype_id(etype)][feat]
    return _topk(graph._edge_segments(etype), values, k, descending, sortby)


def _weighted(frame: Frame, feat: str, weight: str | None) -> Tensor:
    return frame[feat] if weight is None else frame[feat] * frame[weight]


def _reduce(segments: Relation, values: Tensor, reducer: str) -> Tensor:
    return spmm(segments, "copy_rhs", reducer, None, values)


def _broadcast(segments: Relation, rows: Tensor) -> Tensor:
    if segments.num_dst == 1 and rows.shape[:1] != (1,):
        rows = rows.unsqueeze(0)
    return gather(segments, "v", rows)


@eager
def _topk(
    segments: Relation, values: Tensor, k: int, descending: bool, sortby: int | None
) -> tuple[Tensor, Tensor]:
    if values.dim() != 2:
        raise DGLError(f"topk needs features of two dimensions, not {tuple(values.shape)}")
    offsets, rows, _ = segments.adjacency("dst", torch.int64)
    members = segments.ids("dst", torch.int64)
    shape = segments.num_dst, max(k, segments.degree_range("dst")[1]), values.shape[1]
    positions = members, rows - offsets[members]
    padded = index_put(values.new_zeros(shape), positions, values)
    last = -torch.inf if descending else torch.inf
    keys = values.new_full(shape, last).index_put_(positions, values.detach())
    if sortby is not None:
        keys = keys[:, :, sortby].unsqueeze(2)
    # On mps, a sort may reorder ties in 16 bits, and be wrong along any dimension but the last.
    order = upcast(keys).mT.contiguous().argsort(descending=descending, stable=True).mT[:, :k]
    chosen = padded.gather(1, order.expand(-1, -1, shape[2]))
    return chosen, order if sortby is None else order.squeeze(2)
