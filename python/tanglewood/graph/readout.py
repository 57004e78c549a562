"""From the nodes or edges of each graph in a batch to one row for that graph, and back."""

from __future__ import annotations

import torch
from torch import Tensor

from tanglewood._sparse.ops.degrees import degrees
from tanglewood._sparse.ops.operands import checked, in_type, operand, upcast, without_infinities
from tanglewood._sparse.ops.sddmm import sddmm_copy
from tanglewood._sparse.ops.softmax import softmax as _softmax
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation, ids_at, is_traced
from tanglewood.graph._graph.schema import EdgeType
from tanglewood.graph.base import DGLError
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
    """Reduce a feature over the nodes of each graph.

    Args:
        graph: A graph, or a batch of them.
        feat: The name of a floating-point node feature, of shape (nodes, ...).
        weight: The name of a node feature to multiply it by first. The two must broadcast, as
            (nodes, width) and (nodes, 1) do.
        op: "sum", "mean", "max" or "min".
        ntype: The node type. It may be left out if there is only one.

    Returns:
        A tensor of shape (batch_size, ...), with 0 for a graph without nodes, and in place of an
        infinite maximum or minimum.
    """
    frame = graph._node_frames[graph.get_ntype_id(ntype)]
    factors = None if weight is None else frame[weight]
    return _reduce(graph._node_segments(ntype), frame[feat], op, factors)


def readout_edges(
    graph: DGLGraph,
    feat: str,
    weight: str | None = None,
    *,
    op: str = "sum",
    etype: EdgeType = None,
) -> Tensor:
    """Reduce a feature over the edges of each graph.

    Args:
        graph: A graph, or a batch of them.
        feat: The name of a floating-point edge feature, of shape (edges, ...).
        weight: The name of an edge feature to multiply it by first. The two must broadcast, as
            (edges, width) and (edges, 1) do.
        op: "sum", "mean", "max" or "min".
        etype: The edge type, as a name or a (source type, name, destination type) triple. It may be
            left out if there is only one.

    Returns:
        A tensor of shape (batch_size, ...), with 0 for a graph without edges, and in place of an
        infinite maximum or minimum.
    """
    frame = graph._edge_frames[graph.get_etype_id(etype)]
    factors = None if weight is None else frame[weight]
    return _reduce(graph._edge_segments(etype), frame[feat], op, factors)


def sum_nodes(
    graph: DGLGraph, feat: str, weight: str | None = None, *, ntype: str | None = None
) -> Tensor:
    """Return the sum of a feature over each graph's nodes, with shape (batch_size, ...).

    Args:
        graph: A graph, or a batch of them.
        feat: The name of a floating-point node feature, of shape (nodes, ...).
        weight: The name of a node feature to multiply it by first. The two must broadcast, as
            (nodes, width) and (nodes, 1) do.
        ntype: The node type. It may be left out if there is only one.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0], [2]))])
        >>> g.ndata["h"] = torch.ones(5)
        >>> dgl.sum_nodes(g, "h")
        tensor([2., 3.])
    """
    return readout_nodes(graph, feat, weight, op="sum", ntype=ntype)


def mean_nodes(
    graph: DGLGraph, feat: str, weight: str | None = None, *, ntype: str | None = None
) -> Tensor:
    """Return the mean of a feature over each graph's nodes, with shape (batch_size, ...).

    With `weight`, it still divides by the number of nodes.

    Args:
        graph: A graph, or a batch of them.
        feat: The name of a floating-point node feature, of shape (nodes, ...).
        weight: The name of a node feature to multiply it by first. The two must broadcast, as
            (nodes, width) and (nodes, 1) do.
        ntype: The node type. It may be left out if there is only one.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0], [2]))])
        >>> g.ndata["h"] = torch.arange(5.0)
        >>> dgl.mean_nodes(g, "h")
        tensor([0.5000, 3.0000])
    """
    return readout_nodes(graph, feat, weight, op="mean", ntype=ntype)


def max_nodes(
    graph: DGLGraph, feat: str, weight: str | None = None, *, ntype: str | None = None
) -> Tensor:
    """Return the maximum of a feature over each graph's nodes, with shape (batch_size, ...).

    Args:
        graph: A graph, or a batch of them.
        feat: The name of a floating-point node feature, of shape (nodes, ...).
        weight: The name of a node feature to multiply it by first. The two must broadcast, as
            (nodes, width) and (nodes, 1) do.
        ntype: The node type. It may be left out if there is only one.
    """
    return readout_nodes(graph, feat, weight, op="max", ntype=ntype)


