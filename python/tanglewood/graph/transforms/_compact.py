"""Graphs without the nodes that no edge touches."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.relation import Relation
from tanglewood._sparse.transfer import read
from tanglewood.graph._errors import GraphAssertionError, GraphValueError
from tanglewood.graph._graph.ids import arange_like, distinct, masked, positions_among
from tanglewood.graph._graph.induced import (
    compact_nodes,
    make_subgraph,
    nodes_by_type,
    refuse_block,
    subframes,
)
from tanglewood.graph._graph.schema import Schema, block_schema
from tanglewood.graph._graph.structure import Structure
from tanglewood.graph.base import EID, NID, DGLError
from tanglewood.graph.frame import Frame
from tanglewood.graph.heterograph import DGLGraph, make_graph


def compact_graphs(
    graphs: DGLGraph | Sequence[DGLGraph],
    always_preserve: Any = None,
    copy_ndata: bool = True,
    copy_edata: bool = True,
) -> Any:
    """Drop the nodes that have no edge in any of some graphs, and number the rest alike.

    Args:
        graphs: A graph, or a list of graphs with the same nodes, `idtype` and device.
        always_preserve: The ids of nodes to keep in any case, or a dict of those by type. They come
            first, and the others in order of appearance.
        copy_ndata: Whether the result has the node features.
        copy_edata: Whether the result has the edge features.

    Returns:
        A graph or a list, as was given, with the nodes' old ids in `NID`.
    """
    members = [graphs] if isinstance(graphs, DGLGraph) else list(graphs)
    if not members:
        return []
    first = members[0]
    for g in members:
        refuse_block(g)
        alike = g.ntypes == first.ntypes and g._graph.node_counts == first._graph.node_counts
        if not alike or g._graph.id_prototype is not first._graph.id_prototype:
            raise GraphAssertionError("the graphs must have the same nodes, type of id and device")
    if len(first.ntypes) > 1 and not isinstance(always_preserve, Mapping | None):
        raise GraphValueError("the graph has several types, so always_preserve must be a dict")
    kept = nodes_by_type(first, {} if always_preserve is None else always_preserve)
    relations, nodes = compact_nodes([g._graph for g in members], kept)
    results = []
    for g, own in zip(members, relations):
        frames = g._node_frames if copy_ndata else None, g._edge_frames if copy_edata else None
        results.append(
            make_subgraph(make_graph(g._graph, *frames), own, nodes, None, store_ids=True)
        )
    return results[0] if isinstance(graphs, DGLGraph) else results


def to_block(
    g: DGLGraph, dst_nodes: Any = None, include_dst_in_src: bool = True, src_nodes: Any = None
) -> DGLGraph:
    """Turn a graph's edges into a block, for one layer of a model.

    Args:
        g: The graph.
        dst_nodes: The ids of the destinations, or a dict of those by type; by default the nodes
            that have in-edges. A type without destinations receives no edges.
        include_dst_in_src: Whether the sources start with the destinations, as layers expect. The
            other sources follow in order of appearance.
        src_nodes: The ids of the sources, or a dict of those by type, in place of that choice.

    Returns:
        A `DGLBlock` that inherits the features, and whose `NID` and `EID` hold ids of `g`.

    Raises:
        DGLError: An end of an edge is not among the nodes given, or a node that has in-edges is
            listed twice in `dst_nodes`.

    Example:
        >>> import tanglewood.graph as dgl
        >>> block = dgl.to_block(dgl.graph(([5, 7], [2, 2])))
        >>> block.srcdata[dgl.NID], block.dstdata[dgl.NID]
        (tensor([2, 5, 7]), tensor([2]))
    """
    refuse_block(g)
    structure, prototype = g._graph, g._graph.id_prototype
    ends = [structure.ends(etype) for etype in range(len(structure.relations))]
    if dst_nodes is None:
        reached = [[prototype] for _ in g.ntypes]
        for (_, ids), (_, ntype) in zip(ends, structure.schema.ends):
            reached[ntype].append(ids)
        targets = [distinct(torch.cat(parts))[0] for parts in reached]
    else:
        targets = nodes_by_type(g, dst_nodes)
    sources = None if src_nodes is None else nodes_by_type(g, src_nodes)
    types = structure.schema.ends
    ends = [pair if len(targets[t]) else (prototype,) * 2 for pair, (_, t) in zip(ends, types)]

    src, dst = [pair[0] for pair in ends], [pair[1] for pair in ends]
    dst, first_places = _positions(structure, dst, 1, targets)
    counts = list(structure.node_counts)
    # One wait for all the checks. Only if one fails is its cause looked for.
    doubts = []
    if dst_nodes is not None:
        doubts = [ids < 0 for ids in dst] + [p != arange_like(len(p), p) for p in first_places]
    if sources is not None:
        src, counts = _positions(structure, src, 0, sources)[0], [len(ids) for ids in sources]
        doubts += [ids < 0 for ids in src]
    if doubts and read(torch.cat(doubts).any()):
        _refuse_repeats(structure, targets, ends)
        for (old_src, old_dst), new_src, new_dst in zip(ends, src, dst):
            _refuse_absent(old_dst, new_dst, "dst_nodes")
            _refuse_absent(old_src, new_src, "src_nodes")

    relations = [
        Relation(u, v, counts[s], len(targets[t])) for u, v, (s, t) in zip(src, dst, types)
    ]
    if sources is None:
        first = targets if include_dst_in_src else [prototype] * len(targets)
        relations, sources = _with_compact_sources(structure, relations, first)
    edges = [arange_like(relation.num_edges, prototype) for relation in relations]
    return _block(g, relations, sources, targets, edges)


def _refuse_repeats(
    structure: Structure, targets: Sequence[Tensor], ends: Sequence[tuple[Tensor, Tensor]]
) -> None:
    """Nothing tells which of a node's places an edge belongs to."""
    repeats = {}
    for ntype, (ids, count) in enumerate(zip(targets, structure.node_counts)):
        if len(ids) > 1 and len(_core.graph.renumber(ids, count)[0]) < len(ids):
            later = positions_among(ids, ids, count) != arange_like(len(ids), ids)
            repeats[ntype] = masked(ids, later)
    for (_, dst), (_, ntype) in zip(ends, structure.schema.ends):
        if ntype in repeats:
            places = positions_among(dst, repeats[ntype], structure.node_counts[ntype])
            if len(found := masked(dst, places >= 0)):
                raise DGLError(
                    f"dst_nodes lists the node {read(found[0])} more than once, and only one of "
                    "its places could get its edges: make the seeds unique before sampling"
                )


