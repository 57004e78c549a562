"""Transforms as objects, which a data set applies to each graph that it gives."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tanglewood._sparse.ops.operands import checked, in_type, upcast
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation
from tanglewood._sparse.transfer import read
from tanglewood.graph._errors import GraphValueError
from tanglewood.graph._graph.arguments import square_relation
from tanglewood.graph._graph.ids import where_true
from tanglewood.graph._graph.schema import EdgeType, in_order, sorted_schema
from tanglewood.graph._graph.structure import Structure
from tanglewood.graph.base import DGLError
from tanglewood.graph.frame import Frame
from tanglewood.graph.heterograph import DGLGraph, make_graph
from tanglewood.graph.transforms import _diffusion, functional
from tanglewood.graph.transforms._edges import _refuse_block
from tanglewood.graph.transforms._editing import _add_loops, _remove_loops

__all__ = [
    "GDC",
    "PPR",
    "SVDPE",
    "AddEdge",
    "AddMetaPaths",
    "AddReverse",
    "AddSelfLoop",
    "BaseTransform",
    "Compose",
    "DropEdge",
    "DropNode",
    "FeatMask",
    "GCNNorm",
    "HeatKernel",
    "KHopGraph",
    "LapPE",
    "LaplacianPE",
    "LineGraph",
    "NodeShuffle",
    "RandomWalkPE",
    "RemoveSelfLoop",
    "RowFeatNormalizer",
    "SIGNDiffusion",
    "ToLevi",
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


def _with_relations(
    g: DGLGraph, added: Mapping[Any, tuple[Any, Frame | None]], keep: bool = True
) -> DGLGraph:
    own = dict(zip(g.canonical_etypes, zip(g._graph.relations, g._edge_frames))) if keep else {}
    parts = {**own, **added}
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


class DropNode(BaseTransform):
    """Removes nodes at random, by torch's generator, together with their edges.

    Args:
        p: The probability that a node is removed.
    """

    def __init__(self, p: float = 0.5) -> None:
        self.p = _probability(p)

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return a copy with the nodes that remain.

        Args:
            g: The graph.
        """
        _refuse_block(g)
        g = g.clone()
        for ntype in g.ntypes if self.p else []:
            dropped = torch.rand(g.num_nodes(ntype), device=g.device) < self.p
            g.remove_nodes(where_true(dropped, g._graph.id_prototype), ntype)
        return g


class AddEdge(BaseTransform):
    """Adds edges between random nodes, by torch's generator. Their features are zeros.

    Args:
        ratio: The number of new edges in each relation, over that of the old ones.
    """

    def __init__(self, ratio: float = 0.2) -> None:
        if not ratio >= 0:
            raise GraphValueError(f"ratio must be at least 0, not {ratio}")
        self.ratio = ratio

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return a copy with the new edges appended.

        Args:
            g: The graph.
        """
        g = g.clone()
        for triple, relation in zip(g.canonical_etypes, g._graph.relations):
            if added := int(relation.num_edges * self.ratio):
                src, dst = (
                    torch.randint(count, (added,), dtype=g.idtype, device=g.device)
                    for count in (relation.num_src, relation.num_dst)
                )
                g.add_edges(src, dst, etype=triple)
        return g


class NodeShuffle(BaseTransform):
    """Deals the rows of the node features anew, by torch's generator. The edges do not move."""

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return a copy in which all features of a node type have been shuffled alike.

        Args:
            g: The graph.
        """
        g = g.clone()
        orders = [torch.randperm(frame.num_rows, device=g.device) for frame in g._node_frames]
        for frame, order in zip(g._node_frames, orders):
            frame.update(frame.subframe(order))
        return g


class LineGraph(BaseTransform):
    """Applies `line_graph`. The edge features become the node features.

    Args:
        backtracking: Whether u→v is joined to v→u.
    """

    def __init__(self, backtracking: bool = True) -> None:
        self.backtracking = backtracking

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return a graph with a node for each edge.

        Args:
            g: A homogeneous graph.
        """
        return functional.line_graph(g, self.backtracking, shared=True)


