"""The shallow subgraphs of ShaDow-GNN (Zeng, Zhang, Xia and others, 2021)."""

from collections.abc import Sequence
from typing import Any

from tanglewood.graph._graph.ids import Device, positions_among, where_true
from tanglewood.graph._graph.induced import with_edges
from tanglewood.graph.base import EID, NID
from tanglewood.graph.dataloading.base import (
    FeatureNames,
    Sampler,
    set_edge_lazy_features,
    set_node_lazy_features,
)
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.sampling.neighbor import _known_edges, _sample_block, _seeds
from tanglewood.graph.subgraph import node_subgraph

__all__ = ["ShaDowKHopSampler"]


class ShaDowKHopSampler(Sampler):
    """Draws neighbours as `NeighborSampler` does, and takes one subgraph of all of them.

    This is the sampler of ShaDow-GNN (Zeng et al., 2021), for a model of any depth.

    Args:
        fanouts: For each hop, from the farthest on, the most in-edges to draw for a node, where -1
            takes all; or a dict of such numbers with an entry for each edge type.
        replace: Whether an edge may be drawn more than once.
        prob: An edge feature of shape (edges,) that weights the draw.
        prefetch_node_feats: The node features to fetch early, in a list or a dict of lists by type.
        prefetch_edge_feats: The same for the edges.
        output_device: Where to move the subgraph. By default it stays where the graph is.

    Example:
        >>> import tanglewood.graph as dgl
        >>> g = dgl.graph(([0, 1, 2, 3], [1, 2, 3, 2]))
        >>> inputs, outputs, part = dgl.dataloading.ShaDowKHopSampler([5]).sample(g, [3])
        >>> inputs, part.edata[dgl.EID]
        (tensor([3, 2]), tensor([3, 2]))
    """

    def __init__(
        self,
        fanouts: Sequence[Any],
        replace: bool = False,
        prob: str | None = None,
        prefetch_node_feats: FeatureNames = None,
        prefetch_edge_feats: FeatureNames = None,
        output_device: Device | None = None,
    ) -> None:
        self.fanouts = fanouts
        self.replace = replace
        self.prob = prob
        self.prefetch_node_feats = prefetch_node_feats
        self.prefetch_edge_feats = prefetch_edge_feats
        self.output_device = output_device

    def sample(
        self, g: DGLGraph, seed_nodes: Any, exclude_eids: Any = None
    ) -> tuple[Any, Any, DGLGraph]:
        """Draw the subgraph around some nodes. The draw follows `seed`.

        Args:
            g: The graph to sample from.
            seed_nodes: The ids of the nodes whose outputs are wanted, or a dict of those by type.
            exclude_eids: The ids of edges that are neither followed nor kept, or a dict of those by
                type.

        Returns:
            (input nodes, `seed_nodes`, subgraph). The input nodes are the ids in `g` of the
            subgraph's nodes, which start with the seeds. It inherits the features.
        """
        nodes = _seeds(g, seed_nodes)
        for fanout in reversed(self.fanouts):
            nodes = _sample_block(g, nodes, fanout, "in", self.prob, self.replace, exclude_eids)[1]
        part = node_subgraph(g, dict(zip(g.ntypes, nodes)))
        if exclude_eids is not None:
            frames = zip(part._edge_frames, _known_edges(g, exclude_eids), g._edge_frames)
            kept = [
                where_true(positions_among(own[EID], barred, whole.num_rows) < 0, barred)
                for own, barred, whole in frames
            ]
            part = with_edges(part, kept, store_ids=False)
        set_node_lazy_features(part, self.prefetch_node_feats)
        set_edge_lazy_features(part, self.prefetch_edge_feats)
        part = part.to(self.output_device)
        return part.ndata[NID], seed_nodes, part
