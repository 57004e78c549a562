"""The edges from one set of nodes to another. A `Relation` builds its CSR and CSC on first use."""

from typing import TypeAlias

from torch import Tensor

from tanglewood import _core

Relation: TypeAlias = _core.graph.Relation
GraphError = _core.graph.DGLError  # what the kernels raise, under the name that C++ gives it


def ends_of(relation: Relation, prototype: Tensor) -> tuple[Tensor, Tensor]:
    return relation.ids("src", prototype.dtype), relation.ids("dst", prototype.dtype)


def distinct_edges(relation: Relation) -> tuple[Relation, Relation]:
    """Coalesce parallel edges, sorted by source and destination; and the inverse mapping.

    The second relation has an edge from each old edge's id to the new one's.
    """
    found: tuple[Relation, Relation] = _core.graph.distinct_edges(relation)
    return found


def edges_at(relation: Relation, end: str, nodes: Tensor) -> tuple[Relation, Tensor]:
    """The edges that have one of `nodes` at this end, in that order, and their ids.

    At that end the result numbers the nodes by their positions in `nodes`.
    """
    found: tuple[Relation, Tensor] = _core.graph.sample_edges(relation, end, nodes)
    return found
