"""Graphs whose edges follow from another graph's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from tanglewood import _core
from tanglewood._sparse.ops.product import product_pattern
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation, distinct_edges, edges_at, ends_of
from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph._graph.ids import where_true
from tanglewood.graph._graph.schema import HOMOGENEOUS, EdgeType, sorted_schema
from tanglewood.graph._graph.structure import Structure
from tanglewood.graph.base import EID, DGLError
from tanglewood.graph.frame import Frame
from tanglewood.graph.heterograph import DGLGraph, graph_method, make_graph


@graph_method
def reverse(
    g: DGLGraph,
    copy_ndata: bool = True,
    copy_edata: bool = False,
    *,
    share_ndata: bool | None = None,
    share_edata: bool | None = None,
) -> DGLGraph:
    """Return a graph with every edge turned round. Each keeps its id.

    Args:
        g: The graph.
        copy_ndata: Whether the result has the node features.
        copy_edata: Whether the result has the edge features.
        share_ndata: An older name for `copy_ndata`, which it overrides.
        share_edata: The same for `copy_edata`.
    """
    _refuse_block(g)
    nodes = _copies(g._node_frames, copy_ndata if share_ndata is None else share_ndata)
    edges = _copies(g._edge_frames, copy_edata if share_edata is None else share_edata)
    return make_graph(g._graph.reverse(), nodes, edges)


def add_reverse_edges(
    g: DGLGraph,
    readonly: bool | None = None,
    copy_ndata: bool = True,
    copy_edata: bool = False,
    ignore_bipartite: bool = False,
    exclude_self: bool = True,
) -> DGLGraph:
    """Return a graph with the reverse of each edge appended.

    Args:
        g: The graph.
        readonly: Ignored.
        copy_ndata: Whether the result has the node features.
        copy_edata: Whether the result has the edge features, which a reverse takes from its edge,
            and that edge's id in `EID`.
        ignore_bipartite: Whether a relation between two node types is left alone, or is an error.
        exclude_self: Whether loops get no reverse.
    """
    structure, relations, frames = g._graph, [], []
    for etype, (relation, frame) in enumerate(zip(structure.relations, g._edge_frames)):
        src, dst, ids = structure.edges(etype)
        if len(set(structure.schema.ends[etype])) == 1:
            turned = where_true(src != dst, ids) if exclude_self else ids
            parts = [relation, _core.graph.select_edges(relation, turned).reversed()]
            relation = _core.graph.join(parts, [0, 0], [0, 0], relation.num_src, relation.num_dst)
            ids = torch.cat([ids, turned])
        elif not ignore_bipartite:
            raise GraphAssertionError(
                f"{g.canonical_etypes[etype]} joins two node types: see AddReverse"
            )
        relations.append(relation)
        frames.append(frame._part(ids, EID))
    nodes, edges = _copies(g._node_frames, copy_ndata), _copies(frames, copy_edata)
    return make_graph(structure.replace(relations=relations), nodes, edges)


def to_bidirected(g: DGLGraph, copy_ndata: bool = False, readonly: bool | None = None) -> DGLGraph:
    """Return a graph with one edge each way between nodes that have any, sorted by their ends.

    Args:
        g: A graph whose relations each lie within one node type. Its edge features are dropped.
        copy_ndata: Whether the result has the node features.
        readonly: Ignored.

    Example:
        >>> import tanglewood.graph as dgl
        >>> dgl.to_bidirected(dgl.graph(([0, 0], [1, 1]))).edges()
        (tensor([0, 1]), tensor([1, 0]))
    """
    both: DGLGraph = to_simple(add_reverse_edges(g), return_counts=None, copy_ndata=copy_ndata)
    return both


@graph_method
def to_simple(
    g: DGLGraph,
    return_counts: str | None = "count",
    writeback_mapping: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = False,
    aggregator: str = "arbitrary",
) -> Any:
    """Merge parallel edges, and sort the edges by source and then destination.

    Args:
        g: The graph.
        return_counts: The edge feature in which to store how many edges each stands for, or None.
        writeback_mapping: Whether to return the new id of each old edge too.
        copy_ndata: Whether the result has the node features.
        copy_edata: Whether the result has the edge features.
        aggregator: How copied edge features merge: "sum", "mean", or "arbitrary", which takes the
            first edge's and stores its id in `EID`.

    Returns:
        The graph. With `writeback_mapping`, a pair of that and ids of shape (old edges,), which for
        several relations are in a dict by canonical edge type.

    Example:
        >>> import tanglewood.graph as dgl
        >>> dgl.to_simple(dgl.graph(([0, 1, 0], [1, 2, 1]))).edata["count"]
        tensor([2, 1])
    """
    _refuse_block(g)
    if aggregator not in ("arbitrary", "sum", "mean"):
        raise DGLError(f"aggregator must be 'arbitrary', 'sum' or 'mean', not {aggregator!r}")
    relations, frames, new_ids = [], [], {}
    for triple, relation, old in zip(g.canonical_etypes, g._graph.relations, g._edge_frames):
        kept, merging = distinct_edges(relation)
        relations.append(kept)
        new_ids[triple] = merging.ids("dst", g.idtype)
        merged = _merged(old, merging, aggregator, g.idtype) if copy_edata else None
        frames.append(merged or Frame(None, kept.num_edges))
        if return_counts is not None:
            frames[-1][return_counts] = merging.degrees("dst", g.idtype)
    nodes = _copies(g._node_frames, copy_ndata)
    simple = make_graph(g._graph.replace(relations=relations), nodes, frames)
    if not writeback_mapping:
        return simple
    return simple, new_ids if len(new_ids) > 1 else new_ids.popitem()[1]


def to_simple_graph(g: DGLGraph) -> DGLGraph:
    """Return `to_simple(g)`, of which this is an older name.

    Args:
        g: The graph.
    """
    simple: DGLGraph = to_simple(g)
    return simple


def _merged(frame: Frame, merging: Relation, aggregator: str, idtype: torch.dtype) -> Frame:
    if aggregator == "arbitrary":
        offsets, _, edges = merging.adjacency("dst", idtype)
        return frame._part(edges[offsets[:-1]], EID)
    merged = Frame(None, merging.num_dst)
    for name, value in frame.items():
        if value.is_floating_point():
            merged[name] = spmm(merging, "copy_rhs", aggregator, None, value, cast=False)
        elif aggregator == "sum":
            zeros = value.new_zeros(merging.num_dst, *value.shape[1:])
            merged[name] = zeros.index_put_(
                (merging.ids("dst", torch.int64),), value, accumulate=True
            )
        else:
            raise DGLError(f"feature {name!r} is {value.dtype}, which has no mean")
    return merged


@graph_method
def line_graph(g: DGLGraph, backtracking: bool = True, shared: bool = False) -> DGLGraph:
    """Return a graph with a node for each edge, joined to the other edges that leave its end.

    Args:
        g: A homogeneous graph.
        backtracking: Whether u→v is joined to v→u.
        shared: Whether the edge features become the node features.
    """
    if not g.is_homogeneous:
        raise GraphAssertionError("a line graph needs a graph with one type of node and of edge")
    (src, dst), count = g._graph.ends(0), g.num_edges()
    onward, second = edges_at(g._relation(), "src", dst)
    first, reached = ends_of(onward, src)
    allowed = first != second
    kept = where_true(allowed if backtracking else allowed & (reached != src[first]), src)
    relation = Relation(first[kept], second[kept], count, count)
    structure = Structure(HOMOGENEOUS, [count], [relation], g._graph.id_prototype)
    return make_graph(structure, _copies(g._edge_frames, shared))


def metapath_reachable_graph(g: DGLGraph, metapath: Sequence[EdgeType]) -> DGLGraph:
    """Join each node to those that a walk along some relations can reach.

    Args:
        g: The graph.
        metapath: The edge type of each step. Each starts at the node type where the last ended.

    Returns:
        A graph of the first and the last node type, with their features and one relation, "_E".
    """
    triples = [g.to_canonical_etype(etype) for etype in metapath]
    if not triples or any(a[2] != b[0] for a, b in zip(triples, triples[1:])):  # noqa: RUF007
        raise DGLError(f"the relations {triples} do not form a path")
    reach = distinct_edges(g._relation(triples[0]))[0]
    for triple in triples[1:]:
        reach = product_pattern(reach, g._relation(triple))
    src, dst = triples[0][0], triples[-1][2]
    schema = sorted_schema({src, dst}, [(src, "_E", dst)])
    nodes = [g._node_frames[g.get_ntype_id(name)].clone() for name in schema.ntypes]
    counts = [frame.num_rows for frame in nodes]
    return make_graph(Structure(schema, counts, [reach], g._graph.id_prototype), nodes)


def _copies(frames: Sequence[Frame], wanted: bool) -> list[Frame] | None:
    return [frame.clone() for frame in frames] if wanted else None


def _refuse_block(g: DGLGraph) -> None:
    if g.is_block:
        raise DGLError("a block cannot be transformed so: convert it with block_to_graph")
