"""Measures of how much a neighbour's class tells about a node's. One that is undefined is NaN."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation, distinct_edges
from tanglewood._sparse.transfer import read
from tanglewood.graph._graph.arguments import square_relation
from tanglewood.graph._graph.labels import at_ends, class_sizes, classes_of, undirected
from tanglewood.graph.heterograph import DGLGraph

__all__ = ["edge_label_informativeness", "node_label_informativeness"]


def edge_label_informativeness(graph: DGLGraph, y: Tensor, eps: float = 1e-8) -> float:
    """Return the mutual information of the classes at a random edge's ends, over one's entropy.

    It runs from 0, if they are independent, to 1, if one decides the other.

    Args:
        graph: A homogeneous graph, which is taken as by `to_bidirected`.
        y: The class of each node, from 0, with shape (nodes,).
        eps: What is added to the probability of each pair of classes.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> g = dgl.graph(([0, 2], [1, 3]))
        >>> round(dgl.edge_label_informativeness(g, torch.tensor([0, 1, 0, 1])), 4)
        1.0
    """
    relation = undirected(square_relation(graph, "edge_label_informativeness"))
    classes, count = classes_of(y, relation)
    by_class = Relation(*at_ends(relation, classes), count, count)
    shares = by_class.degrees("dst", torch.int32) / relation.num_edges
    joint = distinct_edges(by_class)[1].degrees("dst", torch.int32) / relation.num_edges
    entropy, present = _entropy(shares), read((shares > 0).sum(0))
    return 2 - _joint_entropy(joint, present * present, eps) / entropy if entropy > 0 else math.nan


def node_label_informativeness(graph: DGLGraph, y: Tensor, eps: float = 1e-8) -> float:
    """Return `edge_label_informativeness` for a random edge of a random node.

    So all nodes count alike, whatever their degrees.

    Args:
        graph: A homogeneous graph, which is taken as by `to_bidirected`.
        y: The class of each node, from 0, with shape (nodes,).
        eps: What is added to the probability of each pair of classes.
    """
    relation = undirected(square_relation(graph, "node_label_informativeness"))
    classes, count = classes_of(y, relation)
    by_class = Relation(*at_ends(relation, classes), count, count)
    of_nodes = class_sizes(classes, count) / len(classes)
    of_edges = by_class.degrees("dst", torch.int32) / relation.num_edges
    if not (entropy := _entropy(of_nodes)) > 0 or not relation.num_edges:
        return math.nan

    degrees = relation.degrees("dst", torch.int32).float()
    chances = 1 / (at_ends(relation, degrees)[0] * (degrees > 0).sum(0))
    pairs, merging = distinct_edges(by_class)
    joint = spmm(merging, "copy_rhs", "sum", None, chances, cast=False)
    logs = _log(of_nodes), _log(of_edges)
    if_independent = at_ends(pairs, logs[0])[0] + at_ends(pairs, logs[1])[1]
    # eps lies on every pair of classes, also on the many that no edge joins.
    rows, columns = read((of_nodes > 0).sum(0)), read((of_edges > 0).sum(0))
    cross = (joint * if_independent).sum() + eps * (columns * logs[0] + rows * logs[1]).sum()
    return -(_joint_entropy(joint, rows * columns, eps) + float(read(cross))) / entropy


def _log(shares: Tensor) -> Tensor:
    return shares.masked_fill(shares == 0, 1).log()


def _entropy(shares: Tensor) -> float:
    return -float(read((shares * _log(shares)).sum()))


def _joint_entropy(seen: Tensor, pairs: int, eps: float) -> float:
    """With `eps` added to each of `pairs` probabilities, of which all but `seen` are 0."""
    return _entropy(seen + eps) - ((pairs - len(seen)) * eps * math.log(eps) if eps else 0)
