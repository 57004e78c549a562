"""The same nodes and edges under other types."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.relation import Relation, distinct_edges, ends_of
from tanglewood._sparse.transfer import read, uploaded
from tanglewood.graph._graph import build
from tanglewood.graph._graph.ids import arange_like, check_range
from tanglewood.graph._graph.schema import HOMOGENEOUS, schema_of
from tanglewood.graph._graph.structure import Structure, node_count
from tanglewood.graph.base import EID, ETYPE, NID, NTYPE, DGLError
from tanglewood.graph.frame import Frame
from tanglewood.graph.heterograph import DGLGraph, make_graph, stack_types


def block_to_graph(block: DGLGraph) -> DGLGraph:
    """Return a block as an ordinary graph, whose node types end in "_src" and "_dst".

    Args:
        block: The block. The result has its features.
    """
    old = block._graph.schema
    names = [t + ("_src" if i < old.first_dst else "_dst") for i, t in enumerate(old.ntypes)]
    structure = block._graph.replace(schema_of(tuple(names), old.links, 0))
    return make_graph(structure, block._node_frames, block._edge_frames).clone()


def to_homogeneous(
    G: DGLGraph,
    ndata: Sequence[str] | None = None,
    edata: Sequence[str] | None = None,
    store_type: bool = True,
    return_count: bool = False,
) -> Any:
    """Merge all node types into one and all relations into one, type after type.

    Args:
        G: The graph.
        ndata: The node features to keep, whose rows must have one shape in every type. The first
            type that has nodes must have them; one that a later type lacks is left out.
        edata: The same for edges.
        store_type: Whether to keep each node's and edge's old type, as a position in `G.ntypes` or
            `G.canonical_etypes`, in `NTYPE` and `ETYPE`.
        return_count: Whether to return the sizes of the types too.

    Returns:
        The graph, whose `NID` and `EID` hold the ids within the old types. With `return_count`,
        (graph, nodes of each type, edges of each type).

    Example:
        >>> import tanglewood.graph as dgl
        >>> g = dgl.heterograph({("user", "plays", "game"): ([0, 1], [0, 0])})
        >>> dgl.to_homogeneous(g).ndata[dgl.NTYPE]
        tensor([0, 1, 1])
    """
    structure, schema = G._graph, G._graph.schema
    *starts, total = accumulate(structure.node_counts, initial=0)
    first_src, first_dst = ([starts[ends[side]] for ends in schema.ends] for side in (0, 1))
    relation = _core.graph.join(
        list(structure.relations), first_src, first_dst, node_count(total), total
    )
    type_field = NTYPE if store_type else None
    nodes, edges = (
        stack_types(G, frames, range(len(frames)), [] if names is None else names, type_field, NID)
        for frames, names in ((G._node_frames, ndata), (G._edge_frames, edata))
    )
    whole = make_graph(
        Structure(HOMOGENEOUS, [total], [relation], structure.id_prototype), [nodes], [edges]
    )
    if return_count:
        return whole, list(structure.node_counts), [r.num_edges for r in structure.relations]
    return whole


def to_heterogeneous(
    G: DGLGraph,
    ntypes: Sequence[str],
    etypes: Sequence[str],
    ntype_field: str = NTYPE,
    etype_field: str = ETYPE,
    metagraph: Any = None,
) -> DGLGraph:
    """Split a homogeneous graph by the types that two of its features hold.

    Args:
        G: The graph.
        ntypes: The name of each node type.
        etypes: The name of each edge type.
        ntype_field: The node feature that holds positions in `ntypes`.
        etype_field: The edge feature that holds positions in `etypes`.
        metagraph: A NetworkX multigraph of the relations to make, as `DGLGraph.metagraph` gives. By
            default they are those that have edges.

    Returns:
        The graph, with the other features, and with the old ids in `NID` and `EID`.
    """
    if not G.is_homogeneous:
        raise DGLError(f"the graph already has the types {G.ntypes} and {G.etypes}")
    prototype, node_types, edge_types = (
        G._graph.id_prototype,
        G.ndata[ntype_field],
        G.edata[etype_field],
    )
    node_types, edge_types = node_types.long(), edge_types.long()
    check_range(node_types, len(ntypes), ntype_field)
    check_range(edge_types, len(etypes), etype_field)
    ntypes, etypes = list(ntypes), list(etypes)
    by_type = Relation(arange_like(G.num_nodes(), node_types), node_types, None, len(ntypes))
    members = dict(zip(ntypes, _groups(by_type, G.idtype)))
    positions = prototype.new_empty(G.num_nodes())
    for ids in members.values():
        positions[ids] = arange_like(len(ids), prototype)

    src, dst = G.edges()
    # Relations that share a name are one kind of edge.
    numbers = {name: i for i, name in enumerate(etypes)}
    names = uploaded([numbers[name] for name in etypes], edge_types)[edge_types]
    starts, by_start = distinct_edges(Relation(node_types[src], names))
    kinds, by_kind = distinct_edges(Relation(by_start.ids("dst", torch.int64), node_types[dst]))
    firsts, labels = map(read, ends_of(starts, prototype))
    found = {
        (ntypes[firsts[start]], etypes[labels[start]], ntypes[last]): ids
        for start, last, ids in zip(
            *map(read, ends_of(kinds, prototype)), _groups(by_kind, G.idtype)
        )
    }
    if metagraph is not None:
        found = {
            (u, e, v): found.get((u, e, v), prototype) for u, v, e in metagraph.edges(keys=True)
        }
    data = {triple: (positions[src[ids]], positions[dst[ids]]) for triple, ids in found.items()}
    counts = {name: len(ids) for name, ids in members.items()}
    split = make_graph(build.heterogeneous(data, counts, G.idtype))

    def part(frame: Frame, ids: Tensor, type_field: str, id_field: str) -> Frame:
        rows = frame._part(ids, id_field)
        if type_field != id_field:
            del rows[type_field]
        return rows

    nodes, edges = G._node_frames[0], G._edge_frames[0]
    split._node_frames = [part(nodes, members[t], ntype_field, NID) for t in split.ntypes]
    split._edge_frames = [part(edges, found[t], etype_field, EID) for t in split.canonical_etypes]
    return split


def _groups(membership: Relation, idtype: torch.dtype) -> Sequence[Tensor]:
    """The sources of each destination, in ascending order."""
    sizes = read(membership.degrees("dst", torch.int32))
    return membership.adjacency("dst", idtype)[1].split(sizes) if sizes else ()
