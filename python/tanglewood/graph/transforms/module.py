"""Transforms as objects, which a data set applies to each graph that it gives."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from tanglewood._sparse.ops.operands import in_type, upcast
from tanglewood._sparse.relation import Relation
from tanglewood._sparse.transfer import read
from tanglewood.graph._errors import GraphValueError
from tanglewood.graph._graph.ids import where_true
from tanglewood.graph._graph.schema import in_order, sorted_schema
from tanglewood.graph.frame import Frame
from tanglewood.graph.heterograph import DGLGraph, make_graph
from tanglewood.graph.transforms import functional
from tanglewood.graph.transforms._editing import _add_loops, _remove_loops

__all__ = [
    "AddReverse",
    "AddSelfLoop",
    "BaseTransform",
    "Compose",
    "DropEdge",
    "FeatMask",
    "RemoveSelfLoop",
    "RowFeatNormalizer",
    "ToSimple",
]

Names = Sequence[str] | None


class BaseTransform:
    """The base class of transforms: a subclass defines `__call__`, from a graph to a graph."""

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return the transformed graph.

        Args:
            g: The graph.
        """
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class Compose(BaseTransform):
    """Applies several transforms in turn.

    Args:
        transforms: Functions from a graph to a graph.

    Example:
        >>> import tanglewood.graph as dgl
        >>> transform = dgl.Compose([dgl.AddReverse(), dgl.AddSelfLoop()])
        >>> transform(dgl.graph(([0], [1]))).num_edges()
        4
    """

    def __init__(self, transforms: Sequence[Any]) -> None:
        self.transforms = transforms

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return what the last transform gives.

        Args:
            g: The graph.
        """
        for transform in self.transforms:
            g = transform(g)
        return g

    def __repr__(self) -> str:
        return f"Compose({list(self.transforms)})"


class RemoveSelfLoop(BaseTransform):
    """Applies `remove_self_loop` to every relation that lies within one node type."""

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return the graph without loops. The one given is not changed.

        Args:
            g: The graph.
        """
        g = g.clone()
        for triple in g.canonical_etypes:
            if triple[0] == triple[2]:
                _remove_loops(g, triple)
        return g


class AddSelfLoop(BaseTransform):
    """Applies `add_self_loop` to every relation that lies within one node type.

    Args:
        allow_duplicate: Whether the loops that are there stay. By default they are removed first.
        new_etypes: Whether each node type also gets a relation "self" of loops alone.
        edge_feat_names: The edge features that `fill_data` fills; by default all.
        fill_data: The loops' value: a number, or the "sum", "mean", "max" or "min" over the node's
            in-edges.
    """

    def __init__(
        self,
        allow_duplicate: bool = False,
        new_etypes: bool = False,
        edge_feat_names: Names = None,
        fill_data: float | str = 1.0,
    ) -> None:
        self.allow_duplicate = allow_duplicate
        self.new_etypes = new_etypes
        self.edge_feat_names = edge_feat_names
        self.fill_data = fill_data

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return the graph with loops. The one given is not changed.

        Args:
            g: The graph.
        """
        g = g.clone() if self.allow_duplicate else RemoveSelfLoop()(g)
        for triple in g.canonical_etypes:
            if triple[0] == triple[2]:
                _add_loops(g, self.edge_feat_names, self.fill_data, triple)
        if not self.new_etypes:
            return g

        new = {(t, "self", t) for t in g.ntypes}.difference(g.canonical_etypes)
        loops = {key: (Relation(g.nodes(key[0]), g.nodes(key[0])), None) for key in new}
        return _with_relations(g, loops)


class AddReverse(BaseTransform):
    """Adds the reverse of every edge, loops included.

    Those of a relation within one node type join it. The others form a relation "rev_<name>".

    Args:
        copy_edata: Whether a reverse has the features of its edge. Otherwise its rows are zeros,
            and a new relation has no features.
        sym_new_etype: Whether the reverses always form a new relation.
    """

    def __init__(self, copy_edata: bool = False, sym_new_etype: bool = False) -> None:
        self.copy_edata = copy_edata
        self.sym_new_etype = sym_new_etype

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return the graph with reverse edges. The one given is not changed.

        Args:
            g: The graph.
        """
        g, added = g.clone(), {}
        for triple, relation, frame in zip(g.canonical_etypes, g._graph.relations, g._edge_frames):
            src, name, dst = triple
            if src != dst or self.sym_new_etype:
                features = frame.clone() if self.copy_edata else None
                added[dst, f"rev_{name}", src] = relation.reversed(), features
            else:
                u, v = g.edges(etype=triple)
                g.add_edges(v, u, frame if self.copy_edata else None, triple)
        return _with_relations(g, added)