class KHopGraph(BaseTransform):
    """Applies `khop_graph`.

    Args:
        k: The number of steps.
    """

    def __init__(self, k: int) -> None:
        self.k = k

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return a graph with an edge for each walk, and the same node features.

        Args:
            g: A homogeneous graph.
        """
        return functional.khop_graph(g, self.k)


class AddMetaPaths(BaseTransform):
    """Adds a relation for each of some metapaths, as by `metapath_reachable_graph`.

    Args:
        metapaths: For each new relation's name, the edge type of each step.
        keep_orig_edges: Whether the graph's own relations stay.
    """

    def __init__(
        self, metapaths: Mapping[str, Sequence[EdgeType]], keep_orig_edges: bool = True
    ) -> None:
        self.metapaths = metapaths
        self.keep_orig_edges = keep_orig_edges

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return a graph with the new relations. The one given is not changed.

        Args:
            g: The graph.
        """
        _refuse_block(g)
        added = {}
        for name, metapath in self.metapaths.items():
            reach = functional.metapath_reachable_graph(g, metapath)
            src, _, dst = reach.canonical_etypes[0]
            if not (self.keep_orig_edges and (src, name, dst) in g.canonical_etypes):
                added[src, name, dst] = reach._relation(), None
        if not (added or self.keep_orig_edges):
            raise DGLError("without metapaths or its own edges, the graph would have no relation")
        return _with_relations(g.clone(), added, self.keep_orig_edges)


class ToLevi(BaseTransform):
    """Turns each edge into a node, which lies between the edge's ends."""

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return a graph of the node types "node" and "edge", which have the features of those.

        Its relations are "n2e", from each source to the edge, and "e2n", on to the destination.

        Args:
            g: A homogeneous graph.
        """
        nodes = square_relation(g, "ToLevi").num_src
        src, dst, ids = g._graph.edges(0)
        schema = sorted_schema(["edge", "node"], [("edge", "e2n", "node"), ("node", "n2e", "edge")])
        relations = Relation(ids, dst, len(ids), nodes), Relation(src, ids, nodes, len(ids))
        structure = Structure(schema, [len(ids), nodes], relations, g._graph.id_prototype)
        return make_graph(structure, [g._edge_frames[0].clone(), g._node_frames[0].clone()])


class RandomWalkPE(BaseTransform):
    """Stores `random_walk_pe` as a node feature.

    Args:
        k: The number of steps.
        feat_name: The new feature, of shape (nodes, k).
        eweight_name: The edge feature that weights the steps, if any.
    """

    def __init__(self, k: int, feat_name: str = "PE", eweight_name: str | None = None) -> None:
        self.k = k
        self.feat_name = feat_name
        self.eweight_name = eweight_name

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return the same graph, after setting the feature.

        Args:
            g: A homogeneous graph.
        """
        g.ndata[self.feat_name] = functional.random_walk_pe(g, self.k, self.eweight_name)
        return g


class LapPE(BaseTransform):
    """Stores `lap_pe` as a node feature. `LaplacianPE` is another name for this.

    Args:
        k: The number of eigenvectors.
        feat_name: The new feature, of shape (nodes, k).
        eigval_name: If given, a feature of that shape with the eigenvalues in every row.
        padding: Whether graphs of `k` nodes or fewer are expected.
    """

    def __init__(
        self, k: int, feat_name: str = "PE", eigval_name: str | None = None, padding: bool = False
    ) -> None:
        self.k = k
        self.feat_name = feat_name
        self.eigval_name = eigval_name
        self.padding = padding

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return the same graph, after setting the features.

        Args:
            g: A homogeneous graph, in which each edge has a reverse.
        """
        vectors, values = functional.lap_pe(g, self.k, self.padding, return_eigval=True)
        if self.eigval_name:
            g.ndata[self.eigval_name] = values.repeat(len(vectors), 1)
        g.ndata[self.feat_name] = vectors
        return g


LaplacianPE = LapPE


class SVDPE(BaseTransform):
    """Stores `svd_pe` as a node feature.

    Args:
        k: The number of singular values.
        feat_name: The new feature, of shape (nodes, 2k).
        padding: Whether `k` may exceed the number of nodes.
        random_flip: Whether each node's row gets a random sign.
    """

    def __init__(
        self, k: int, feat_name: str = "svd_pe", padding: bool = False, random_flip: bool = True
    ) -> None:
        self.k = k
        self.feat_name = feat_name
        self.padding = padding
        self.random_flip = random_flip

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return the same graph, after setting the feature.

        Args:
            g: A homogeneous graph.
        """
        g.ndata[self.feat_name] = functional.svd_pe(g, self.k, self.padding, self.random_flip)
        return g


