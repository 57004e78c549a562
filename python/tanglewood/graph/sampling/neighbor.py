"""Some of the edges at each of some nodes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.ops.operands import upcast
from tanglewood._sparse.relation import Relation, edges_at
from tanglewood._sparse.transfer import moved, read
from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph._graph.ids import (
    Device,
    arange_like,
    ascending_order,
    host_array,
    ids_like,
    masked,
)
from tanglewood.graph._graph.induced import edges_by_type, subframes, with_edges
from tanglewood.graph._graph.uva import beside
from tanglewood.graph.base import EID, NID, DGLError
from tanglewood.graph.heterograph import DGLGraph, graph_method, make_graph
from tanglewood.graph.sampling._weighted import draw_edges, edge_weights
from tanglewood.graph.transforms._compact import _block, _with_compact_sources, to_block


@graph_method
def sample_neighbors(
    g: DGLGraph,
    nodes: Any,
    fanout: Any,
    edge_dir: str = "in",
    prob: str | None = None,
    replace: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    _dist_training: bool = False,
    exclude_edges: Any = None,
    output_device: Device | None = None,
) -> DGLGraph:
    """Draw some of the edges at each of some nodes. The draw follows `seed`.

    Args:
        g: The graph.
        nodes: Node ids, or a dict of those by type.
        fanout: The most edges to draw for each node, where -1 takes all; or a dict of such numbers
            with an entry for each edge type.
        edge_dir: "in" for the edges into each node, or "out" for those out of it.
        prob: An edge feature of shape (edges,) that weights the draw. An edge of weight 0 is never
            drawn, and a relation without the feature is drawn from uniformly.
        replace: Whether an edge may be drawn more than once.
        copy_ndata: Whether the result has the node features.
        copy_edata: Whether the result has the edge features.
        _dist_training: Ignored.
        exclude_edges: The ids of edges never to draw, or a dict of those by type. They do not use
            up the fan-out.
        output_device: Where to move the result. By default it stays where the graph is.

    Returns:
        A graph of all the nodes and of the edges drawn, whose old ids are in `EID`.

    Example:
        >>> import tanglewood.graph as dgl
        >>> g = dgl.graph(([1, 2, 3, 0], [0, 0, 0, 1]))
        >>> dgl.sampling.sample_neighbors(g, [0, 1], 2).in_degrees()
        tensor([2, 1, 0, 0])
    """
    g = beside(g, nodes, _end(edge_dir))
    excluded = None if exclude_edges is None else edges_by_type(g, exclude_edges)
    drawn = _draw(g, _seeds(g, nodes), fanout, edge_dir, prob, replace, excluded)
    return _frontier(g, [edges for _, edges in drawn], copy_ndata, copy_edata).to(output_device)


def _sample_block(
    g: DGLGraph,
    seeds: Sequence[Tensor],
    fanout: Any,
    edge_dir: str,
    prob: str | None,
    replace: bool,
    excluded: Any,
) -> tuple[DGLGraph, list[Tensor]]:
    """`to_block` of `sample_neighbors`, with the ids of `g`; and its sources by type.

    The block's features await `seeds` and the sources, so nothing may write to either.
    """
    barred = None if excluded is None else _known_edges(g, excluded)
    relations, edges = zip(*_draw(g, seeds, fanout, edge_dir, prob, replace, barred))
    return _block_of(g, seeds, relations, edges, edge_dir)


def _block_of(
    g: DGLGraph,
    seeds: Sequence[Tensor],
    relations: Sequence[Relation],
    edges: Sequence[Tensor],
    edge_dir: str,
) -> tuple[DGLGraph, list[Tensor]]:
    """The same for edges that are drawn already, as `edges_at` gives them."""
    if edge_dir == "in":
        compact, sources = _with_compact_sources(g._graph, relations, seeds)
        return _block(g, compact, sources, seeds, edges), sources
    try:
        block = to_block(with_edges(g, edges, store_ids=False), dict(zip(g.ntypes, seeds)))
    except DGLError as error:
        error.add_note("A block's edges end at its seeds. For out-edges, sample dgl.reverse(g).")
        raise
    kept = [ids[: relation.num_edges] for ids, relation in zip(edges, block._graph.relations)]
    block._edge_frames = subframes(g._edge_frames, kept, EID)
    return block, [frame[NID].clone() for frame in block._node_frames[: len(seeds)]]


def _seeds(g: DGLGraph, nodes: Any) -> list[Tensor]:
    """The ids of each type, checked here so that no kernel need wait to check them again."""
    prototype, counts = g._graph.id_prototype, g._graph.node_counts
    seeds = [prototype] * len(counts)
    for ntype, ids in nodes.items() if isinstance(nodes, Mapping) else [(None, nodes)]:
        i = g.get_ntype_id(ntype)
        seeds[i] = ids_like(prototype, ids, "nodes", counts[i])
    return seeds


def _known_edges(g: DGLGraph, excluded: Any) -> list[Tensor]:
    """The ids of each type, without those past its last edge, which DGL's samplers ignore."""
    try:
        return edges_by_type(g, excluded)
    except GraphAssertionError:  # it is rare, so the usual call need not wait for a filter

        def known(etype: Any, given: Any) -> Tensor:
            ids = g._ids(given, "exclude_eids")
            return masked(ids, ids < g.num_edges(etype))

        if isinstance(excluded, Mapping):
            return edges_by_type(g, {etype: known(etype, ids) for etype, ids in excluded.items()})
        return edges_by_type(g, known(None, excluded))


