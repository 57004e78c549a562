"""Sums, products and powers of adjacency matrices, which have a row for each source."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.ops.product import sparse_product
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation, distinct_edges
from tanglewood._sparse.transfer import read
from tanglewood.graph._errors import GraphValueError
from tanglewood.graph._graph.arguments import edge_weights, square_relation, whole_number
from tanglewood.graph._graph.ids import MAX_IDS
from tanglewood.graph._graph.schema import HOMOGENEOUS, sorted_schema
from tanglewood.graph._graph.structure import Structure
from tanglewood.graph.base import DGLError
from tanglewood.graph.frame import Frame
from tanglewood.graph.heterograph import DGLGraph, make_graph


def adj_product_graph(A: DGLGraph, B: DGLGraph, weight_name: str, etype: str = "_E") -> DGLGraph:
    """Multiply the weighted adjacency matrices of two graphs, differentiably.

    Args:
        A: A graph of one relation.
        B: Another, with a source for each destination of `A`.
        weight_name: The edge feature, of shape (edges,), that has the weights in all three graphs.
        etype: The name of the result's relation.

    Returns:
        A graph from the source type of `A` to the destination type of `B`, with an edge wherever
        two steps lead, even if its weight is 0. The edges are sorted by their ends.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> g = dgl.graph(([0, 1], [1, 2]))
        >>> g.edata["w"] = torch.tensor([2.0, 3.0])
        >>> product = dgl.adj_product_graph(g, g, "w")
        >>> product.edges(), product.edata["w"]
        ((tensor([0]), tensor([2])), tensor([6.]))
    """
    weights = _weights_of_each([A, B], weight_name)
    a, b = A._relation(), B._relation()
    if a.num_dst != b.num_src:
        raise DGLError(f"A has {a.num_dst} destinations, but B has {b.num_src} sources")
    src, dst = A.canonical_etypes[0][0], B.canonical_etypes[0][2]
    counts = {src: a.num_src, dst: b.num_dst}
    if counts[src] != a.num_src:
        raise DGLError(f"the node type {src!r} has {a.num_src} nodes in A, but {b.num_dst} in B")
    relation, values = sparse_product(a, weights[0], b, weights[1])
    schema = sorted_schema(counts, [(src, etype, dst)])
    sizes = [counts[name] for name in schema.ntypes]
    structure = Structure(schema, sizes, [relation], A._graph.id_prototype)
    return make_graph(structure, None, [Frame({weight_name: values})])


def adj_sum_graph(graphs: Sequence[DGLGraph], weight_name: str) -> DGLGraph:
    """Add the weighted adjacency matrices of some graphs, differentiably.

    Args:
        graphs: Graphs of one relation each, with equal numbers of nodes.
        weight_name: The edge feature, of shape (edges,), that has the weights in every graph.

    Returns:
        A graph with the types of the first, and an edge wherever any has one, even if its weight is
        0. The edges are sorted by their ends.
    """
    if not len(graphs):
        raise GraphValueError("there are no graphs to add")
    weights = _weights_of_each(graphs, weight_name)
    parts = [g._relation() for g in graphs]
    shapes = sorted({(part.num_src, part.num_dst) for part in parts})
    if len(shapes) > 1:
        raise DGLError(f"cannot add adjacency matrices of the shapes {shapes}")
    joined = _core.graph.join(parts, [0] * len(parts), [0] * len(parts), *shapes[0])
    relation, values = _coalesced(joined, torch.cat(weights))
    structure = graphs[0]._graph.replace(relations=[relation])
    return make_graph(structure, None, [Frame({weight_name: values})])


def khop_adj(g: DGLGraph, k: int) -> Tensor:
    """Count the walks of `k` steps from each node to each other.

    Args:
        g: A homogeneous graph.
        k: The number of steps.

    Returns:
        The adjacency matrix to the power `k`, as float32 of shape (nodes, nodes) on the graph's
        device. A row is a source.
    """
    relation, counts = _power(square_relation(g, "khop_adj"), whole_number(k, "k", 0))
    return dense_matrix(relation, counts.float())


def khop_graph(g: DGLGraph, k: int, copy_ndata: bool = True) -> DGLGraph:
    """Return a graph with an edge for each walk of `k` steps, from its start to its end.

    Args:
        g: A homogeneous graph.
        k: The number of steps. With 1 the edges keep their order, and otherwise they are sorted by
            their ends.
        copy_ndata: Whether the result has the node features.

    Example:
        >>> import tanglewood.graph as dgl
        >>> dgl.khop_graph(dgl.graph(([0, 1, 2], [1, 2, 3])), 2).edges()
        (tensor([0, 1]), tensor([2, 3]))
    """
    relation = square_relation(g, "khop_graph")
    if whole_number(k, "k", 0) != 1:
        pairs, counts = _power(relation, k)
        total, inexact = read(torch.stack([counts.sum(), (counts >= 2**24).any().to(counts.dtype)]))
        if total > MAX_IDS:
            raise DGLError(f"there are {total:.3g} walks of {k} steps, and the limit is {MAX_IDS}")
        if inexact and counts.dtype != torch.float64:
            raise DGLError(f"2^24 walks or more join two nodes, which {g.device} cannot count")
        lengths = counts.int()
        walks = Relation.of_segments(lengths, read(lengths.sum(0)))
        relation = _core.graph.select_edges(pairs, walks.ids("dst", torch.int32))
    structure = Structure(HOMOGENEOUS, [relation.num_src], [relation], g._graph.id_prototype)
    return make_graph(structure, [g._node_frames[0].clone()] if copy_ndata else None)


def widest_float(device: torch.device) -> torch.dtype:
    return torch.float64 if _core.graph.has_float64(device) else torch.float32


def dense_matrix(relation: Relation, values: Tensor) -> Tensor:
    """Parallel edges add up."""
    relation, values = _coalesced(relation, values)
    ends = relation.ids("src", torch.int64), relation.ids("dst", torch.int64)
    return values.new_zeros(relation.num_src, relation.num_dst).index_put_(ends, values)


def _coalesced(relation: Relation, values: Tensor) -> tuple[Relation, Tensor]:
    kept, merging = distinct_edges(relation)
    return kept, spmm(merging, "copy_rhs", "sum", None, values, cast=False)


def _power(relation: Relation, k: int) -> tuple[Relation, Tensor]:
    count, device = relation.num_src, relation.device
    nodes = torch.arange(count, device=device)
    ones = torch.ones(relation.num_edges, dtype=widest_float(device), device=device)
    power, values = Relation(nodes, nodes, count, count), ones.new_ones(count)
    for _ in range(k):
        power, values = sparse_product(power, values, relation, ones)
    return power, values


def _weights_of_each(graphs: Sequence[DGLGraph], name: str) -> list[Tensor]:
    for g in graphs:
        if len(g.etypes) != 1:
            raise DGLError(f"each graph must have one relation, not {g.canonical_etypes}")
    weights = [edge_weights(g, name) for g in graphs]
    kinds = {f"{g.idtype} ids and {w.dtype} weights on {g.device}" for g, w in zip(graphs, weights)}
    if len(kinds) > 1:
        raise DGLError(f"the graphs must be alike, but have {' and also '.join(sorted(kinds))}")
    return weights
