"""Dividing a graph into parts with few edges between them."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.relation import Relation, edges_at, ends_of
from tanglewood._sparse.transfer import read
from tanglewood.graph import _metis
from tanglewood.graph._compat._missing import not_provided
from tanglewood.graph._errors import GraphAssertionError, GraphValueError
from tanglewood.graph._graph.arguments import (
    integers,
    one_each,
    permutation,
    square_relation,
    whole_number,
)
from tanglewood.graph._graph.host import to_device, to_host
from tanglewood.graph._graph.ids import (
    MAX_IDS,
    Ids,
    ascending_order,
    check_range,
    positions_among,
    positions_of,
    where_true,
)
from tanglewood.graph._graph.labels import undirected
from tanglewood.graph._graph.schema import HOMOGENEOUS
from tanglewood.graph._graph.structure import Structure, id_prototype
from tanglewood.graph.base import EID, ETYPE, NID, NTYPE
from tanglewood.graph.frame import Frame
from tanglewood.graph.heterograph import DGLGraph, make_graph

__all__ = [
    "metis_partition",
    "metis_partition_assignment",
    "partition_graph_with_halo",
]
__getattr__ = not_provided(__name__)


def metis_partition_assignment(
    g: DGLGraph,
    k: int,
    balance_ntypes: Any = None,
    balance_edges: bool = False,
    mode: str = "k-way",
    objtype: str = "cut",
) -> Tensor:
    """Assign the nodes to parts of about equal size, with few edges between parts.

    METIS runs on the host, and needs `pip install 'tanglewood[metis]'`. It sees neither directions,
    loops nor parallel edges. The same graph always gets the same parts.

    Args:
        g: A homogeneous graph.
        k: The number of parts.
        balance_ntypes: A type for each node, such as a training mask, of shape (nodes,). After
            METIS, nodes are moved until no part has over 1.03 / k of a type, rounded up.
        balance_edges: Whether parts get equal numbers of in-edges, in place of nodes. With
            `balance_ntypes`, the nodes of each type that have about the same in-degree are shared
            equally, which balances both as far as a few hubs allow.
        mode: "k-way", or "recursive" for repeated halving.
        objtype: What to minimise: "cut", the edges between parts; or, with "k-way", "vol", the
            nodes that a part needs from others.

    Returns:
        Each node's part, as int64 of shape (nodes,) on the graph's device.
    """
    from scipy.sparse import csr_matrix

    relation, k = square_relation(g, "METIS"), whole_number(k, "k", 1)
    if mode not in ("k-way", "recursive"):
        raise GraphAssertionError(f"mode must be 'k-way' or 'recursive', not {mode!r}")
    allowed = ["cut", "vol"] if mode == "k-way" else ["cut"]
    if objtype not in allowed:
        raise GraphValueError(f"with mode {mode!r}, objtype must be in {allowed}, not {objtype!r}")
    count, types = relation.num_src, None
    if balance_ntypes is not None:
        types = to_host(one_each(balance_ntypes, count, "balance_ntypes", torch.device("cpu")))
    weights = to_host(relation.degrees("dst", torch.int64)) if balance_edges else None

    src, dst = ends_of(relation, g._graph.id_prototype)
    proper = _core.graph.select_edges(relation, where_true(src != dst, src))
    offsets, neighbors = map(to_host, undirected(proper).adjacency("src", torch.int32)[:2])
    adjacency = csr_matrix((np.ones(len(neighbors), np.int64), neighbors, offsets), (count, count))
    parts = _metis.partition(adjacency, k, types, weights, mode == "recursive", objtype == "cut")
    return to_device(parts, np.int64, g.device)


def metis_partition(
    g: DGLGraph,
    k: int,
    extra_cached_hops: int = 0,
    reshuffle: bool = False,
    balance_ntypes: Any = None,
    balance_edges: bool = False,
    mode: str = "k-way",
) -> dict[int, DGLGraph]:
    """Split a graph by `metis_partition_assignment` and `partition_graph_with_halo`.

    Args:
        g: A homogeneous graph.
        k: The number of parts.
        extra_cached_hops: The depth of the halo, of other parts' nodes, that each part also gets.
        reshuffle: Whether to number the nodes and edges anew, so that a part's are consecutive.
        balance_ntypes: A type for each node, of shape (nodes,), to share equally among the parts.
        balance_edges: Whether to share the in-edges equally.
        mode: "k-way", or "recursive" for repeated halving.

    Returns:
        The graph of each part, by its number.
    """
    parts = metis_partition_assignment(g, k, balance_ntypes, balance_edges, mode)
    return partition_graph_with_halo(g, parts, extra_cached_hops, reshuffle)[0]


def partition_graph_with_halo(
    g: DGLGraph, node_part: Ids, extra_cached_hops: int, reshuffle: bool = False
) -> tuple[dict[int, DGLGraph], Tensor | None, Tensor | None]:
    """Make a graph of each part, with a halo of the nodes nearby. Features are not inherited.

    Args:
        g: A homogeneous graph.
        node_part: Each node's part, from 0, with shape (nodes,).
        extra_cached_hops: With 0, a part has the edges among its own nodes. Otherwise it has all
            of their edges, and those of every walk of this many steps that ends in the part.
        reshuffle: Whether to number the nodes and edges anew, so that a part's own are consecutive
            and come by `NTYPE` and `ETYPE` if `g` has those. "orig_id" then holds the old ids.

    Returns:
        The graphs by part; and the old id of each node and of each edge, or without `reshuffle`
        None twice. A graph lists its own nodes first, and has their ids in `NID`, their parts in
        "part_id", and a 1 in "inner_node". Its edges have `EID`, and a 1 in "inner_edge" if they
        end at its own nodes.

    Example:
        >>> import tanglewood.graph as dgl
        >>> g = dgl.graph(([0, 1, 2], [1, 2, 3]))
        >>> part = dgl.partition_graph_with_halo(g, [0, 0, 1, 1], 1)[0][1]
        >>> part.ndata[dgl.NID], part.ndata["part_id"]
        (tensor([2, 3, 1]), tensor([1, 1, 0]))
    """
    relation = square_relation(g, "a partition")
    hops = whole_number(extra_cached_hops, "extra_cached_hops", 0)
    parts = integers(node_part, relation.num_src, "node_part", g.device)
    check_range(parts, MAX_IDS, "node_part")
    old_nodes = old_edges = None
    if reshuffle:
        old_nodes = _by_part_and_type(parts, g.nodes(), g._node_frames[0].get(NTYPE))
        relation = _relabelled(relation, positions_of(old_nodes, len(old_nodes)))
        parts, dst = parts[old_nodes], relation.ids("dst", g.idtype)
        by_dst = ascending_order(dst)
        old_edges = _by_part_and_type(parts[dst], by_dst, g._edge_frames[0].get(ETYPE))
        relation = _core.graph.select_edges(relation, old_edges)

    offsets, members, _ = Relation(g.nodes().long(), parts).adjacency("dst", g.idtype)
    graphs = {}
    for i, (start, stop) in enumerate(pairwise(read(offsets))):
        edges = _edges_with_halo(relation, members[start:stop], hops)
        graphs[i] = part = _part(relation, members[start:stop], *edges, reshuffle)
        part.ndata["part_id"] = parts[part.ndata[NID]]
        if old_nodes is not None and old_edges is not None:
            part.ndata["orig_id"] = old_nodes[part.ndata[NID]]
            part.edata["orig_id"] = old_edges[part.edata[EID]]
    return graphs, old_nodes, old_edges


def reorder_nodes(g: DGLGraph, new_node_ids: Ids) -> DGLGraph:
    """Return a graph with its nodes numbered anew, and no feature but their old ids, "orig_id".

    Args:
        g: A homogeneous graph.
        new_node_ids: The new id of each node, with shape (nodes,). Edges keep theirs.
    """
    relation, prototype = square_relation(g, "reorder_nodes"), g._graph.id_prototype
    new, old = permutation(new_node_ids, relation.num_src, "new_node_ids", prototype)
    structure = Structure(HOMOGENEOUS, [len(new)], [_relabelled(relation, new)], prototype)
    return make_graph(structure, [Frame({"orig_id": old})])


def _relabelled(relation: Relation, new_ids: Tensor) -> Relation:
    src, dst = ends_of(relation, new_ids)
    return Relation(new_ids[src], new_ids[dst], len(new_ids), len(new_ids))


def _by_part_and_type(parts: Tensor, order: Tensor, types: Tensor | None) -> Tensor:
    for keys in (parts,) if types is None else (types.long(), parts):
        order = order[ascending_order(keys[order])]
    return order


def _edges_with_halo(relation: Relation, own: Tensor, hops: int) -> tuple[Tensor, Tensor]:
    """The nodes of a part and then of its halo, in order of appearance; and its edges' ids."""
    count = relation.num_src

    def around(nodes: Tensor, end: str, inside: bool | None) -> tuple[Tensor, Tensor]:
        """The other ends and the ids of the edges there that stay inside, that do not, or all."""
        found, ids = edges_at(relation, end, nodes)
        others = found.ids("src" if end == "dst" else "dst", own.dtype)
        if inside is None:
            return others, ids
        kept = where_true((positions_among(others, own, count) >= 0) == inside, own)
        return others[kept], ids[kept]

    if not hops:
        return own.clone(), around(own, "dst", inside=True)[1]
    nodes, frontier, edges = own, own, []
    for hop in range(hops + 1):
        if hop < hops:
            others, ids = around(frontier, "dst", inside=False if hop else None)
        else:
            others, ids = around(own, "src", inside=False)
        known, nodes = len(nodes), _core.graph.renumber(torch.cat([nodes, others]), count)[0]
        frontier = nodes[known:]
        edges.append(ids)
    return nodes, torch.cat(edges)


def _part(relation: Relation, own: Tensor, nodes: Tensor, edges: Tensor, by_id: bool) -> DGLGraph:
    ends = torch.cat(ends_of(_core.graph.select_edges(relation, edges), own))
    src, dst = positions_among(ends, nodes, relation.num_src).view(2, len(edges))
    if by_id:
        order = _by_part_and_type((dst >= len(own)).long(), ascending_order(edges), None)
        src, dst, edges = src[order], dst[order], edges[order]
    inner = torch.arange(len(nodes), device=own.device) < len(own)
    local = Relation(src, dst, len(nodes), len(nodes))
    structure = Structure(HOMOGENEOUS, [len(nodes)], [local], id_prototype(own.dtype, own.device))
    node_frame = Frame({NID: nodes, "inner_node": inner.int()})
    edge_frame = Frame({EID: edges, "inner_edge": (dst < len(own)).to(torch.int8)})
    return make_graph(structure, [node_frame], [edge_frame])
