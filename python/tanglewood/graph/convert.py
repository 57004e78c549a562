"""Making graphs, and turning one kind of graph into another."""

from typing import Any

from tanglewood.graph._build import create_block, graph, heterograph
from tanglewood.graph._foreign import (
    bipartite_from_networkx,
    bipartite_from_scipy,
    from_networkx,
    from_scipy,
    to_networkx,
)
from tanglewood.graph._missing import not_provided
from tanglewood.graph._retype import block_to_graph, to_heterogeneous, to_homogeneous
from tanglewood.graph._structure import Structure

__all__ = [
    "bipartite_from_networkx",
    "bipartite_from_scipy",
    "block_to_graph",
    "create_block",
    "from_networkx",
    "from_scipy",
    "graph",
    "heterograph",
    "to_heterogeneous",
    "to_homogeneous",
    "to_networkx",
]
__getattr__ = not_provided(__name__)


def _structure_of(data: Any) -> Structure:
    """For calls of the class itself."""
    if hasattr(data, "is_directed"):
        return from_networkx(data)._graph
    return graph(([], []) if data is None else data)._graph