class GCNNorm(BaseTransform):
    """Weights the edges as GCN does, in every relation that lies within one node type.

    An edge u→v gets w / √(d(u) d(v)), where d sums the weights of a node's in-edges.
    It gets 0 if either d is 0.

    Args:
        eweight_name: The edge feature that is read as w, if it exists, and is then set.

    Example:
        >>> import tanglewood.graph as dgl
        >>> dgl.GCNNorm()(dgl.graph(([0, 0, 1, 1], [0, 1, 0, 1]))).edata["w"]
        tensor([0.5000, 0.5000, 0.5000, 0.5000])
    """

    def __init__(self, eweight_name: str = "w") -> None:
        self.eweight_name = eweight_name

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return the same graph, after setting the feature.

        Args:
            g: The graph.
        """
        _refuse_block(g)
        name = self.eweight_name
        for triple, relation, frame in zip(g.canonical_etypes, g._graph.relations, g._edge_frames):
            if triple[0] == triple[2]:
                frame[name] = _diffusion.symmetric_norm(relation, frame.get(name))
        return g


class _Diffusion(BaseTransform):
    def __init__(self, eweight_name: str, eps: float | None, avg_degree: int) -> None:
        if eps is None and not avg_degree > 0:
            raise GraphValueError(f"avg_degree must be above 0, not {avg_degree}")
        self.eweight_name = eweight_name
        self.eps = eps
        self.avg_degree = avg_degree

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return a graph of the entries that are kept, by destination and then source.

        It has the node features, and the entries as its one edge feature.

        Args:
            g: A homogeneous graph. Of parallel edges only the last one counts.
        """
        return _diffusion.diffused(g, self._rows, self.eweight_name, self.eps, self.avg_degree)

    def _rows(self, relation: Relation, weights: Tensor) -> _diffusion.Rows:
        raise NotImplementedError


class PPR(_Diffusion):
    """Replaces the edges by the largest entries of alpha (I - (1 - alpha) A)⁻¹.

    That is personalised PageRank if A is normalised, as by `GCNNorm`. If it is not, the inverse
    takes memory for every pair of nodes.

    Args:
        alpha: The probability of a restart, often from 0.05 to 0.2.
        eweight_name: The edge feature, of shape (edges,), that gives A if it exists, and is set.
        eps: The least entry that is kept.
        avg_degree: Without `eps`, how many entries to keep per node. Ties are kept too.
    """

    def __init__(
        self,
        alpha: float = 0.15,
        eweight_name: str = "w",
        eps: float | None = None,
        avg_degree: int = 5,
    ) -> None:
        super().__init__(eweight_name, eps, avg_degree)
        self.alpha = alpha

    def _rows(self, relation: Relation, weights: Tensor) -> _diffusion.Rows:
        return _diffusion.pagerank_rows(relation, weights, self.alpha)


class HeatKernel(_Diffusion):
    """Replaces the edges by the largest entries of exp(t (A - I)).

    Args:
        t: The time for which heat spreads, often from 2 to 10.
        eweight_name: The edge feature, of shape (edges,), that gives A if it exists, and is set.
        eps: The least entry that is kept.
        avg_degree: Without `eps`, how many entries to keep per node. Ties are kept too.
    """

    def __init__(
        self, t: float = 2.0, eweight_name: str = "w", eps: float | None = None, avg_degree: int = 5
    ) -> None:
        super().__init__(eweight_name, eps, avg_degree)
        self.t = t

    def _rows(self, relation: Relation, weights: Tensor) -> _diffusion.Rows:
        return _diffusion.heat_rows(relation, weights, self.t)