def sum_edges(
    graph: DGLGraph, feat: str, weight: str | None = None, *, etype: EdgeType = None
) -> Tensor:
    """Return the sum of a feature over each graph's edges, with shape (batch_size, ...).

    Args:
        graph: A graph, or a batch of them.
        feat: The name of a floating-point edge feature, of shape (edges, ...).
        weight: The name of an edge feature to multiply it by first. The two must broadcast, as
            (edges, width) and (edges, 1) do.
        etype: The edge type, as a name or a (source type, name, destination type) triple. It may be
            left out if there is only one.
    """
    return readout_edges(graph, feat, weight, op="sum", etype=etype)


def mean_edges(
    graph: DGLGraph, feat: str, weight: str | None = None, *, etype: EdgeType = None
) -> Tensor:
    """Return the mean of a feature over each graph's edges, with shape (batch_size, ...).

    With `weight`, it still divides by the number of edges.

    Args:
        graph: A graph, or a batch of them.
        feat: The name of a floating-point edge feature, of shape (edges, ...).
        weight: The name of an edge feature to multiply it by first. The two must broadcast, as
            (edges, width) and (edges, 1) do.
        etype: The edge type, as a name or a (source type, name, destination type) triple. It may be
            left out if there is only one.
    """
    return readout_edges(graph, feat, weight, op="mean", etype=etype)


def max_edges(
    graph: DGLGraph, feat: str, weight: str | None = None, *, etype: EdgeType = None
) -> Tensor:
    """Return the maximum of a feature over each graph's edges, with shape (batch_size, ...).

    Args:
        graph: A graph, or a batch of them.
        feat: The name of a floating-point edge feature, of shape (edges, ...).
        weight: The name of an edge feature to multiply it by first. The two must broadcast, as
            (edges, width) and (edges, 1) do.
        etype: The edge type, as a name or a (source type, name, destination type) triple. It may be
            left out if there is only one.
    """
    return readout_edges(graph, feat, weight, op="max", etype=etype)


def softmax_nodes(graph: DGLGraph, feat: str, *, ntype: str | None = None) -> Tensor:
    """Return the softmax of each column over each graph's nodes, with shape (nodes, ...).

    Args:
        graph: A graph, or a batch of them.
        feat: The name of a floating-point node feature, of shape (nodes, ...).
        ntype: The node type. It may be left out if there is only one.
    """
    values = graph._node_frames[graph.get_ntype_id(ntype)][feat]
    return _softmax(graph._node_segments(ntype), values)


def softmax_edges(graph: DGLGraph, feat: str, *, etype: EdgeType = None) -> Tensor:
    """Return the softmax of each column over each graph's edges, with shape (edges, ...).

    Args:
        graph: A graph, or a batch of them.
        feat: The name of a floating-point edge feature, of shape (edges, ...).
        etype: The edge type, as a name or a (source type, name, destination type) triple. It may be
            left out if there is only one.
    """
    values = graph._edge_frames[graph.get_etype_id(etype)][feat]
    return _softmax(graph._edge_segments(etype), values)


def broadcast_nodes(graph: DGLGraph, graph_feat: Tensor, *, ntype: str | None = None) -> Tensor:
    """Return the row of each node's graph, with shape (nodes, ...).

    Args:
        graph: A graph, or a batch of them.
        graph_feat: A row for each graph, with shape (batch_size, ...). For a single graph the first
            dimension may be left out.
        ntype: The node type. It may be left out if there is only one.
    """
    return _broadcast(graph._node_segments(ntype), graph_feat)


