"""The same graph with its nodes, its edges or each node's neighbours in another order."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.relation import Relation, ends_of
from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph._graph.arguments import integers, permutation, square_relation
from tanglewood.graph._graph.host import to_device
from tanglewood.graph._graph.ids import MAX_IDS, ascending_order, check_range
from tanglewood.graph._graph.induced import make_subgraph
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph, graph_method
from tanglewood.graph.partition import metis_partition_assignment


@graph_method
def reorder_graph(
    g: DGLGraph,
    node_permute_algo: str | None = None,
    edge_permute_algo: str = "src",
    store_ids: bool = True,
    permute_config: Mapping[str, Any] | None = None,
) -> DGLGraph:
    """Return a graph with its nodes and then its edges numbered anew. Features move with them.

    Args:
        g: A homogeneous graph.
        node_permute_algo: None to keep the order; "rcmk" for reverse Cuthill-McKee, or "metis" for
            part after part, both of which put neighbours close together and run on the host; or
            "custom".
        edge_permute_algo: "src" or "dst" to sort by the new id of that end, or "custom".
        store_ids: Whether to keep the old ids in `NID` and `EID`.
        permute_config: For "metis", the number of parts as "k". For "custom", the old ids in their
            new order as "nodes_perm" or "edges_perm".

    Example:
        >>> import tanglewood.graph as dgl
        >>> g = dgl.reorder_graph(dgl.graph(([2, 0, 1], [0, 1, 2])))
        >>> g.edges(), g.edata[dgl.EID]
        ((tensor([0, 1, 2]), tensor([1, 2, 0])), tensor([1, 2, 0]))
    """
    relation, prototype = square_relation(g, "reorder_graph"), g._graph.id_prototype
    if edge_permute_algo not in ("src", "dst", "custom"):
        raise DGLError(
            f"edge_permute_algo must be 'src', 'dst' or 'custom', not {edge_permute_algo!r}"
        )
    order = _node_order(g, node_permute_algo, permute_config)
    nodes, new_ids = permutation(order, relation.num_src, "nodes_perm", prototype)
    src, dst = (new_ids[end] for end in ends_of(relation, prototype))
    if edge_permute_algo == "custom":
        order = _setting(permute_config, "edges_perm", "custom")
        edges = permutation(order, relation.num_edges, "edges_perm", prototype)[0]
    elif edge_permute_algo == "dst" and node_permute_algo is None:
        edges = ascending_order(dst)
    else:
        edges = ascending_order(src)
        edges = edges[ascending_order(dst[edges])] if edge_permute_algo == "dst" else edges
    relation = Relation(src[edges], dst[edges], len(nodes), len(nodes))
    return make_subgraph(g, [relation], [nodes], [edges], store_ids)


def _node_order(g: DGLGraph, algorithm: str | None, config: Mapping[str, Any] | None) -> Any:
    if algorithm == "custom":
        return _setting(config, "nodes_perm", algorithm)
    if algorithm == "metis":
        return ascending_order(metis_partition_assignment(g, _setting(config, "k", algorithm)))
    if algorithm not in (None, "rcmk"):
        raise DGLError(
            f"node_permute_algo must be None, 'rcmk', 'metis' or 'custom', not {algorithm!r}"
        )
    if algorithm is None or not g.num_nodes():
        return g.nodes()
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    return to_device(reverse_cuthill_mckee(g.adj_external(scipy_fmt="csr")), np.int64, g.device)


def _setting(config: Mapping[str, Any] | None, key: str, algorithm: str) -> Any:
    if config is None or key not in config:
        raise DGLError(f"the order {algorithm!r} needs {key!r} in permute_config")
    return config[key]


def sort_csr_by_tag(
    g: DGLGraph, tag: Tensor, tag_offset_name: str = "_TAG_OFFSET", tag_type: str = "node"
) -> DGLGraph:
    """Return a copy that lists each node's out-edges by their tags. Edges keep their ids.

    The order belongs to the copy's index, so sort again after editing it or `save_graphs`.

    Args:
        g: A graph of one relation.
        tag: Integers from 0, with shape (destinations,) or (edges,).
        tag_offset_name: The new feature of the sources, of shape (sources, largest tag + 2). A
            node's edges of tag t lie from column t's position in its list up to the next column's.
        tag_type: "node" if an edge has the tag of its destination, or "edge".

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> g = dgl.sort_csr_by_tag(dgl.graph(([0, 0, 0], [0, 1, 2])), torch.tensor([1, 0, 1]))
        >>> g.successors(0), g.ndata["_TAG_OFFSET"][0]
        (tensor([1, 0, 2]), tensor([0, 1, 3]))
    """
    relation, offsets = _sorted_by_tag(_only_relation(g), tag, tag_type, g.idtype)
    g = g.clone()
    g._graph = g._graph.with_relation(0, relation)
    g._node_frames[g._graph.schema.ends[0][0]][tag_offset_name] = offsets
    return g


def sort_csc_by_tag(
    g: DGLGraph, tag: Tensor, tag_offset_name: str = "_TAG_OFFSET", tag_type: str = "node"
) -> DGLGraph:
    """Return a copy that lists each node's in-edges by their tags. Edges keep their ids.

    The order belongs to the copy's index, so sort again after editing it or `save_graphs`.

    Args:
        g: A graph of one relation.
        tag: Integers from 0, with shape (sources,) or (edges,).
        tag_offset_name: The new feature of the destinations, of shape (destinations, largest tag +
            2). A node's edges of tag t lie from column t's position in its list up to the next's.
        tag_type: "node" if an edge has the tag of its source, or "edge".
    """
    relation, offsets = _sorted_by_tag(_only_relation(g).reversed(), tag, tag_type, g.idtype)
    g = g.clone()
    g._graph = g._graph.with_relation(0, relation.reversed())
    g._node_frames[g._graph.schema.ends[0][1]][tag_offset_name] = offsets
    return g


def _only_relation(g: DGLGraph) -> Relation:
    if len(g.etypes) != 1:
        raise DGLError(f"sorting by tag needs a graph of one relation, not {g.canonical_etypes}")
    return g._relation()


def _sorted_by_tag(
    relation: Relation, tag: Tensor, tag_type: str, idtype: torch.dtype
) -> tuple[Relation, Tensor]:
    if tag_type not in ("node", "edge"):
        raise GraphAssertionError(f"tag_type must be 'node' or 'edge', not {tag_type!r}")
    count = relation.num_dst if tag_type == "node" else relation.num_edges
    tags = integers(tag, count, "tag", relation.device)
    check_range(tags, MAX_IDS, "tag")
    tags = tags[relation.ids("dst", torch.int64)] if tag_type == "node" else tags
    rows, width = relation.num_src, _core.graph.id_bound(tags) + 1
    if rows * width > MAX_IDS:
        raise DGLError(f"the offsets of {width - 1} tags at {rows} nodes exceed {MAX_IDS} numbers")
    # Each row ends in a cell that no edge has, whose start is then the row's end.
    cells = relation.ids("src", torch.int64) * width + tags
    by_cell = Relation(cells, relation.ids("dst", torch.int64), rows * width, relation.num_dst)
    starts, _, edges = by_cell.adjacency("src", idtype)
    starts = starts[:-1].view(rows, width)
    return relation.with_row_order("src", edges), starts - starts[:, :1]
