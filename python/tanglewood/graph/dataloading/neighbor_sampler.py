"""Samplers that take some, or all, of each node's neighbours, layer by layer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tanglewood.graph._graph.ids import Device
from tanglewood.graph._graph.uva import beside
from tanglewood.graph.base import NID
from tanglewood.graph.dataloading.base import Blocks, BlockSampler, FeatureNames
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.sampling.neighbor import _end, _sample_block, _seeds


class NeighborSampler(BlockSampler):
    """Draws some edges of each node, layer by layer, as GraphSAGE does.

    Args:
        fanouts: For each layer, from the input on, the most edges to draw for a node, where -1
            takes all; or a dict of such numbers with an entry for each edge type.
        edge_dir: "in" to draw from each node's in-edges, or "out" from its out-edges.
        prob: An edge feature of shape (edges,) that weights the draw.
        mask: In place of `prob`, an edge feature that is true of the edges that may be drawn.
        replace: Whether an edge may be drawn more than once.
        prefetch_node_feats: The node features to fetch early for the first block's sources, in a
            list or a dict of lists by type.
        prefetch_labels: The same for the last block's destinations.
        prefetch_edge_feats: The same for every block's edges.
        output_device: Where to move the blocks. By default they stay where the graph is.
        fused: Ignored.

    Example:
        >>> import tanglewood.graph as dgl
        >>> g = dgl.graph(([0, 1, 2], [1, 2, 3]))
        >>> inputs, outputs, blocks = dgl.dataloading.NeighborSampler([5, 5]).sample(g, [3])
        >>> inputs, len(blocks)
        (tensor([3, 2, 1]), 2)
    """

    def __init__(
        self,
        fanouts: Sequence[Any],
        edge_dir: str = "in",
        prob: str | None = None,
        mask: str | None = None,
        replace: bool = False,
        prefetch_node_feats: FeatureNames = None,
        prefetch_labels: FeatureNames = None,
        prefetch_edge_feats: FeatureNames = None,
        output_device: Device | None = None,
        fused: bool = True,
    ) -> None:
        super().__init__(prefetch_node_feats, prefetch_labels, prefetch_edge_feats, output_device)
        if prob is not None and mask is not None:
            raise ValueError("give prob or mask, not both: their product serves as prob")
        self.fanouts = fanouts
        self.edge_dir = edge_dir
        self.prob = prob or mask
        self.replace = replace

    def sample_blocks(self, g: DGLGraph, seed_nodes: Any, exclude_eids: Any = None) -> Blocks:
        """Draw a block for each layer, from the output back to the input.

        Args:
            g: The graph to sample from.
            seed_nodes: The ids of the nodes whose outputs are wanted, or a dict of those by type.
            exclude_eids: The ids of edges to keep out of the blocks, or a dict of those by type.

        Returns:
            (input nodes, `seed_nodes`, blocks), with the input layer's block first. The blocks
            inherit the features, and their `NID` and `EID` hold ids of `g`.
        """
        g = beside(g, seed_nodes, _end(self.edge_dir))
        # Copies, since features are gathered later, when a buffer may hold other seeds.
        nodes, blocks = [ids.clone() if len(ids) else ids for ids in _seeds(g, seed_nodes)], []
        for fanout in reversed(self.fanouts):
            block, nodes = _sample_block(
                g, nodes, fanout, self.edge_dir, self.prob, self.replace, exclude_eids
            )
            blocks.append(block if self.output_device is None else block.to(self.output_device))
        return (blocks[-1].srcdata[NID] if blocks else seed_nodes), seed_nodes, blocks[::-1]


MultiLayerNeighborSampler = NeighborSampler


class MultiLayerFullNeighborSampler(NeighborSampler):
    """Takes every edge of each node, layer by layer.

    Args:
        num_layers: The number of blocks.
        **kwargs: The options of `NeighborSampler`, other than `fanouts`.
    """

    def __init__(self, num_layers: int, **kwargs: Any) -> None:
        super().__init__([-1] * num_layers, **kwargs)
