"""Subgraphs induced by chosen nodes or edges, with their rows of the features."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.relation import Relation
from tanglewood._sparse.transfer import moved
from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph._graph.ids import host_array, ids_like, where_true
from tanglewood.graph._graph.structure import Structure
from tanglewood.graph.base import EID, NID, DGLError
from tanglewood.graph.frame import Frame
from tanglewood.graph.heterograph import DGLGraph, make_graph


def refuse_block(g: DGLGraph) -> None:
    if g.is_block:
        raise DGLError("a block has no such subgraph: convert it with block_to_graph")


def nodes_by_type(g: DGLGraph, nodes: Any) -> list[Tensor]:
    return _by_type(g, nodes, g.get_ntype_id, g._node_frames, "nodes")


def edges_by_type(g: DGLGraph, edges: Any) -> list[Tensor]:
    return _by_type(g, edges, g.get_etype_id, g._edge_frames, "edges")


def _by_type(
    g: DGLGraph, given: Any, find_type: Callable[[Any], int], frames: list[Frame], name: str
) -> list[Tensor]:
    """Valid ids for each type, from ids or a mask or a dict of those. The caller holds none."""
    prototype = g._graph.id_prototype
    if len(frames) > 1 and not isinstance(given, Mapping):
        raise GraphAssertionError(f"the graph has several types, so {name} must be a dict by type")
    chosen = [prototype] * len(frames)
    for key, ids in given.items() if isinstance(given, Mapping) else [(None, given)]:
        i = find_type(key)
        if not isinstance(ids, Tensor) and (ids := host_array(ids)).dtype == bool:
            ids = torch.from_numpy(ids.copy())
        if ids.dtype is torch.bool:
            if ids.dim() != 1:
                raise DGLError(f"a mask of {name} has one dimension, not shape {tuple(ids.shape)}")
            ids = where_true(moved(ids, prototype.device), prototype)
        elif isinstance(ids, Tensor):
            ids = ids.clone()  # features are gathered later, when a buffer may hold other ids
        chosen[i] = ids_like(prototype, ids, name, frames[i].num_rows)
    return chosen


def subframes(
    frames: list[Frame], ids: Sequence[Tensor] | None, id_field: str | None
) -> list[Frame]:
    if ids is None:
        return [frame.clone() for frame in frames]
    if id_field is None:
        return [frame.subframe(rows) for frame, rows in zip(frames, ids)]
    return [frame._part(rows, id_field) for frame, rows in zip(frames, ids)]


def make_subgraph(
    g: DGLGraph,
    relations: Sequence[Relation],
    nodes: Sequence[Tensor] | None,
    edges: Sequence[Tensor] | None,
    store_ids: bool,
) -> DGLGraph:
    """The graph of these relations, with the features of these rows or of all."""
    node_frames = subframes(g._node_frames, nodes, NID if store_ids else None)
    counts = [frame.num_rows for frame in node_frames]
    structure = g._graph.replace(node_counts=counts, relations=relations)
    return make_graph(
        structure, node_frames, subframes(g._edge_frames, edges, EID if store_ids else None)
    )


def with_edges(g: DGLGraph, edges: Sequence[Tensor], store_ids: bool) -> DGLGraph:
    relations = [_core.graph.select_edges(*pair) for pair in zip(g._graph.relations, edges)]
    return make_subgraph(g, relations, None, edges, store_ids)


def compact_nodes(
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
    nodes, positions = [], []
    for parts, count in zip(seen, structures[0].node_counts):
        distinct, renumbered = _core.graph.renumber(torch.cat(parts), count)
        nodes.append(distinct)
        positions.append(iter(renumbered.split([len(part) for part in parts])[1:]))
    return [
        [
            Relation(next(positions[src]), next(positions[dst]), len(nodes[src]), len(nodes[dst]))
            for src, dst in structure.schema.ends
        ]
        for structure in structures
    ], nodes