def _with_relations(g: DGLGraph, added: Mapping[Any, tuple[Any, Frame | None]]) -> DGLGraph:
    parts = {**dict(zip(g.canonical_etypes, zip(g._graph.relations, g._edge_frames))), **added}
    schema = sorted_schema(g.ntypes, parts)
    relations, frames = zip(*(parts[triple] for triple in schema.triples))
    edges = [Frame(None, r.num_edges) if f is None else f for r, f in zip(relations, frames)]
    nodes = [g._node_frames[g.get_ntype_id(name)] for name in schema.ntypes]
    counts = [frame.num_rows for frame in nodes]
    return make_graph(g._graph.replace(schema, counts, relations), nodes, edges)


class ToSimple(BaseTransform):
    """Applies `to_simple`, which merges parallel edges, and keeps the edge features.

    Args:
        return_counts: The edge feature in which to store how many edges each stands for.
        aggregator: How features merge: "sum", "mean", or "arbitrary", which takes the first edge's.
    """

    def __init__(self, return_counts: str = "count", aggregator: str = "arbitrary") -> None:
        self.return_counts = return_counts
        self.aggregator = aggregator

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return the graph without parallel edges. The one given is not changed.

        Args:
            g: The graph.
        """
        simple: DGLGraph = functional.to_simple(
            g, self.return_counts, copy_edata=True, aggregator=self.aggregator
        )
        return simple


class DropEdge(BaseTransform):
    """Removes edges at random, by torch's generator.

    Args:
        p: The probability that an edge is removed.
    """

    def __init__(self, p: float = 0.5) -> None:
        self.p = _probability(p)

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return a copy with the edges that remain.

        Args:
            g: The graph.
        """
        g = g.clone()
        for triple in g.canonical_etypes:
            dropped = torch.rand(g.num_edges(triple), device=g.device) < self.p
            g.remove_edges(where_true(dropped, g._graph.id_prototype), triple)
        return g


class FeatMask(BaseTransform):
    """Zeroes random positions of the features' last dimension, in all rows alike.

    Args:
        p: The probability that a position is zeroed, by torch's generator, or a tensor with one for
            each position.
        node_feat_names: The node features to change, in each type that has them.
        edge_feat_names: The same for edges.
    """

    def __init__(
        self, p: float = 0.5, node_feat_names: Names = None, edge_feat_names: Names = None
    ) -> None:
        self.p = _probability(p)
        self.node_feat_names = [] if node_feat_names is None else node_feat_names
        self.edge_feat_names = [] if edge_feat_names is None else edge_feat_names

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return the same graph, after replacing its features.

        Args:
            g: The graph.
        """
        for frame, name in _named(g, self.node_feat_names, self.edge_feat_names):
            kept = torch.rand(frame[name].shape[-1], device=g.device) >= self.p
            frame[name] = frame[name].masked_fill(~kept, 0)
        return g


class RowFeatNormalizer(BaseTransform):
    """Divides features by their sums along the last dimension, where those are above 1.

    Args:
        subtract_min: Whether the least value of the whole feature is subtracted first.
        node_feat_names: The node features to change, in each type that has them.
        edge_feat_names: The same for edges.
    """

    def __init__(
        self,
        subtract_min: bool = False,
        node_feat_names: Names = None,
        edge_feat_names: Names = None,
    ) -> None:
        self.subtract_min = subtract_min
        self.node_feat_names = [] if node_feat_names is None else node_feat_names
        self.edge_feat_names = [] if edge_feat_names is None else edge_feat_names

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return the same graph, after replacing its features.

        Args:
            g: The graph.
        """
        for frame, name in _named(g, self.node_feat_names, self.edge_feat_names):
            given = frame[name]
            rows = upcast(given)  # a row of counts overflows float16
            rows = rows - rows.min() if self.subtract_min else rows
            rows = rows / rows.sum(-1, keepdim=True).clamp(min=1)
            frame[name] = in_type(rows, given.dtype) if given.is_floating_point() else rows
        return g


def _probability(p: float) -> float:
    chances = np.asarray(read(p) if isinstance(p, torch.Tensor) else p)
    if not ((chances >= 0) & (chances <= 1)).all():
        raise GraphValueError(f"p must lie between 0 and 1, not {p}")
    return p


def _named(g: DGLGraph, nodes: Sequence[str], edges: Sequence[str]) -> Iterator[tuple[Frame, str]]:
    for frames, names in ((g._node_frames, nodes), (g._edge_frames, edges)):
        yield from ((frame, name) for frame in frames for name in in_order(names) if name in frame)