def _refuse_absent(ids: Tensor, positions: Tensor, name: str) -> None:
    if len(absent := masked(ids, positions < 0)):
        raise DGLError(f"an edge has the node {read(absent[0])}, which is not among {name}")


def _positions(
    structure: Structure, ends: Sequence[Tensor], side: int, nodes: Sequence[Tensor]
) -> tuple[list[Tensor], list[Tensor]]:
    """The first positions in `nodes`, or -1: of each relation's ends, and of each type's nodes."""
    types, groups = [pair[side] for pair in structure.schema.ends], [[ids] for ids in nodes]
    for ids, ntype in zip(ends, types):
        groups[ntype].append(ids)
    found = [
        iter(positions_among(torch.cat(parts), parts[0], count).split([len(p) for p in parts]))
        for parts, count in zip(groups, structure.node_counts)
    ]
    own = [next(positions) for positions in found]
    return [next(found[ntype]) for ntype in types], own


def _with_compact_sources(
    structure: Structure, relations: Sequence[Relation], first: Sequence[Tensor]
) -> tuple[list[Relation], list[Tensor]]:
    """The relations with only the sources in `first` and those that occur; and those sources.

    The ids in `first` must be in range.
    """
    compact, sources = list(relations), []
    by_source: list[list[int]] = [[] for _ in first]
    for i, (src, _) in enumerate(structure.schema.ends):
        by_source[src].append(i)
    for ntype, (count, leaving) in enumerate(zip(structure.node_counts, by_source)):
        made, ids = _core.graph.compact_sources(
            [relations[i] for i in leaving], first[ntype], count, in_range=True
        )
        sources.append(ids)
        for i, relation in zip(leaving, made):
            compact[i] = relation
    return compact, sources


def _block(
    g: DGLGraph,
    relations: Sequence[Relation],
    sources: Sequence[Tensor],
    targets: Sequence[Tensor],
    edges: Sequence[Tensor],
) -> DGLGraph:
    nodes: list[Frame] = subframes(g._node_frames * 2, [*sources, *targets], NID)
    counts = [frame.num_rows for frame in nodes]
    structure = Structure(_block_schema(g._graph.schema), counts, relations, g._graph.id_prototype)
    return make_graph(structure, nodes, subframes(g._edge_frames, edges, EID))


@functools.lru_cache(maxsize=64)
def _block_schema(schema: Schema) -> Schema:
    return block_schema(schema.ntypes, schema.ntypes, schema.triples)