def _end(edge_dir: str) -> str:
    if edge_dir not in ("in", "out"):
        raise DGLError(f"edge_dir must be 'in' or 'out', not {edge_dir!r}")
    return "dst" if edge_dir == "in" else "src"


def _for_each_relation(g: DGLGraph, counts: Any, name: str) -> list[int]:
    relations = len(g._edge_frames)
    if isinstance(counts, Mapping):
        by_type = {g.get_etype_id(etype): int(count) for etype, count in counts.items()}
        if len(by_type) != relations:
            raise DGLError(f"{name} needs a number for each of {g.canonical_etypes}")
        return [by_type[i] for i in range(relations)]
    if getattr(counts, "shape", None) == (relations,):
        return [int(count) for count in (read(counts) if isinstance(counts, Tensor) else counts)]
    return [int(counts)] * relations


def _draw(
    g: DGLGraph,
    seeds: Sequence[Tensor],
    fanout: Any,
    edge_dir: str,
    prob: str | None,
    replace: bool,
    excluded: Sequence[Tensor] | None,
) -> list[tuple[Relation, Tensor]]:
    end, structure = _end(edge_dir), g._graph
    counts, drawn = _for_each_relation(g, fanout, "fanout"), []
    weights = edge_weights(g, prob, {i for i, count in enumerate(counts) if count})
    for i, count in enumerate(counts):
        nodes = seeds[structure.schema.ends[i][end == "dst"]]
        left_out = excluded[i] if excluded else None
        relation = structure.relations[i]
        drawn.append(draw_edges(relation, end, nodes, count, replace, weights[i], left_out))
    return drawn


def _frontier(g: DGLGraph, edges: Sequence[Tensor], copy_ndata: bool, copy_edata: bool) -> DGLGraph:
    frames = g._node_frames if copy_ndata else None, g._edge_frames if copy_edata else None
    return with_edges(make_graph(g._graph, *frames), edges, store_ids=True)


