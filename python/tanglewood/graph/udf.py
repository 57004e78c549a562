"""What Python message, reduce and apply functions receive."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from torch import Tensor

from tanglewood.graph.base import is_all

if TYPE_CHECKING:
    from tanglewood.graph._graph.methods.base import GraphBase
    from tanglewood.graph._graph.schema import Triple
    from tanglewood.graph.heterograph import DGLGraph

__all__ = ["EdgeBatch", "NodeBatch"]

_Features = Mapping[str, Tensor]


class EdgeBatch:
    """The edges of one relation, as a Python message function receives them.

    Args:
        graph: The graph.
        eid: The ids of the edges, or `ALL`.
        etype: Their canonical edge type.
        src_data: What becomes `src`.
        edge_data: What becomes `data`.
        dst_data: What becomes `dst`.

    Attributes:
        src: The features of each edge's source by name, each of shape (edges, ...).
        dst: The same for its destination.
        data: The edges' own features.
        canonical_etype: (source type, name, destination type).
    """

    def __init__(
        self,
        graph: GraphBase,
        eid: Any,
        etype: Triple,
        src_data: _Features,
        edge_data: _Features,
        dst_data: _Features,
    ) -> None:
        self._graph = cast("DGLGraph", graph)
        self._eid = eid
        self.canonical_etype = etype
        self.src = src_data
        self.data = edge_data
        self.dst = dst_data

    def edges(self) -> Any:
        """Return (sources, destinations, edge ids), each of shape (edges,)."""
        if is_all(self._eid):
            return self._graph.all_edges("all", etype=self.canonical_etype)
        return (*self._graph.find_edges(self._eid, self.canonical_etype), self._eid)

    def batch_size(self) -> int:
        """Return the number of edges."""
        return self._graph.num_edges(self.canonical_etype) if is_all(self._eid) else len(self._eid)

    __len__ = batch_size


class NodeBatch:
    """Nodes of one type, as a Python reduce or apply function receives them.

    Args:
        graph: The graph.
        nodes: The ids of the nodes.
        ntype: Their type.
        data: Their features.
        msgs: What becomes `mailbox`.

    Attributes:
        data: The nodes' features by name, each of shape (nodes, ...).
        mailbox: In a reduce function, where all the nodes have one in-degree, their messages by
            name, each of shape (nodes, degree, ...), in the order of the edges. Otherwise None.
    """

    def __init__(
        self,
        graph: GraphBase,
        nodes: Tensor,
        ntype: str,
        data: _Features,
        msgs: _Features | None = None,
    ) -> None:
        self._graph = graph
        self._nodes = nodes
        self.ntype = ntype
        self.data = data
        self.mailbox = msgs

    def nodes(self) -> Tensor:
        """Return the ids of the nodes, with shape (nodes,)."""
        return self._nodes

    def batch_size(self) -> int:
        """Return the number of nodes."""
        return len(self._nodes)

    __len__ = batch_size
