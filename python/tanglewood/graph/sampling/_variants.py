"""Forms of `sample_neighbors` that give a block, or take the types as ranges of edge ids."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.relation import edges_at
from tanglewood._sparse.transfer import read
from tanglewood.graph._graph.ids import Device, arange_like, where_true
from tanglewood.graph.base import EID, DGLError
from tanglewood.graph.heterograph import DGLGraph, graph_method, make_graph
from tanglewood.graph.sampling._weighted import draw_edges
from tanglewood.graph.sampling.neighbor import _end, _frontier, _sample_block, _seeds


@graph_method
def sample_neighbors_fused(
    g: DGLGraph,
    nodes: Any,
    fanout: Any,
    edge_dir: str = "in",
    prob: str | None = None,
    replace: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    exclude_edges: Any = None,
    mapping: Any = None,
) -> DGLGraph:
    """Return `to_block` of what `sample_neighbors` draws, with the ids of `g` in `NID` and `EID`.

    Args:
        g: The graph.
        nodes: Node ids, or a dict of those by type.
        fanout: The most edges to draw for each node, where -1 takes all; or a dict of such numbers
            with an entry for each edge type.
        edge_dir: It must be "in", since the nodes are the block's destinations.
        prob: An edge feature of shape (edges,) that weights the draw.
        replace: Whether an edge may be drawn more than once.
        copy_ndata: Whether the result has the node features.
        copy_edata: Whether the result has the edge features.
        exclude_edges: The ids of edges never to draw, or a dict of those by type.
        mapping: Ignored.
    """
    if edge_dir != "in":
        raise DGLError(f"edge_dir={edge_dir!r} is not provided here: use sample_neighbors")
    frames = g._node_frames if copy_ndata else None, g._edge_frames
    seeds = [ids.clone() for ids in _seeds(g, nodes)]
    options = fanout, edge_dir, prob, replace, exclude_edges
    block, _ = _sample_block(make_graph(g._graph, *frames), seeds, *options)
    for frame in () if copy_edata else block._edge_frames:
        frame._columns = {EID: frame._columns[EID]}
    return block


@graph_method
def sample_etype_neighbors(
    g: DGLGraph,
    nodes: Any,
    etype_offset: Sequence[int],
    fanout: Any,
    edge_dir: str = "in",
    prob: Sequence[Tensor] | None = None,
    exclude_edges: Any = None,
    replace: bool = False,
    copy_ndata: bool = True,
    copy_edata: bool = True,
    etype_sorted: bool = False,
    _dist_training: bool = False,
    output_device: Device | None = None,
) -> DGLGraph:
    """As `sample_neighbors` with a fan-out for each type, on a result of `to_homogeneous`.

    Args:
        g: A homogeneous graph, whose edges are in order of type.
        nodes: Node ids.
        etype_offset: The id of each type's first edge, and then the number of edges.
        fanout: For each type, the most edges to draw for a node, where -1 takes all.
        edge_dir: "in" for the edges into each node, or "out" for those out of it.
        prob: For each type, a weight for each of its edges, or an empty tensor for equal ones.
        exclude_edges: Not provided: anything but None is an error.
        replace: Whether an edge may be drawn more than once.
        copy_ndata: Whether the result has the node features.
        copy_edata: Whether the result has the edge features.
        etype_sorted: Ignored.
        _dist_training: Ignored.
        output_device: Where to move the result. By default it stays where the graph is.

    Returns:
        A graph of all the nodes and of the edges drawn, type after type, with their ids in `EID`.
    """
    if exclude_edges is not None:
        raise DGLError("sample_etype_neighbors takes no exclude_edges")
    counts = read(fanout) if isinstance(fanout, Tensor) else list(fanout)
    if len(etype_offset) != len(counts) + 1 or (prob is not None and len(prob) != len(counts)):
        raise DGLError(f"{len(counts)} fan-outs need as many types in etype_offset and in prob")
    end, (seeds,) = _end(edge_dir), _seeds(g, nodes)
    near, ids = edges_at(g._relation(), end, seeds)
    drawn = [ids[:0]]
    for i, (first, stop) in enumerate(pairwise(map(int, etype_offset))):
        places = where_true((ids >= first) & (ids < stop), ids)
        own, part = ids[places], _core.graph.select_edges(near, places)
        weights = prob[i].flatten()[own - first] if prob is not None and len(prob[i]) else None
        rows = arange_like(len(seeds), ids)
        drawn.append(own[draw_edges(part, end, rows, int(counts[i]), replace, weights)[1]])
    return _frontier(g, [torch.cat(drawn)], copy_ndata, copy_edata).to(output_device)
