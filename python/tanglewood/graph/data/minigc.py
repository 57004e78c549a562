"""Graphs of eight well-known shapes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tanglewood.graph._errors import GraphValueError
from tanglewood.graph.convert import from_networkx
from tanglewood.graph.data._raw import need
from tanglewood.graph.data._stored import Contents, StoredDataset, described
from tanglewood.graph.data.dgl_dataset import Transform
from tanglewood.graph.transforms import add_self_loop

__all__ = ["MiniGCDataset"]


@described
class MiniGCDataset(StoredDataset):
    """Pairs of a graph, with a loop at each node, and the number of its shape.

    The shapes come in order: cycles, stars, wheels, lollipops, hypercubes, grids, cliques and
    circular ladders.

    Args:
        num_graphs: How many graphs. Each shape has an eighth, and ladders also the remainder.
        min_num_v: The least size to draw. Hypercubes, grids and ladders round theirs down, and
            lollipops and grids need 6.
        max_num_v: One more than the greatest size to draw.
        seed: The seed of the sizes. None draws them from numpy's generator.
        save_graph: Whether to cache the graphs.
    """

    num_classes = 8

    def __init__(
        self,
        num_graphs: int,
        min_num_v: int,
        max_num_v: int,
        seed: int | None = 0,
        save_graph: bool = True,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        if min_num_v >= max_num_v:
            raise GraphValueError(f"min_num_v {min_num_v} must be less than max_num_v {max_num_v}")
        key = num_graphs, min_num_v, max_num_v, seed
        self.num_graphs, self.min_num_v, self.max_num_v, self.seed = key
        self.save_graph = self._is_cached = save_graph
        super().__init__("minigc", None, None, key, force_reload, verbose, transform)
        self.graphs, self.labels = self._graphs, self._facts["labels"]

    def _read(self, folder: Path) -> Contents:
        nx = need("networkx")
        draw = np.random.randint if self.seed is None else np.random.RandomState(self.seed).randint

        def side(size: int) -> int:
            if size < 6:
                raise GraphValueError(
                    f"a lollipop or a grid needs 6 nodes, not {size}: raise min_num_v"
                )
            return int(draw(2, size // 2))

        shapes: list[Callable[[int], Any]] = [
            nx.cycle_graph,
            lambda size: nx.star_graph(size - 1),
            nx.wheel_graph,
            lambda size: nx.lollipop_graph(size - (tail := side(size)), tail),
            lambda size: nx.hypercube_graph(size.bit_length() - 1),
            lambda size: nx.grid_graph([rows := side(size), size // rows]),
            nx.complete_graph,
            lambda size: nx.circular_ladder_graph(size // 2),
        ]
        each = self.num_graphs // 8
        labels = np.arange(8).repeat([each] * 7 + [self.num_graphs - 7 * each])
        graphs = []
        for label in labels:
            shape = shapes[label](int(draw(self.min_num_v, self.max_num_v)))
            if label in (4, 5):  # whose nodes are coordinates
                shape = nx.convert_node_labels_to_integers(shape)
            graphs.append(add_self_loop(from_networkx(shape)))
        return graphs, {"labels": torch.from_numpy(labels)}
