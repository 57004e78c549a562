"""A sampler whose nodes share their neighbours, and so reach far fewer."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random
from typing import Any

import torch

from tanglewood.graph import random
from tanglewood.graph._graph.ids import Device
from tanglewood.graph._graph.prefetch import current_request
from tanglewood.graph._graph.uva import beside
from tanglewood.graph.base import NID
from tanglewood.graph.dataloading.base import Blocks, BlockSampler, FeatureNames
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.sampling.labor import _draw_labors
from tanglewood.graph.sampling.neighbor import _block_of, _end, _seeds


class LaborSampler(BlockSampler):
    """Draws each layer's edges with `sampling.sample_labors` (Balin and Çatalyürek, 2023).

    With `prob` or `importance_sampling`, each block has the weights for a mean over its edges in
    `edata["edge_weights"]`.

    Args:
        fanouts: For each layer, from the input on, how many edges a node gets on average, where -1
            takes all; or a dict of such numbers with an entry for each edge type.
        edge_dir: "in" to draw from each node's in-edges, or "out" from its out-edges.
        prob: An edge feature of shape (edges,) that weights the mean which a sample estimates.
        importance_sampling: How often to shift probability towards neighbours that many share, or
            -1 to do so until that gains nothing.
        layer_dependency: Whether a neighbour draws one number for all layers.
        batch_dependency: Over how many batches the neighbours' numbers are replaced, bit by bit.
            More makes consecutive batches reach the same nodes, and 0 never replaces them.
        prefetch_node_feats: The node features to fetch early for the first block's sources, in a
            list or a dict of lists by type.
        prefetch_labels: The same for the last block's destinations.
        prefetch_edge_feats: The same for every block's edges.
        output_device: Where to move the blocks. By default they stay where the graph is.

    Example:
        >>> import tanglewood.graph as dgl
        >>> g = dgl.graph(([0, 1, 2], [1, 2, 3]))
        >>> dgl.dataloading.LaborSampler([5, 5]).sample(g, [3])[0]
        tensor([3, 2, 1])
    """

    def __init__(
        self,
        fanouts: Sequence[Any],
        edge_dir: str = "in",
        prob: str | None = None,
        importance_sampling: int = 0,
        layer_dependency: bool = False,
        batch_dependency: int = 1,
        prefetch_node_feats: FeatureNames = None,
        prefetch_labels: FeatureNames = None,
        prefetch_edge_feats: FeatureNames = None,
        output_device: Device | None = None,
    ) -> None:
        super().__init__(prefetch_node_feats, prefetch_labels, prefetch_edge_feats, output_device)
        self.fanouts = fanouts
        self.edge_dir = edge_dir
        self.prob = prob
        self.importance_sampling = importance_sampling
        self.layer_dependency = layer_dependency
        self._period = int(batch_dependency)
        self._key, self._batches = None if self._period == 1 else random._draw(), 0

    def set_seed(self, random_seed: int | None = None) -> None:
        """Start the neighbours' numbers anew, or go on to those of the next batch.

        Args:
            random_seed: Samplers with the same one draw the same numbers, as the processes that
                share a batch should. None goes on to the next batch.
        """
        if random_seed is None:
            self._batches += 1
        else:
            self._key, self._batches, self._batches_loaded = int(random_seed), 0, 0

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
        # A worker's copy of this sampler cannot count the batches, so a loader does.
        request = current_request.get()
        batch = self._batches + (request.number if request else 0)
        period, within = divmod(batch, self._period) if self._period > 0 else (0, 0)
        key = random._draw() if self._key is None else self._key
        g = beside(g, seed_nodes, _end(self.edge_dir))
        nodes, blocks = [ids.clone() for ids in _seeds(g, seed_nodes)], []
        for layer, fanout in enumerate(reversed(self.fanouts)):
            own = 0 if self.layer_dependency else layer
            keys = [Random(f"{key} {period + i} {own}").getrandbits(63) for i in (0, 1)]
            options = self.edge_dir, self.prob, self.importance_sampling, keys
            relations, edges, weights = _draw_labors(
                g, nodes, fanout, *options, within / max(self._period, 1), exclude_eids
            )
            block, nodes = _block_of(g, nodes, relations, edges, self.edge_dir)
            for frame, values in zip(block._edge_frames, weights):
                if self.prob is not None or self.importance_sampling:
                    ones = torch.ones(frame.num_rows, device=g.device)
                    frame["edge_weights"] = values[: len(ones)] if len(values) else ones
            blocks.append(block if self.output_device is None else block.to(self.output_device))
        if request is None:
            self.set_seed()
        return (blocks[-1].srcdata[NID] if blocks else seed_nodes), seed_nodes, blocks[::-1]
