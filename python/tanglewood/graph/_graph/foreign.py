"""To and from the graphs of SciPy and NetworkX. These work on the host."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tanglewood.graph._errors import GraphAssertionError, GraphKeyError
from tanglewood.graph._graph import build
from tanglewood.graph._graph.edge_lists import networkx_ends, numbered_digraph
from tanglewood.graph._graph.ids import Device
from tanglewood.graph._graph.retype import to_homogeneous
from tanglewood.graph.base import ETYPE, NTYPE, DGLError
from tanglewood.graph.heterograph import DGLGraph, graph_method, make_graph

Names = Sequence[str] | None


def from_scipy(
    sp_mat: Any,
    eweight_name: str | None = None,
    idtype: torch.dtype | None = None,
    device: Device | None = None,
) -> DGLGraph:
    """Return a graph with an edge from row to column for each stored entry of a matrix.

    Args:
        sp_mat: A SciPy sparse matrix of shape (nodes, nodes).
        eweight_name: The edge feature in which to keep the entries' values. By default they are
            dropped.
        idtype: `torch.int32` or `torch.int64`, which is the default.
        device: Where the graph is to live; by default the CPU.

    Example:
        >>> import tanglewood.graph as dgl
        >>> import scipy.sparse
        >>> dgl.from_scipy(scipy.sparse.coo_matrix([[0, 5], [0, 0]]), "w").edata["w"]
        tensor([5])
    """
    if sp_mat.shape[0] != sp_mat.shape[1]:
        raise DGLError(f"the matrix must be square, not {sp_mat.shape}: see bipartite_from_scipy")
    g = make_graph(build.homogeneous(sp_mat, idtype=idtype))
    return _weighted(g, sp_mat, eweight_name).to(device)


def bipartite_from_scipy(
    sp_mat: Any,
    utype: str,
    etype: str,
    vtype: str,
    eweight_name: str | None = None,
    idtype: torch.dtype | None = None,
    device: Device | None = None,
) -> DGLGraph:
    """Return a graph of two node types, with an edge for each stored entry of a matrix.

    Args:
        sp_mat: A SciPy sparse matrix of shape (sources, destinations).
        utype: The name of the source type.
        etype: The name of the relation.
        vtype: The name of the destination type.
        eweight_name: The edge feature in which to keep the entries' values. By default they are
            dropped.
        idtype: `torch.int32` or `torch.int64`, which is the default.
        device: Where the graph is to live; by default the CPU.
    """
    g = make_graph(build.heterogeneous({(utype, etype, vtype): sp_mat}, idtype=idtype))
    return _weighted(g, sp_mat, eweight_name).to(device)


def _weighted(g: DGLGraph, matrix: Any, name: str | None) -> DGLGraph:
    if name is not None:
        g.edata[name] = torch.tensor(matrix.tocoo().data)
    return g


def from_networkx(
    nx_graph: Any,
    node_attrs: Names = None,
    edge_attrs: Names = None,
    edge_id_attr_name: str | None = None,
    idtype: torch.dtype | None = None,
    device: Device | None = None,
) -> DGLGraph:
    """Return a NetworkX graph as ours, with its nodes numbered in the order of their labels.

    Args:
        nx_graph: The graph. An undirected edge becomes one in each direction.
        node_attrs: The node attributes to stack into features. Every node must have them.
        edge_attrs: The same for edges. This and `edge_id_attr_name` need a directed graph.
        edge_id_attr_name: An edge attribute that holds each edge's id. By default edges are
            numbered in the order in which NetworkX lists them.
        idtype: `torch.int32` or `torch.int64`, which is the default.
        device: Where the graph is to live; by default the CPU.
    """
    if not nx_graph.is_directed() and (edge_attrs is not None or edge_id_attr_name is not None):
        raise DGLError("edge attributes and ids need a directed graph: call to_directed first")
    nx_graph = numbered_digraph(nx_graph)
    nodes = range(len(nx_graph))
    edges = _edges_in_order(nx_graph, edge_id_attr_name)
    g = make_graph(build.homogeneous(networkx_ends(edges), len(nodes), idtype))
    g.ndata.update(_stacked([nx_graph.nodes[label] for label in nodes], node_attrs))
    g.edata.update(_stacked([attributes for _, _, attributes in edges], edge_attrs))
    return g.to(device)


def bipartite_from_networkx(
    nx_graph: Any,
    utype: str,
    etype: str,
    vtype: str,
    u_attrs: Names = None,
    e_attrs: Names = None,
    v_attrs: Names = None,
    edge_id_attr_name: str | None = None,
    idtype: torch.dtype | None = None,
    device: Device | None = None,
) -> DGLGraph:
    """Return a bipartite NetworkX graph as ours, with each side in the order of its labels.

    Args:
        nx_graph: A directed graph, whose edges lead from nodes with the attribute `bipartite` 0 to
            nodes where it is 1.
        utype: The name of the source type.
        etype: The name of the relation.
        vtype: The name of the destination type.
        u_attrs: The attributes of the sources to stack into features.
        e_attrs: The same for the edges.
        v_attrs: The same for the destinations.
        edge_id_attr_name: An edge attribute that holds each edge's id. By default edges are
            numbered in the order in which NetworkX lists them.
        idtype: `torch.int32` or `torch.int64`, which is the default.
        device: Where the graph is to live; by default the CPU.
    """
    if not nx_graph.is_directed():
        raise DGLError("a bipartite graph must be directed")
    labels: tuple[list[Any], list[Any]] = [], []
    for label, side in nx_graph.nodes(data="bipartite"):
        if side not in (0, 1):
            raise DGLError(f"the attribute 'bipartite' of node {label!r} is {side}, not 0 or 1")
        labels[side].append(label)
    sides = [{label: i for i, label in enumerate(sorted(side))} for side in labels]
    edges = _edges_in_order(nx_graph, edge_id_attr_name)
    for src, dst, _ in edges:
        if src not in sides[0] or dst not in sides[1]:
            raise DGLError(f"the edge from {src!r} to {dst!r} does not lead from side 0 to side 1")
    ends = [sides[0][src] for src, _, _ in edges], [sides[1][dst] for _, dst, _ in edges]
    counts = {utype: len(sides[0]), vtype: len(sides[1])}
    g = make_graph(build.heterogeneous({(utype, etype, vtype): ends}, counts, idtype))
    g.srcdata.update(_stacked([nx_graph.nodes[label] for label in sides[0]], u_attrs))
    g.dstdata.update(_stacked([nx_graph.nodes[label] for label in sides[1]], v_attrs))
    g.edata.update(_stacked([attributes for _, _, attributes in edges], e_attrs))
    return g.to(device)


def _edges_in_order(nx_graph: Any, id_name: str | None) -> list[Any]:
    edges = list(nx_graph.edges(data=True))
    if id_name is None:
        return edges
    if any(id_name not in attributes for _, _, attributes in edges):
        raise DGLError(f"some edge has no attribute {id_name!r} to serve as its id")
    ids = [torch.as_tensor(attributes[id_name]).item() for _, _, attributes in edges]
    if sorted(ids) != list(range(len(edges))):
        raise DGLError(f"the ids in {id_name!r} must hold each number below {len(edges)} once")
    return [edges[place] for place in np.argsort(ids)]


def _stacked(items: Sequence[Mapping[str, Any]], names: Names) -> dict[str, Tensor]:
    features = {}
    for name in names if names is not None and items else ():
        if any(name not in item for item in items):
            raise GraphKeyError(f"the attribute {name!r} is missing from some node or edge")
        values = [item[name] for item in items]
        if isinstance(values[0], Tensor | np.ndarray):
            features[name] = torch.stack([torch.as_tensor(value) for value in values])
        else:
            features[name] = torch.tensor(values)
    return features


@graph_method
def to_networkx(
    g: DGLGraph,
    node_attrs: Names = None,
    edge_attrs: Names = None,
    ntype_attr: str = "ntype",
    etype_attr: str = "etype",
    eid_attr: str = "id",
) -> Any:
    """Return a NetworkX `MultiDiGraph`. Several types are numbered as by `to_homogeneous`.

    Args:
        g: A graph on the CPU.
        node_attrs: The node features whose rows become attributes.
        edge_attrs: The same for edges.
        ntype_attr: The attribute for a node's type, if the graph has several types.
        etype_attr: The attribute for an edge's canonical type, likewise.
        eid_attr: The attribute for an edge's id, which runs on from one type to the next.
    """
    import networkx

    if g.device.type != "cpu":
        raise DGLError(f"NetworkX needs a graph on the CPU, not on {g.device}")
    whole = g if g.is_homogeneous else to_homogeneous(g)
    nodes = _rows(g._node_frames, node_attrs, "node")
    edges = _rows(g._edge_frames, edge_attrs, "edge")
    if whole is not g:
        for own, rows in (({ntype_attr}, nodes), ({etype_attr, eid_attr}, edges)):
            if taken := next((own & row.keys() for row in rows if own & row.keys()), None):
                raise GraphAssertionError(f"the attribute {min(taken)!r} is a feature's name too")
        schema = g._graph.schema
        for row, i in zip(nodes, whole.ndata[NTYPE].tolist()):
            row[ntype_attr] = schema.ntypes[i]
        for row, i in zip(edges, whole.edata[ETYPE].tolist()):
            row[etype_attr] = schema.triples[i]
    result = networkx.MultiDiGraph()
    result.add_nodes_from(enumerate(nodes))
    for src, dst, i, row in zip(*(ids.tolist() for ids in whole.edges("all")), edges):
        result.edges[src, dst, result.add_edge(src, dst)].update({eid_attr: i, **row})
    return result


def _rows(frames: Sequence[Any], names: Names, kind: str) -> list[dict[str, Any]]:
    names = [] if names is None else list(names)
    for name in names:
        if len(frames) == 1 and name not in frames[0]:
            raise GraphKeyError(f"there is no {kind} feature {name!r}")
    return [
        {name: frame[name][i] for name in names if name in frame}
        for frame in frames
        for i in range(frame.num_rows)
    ]
