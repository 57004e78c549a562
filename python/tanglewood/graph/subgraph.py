"""Parts of a graph. Each inherits the features, and holds its old ids as `NID` and `EID`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tanglewood import _core
from tanglewood.graph._bridge import Relation
from tanglewood.graph._ids import Device, distinct, ids_like, places_of, where_true
from tanglewood.graph._schema import EdgeType, sorted_schema
from tanglewood.graph._structure import Structure, edges_at, ends_of
from tanglewood.graph._transfer import moved
from tanglewood.graph.base import EID, NID, DGLError
from tanglewood.graph.frame import Frame
from tanglewood.graph.heterograph import DGLGraph, graph_method, make_graph

__all__ = [
    "edge_subgraph",
    "edge_type_subgraph",
    "in_subgraph",
    "khop_in_subgraph",
    "khop_out_subgraph",
    "node_subgraph",
    "node_type_subgraph",
    "out_subgraph",
]


def node_subgraph(
    graph: DGLGraph,
    nodes: Any,
    *,
    relabel_nodes: bool = True,
    store_ids: bool = True,
    output_device: Device | None = None,
) -> DGLGraph:
    """These nodes, in this order, and the edges between them, by source and then by id.

    `nodes` are ids or a mask, or a dict of those by type.
    """
    _refuse_block(graph)
    structure, chosen = graph._graph, _nodes_by_type(graph, nodes)
    places = [places_of(ids, count) for ids, count in zip(chosen, structure.node_counts)]
    relations, edges = [], []
    for relation, (src, dst) in zip(structure.relations, structure.schema.ends):
        leaving, ids = edges_at(relation, "src", chosen[src])
        sources, reached = ends_of(leaving, ids)
        targets = places[dst][reached]
        kept = where_true(targets >= 0, ids)
        edges.append(ids[kept])
        if relabel_nodes:
            sizes = len(chosen[src]), len(chosen[dst])
            relations.append(Relation(sources[kept], targets[kept], *sizes))
    if not relabel_nodes:
        return _with_edges(graph, edges, store_ids).to(output_device)
    return _part(graph, relations, chosen, edges, store_ids).to(output_device)


DGLGraph.subgraph = node_subgraph  # type: ignore[attr-defined]


@graph_method
def edge_subgraph(
    graph: DGLGraph,
    edges: Any,
    *,
    relabel_nodes: bool = True,
    store_ids: bool = True,
    output_device: Device | None = None,
) -> DGLGraph:
    """These edges, in this order. With `relabel_nodes`, only the nodes that they touch remain."""
    if relabel_nodes:
        _refuse_block(graph)
    part = _with_edges(graph, _edges_by_type(graph, edges), store_ids)
    if relabel_nodes:
        (relations,), nodes = _compacted([part._graph], [graph._graph.model] * len(graph.ntypes))
        part = _part(part, relations, nodes, None, store_ids)
    return part.to(output_device)


@graph_method
def in_subgraph(
    graph: DGLGraph,
    nodes: Any,
    *,
    relabel_nodes: bool = False,
    store_ids: bool = True,
    output_device: Device | None = None,
) -> DGLGraph:
    """The edges into these nodes."""
    return _incident(graph, nodes, "dst", relabel_nodes, store_ids).to(output_device)


@graph_method
def out_subgraph(
    graph: DGLGraph,
    nodes: Any,
    *,
    relabel_nodes: bool = False,
    store_ids: bool = True,
    output_device: Device | None = None,
) -> DGLGraph:
    """The edges out of these nodes."""
    return _incident(graph, nodes, "src", relabel_nodes, store_ids).to(output_device)


def _incident(g: DGLGraph, nodes: Any, end: str, relabel_nodes: bool, store_ids: bool) -> DGLGraph:
    _refuse_block(g)
    chosen, structure = _nodes_by_type(g, nodes), g._graph
    edges = {
        triple: edges_at(relation, end, chosen[ends[end == "dst"]])[1]
        for triple, relation, ends in zip(
            g.canonical_etypes, structure.relations, structure.schema.ends
        )
    }
    return edge_subgraph(g, edges, relabel_nodes=relabel_nodes, store_ids=store_ids)


@graph_method
def khop_in_subgraph(
    graph: DGLGraph,
    nodes: Any,
    k: int,
    *,
    relabel_nodes: bool = True,
    store_ids: bool = True,
    output_device: Device | None = None,
) -> Any:
    """The subgraph of the nodes that reach `nodes` in `k` steps; and, if relabelled, their ids."""
    return _khop(graph, nodes, k, "dst", relabel_nodes, store_ids, output_device)


@graph_method
def khop_out_subgraph(
    graph: DGLGraph,
    nodes: Any,
    k: int,
    *,
    relabel_nodes: bool = True,
    store_ids: bool = True,
    output_device: Device | None = None,
) -> Any:
    """`khop_in_subgraph` along out-edges."""
    return _khop(graph, nodes, k, "src", relabel_nodes, store_ids, output_device)


def _khop(
    g: DGLGraph, nodes: Any, k: int, end: str, relabel: bool, store_ids: bool, device: Device | None
) -> Any:
    _refuse_block(g)
    structure, far = g._graph, "src" if end == "dst" else "dst"
    seeds = _nodes_by_type(g, nodes)
    reached = [distinct(ids)[0] for ids in seeds]
    for _ in range(k):
        found = [[ids] for ids in reached]
        for relation, ends in zip(structure.relations, structure.schema.ends):
            edges = edges_at(relation, end, reached[ends[end == "dst"]])[0]
            found[ends[far == "dst"]].append(edges.ids(far, g.idtype))
        reached = [distinct(torch.cat(parts))[0] for parts in found]
    chosen = dict(zip(g.ntypes, reached))
    part = node_subgraph(
        g, chosen, relabel_nodes=relabel, store_ids=store_ids, output_device=device
    )
    if not relabel:
        return part
    places = {
        name: moved(places_of(ids, count)[own], part.device)
        for name, ids, count, own in zip(g.ntypes, reached, structure.node_counts, seeds)
    }
    return part, {t: places[t] for t in nodes} if isinstance(nodes, Mapping) else places[
        g.ntypes[0]
    ]


@graph_method
def node_type_subgraph(
    graph: DGLGraph, ntypes: Sequence[str], output_device: Device | None = None
) -> DGLGraph:
    """The relations among these node types."""
    for name in ntypes:
        graph.get_ntype_id(name)
    triples = [key for key in graph.canonical_etypes if key[0] in ntypes and key[2] in ntypes]
    if not triples:
        raise DGLError(f"no relation joins the node types {list(ntypes)}")
    return edge_type_subgraph(graph, triples, output_device)


@graph_method
def edge_type_subgraph(
    graph: DGLGraph, etypes: Sequence[EdgeType], output_device: Device | None = None
) -> DGLGraph:
    """These relations, and the node types at their ends. It shares its features with `graph`."""
    _refuse_block(graph)
    triples = {graph.to_canonical_etype(etype) for etype in etypes}
    schema = sorted_schema({ntype for src, _, dst in triples for ntype in (src, dst)}, triples)
    nodes = [graph._node_frames[graph.get_ntype_id(name)] for name in schema.ntypes]
    kept = [graph.get_etype_id(triple) for triple in schema.triples]
    relations = [graph._graph.relations[i] for i in kept]
    structure = graph._graph.replace(schema, [frame.num_rows for frame in nodes], relations)
    return make_graph(structure, nodes, [graph._edge_frames[i] for i in kept]).to(output_device)


def _refuse_block(g: DGLGraph) -> None:
    if g.is_block:
        raise DGLError("a block has no such subgraph: convert it with block_to_graph")


def _nodes_by_type(g: DGLGraph, nodes: Any) -> list[Tensor]:
    return _by_type(g, nodes, g.get_ntype_id, g._node_frames, "nodes")


def _edges_by_type(g: DGLGraph, edges: Any) -> list[Tensor]:
    return _by_type(g, edges, g.get_etype_id, g._edge_frames, "edges")


def _by_type(
    g: DGLGraph, given: Any, find_type: Callable[[Any], int], frames: list[Frame], name: str
) -> list[Tensor]:
    """Valid ids for each type, from ids or a mask or a dict of those."""
    model = g._graph.model
    chosen = [model] * len(frames)
    for key, ids in given.items() if isinstance(given, Mapping) else [(None, given)]:
        i = find_type(key)
        if getattr(ids, "dtype", None) in (torch.bool, np.dtype(bool)):
            if len(ids.shape) != 1:
                raise DGLError(f"a mask of {name} has one dimension, not shape {tuple(ids.shape)}")
            ids = where_true(moved(torch.as_tensor(ids), model.device), model)
        chosen[i] = ids_like(model, ids, name, frames[i].num_rows)
    return chosen


def _rows(frames: list[Frame], ids: Sequence[Tensor] | None, id_field: str | None) -> list[Frame]:
    if ids is None:
        return [frame.clone() for frame in frames]
    parts = [frame.subframe(rows) for frame, rows in zip(frames, ids)]
    if id_field is not None:
        for part, rows in zip(parts, ids):
            part[id_field] = rows
    return parts


def _part(
    g: DGLGraph,
    relations: Sequence[Relation],
    nodes: Sequence[Tensor] | None,
    edges: Sequence[Tensor] | None,
    store_ids: bool,
) -> DGLGraph:
    """The graph of these relations, with the features of these rows or of all."""
    node_frames = _rows(g._node_frames, nodes, NID if store_ids else None)
    counts = [frame.num_rows for frame in node_frames]
    structure = g._graph.replace(node_counts=counts, relations=relations)
    return make_graph(
        structure, node_frames, _rows(g._edge_frames, edges, EID if store_ids else None)
    )


def _with_edges(g: DGLGraph, edges: Sequence[Tensor], store_ids: bool) -> DGLGraph:
    relations = [_core.graph.select_edges(*pair) for pair in zip(g._graph.relations, edges)]
    return _part(g, relations, None, edges, store_ids)


def _compacted(
    structures: Sequence[Structure], first: Sequence[Tensor]
) -> tuple[list[list[Relation]], list[Tensor]]:
    """Each graph's relations among the nodes that occur, and those nodes' old ids by type.

    Nodes are numbered by first appearance: those in `first`, then each relation's sources and
    destinations.
    """
    seen = [[ids] for ids in first]
    for structure in structures:
        for etype, types in enumerate(structure.schema.ends):
            for ntype, ids in zip(types, structure.ends(etype)):
                seen[ntype].append(ids)
    nodes, places = [], []
    for parts, count in zip(seen, structures[0].node_counts):
        distinct, renumbered = _core.graph.renumber(torch.cat(parts), count)
        nodes.append(distinct)
        places.append(iter(renumbered.split([len(part) for part in parts])[1:]))
    return [
        [
            Relation(next(places[src]), next(places[dst]), len(nodes[src]), len(nodes[dst]))
            for src, dst in structure.schema.ends
        ]
        for structure in structures
    ], nodes
