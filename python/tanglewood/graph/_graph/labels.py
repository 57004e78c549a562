"""Counts of nodes and edges by class."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.relation import Relation, distinct_edges
from tanglewood.graph._graph.arguments import integers
from tanglewood.graph._graph.ids import MAX_IDS, check_range


def classes_of(y: Any, relation: Relation) -> tuple[Tensor, int]:
    """Each node's class as int64, and the number of classes."""
    classes = integers(y, relation.num_src, "y", relation.device)
    check_range(classes, MAX_IDS, "y")
    return classes, _core.graph.id_bound(classes)


def class_sizes(classes: Tensor, count: int) -> Tensor:
    """How often each of `count` classes occurs, as float32."""
    return Relation(classes, classes, count, count).degrees("dst", torch.int32).float()


def at_ends(relation: Relation, values: Tensor) -> tuple[Tensor, Tensor]:
    return values[relation.ids("src", torch.int32)], values[relation.ids("dst", torch.int32)]


def undirected(relation: Relation) -> Relation:
    """One edge each way between the nodes that have any."""
    count = relation.num_src
    both = _core.graph.join([relation, relation.reversed()], [0, 0], [0, 0], count, count)
    return distinct_edges(both)[0]