class GDC(_Diffusion):
    """Replaces the edges by the largest entries of Σ coefs[j] A^j.

    Args:
        coefs: The factor of each power of A, from the power 0.
        eweight_name: The edge feature, of shape (edges,), that gives A if it exists, and is set.
        eps: The least entry that is kept.
        avg_degree: Without `eps`, how many entries to keep per node. Ties are kept too.
    """

    def __init__(
        self,
        coefs: Sequence[float],
        eweight_name: str = "w",
        eps: float | None = None,
        avg_degree: int = 5,
    ) -> None:
        if not len(coefs):
            raise GraphValueError("coefs must hold at least one number")
        super().__init__(eweight_name, eps, avg_degree)
        self.coefs = coefs

    def _rows(self, relation: Relation, weights: Tensor) -> _diffusion.Rows:
        return _diffusion.polynomial_rows(relation, weights, self.coefs)


class SIGNDiffusion(BaseTransform):
    """Stores a node feature X as it is after each of `k` steps along the edges.

    Args:
        k: The number of steps.
        in_feat_name: The feature X.
        out_feat_name: The start of the new features' names, which end in "_1" to "_k".
        eweight_name: The edge feature that weights the edges, if it is given and exists.
        diffuse_op: The step: "raw" sums over the in-edges; "rw" takes their mean; "gcn" sums with
            the weights of `GCNNorm`; and "ppr" takes 1 - alpha of that, plus alpha X.
        alpha: The probability of a restart, for "ppr".
    """

    def __init__(
        self,
        k: int,
        in_feat_name: str = "feat",
        out_feat_name: str = "out_feat",
        eweight_name: str | None = None,
        diffuse_op: str = "raw",
        alpha: float = 0.2,
    ) -> None:
        if diffuse_op not in ("raw", "rw", "gcn", "ppr"):
            raise DGLError(f"diffuse_op must be 'raw', 'rw', 'gcn' or 'ppr', not {diffuse_op!r}")
        self.k = k
        self.in_feat_name = in_feat_name
        self.out_feat_name = out_feat_name
        self.eweight_name = eweight_name
        self.diffuse_op = diffuse_op
        self.alpha = alpha

    def __call__(self, g: DGLGraph) -> DGLGraph:
        """Return the same graph, after setting the features.

        Args:
            g: A homogeneous graph.
        """
        relation, op = square_relation(g, "SIGNDiffusion"), self.diffuse_op
        x = first = checked(g.ndata[self.in_feat_name])
        weights = None if self.eweight_name is None else g._edge_frames[0].get(self.eweight_name)
        if op in ("gcn", "ppr"):
            weights = _diffusion.symmetric_norm(relation, weights)
        elif op == "rw" and weights is not None:
            weights = _diffusion.mean_norm(relation, weights)
        if weights is not None and x.is_floating_point():
            weights = in_type(weights, x.dtype)
        for step in range(1, self.k + 1):
            if weights is None:
                x = spmm(relation, "copy_lhs", "mean" if op == "rw" else "sum", x, None, cast=False)
            else:
                x = spmm(relation, "mul", "sum", x, weights, cast=False)
            if op == "ppr":
                x = (1 - self.alpha) * x + self.alpha * first
            g.ndata[f"{self.out_feat_name}_{step}"] = x
        return g


def _probability(p: float) -> float:
    chances = np.asarray(read(p) if isinstance(p, torch.Tensor) else p)
    if not ((chances >= 0) & (chances <= 1)).all():
        raise GraphValueError(f"p must lie between 0 and 1, not {p}")
    return p


def _named(g: DGLGraph, nodes: Sequence[str], edges: Sequence[str]) -> Iterator[tuple[Frame, str]]:
    for frames, names in ((g._node_frames, nodes), (g._edge_frames, edges)):
        yield from ((frame, name) for frame in frames for name in in_order(names) if name in frame)