def broadcast_edges(graph: DGLGraph, graph_feat: Tensor, *, etype: EdgeType = None) -> Tensor:
    """Return the row of each edge's graph, with shape (edges, ...).

    Args:
        graph: A graph, or a batch of them.
        graph_feat: A row for each graph, with shape (batch_size, ...). For a single graph the first
            dimension may be left out.
        etype: The edge type, as a name or a (source type, name, destination type) triple. It may be
            left out if there is only one.
    """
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
    """Find the largest, or smallest, values among the nodes of each graph.

    Args:
        graph: A graph, or a batch of them.
        feat: The name of a node feature, of shape (nodes, width). Infinities come back as 0.
        k: How many to keep. A graph with fewer is padded with zeros, whose ids lie beyond its own.
        descending: Whether the largest come first.
        sortby: The column by which whole rows are ranked. By default each column is ranked alone.
        ntype: The node type. It may be left out if there is only one.

    Returns:
        The values, of shape (batch_size, k, width), and the nodes' ids within their own graphs: of
        the same shape, or with `sortby` of shape (batch_size, k).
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
    """Find the largest, or smallest, values among the edges of each graph.

    Args:
        graph: A graph, or a batch of them.
        feat: The name of an edge feature, of shape (edges, width). Infinities come back as 0.
        k: How many to keep. A graph with fewer is padded with zeros, whose ids lie beyond its own.
        descending: Whether the largest come first.
        sortby: The column by which whole rows are ranked. By default each column is ranked alone.
        etype: The edge type, as a name or a (source type, name, destination type) triple. It may be
            left out if there is only one.

    Returns:
        The values, of shape (batch_size, k, width), and the edges' ids within their own graphs: of
        the same shape, or with `sortby` of shape (batch_size, k).
    """
    values = graph._edge_frames[graph.get_etype_id(etype)][feat]
    return _topk(graph._edge_segments(etype), values, k, descending, sortby)


def _reduce(
    segments: Relation, values: Tensor, reducer: str, weight: Tensor | None = None
) -> Tensor:
    if weight is None:
        out = spmm(segments, "copy_rhs", reducer, None, values)
    else:
        # In 16 bits the products could overflow or vanish, though their sum does not.
        products = upcast(checked(values)) * upcast(weight)
        out = spmm(segments, "copy_rhs", reducer, None, products, cast=False)
        out = operand(in_type(out, torch.promote_types(values.dtype, weight.dtype)))
    return without_infinities(out) if reducer in ("max", "min") else out


def _broadcast(segments: Relation, rows: Tensor) -> Tensor:
    if segments.num_dst == 1 and (rows.dim() == 0 or rows.shape[0] != 1):
        rows = rows.unsqueeze(0)
    return sddmm_copy(segments, "v", rows)


def _topk(
    segments: Relation, values: Tensor, k: int, descending: bool, sortby: int | None
) -> tuple[Tensor, Tensor]:
    if values.dim() != 2:
        raise DGLError(f"topk needs features of two dimensions, not {tuple(values.shape)}")
    if values.dtype == torch.bool:  # it has no least value to pad with, and not every sort takes it
        chosen, order = _topk(segments, values.float(), k, descending, sortby)
        return chosen.bool(), order
    select = _topk_by_sorting if is_traced(segments, values) else _topk_by_padding
    chosen, order = select(segments, checked(values), k, descending, sortby)
    return without_infinities(chosen), order if sortby is None else order.squeeze(2)


def _topk_by_padding(
    segments: Relation, values: Tensor, k: int, descending: bool, sortby: int | None
) -> tuple[Tensor, Tensor]:
    offsets, rows, _ = segments.adjacency("dst", torch.int64)
    members = segments.ids("dst", torch.int64)
    keys = values.detach() if sortby is None else values.detach()[:, sortby].unsqueeze(1)
    shape = segments.num_dst, max(k, segments.degree_range("dst")[1]), keys.shape[1]
    last = -torch.inf if descending else torch.inf
    if not values.is_floating_point():
        last = torch.iinfo(values.dtype).min if descending else torch.iinfo(values.dtype).max
    keys = keys.new_full(shape, last).index_put_((members, rows - offsets[members]), keys)
    # On mps, a sort may reorder ties in 16 bits, and be wrong along any dimension but the last.
    order = upcast(keys).mT.contiguous().argsort(descending=descending, stable=True).mT[:, :k]
    rows = order + offsets[:-1].view(-1, 1, 1)
    return _gathered(values, rows, offsets[1:].view(-1, 1, 1) >= rows + 1), order


def _gathered(values: Tensor, rows: Tensor, present: Tensor) -> Tensor:
    """The values at `rows`, of shape (members, k, width or 1); and 0 where a member lacks one."""
    padded = torch.cat([values, values.new_zeros(1, values.shape[1])])
    wanted = torch.where(present, rows, values.shape[0]).expand(-1, -1, values.shape[1])
    return padded.gather(0, wanted.flatten(0, 1)).view(wanted.shape)


def _topk_by_sorting(
    segments: Relation, values: Tensor, k: int, descending: bool, sortby: int | None
) -> tuple[Tensor, Tensor]:
    """No shape depends on the largest member, so this can be traced. It sorts all rows twice."""
    keys = upcast(values.detach() if sortby is None else values.detach()[:, sortby].unsqueeze(1)).mT
    by_value = keys.contiguous().argsort(descending=descending, stable=True)
    ranked = by_value.gather(1, ids_at(segments, "dst", torch.int32)[by_value].argsort(stable=True))
    sizes = degrees(segments, "dst", torch.int64).view(-1, 1, 1)
    starts, ranks = sizes.cumsum(0) - sizes, torch.arange(k, device=values.device).view(1, k, 1)
    present, total = ranks < sizes, values.shape[0]
    places = torch.where(present, starts + ranks, total).squeeze(2)
    rows = torch.nn.functional.pad(ranked, (0, 1)).mT[places]
    return _gathered(values, rows, present), torch.where(present, rows - starts, ranks)
