"""Copies of a graph with nodes or edges added or removed."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation
from tanglewood._sparse.transfer import read
from tanglewood.graph._graph.ids import Ids, where_true
from tanglewood.graph._graph.methods.editing import NewRows
from tanglewood.graph._graph.schema import EdgeType
from tanglewood.graph._graph.structure import replaced
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph, graph_method


def add_nodes(g: DGLGraph, num: int, data: NewRows = None, ntype: str | None = None) -> DGLGraph:
    """Return a copy of a graph with nodes appended. A batch becomes a single graph.

    Args:
        g: The graph.
        num: How many.
        data: Their features by name, each of shape (num, ...). Missing rows are zeros by default.
        ntype: The node type. It may be left out if there is only one.
    """
    g = g.clone()
    g.add_nodes(num, data, ntype)
    return g


def add_edges(
    g: DGLGraph, u: Ids, v: Ids, data: NewRows = None, etype: EdgeType = None
) -> DGLGraph:
    """Return a copy with edges, and any nodes that they need, appended. A batch becomes one graph.

    Args:
        g: The graph.
        u: Source ids. A single one is paired with each of `v`.
        v: Destination ids. A single one is paired with each of `u`.
        data: Their features by name, each of shape (new edges, ...). Missing rows are zeros by
            default.
        etype: The edge type, as a name or a (source type, name, destination type) triple. It may be
            left out if there is only one.
    """
    g = g.clone()
    g.add_edges(u, v, data, etype)
    return g


def remove_nodes(
    g: DGLGraph, nids: Ids, ntype: str | None = None, store_ids: bool = False
) -> DGLGraph:
    """Return a copy without some nodes and their edges. The rest are numbered anew.

    Nodes keep their order. If any is removed, the edges of every relation are listed as by
    `node_subgraph`: by source, and then by old id.

    Args:
        g: The graph.
        nids: The ids of the nodes.
        ntype: The node type. It may be left out if there is only one.
        store_ids: Whether to keep the old ids in `NID` and `EID`.
    """
    g = g.clone()
    g.remove_nodes(nids, ntype, store_ids)
    return g


def remove_edges(
    g: DGLGraph, eids: Ids, etype: EdgeType = None, store_ids: bool = False
) -> DGLGraph:
    """Return a copy without some edges. The rest are numbered anew, in order.

    Args:
        g: The graph.
        eids: The ids of the edges.
        etype: The edge type, as a name or a (source type, name, destination type) triple. It may be
            left out if there is only one.
        store_ids: Whether to keep the old ids in the feature `EID`.
    """
    g = g.clone()
    g.remove_edges(eids, etype, store_ids)
    return g


@graph_method
def add_self_loop(
    g: DGLGraph,
    edge_feat_names: Sequence[str] | None = None,
    fill_data: float | str | None = 1.0,
    etype: EdgeType = None,
) -> DGLGraph:
    """Return a copy with a loop appended at every node, even where there is one already.

    A batch becomes a single graph.

    Args:
        g: The graph.
        edge_feat_names: The edge features that `fill_data` fills; by default all. The others come
            from their initializers.
        fill_data: The loops' value: a number; the "sum", "mean", "max" or "min" over the node's
            in-edges; or None for the initializer's.
        etype: An edge type within one node type. It may be left out if there is only one.

    Example:
        >>> import tanglewood.graph as dgl
        >>> dgl.add_self_loop(dgl.graph(([0], [1]))).edges()
        (tensor([0, 0, 1]), tensor([1, 0, 1]))
    """
    g = g.clone()
    _add_loops(g, edge_feat_names, fill_data, etype)
    return g


def _add_loops(
    g: DGLGraph,
    edge_feat_names: Sequence[str] | None,
    fill_data: float | str | None,
    etype: EdgeType,
) -> None:
    i = _within_one_type(g, etype)
    relation, frame = g._graph.relations[i], g._edge_frames[i]
    loops: dict[str, Tensor] = {}
    for name in frame if edge_feat_names is None else edge_feat_names:
        old = frame[name]
        if isinstance(fill_data, str):
            loops[name] = _reduced(relation, fill_data, name, old)
        elif fill_data is not None:
            loops[name] = old.new_full((relation.num_dst, *old.shape[1:]), fill_data)
    g._edge_frames = replaced(g._edge_frames, i, frame._extended(relation.num_dst, loops))
    g._graph = g._graph.with_relation(i, _core.graph.with_self_loops(relation))
    g._node_splits = g._edge_splits = None


def _reduced(relation: Relation, reducer: str, name: str, values: Tensor) -> Tensor:
    """Over each node's in-edges, in the type of `values`. No integer is rounded on the way."""
    if values.is_floating_point():
        return spmm(relation, "copy_rhs", reducer, None, values, cast=False)
    if reducer == "sum" and values.dtype != torch.bool:
        zeros = values.new_zeros(relation.num_dst, *values.shape[1:])
        return zeros.index_put_((relation.ids("dst", torch.int64),), values, accumulate=True)
    for dtype in (torch.float32,) if values.is_mps else (torch.float32, torch.float64):
        exact = values.to(dtype)
        if not read((exact.to(values.dtype) != values).any()):
            return spmm(relation, "copy_rhs", reducer, None, exact, cast=False).to(values.dtype)
    limit = "2^24 on mps" if values.is_mps else "2^53"
    raise DGLError(
        f"feature {name!r} has integers beyond {limit}, too large to take their {reducer}"
    )


@graph_method
def remove_self_loop(g: DGLGraph, etype: EdgeType = None) -> DGLGraph:
    """Return a copy without loops. The other edges are numbered anew, in order.

    Args:
        g: The graph.
        etype: An edge type within one node type. It may be left out if there is only one.

    Example:
        >>> import tanglewood.graph as dgl
        >>> dgl.remove_self_loop(dgl.graph(([0, 0], [0, 1]))).edges()
        (tensor([0]), tensor([1]))
    """
    g = g.clone()
    _remove_loops(g, etype)
    return g


def _remove_loops(g: DGLGraph, etype: EdgeType) -> None:
    src, dst = g._graph.ends(_within_one_type(g, etype))
    g.remove_edges(where_true(src == dst, src), etype)


def _within_one_type(g: DGLGraph, etype: EdgeType) -> int:
    i = g.get_etype_id(etype)
    if len(set(g._graph.schema.ends[i])) != 1:
        raise DGLError(f"{g.canonical_etypes[i]} joins two sets of nodes, so it can have no loops")
    return i
