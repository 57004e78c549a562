"""SpotTarget (Zhu, Zhou, Ioannidis and others, 2024)."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.ops.operands import kernels
from tanglewood._sparse.transfer import moved
from tanglewood.graph._graph.ids import Ids, masked
from tanglewood.graph._graph.schema import EdgeType
from tanglewood.graph.dataloading._edge_prediction import _seed_ids, find_exclude_eids
from tanglewood.graph.heterograph import DGLGraph

__all__ = ["SpotTarget"]


class SpotTarget:
    """An `exclude` for `as_edge_prediction_sampler` that bars only edges at nodes of low degree.

    A node with many edges gains little from seeing the one that is predicted (Zhu et al., 2024).

    Args:
        g: The graph.
        exclude: What to bar for each such edge, as for `as_edge_prediction_sampler`: "self",
            "reverse_id", "reverse_types", or a function of their ids.
        degree_threshold: An edge is barred if either end has fewer in-edges than this, of all
            types together.
        reverse_eids: For "reverse_id", the id of each edge's reverse, with shape (edges,), or a
            dict of those by type.
        reverse_etypes: For "reverse_types", a dict from each edge type to that of its reverses.

    Example:
        >>> import tanglewood.graph as dgl
        >>> g = dgl.graph(([0, 1, 2, 2], [1, 0, 0, 1]))
        >>> dgl.dataloading.SpotTarget(g, "self", degree_threshold=2)([0, 2])
        tensor([2])
    """

    def __init__(
        self,
        g: DGLGraph,
        exclude: Any,
        degree_threshold: int = 10,
        reverse_eids: Any = None,
        reverse_etypes: Mapping[Any, Any] | None = None,
    ) -> None:
        self.g = g
        self.exclude = exclude
        self.degree_threshold = degree_threshold
        self.reverse_eids = reverse_eids
        self.reverse_etypes = reverse_etypes

    def __call__(self, seed_edges: Any) -> Any:
        """Return the edge ids to keep out of a batch's blocks, as `find_exclude_eids` does.

        Args:
            seed_edges: The ids of the batch's edges, or a dict of those by type.
        """
        low: Any
        if isinstance(seed_edges, Mapping):
            low = {etype: self._at_low_degree(ids, etype) for etype, ids in seed_edges.items()}
        else:
            low = self._at_low_degree(seed_edges, None)
        return find_exclude_eids(self.g, low, self.exclude, self.reverse_eids, self.reverse_etypes)

    def _at_low_degree(self, edges: Ids, etype: EdgeType) -> Tensor:
        g, structure = self.g, self.g._graph
        ids = _seed_ids(g, edges)  # with use_uva, they are not where the graph is
        ends, low = g.find_edges(moved(ids, g.device), etype), []
        for ntype, nodes in zip(structure.schema.ends[g.get_etype_id(etype)], ends):
            degrees = torch.zeros_like(nodes)
            for relation, (_, target) in zip(structure.relations, structure.schema.ends):
                if target == ntype:
                    degrees += kernels.degrees_at(relation, "dst", nodes)
            low.append(degrees < self.degree_threshold)
        return masked(ids, moved(low[0] | low[1], ids.device))
