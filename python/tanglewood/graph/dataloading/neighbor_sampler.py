"""Samplers that take some, or all, of each node's neighbours, layer by layer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tanglewood.graph._graph.ids import Device
from tanglewood.graph.base import NID
from tanglewood.graph.dataloading.base import Blocks, BlockSampler, FeatureNames
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.sampling.neighbor import _sample_block


class NeighborSampler(BlockSampler):
    """Draws up to `fanouts[i]` edges of each node for layer i, where -1 takes them all.

    A fan-out may be a dict by edge type. `prob` names an edge feature that weights the draw, and
    `mask` one that is true of the edges that may be drawn. `fused` changes nothing.

    >>> sampler = NeighborSampler([10, 5])
    >>> inputs, outputs, blocks = sampler.sample(g, seeds)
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
        nodes, blocks = seed_nodes, []
        for fanout in reversed(self.fanouts):
            block = _sample_block(
                g, nodes, fanout, self.edge_dir, self.prob, self.replace, exclude_eids
            )
            nodes = block.srcdata[NID]
            blocks.append(block if self.output_device is None else block.to(self.output_device))
        return (blocks[-1].srcdata[NID] if blocks else nodes), seed_nodes, blocks[::-1]


MultiLayerNeighborSampler = NeighborSampler


class MultiLayerFullNeighborSampler(NeighborSampler):
    """Takes every edge of each node, for `num_layers` layers."""

    def __init__(self, num_layers: int, **kwargs: Any) -> None:
        super().__init__([-1] * num_layers, **kwargs)