@graph_method
def sample_neighbors_biased(
    g: DGLGraph,
    nodes: Any,
    fanout: int,
    bias: Any,
    edge_dir: str = "in",
    tag_offset_name: str = "_TAG_OFFSET",
    replace: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    output_device: Device | None = None,
) -> DGLGraph:
    """Draw some of the edges at each of some nodes, weighted by their tags. It follows `seed`.

    Args:
        g: A graph of one relation, just as `sort_csc_by_tag` gave it, or for "out"
            `sort_csr_by_tag`.
        nodes: Node ids.
        fanout: The most edges to draw for each node, where -1 takes all.
        bias: The weight of an edge of each tag, with shape (tags,). One of 0 is never drawn.
        edge_dir: "in" for the edges into each node, or "out" for those out of it.
        tag_offset_name: The node feature that the sort has written.
        replace: Whether an edge may be drawn more than once.
        copy_ndata: Whether the result has the node features.
        copy_edata: Whether the result has the edge features.
        output_device: Where to move the result. By default it stays where the graph is.

    Returns:
        A graph of all the nodes and of the edges drawn, whose old ids are in `EID`.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> g = dgl.sort_csc_by_tag(dgl.graph(([1, 2], [0, 0])), torch.tensor([0, 1, 0]))
        >>> dgl.sampling.sample_neighbors_biased(g, [0], 2, [0.0, 1.0]).edges()
        (tensor([1]), tensor([0]))
    """
    end, relation = _end(edge_dir), g._relation()
    ntype = g._graph.schema.ends[0][end == "dst"]
    if (offsets := g._node_frames[ntype].get(tag_offset_name)) is None:
        sort = "sort_csc_by_tag" if end == "dst" else "sort_csr_by_tag"
        raise DGLError(f"there is no node feature {tag_offset_name!r}: call {sort} first")
    weights = bias if isinstance(bias, Tensor) else torch.from_numpy(host_array(bias).astype("f"))
    if weights.shape != (tags := offsets.shape[1] - 1,):
        raise DGLError(f"bias needs a weight for each of {tags} tags, not {tuple(weights.shape)}")
    seeds = g._node_ids(nodes, ntype)
    near, edges = edges_at(relation, end, seeds)
    offsets = offsets.index_select(0, seeds)
    try:
        runs = Relation.of_segments((offsets[:, 1:] - offsets[:, :-1]).flatten(), len(edges))
    except DGLError:
        raise DGLError(
            f"{tag_offset_name!r} does not count these nodes' {edge_dir}-edges"
        ) from None
    weights = moved(weights.detach(), g.device)[runs.ids("dst", torch.int64) % max(tags, 1)]
    picks = draw_edges(near, end, arange_like(len(seeds), seeds), int(fanout), replace, weights)[1]
    return _frontier(g, [edges[picks]], copy_ndata, copy_edata).to(output_device)


@graph_method
def select_topk(
    g: DGLGraph,
    k: Any,
    weight: str,
    nodes: Any = None,
    edge_dir: str = "in",
    ascending: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    output_device: Device | None = None,
) -> DGLGraph:
    """Keep the heaviest, or lightest, edges at each of some nodes.

    Args:
        g: The graph.
        k: The most edges to keep for each node, where -1 keeps all; or a dict of such numbers with
            an entry for each edge type.
        weight: An edge feature with one number for each edge.
        nodes: Node ids, or a dict of those by type; by default all nodes.
        edge_dir: "in" for the edges into each node, or "out" for those out of it.
        ascending: Whether the lightest are kept.
        copy_ndata: Whether the result has the node features.
        copy_edata: Whether the result has the edge features.
        output_device: Where to move the result. By default it stays where the graph is.

    Returns:
        A graph of all the nodes and of the edges kept, whose old ids are in `EID`.
    """
    end, structure = _end(edge_dir), g._graph
    seeds = _seeds(g, {name: g.nodes(name) for name in g.ntypes} if nodes is None else nodes)
    chosen = []
    for i, count in enumerate(_for_each_relation(g, k, "k")):
        if weight not in g._edge_frames[i]:
            raise DGLError(f"{g.canonical_etypes[i]} has no feature {weight!r}")
        own = seeds[structure.schema.ends[i][end == "dst"]]
        found, edges = edges_at(structure.relations[i], end, own)
        rows = found.ids(end, torch.int64)
        weights = upcast(g._edge_frames[i][weight][edges].flatten())
        order = weights.argsort(descending=not ascending, stable=True)
        order = order[ascending_order(rows[order])]
        ranks = arange_like(len(rows), rows) - found.adjacency(end, torch.int64)[0][rows]
        chosen.append(edges[order if count == -1 else masked(order, ranks < count)])
    return _frontier(g, chosen, copy_ndata, copy_edata).to(output_device)
