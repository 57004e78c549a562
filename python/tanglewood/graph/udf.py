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
    """Edges of one relation. `src`, `dst` and `data` map names to tensors, a row for each edge."""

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
        """The sources, destinations and ids of the edges."""
        if is_all(self._eid):
            return self._graph.all_edges("all", etype=self.canonical_etype)
        return (*self._graph.find_edges(self._eid, self.canonical_etype), self._eid)

    def batch_size(self) -> int:
        """The number of edges."""
        return self._graph.num_edges(self.canonical_etype) if is_all(self._eid) else len(self._eid)

    __len__ = batch_size


class NodeBatch:
    """Nodes of one type, and their features in `data`.

    In a reduce function they have one in-degree, and `mailbox` maps names to tensors of shape
    (nodes, degree, ...), in the order of the edges' ids.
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
        """The ids of the nodes."""
        return self._nodes

    def batch_size(self) -> int:
        """The number of nodes."""
        return len(self._nodes)

    __len__ = batch_size
