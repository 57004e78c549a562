"""Copies of a graph with nodes or edges added or removed."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.ops.spmm import spmm
from tanglewood.graph._graph.ids import Ids, where_true
from tanglewood.graph._graph.methods.editing import NewRows
from tanglewood.graph._graph.schema import EdgeType
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph, graph_method, make_graph


def add_nodes(g: DGLGraph, num: int, data: NewRows = None, ntype: str | None = None) -> DGLGraph:
    """`DGLGraph.add_nodes` on a copy."""
    g = g.clone()
    g.add_nodes(num, data, ntype)
    return g


def add_edges(
    g: DGLGraph, u: Ids, v: Ids, data: NewRows = None, etype: EdgeType = None
) -> DGLGraph:
    """`DGLGraph.add_edges` on a copy."""
    g = g.clone()
    g.add_edges(u, v, data, etype)
    return g


def remove_nodes(
    g: DGLGraph, nids: Ids, ntype: str | None = None, store_ids: bool = False
) -> DGLGraph:
    """`DGLGraph.remove_nodes` on a copy."""
    g = g.clone()
    g.remove_nodes(nids, ntype, store_ids)
    return g


def remove_edges(
    g: DGLGraph, eids: Ids, etype: EdgeType = None, store_ids: bool = False
) -> DGLGraph:
    """`DGLGraph.remove_edges` on a copy."""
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
    """Append a loop at every node, even where there is one. A batch becomes whole.

    The loops' features, or the named ones, are `fill_data`: a number, or the "sum", "mean", "max"
    or "min" over the node's in-edges.
    """
    i = _within_one_type(g, etype)
    relation, frame = g._graph.relations[i], g._edge_frames[i]
    loops: dict[str, Tensor] = {}
    for name in frame if edge_feat_names is None else edge_feat_names:
        old = frame[name]
        if isinstance(fill_data, str):
            exact = old if old.is_floating_point() else old.to(torch.float32)
            loops[name] = spmm(relation, "copy_rhs", fill_data, None, exact).to(old.dtype)
        elif fill_data is not None:
            loops[name] = old.new_full((relation.num_dst, *old.shape[1:]), fill_data)
    edges = [each.clone() for each in g._edge_frames]
    edges[i] = frame._extended(relation.num_dst, loops)
    structure = g._graph.with_relation(i, _core.graph.with_self_loops(relation))
    return make_graph(structure, [each.clone() for each in g._node_frames], edges)


@graph_method
def remove_self_loop(g: DGLGraph, etype: EdgeType = None) -> DGLGraph:
    """Remove every loop."""
    src, dst = g._graph.ends(_within_one_type(g, etype))
    return remove_edges(g, where_true(src == dst, src), etype)


def _within_one_type(g: DGLGraph, etype: EdgeType) -> int:
    i = g.get_etype_id(etype)
    if len(set(g._graph.schema.ends[i])) != 1:
        raise DGLError(f"{g.canonical_etypes[i]} joins two sets of nodes, so it can have no loops")
    return i
