"""Measures of how often edges join nodes of the same class. One that is undefined is NaN."""

from __future__ import annotations

import math

import numpy as np
from torch import Tensor

from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation
from tanglewood._sparse.transfer import read
from tanglewood.graph._graph.arguments import integers, one_each, square_relation
from tanglewood.graph._graph.ids import masked
from tanglewood.graph._graph.labels import at_ends, class_sizes, classes_of, undirected
from tanglewood.graph.heterograph import DGLGraph

__all__ = ["adjusted_homophily", "edge_homophily", "linkx_homophily", "node_homophily"]


def node_homophily(graph: DGLGraph, y: Tensor) -> float:
    """Return the mean, over the nodes, of the share of in-edges that come from the same class.

    A node without in-edges counts as 0.

    Args:
        graph: A homogeneous graph.
        y: The label of each node, with shape (nodes,).
    """
    relation = square_relation(graph, "node_homophily")
    shares = spmm(relation, "copy_rhs", "mean", None, _alike(relation, y).float(), cast=False)
    return float(read(shares.mean(0)))


def edge_homophily(graph: DGLGraph, y: Tensor) -> float:
    """Return the share of edges whose ends have the same class.

    Args:
        graph: A homogeneous graph.
        y: The label of each node, with shape (nodes,).

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> dgl.edge_homophily(dgl.graph(([0, 1], [1, 2])), torch.tensor([0, 0, 1]))
        0.5
    """
    return _share_alike(square_relation(graph, "edge_homophily"), y)


def linkx_homophily(graph: DGLGraph, y: Tensor) -> float:
    """Return Σ max(0, h - p) / (classes - 1), which does not favour large classes.

    For each class, h is the share of its in-edges that come from within it, and p its share of the
    nodes.

    Args:
        graph: A homogeneous graph.
        y: The class of each node, from 0, with shape (nodes,). A negative one is no class.
    """
    relation = square_relation(graph, "linkx_homophily")
    y = integers(y, relation.num_src, "y", graph.device)
    classes, count = classes_of((y + 1).masked_fill(y < 0, 0), relation)
    src, dst = at_ends(relation, classes)
    within, arriving, nodes = (
        class_sizes(each, count)[1:] for each in (masked(dst, src == dst), dst, classes)
    )
    excess = (within / arriving.clamp(min=1) - nodes / len(y)).clamp(min=0)
    return _ratio(read(excess.sum()), max(count - 2, 0))


def adjusted_homophily(graph: DGLGraph, y: Tensor) -> float:
    """Return (h - Σ p²) / (1 - Σ p²), which is 0 if edges take no notice of the classes.

    Here h is `edge_homophily`, and p a class's share of the degrees, both after `to_bidirected`.

    Args:
        graph: A homogeneous graph.
        y: The class of each node, from 0, with shape (nodes,).
    """
    relation = undirected(square_relation(graph, "adjusted_homophily"))
    classes, count = classes_of(y, relation)
    shares = class_sizes(at_ends(relation, classes)[1], count) / relation.num_edges
    by_chance = read((shares * shares).sum())
    ratio = _ratio(_share_alike(relation, classes) - by_chance, 1 - by_chance)
    return float(np.float32(ratio))  # it has no more digits than the shares


def _alike(relation: Relation, y: Tensor) -> Tensor:
    src, dst = at_ends(relation, one_each(y, relation.num_src, "y", relation.device))
    return src == dst


def _share_alike(relation: Relation, y: Tensor) -> float:
    return _ratio(read(_alike(relation, y).sum(0)), relation.num_edges)


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan
