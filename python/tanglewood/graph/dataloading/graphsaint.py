"""The random subgraphs of GraphSAINT (Zeng, Zhou, Srivastava, Kannan and Prasanna, 2020)."""

from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.ops.operands import kernels
from tanglewood._sparse.relation import Relation, ends_of
from tanglewood.graph import random
from tanglewood.graph._graph.ids import Device, distinct, masked, where_true
from tanglewood.graph._graph.prefetch import current_request
from tanglewood.graph.base import DGLError
from tanglewood.graph.dataloading.base import (
    FeatureNames,
    Sampler,
    set_edge_lazy_features,
    set_node_lazy_features,
)
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.sampling._weighted import draw_edges
from tanglewood.graph.sampling.randomwalks import random_walk
from tanglewood.graph.subgraph import node_subgraph

__all__ = ["SAINTSampler"]


class SAINTSampler(Sampler):
    """Takes the subgraph of some random nodes as a batch (Zeng et al., 2020). It follows `seed`.

    A `DataLoader`'s indices only count the batches.

    Args:
        mode: "node" draws nodes by out-degree, taken as at least 1. "edge" takes the ends of edges
            that are drawn by 1 / the source's out-degree + 1 / the destination's in-degree. "walk"
            takes the nodes of random walks from uniform roots.
        budget: The number of draws, which may repeat; or for "walk", (roots, steps).
        cache: Whether to keep what is known of the latest graph's degrees. Otherwise each batch
            passes over all nodes.
        prefetch_ndata: The names of the node features to fetch early.
        prefetch_edata: The names of the edge features to fetch early.
        output_device: Where to move the subgraphs, or None to leave them where the graph is. The
            default is skipped in a `DataLoader`, which moves them to its own device.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> ring = dgl.graph((torch.arange(9), (torch.arange(9) + 1) % 9))
        >>> sampler = dgl.dataloading.SAINTSampler("walk", (1, 3))
        >>> [part.num_nodes() for part in dgl.dataloading.DataLoader(ring, range(2), sampler)]
        [4, 4]
    """

    def __init__(
        self,
        mode: str,
        budget: Any,
        cache: bool = True,
        prefetch_ndata: FeatureNames = None,
        prefetch_edata: FeatureNames = None,
        output_device: Device | None = "cpu",
    ) -> None:
        if mode not in ("node", "edge", "walk"):
            raise DGLError(f"mode must be 'node', 'edge' or 'walk', not {mode!r}")
        if isinstance(budget, tuple | list) != (mode == "walk"):
            raise DGLError(f"budget is (roots, steps) for 'walk', and else a number, not {budget}")
        self.sampler = getattr(self, f"{mode}_sampler")
        self.budget = budget
        self.cache = cache
        self.prefetch_ndata = prefetch_ndata or []
        self.prefetch_edata = prefetch_edata or []
        self.output_device = output_device
        self._known: tuple[Relation, list[Tensor]] | None = None

    def node_sampler(self, g: DGLGraph) -> Tensor:
        """Return the distinct nodes of a draw in the mode "node", in ascending order.

        Args:
            g: A homogeneous graph.
        """
        # The source of a uniform edge follows the out-degrees. A sink counts as one more edge.
        sinks = self._nodes_by_degree(g)[0]
        edges, others = self._draw_from_two(g.num_edges(), sinks)
        sources = kernels.select_edges(g._relation(), edges).ids("src", g.idtype)
        return distinct(torch.cat([sources, others]))[0]

    def edge_sampler(self, g: DGLGraph) -> Tensor:
        """Return the distinct nodes of a draw in the mode "edge", in ascending order.

        Args:
            g: A homogeneous graph.
        """
        # A uniform edge at a uniform sender or receiver has just those weights.
        _, senders, receivers = self._nodes_by_degree(g)
        places, targets = self._draw_from_two(len(senders), receivers)
        relation = g._relation()
        edges = [
            draw_edges(relation, end, nodes, 1, True, None)[1]
            for end, nodes in (("src", senders.index_select(0, places)), ("dst", targets))
        ]
        drawn = kernels.select_edges(relation, torch.cat(edges))
        return distinct(torch.cat(ends_of(drawn, senders)))[0]

    def walk_sampler(self, g: DGLGraph) -> Tensor:
        """Return the distinct nodes of a draw in the mode "walk", in ascending order.

        Args:
            g: A homogeneous graph.
        """
        (count, steps), nodes = self.budget, g.num_nodes()
        roots = random._integers(count if nodes else 0, max(nodes, 1), g._graph.id_prototype)
        visits = random_walk(g, roots, length=steps)[0].flatten()
        return distinct(masked(visits, visits >= 0))[0]

    def sample(self, g: DGLGraph, indices: Any) -> DGLGraph:
        """Return a random subgraph, whose `NID` and `EID` hold ids of `g`.

        Args:
            g: A homogeneous graph.
            indices: Ignored.
        """
        if not g.is_homogeneous:
            raise DGLError("SAINTSampler needs a graph with one type of node and edge")
        part = node_subgraph(g, self.sampler(g))
        set_node_lazy_features(part, self.prefetch_ndata)
        set_edge_lazy_features(part, self.prefetch_edata)
        round_trip = self.output_device == "cpu" and current_request.get() is not None
        return part if round_trip else part.to(self.output_device)

    def _nodes_by_degree(self, g: DGLGraph) -> list[Tensor]:
        """The nodes without out-edges, those with out-edges, and those with in-edges."""
        known = self._known
        if known is None or known[0] is not g._relation():
            out = g.out_degrees()
            masks = out == 0, out > 0, g.in_degrees() > 0
            known = g._relation(), [where_true(mask, out) for mask in masks]
            self._known = known if self.cache else None
        return known[1]

    def _draw_from_two(self, count: int, ids: Tensor) -> tuple[Tensor, Tensor]:
        """Uniform draws among the numbers below `count` and `ids`: those of each kind."""
        total = count + len(ids)
        draws = random._integers(int(self.budget) if total else 0, max(total, 1), ids)
        later = masked(draws, draws >= count) - count
        return masked(draws, draws < count), ids.index_select(0, later)
