"""Stochastic block models, for finding communities (Chen, Li and Bruna, 2019)."""

from collections.abc import Iterable, Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from torch import Tensor

from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph.batch import batch
from tanglewood.graph.convert import graph
from tanglewood.graph.data.dgl_dataset import DGLDataset
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.transforms import line_graph, to_bidirected

__all__ = ["SBMMixture", "SBMMixtureDataset"]

_Item = tuple[DGLGraph, DGLGraph, Tensor, Tensor, Tensor]


class SBMMixtureDataset(DGLDataset):
    """Undirected graphs whose nodes form equal communities, in the order of their ids.

    Two nodes are joined with the chance p / n_nodes within a community, and q / n_nodes otherwise.

    Args:
        n_graphs: How many graphs.
        n_nodes: The nodes in each.
        n_communities: A divisor of `n_nodes`.
        k: With "Appendix_C", p + q is `k` times `avg_deg`.
        avg_deg: With "Appendix_C", p or q is drawn from 0 to this less its square root.
        pq: A pair (p, q) for each graph, or "Appendix_C" to draw them as the paper does.
        rng: A NumPy `RandomState` or `Generator`; by default numpy's own.
    """

    def __init__(
        self,
        n_graphs: int,
        n_nodes: int,
        n_communities: int,
        k: int = 2,
        avg_deg: float = 3,
        pq: str | Sequence[tuple[float, float]] = "Appendix_C",
        rng: Any = None,
    ) -> None:
        if n_nodes % n_communities:
            raise GraphAssertionError(f"{n_nodes} nodes make no {n_communities} equal communities")
        if pq != "Appendix_C" if isinstance(pq, str) else len(pq) != n_graphs:
            raise GraphAssertionError(f"pq must be 'Appendix_C' or {n_graphs} pairs, not {pq!r}")
        # A Generator picks from n² pairs without listing them, which a RandomState does not.
        self._rng = np.random.default_rng(list((rng or np.random).bytes(16)))
        self._n_nodes, self._n_communities = n_nodes, n_communities
        if isinstance(pq, str):
            low = self._rng.uniform(0, avg_deg - avg_deg**0.5, n_graphs)
            pq = self._rng.permuted(np.stack([low, k * avg_deg - low], 1), axis=1).tolist()
        self._pq = pq
        super().__init__("sbmmixture")

    def process(self) -> None:
        """Draw the graphs."""
        self._items: list[_Item] = []
        for p, q in self._pq:
            g = self._drawn(p, q)
            lines = line_graph(g, backtracking=False)
            degrees = g.in_degrees().float(), lines.in_degrees().float()
            self._items.append((g, lines, *degrees, g.edges()[0]))

    def _drawn(self, p: float, q: float) -> DGLGraph:
        if not 0 <= min(p, q) <= max(p, q) <= self._n_nodes:
            raise GraphAssertionError(f"p {p} and q {q} must lie between 0 and n_nodes")
        size, blocks = self._n_nodes // self._n_communities, []
        for i, j in combinations_with_replacement(range(self._n_communities), 2):
            count = round((p if i == j else q) / self._n_nodes * size**2)
            src, dst = np.divmod(self._rng.choice(size**2, count, replace=False), size)
            blocks.append([src + i * size, dst + j * size])
        ends = np.hstack(blocks)
        return to_bidirected(graph(tuple(ends[:, ends[0] <= ends[1]]), num_nodes=self._n_nodes))

    def __getitem__(self, idx: int) -> _Item:
        """Return a graph, its line graph, the in-degrees of each, and the sources of its edges.

        Args:
            idx: The position of the item.
        """
        return self._items[idx]

    def __len__(self) -> int:
        """Return the number of graphs."""
        return len(self._items)

    def collate_fn(self, x: Iterable[_Item]) -> tuple[DGLGraph, DGLGraph, Any, Any, Any]:
        """Return an item for the batch of several items' graphs, with NumPy arrays for tensors.

        Args:
            x: The items.
        """
        graphs, lines, degrees, line_degrees, _ = zip(*x)
        g = batch(graphs)
        arrays = np.concatenate(degrees), np.concatenate(line_degrees), g.edges()[0].numpy()
        return g, batch(lines), *arrays


SBMMixture = SBMMixtureDataset
