"""Parts of a graph. Each inherits the features, and holds its old ids as `NID` and `EID`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch

from tanglewood import _core
from tanglewood._sparse.relation import Relation, edges_at, ends_of
from tanglewood._sparse.transfer import moved
from tanglewood.graph._graph.ids import Device, distinct, positions_among, where_true
from tanglewood.graph._graph.induced import (
    compact_nodes,
    edges_by_type,
    make_subgraph,
    nodes_by_type,
    refuse_block,
    with_edges,
)
from tanglewood.graph._graph.schema import EdgeType, schema_of
from tanglewood.graph.base import DGLError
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
    """Take some nodes and the edges between them. `DGLGraph.subgraph` does the same.

    Args:
        graph: The graph.
        nodes: Node ids or a boolean mask, or a dict of those by node type.
        relabel_nodes: Whether to drop the other nodes and number the rest anew. Otherwise all nodes
            stay, with their ids.
        store_ids: Whether to keep the old ids of the edges in the feature `EID`, and those of
            relabelled nodes in `NID`.
        output_device: Where to move the result. By default it stays where the graph is.

    Returns:
        A graph of the nodes in the order given, and of their edges by source and then by id. It
        inherits the features.

    Example:
        >>> import tanglewood.graph as dgl
        >>> part = dgl.node_subgraph(dgl.graph(([0, 1, 2], [1, 2, 3])), [2, 1])
        >>> part.edges(), part.ndata[dgl.NID]
        ((tensor([1]), tensor([0])), tensor([2, 1]))
    """
    refuse_block(graph)
    structure, chosen = graph._graph, nodes_by_type(graph, nodes)
    relations, edges = [], []
    for relation, (src, dst) in zip(structure.relations, structure.schema.ends):
        leaving, ids = edges_at(relation, "src", chosen[src])
        sources, reached = ends_of(leaving, ids)
        targets = positions_among(reached, chosen[dst], structure.node_counts[dst])
        kept = where_true(targets >= 0, ids)
        edges.append(ids[kept])
        if relabel_nodes:
            sizes = len(chosen[src]), len(chosen[dst])
            relations.append(Relation(sources[kept], targets[kept], *sizes))
    if not relabel_nodes:
        return with_edges(graph, edges, store_ids).to(output_device)
    return make_subgraph(graph, relations, chosen, edges, store_ids).to(output_device)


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
    """Return a graph of some edges, in the order given. It inherits the features.

    Args:
        graph: The graph.
        edges: Edge ids or a boolean mask, or a dict of those by edge type.
        relabel_nodes: Whether to drop the nodes that none of the edges touches, and number the rest
            anew. Otherwise all nodes stay, with their ids.
        store_ids: Whether to keep the old ids of the edges in the feature `EID`, and those of
            relabelled nodes in `NID`.
        output_device: Where to move the result. By default it stays where the graph is.

    Example:
        >>> import tanglewood.graph as dgl
        >>> dgl.edge_subgraph(dgl.graph(([0, 1, 2], [1, 2, 3])), [2]).ndata[dgl.NID]
        tensor([2, 3])
    """
    if relabel_nodes:
        refuse_block(graph)
    part = with_edges(graph, edges_by_type(graph, edges), store_ids)
    if relabel_nodes:
        (relations,), nodes = compact_nodes(
            [part._graph], [graph._graph.id_prototype] * len(graph.ntypes)
        )
        part = make_subgraph(part, relations, nodes, None, store_ids)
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
    """Return a graph of the edges into some nodes. It inherits the features.

    Args:
        graph: The graph.
        nodes: Node ids or a boolean mask, or a dict of those by node type.
        relabel_nodes: Whether to drop the nodes that none of the edges touches, and number the rest
            anew. Otherwise all nodes stay, with their ids.
        store_ids: Whether to keep the old ids of the edges in the feature `EID`, and those of
            relabelled nodes in `NID`.
        output_device: Where to move the result. By default it stays where the graph is.
    """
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
    """Return a graph of the edges out of some nodes. It inherits the features.

    Args:
        graph: The graph.
        nodes: Node ids or a boolean mask, or a dict of those by node type.
        relabel_nodes: Whether to drop the nodes that none of the edges touches, and number the rest
            anew. Otherwise all nodes stay, with their ids.
        store_ids: Whether to keep the old ids of the edges in the feature `EID`, and those of
            relabelled nodes in `NID`.
        output_device: Where to move the result. By default it stays where the graph is.
    """
    return _incident(graph, nodes, "src", relabel_nodes, store_ids).to(output_device)


def _incident(g: DGLGraph, nodes: Any, end: str, relabel_nodes: bool, store_ids: bool) -> DGLGraph:
    refuse_block(g)
    chosen, structure = nodes_by_type(g, nodes), g._graph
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
    """Take the nodes that reach some nodes within `k` steps, and the edges between them.

    Args:
        graph: The graph.
        nodes: Node ids or a boolean mask, or a dict of those by node type.
        k: The greatest number of steps.
        relabel_nodes: Whether to drop the other nodes and number the rest anew, in their old order.
            Otherwise all nodes stay, with their ids.
        store_ids: Whether to keep the old ids of the edges in the feature `EID`, and those of
            relabelled nodes in `NID`.
        output_device: Where to move the result. By default it stays where the graph is.

    Returns:
        The subgraph, which inherits the features. With `relabel_nodes`, a pair of that and the new
        ids of `nodes`, in a dict if they came in one.
    """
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
    """Take the nodes that some nodes reach within `k` steps, and the edges between them.

    Args:
        graph: The graph.
        nodes: Node ids or a boolean mask, or a dict of those by node type.
        k: The greatest number of steps.
        relabel_nodes: Whether to drop the other nodes and number the rest anew, in their old order.
            Otherwise all nodes stay, with their ids.
        store_ids: Whether to keep the old ids of the edges in the feature `EID`, and those of
            relabelled nodes in `NID`.
        output_device: Where to move the result. By default it stays where the graph is.

    Returns:
        The subgraph, which inherits the features. With `relabel_nodes`, a pair of that and the new
        ids of `nodes`, in a dict if they came in one.
    """
    return _khop(graph, nodes, k, "src", relabel_nodes, store_ids, output_device)


def _khop(
    g: DGLGraph, nodes: Any, k: int, end: str, relabel: bool, store_ids: bool, device: Device | None
) -> Any:
    refuse_block(g)
    structure, far = g._graph, "src" if end == "dst" else "dst"
    seeds = nodes_by_type(g, nodes)
    reached = latest = [distinct(ids)[0] for ids in seeds]
    for _ in range(k):
        found = [[ids] for ids in reached]
        for relation, ends in zip(structure.relations, structure.schema.ends):
            if len(nearest := latest[ends[end == "dst"]]):
                edges = edges_at(relation, end, nearest)[0]
                found[ends[far == "dst"]].append(edges.ids(far, g.idtype))
        grown = [
            _core.graph.renumber(torch.cat(parts), count)[0]
            for parts, count in zip(found, structure.node_counts)
        ]
        reached, latest = grown, [new[len(old) :] for new, old in zip(grown, reached)]
        if not any(map(len, latest)):
            break
    reached = [distinct(ids)[0] for ids in reached]
    chosen = dict(zip(g.ntypes, reached))
    part = node_subgraph(
        g, chosen, relabel_nodes=relabel, store_ids=store_ids, output_device=device
    )
    if not relabel:
        return part
    positions = {
        name: moved(positions_among(own, ids, count), part.device)
        for name, ids, count, own in zip(g.ntypes, reached, structure.node_counts, seeds)
    }
    new_ids = (
        {t: positions[t] for t in nodes} if isinstance(nodes, Mapping) else positions[g.ntypes[0]]
    )
    return part, new_ids


@graph_method
def node_type_subgraph(
    graph: DGLGraph, ntypes: Sequence[str], output_device: Device | None = None
) -> DGLGraph:
    """Return the relations among some node types, which share their features with `graph`.

    Args:
        graph: The graph.
        ntypes: The names of the types. One that none of those relations touches is left out.
        output_device: Where to move the result. By default it stays where the graph is.
    """
    names = {graph._graph.schema.ntypes[graph.get_ntype_id(name)] for name in ntypes}
    triples = [key for key in graph.canonical_etypes if key[0] in names and key[2] in names]
    if not triples:
        raise DGLError(f"no relation joins the node types {list(ntypes)}")
    return edge_type_subgraph(graph, triples, output_device)


@graph_method
def edge_type_subgraph(
    graph: DGLGraph, etypes: Iterable[EdgeType], output_device: Device | None = None
) -> DGLGraph:
    """Return some relations and the types at their ends, which share their features with `graph`.

    Args:
        graph: The graph.
        etypes: The edge types, as names or triples, in the order that the result is to have. A set
            is sorted.
        output_device: Where to move the result. By default it stays where the graph is.
    """
    refuse_block(graph)
    old = graph._graph.schema
    kept = list(dict.fromkeys(graph.get_etype_id(etype) for etype in etypes))
    if isinstance(etypes, set | frozenset):
        kept.sort(key=old.triples.__getitem__)
    ntypes = {t: new for new, t in enumerate(sorted({t for i in kept for t in old.ends[i]}))}
    links = tuple((ntypes[u], name, ntypes[v]) for u, name, v in (old.links[i] for i in kept))
    schema = schema_of(tuple(old.ntypes[t] for t in ntypes), links, 0)
    nodes = [graph._node_frames[t] for t in ntypes]
    relations = [graph._graph.relations[i] for i in kept]
    structure = graph._graph.replace(schema, [frame.num_rows for frame in nodes], relations)
    return make_graph(structure, nodes, [graph._edge_frames[i] for i in kept]).to(output_device)
