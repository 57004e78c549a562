"""One graph from several that share their nodes."""

from __future__ import annotations

from collections.abc import Sequence

from tanglewood import _core
from tanglewood.graph._graph.ids import arange_like
from tanglewood.graph._graph.schema import sorted_schema
from tanglewood.graph._graph.structure import Structure
from tanglewood.graph.base import DGLError
from tanglewood.graph.frame import Frame, _concatenate
from tanglewood.graph.heterograph import DGLGraph, make_graph

__all__ = ["merge"]


def merge(graphs: Sequence[DGLGraph]) -> DGLGraph:
    """Return a graph with the edges of several, one after another, on one set of nodes.

    Nodes with the same id are the same node. Its features are those of the last graph that has it
    and them, or else zeros.

    Args:
        graphs: Graphs on one device. The first decides the `idtype`, the types and the edge
            features, which the others must have too.

    Example:
        >>> import tanglewood.graph as dgl
        >>> dgl.merge([dgl.graph(([0], [1])), dgl.graph(([1], [2]))]).edges()
        (tensor([0, 1]), tensor([1, 2]))
    """
    if not len(graphs):
        raise DGLError("there are no graphs to merge")
    first, prototype = graphs[0], graphs[0]._graph.id_prototype
    for g in graphs:
        if g.is_block:
            raise DGLError("blocks cannot be merged: convert them with block_to_graph")
        if g.device != first.device:
            raise DGLError(f"cannot merge graphs on {first.device} and on {g.device}")
    schema = sorted_schema(first.ntypes, first.canonical_etypes)

    nodes = []
    for ntype in schema.ntypes:
        frames = [g._node_frames[g.get_ntype_id(ntype)] for g in graphs]
        nodes.append(Frame(None, max(frame.num_rows for frame in frames)))
        for frame in frames:
            nodes[-1]._write_rows(arange_like(frame.num_rows, prototype), frame)
    counts = [frame.num_rows for frame in nodes]

    relations, edges, origins = [], [], [0] * len(graphs)
    for triple, (src, dst) in zip(schema.triples, schema.ends):
        parts = [g._relation(triple) for g in graphs]
        relations.append(_core.graph.join(parts, origins, origins, counts[src], counts[dst]))
        frames = [g._edge_frames[g.get_etype_id(triple)] for g in graphs]
        edges.append(_concatenate(frames, list(frames[0])))
    return make_graph(Structure(schema, counts, relations, prototype), nodes, edges)
