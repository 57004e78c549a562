"""Graphs with planted motifs, to test explanations (Ying et al., 2019; Luo et al., 2020)."""

import random
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph.convert import graph
from tanglewood.graph.data._listed import ListedDataset
from tanglewood.graph.data._plain_pickle import read_pickle
from tanglewood.graph.data._raw import need
from tanglewood.graph.data._readers import renumbered
from tanglewood.graph.data._stored import Contents, StoredDataset, described
from tanglewood.graph.data.dgl_dataset import Transform
from tanglewood.graph.heterograph import DGLGraph

__all__ = [
    "BA2MotifDataset",
    "BACommunityDataset",
    "BAShapeDataset",
    "TreeCycleDataset",
    "TreeGridDataset",
]

_Edges = list[tuple[int, int]]
# The edges of a square and its roof, and its nodes' classes: middle, bottom and top.
_HOUSE = [(0, 1), (1, 2), (2, 3), (3, 0), (4, 0), (4, 1)], [1, 1, 2, 2, 3]


class _Planted(StoredDataset):
    """The draws are made in DGL's order, so that a seed gives its graph."""

    num_motifs: int
    perturb_ratio: float
    seed: int | None

    def _make(self, name: str, raw_dir: str | None, *options: Any) -> None:
        """The attributes that have been set so far are the key of the cache."""
        super().__init__(name, None, raw_dir, sorted(vars(self).items()), *options)

    def _drawn(self, nx: Any, rng: Any) -> DGLGraph:
        raise NotImplementedError

    def _read(self, folder: Path) -> Contents:
        rng = np.random if self.seed is None else np.random.RandomState(self.seed)
        return [self._drawn(need("networkx"), rng)], {}

    def _planted(
        self, base: Any, motif: _Edges, classes: list[int], rng: Any, twice: bool = False
    ) -> DGLGraph:
        """Motifs hang from evenly spaced nodes of `base`; with `twice`, half by two edges."""
        edges: _Edges = list(base.edges)
        labels = [0] * len(base)
        for i in range(self.num_motifs):
            first, anchor = len(labels), i * (len(base) // self.num_motifs)
            edges += [*((first + u, first + v) for u, v in motif), (first, anchor)]
            labels += classes
            if twice and rng.random() > 0.5:
                edges.append(
                    (first + rng.randint(1, min(4, len(classes))), anchor + rng.randint(1, 4))
                )
        count, taken = len(labels), set(edges)
        total = len(edges) + int(len(edges) * self.perturb_ratio)
        if total > count * (count - 1):
            raise GraphAssertionError(f"perturb_ratio {self.perturb_ratio} asks for too many edges")
        while len(edges) < total:
            pair = rng.randint(count), rng.randint(count)
            if pair[0] != pair[1] and pair not in taken:
                taken.add(pair)
                edges.append(pair)
        g = graph(tuple(np.array(edges).T), num_nodes=count)
        g.ndata.update(label=torch.tensor(labels), feat=torch.ones(count, 1))
        return renumbered(g)


@described
class BAShapeDataset(_Planted):
    """One Barabási-Albert graph, from which houses of five nodes hang (Ying et al., 2019).

    A node's "label" is 0, or 1, 2 or 3 for the middle, bottom or top of a house. "feat" is ones, of
    shape (nodes, 1). Edges lead one way.

    Args:
        num_base_nodes: The nodes of the Barabási-Albert graph.
        num_base_edges_per_node: The edges with which each of those joins it.
        num_motifs: How many houses.
        perturb_ratio: The share of extra edges, between random nodes.
        seed: The seed of the graph. None uses Python's and numpy's generators.
    """

    num_classes = 4

    def __init__(
        self,
        num_base_nodes: int = 300,
        num_base_edges_per_node: int = 5,
        num_motifs: int = 80,
        perturb_ratio: float = 0.01,
        seed: int | None = None,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        self.num_base_nodes, self.num_base_edges_per_node = num_base_nodes, num_base_edges_per_node
        self.num_motifs, self.perturb_ratio, self.seed = num_motifs, perturb_ratio, seed
        self._make("BA-SHAPES", raw_dir, force_reload, verbose, transform)

    def _drawn(self, nx: Any, rng: Any) -> DGLGraph:
        base = nx.barabasi_albert_graph(
            self.num_base_nodes, self.num_base_edges_per_node, self.seed
        )
        return self._planted(base, *_HOUSE, rng)


@described
class BACommunityDataset(_Planted):
    """Two graphs like that of `BAShapeDataset`, joined by random edges (Ying et al., 2019).

    The second has the labels 4 to 7. "feat" is normal, in float64, of shape (nodes, 10), and its
    first two columns tell the graphs apart.

    Args:
        num_base_nodes: The nodes of each Barabási-Albert graph.
        num_base_edges_per_node: The edges with which each of those joins it.
        num_motifs: How many houses each has.
        perturb_ratio: The share of extra edges within each, between random nodes.
        num_inter_edges: The edges from the first to the second.
        seed: The seed of the graph. None uses Python's and numpy's generators.
    """

    num_classes = 8

    def __init__(
        self,
        num_base_nodes: int = 300,
        num_base_edges_per_node: int = 4,
        num_motifs: int = 80,
        perturb_ratio: float = 0.01,
        num_inter_edges: int = 350,
        seed: int | None = None,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        self.num_base_nodes, self.num_base_edges_per_node = num_base_nodes, num_base_edges_per_node
        self.num_motifs, self.perturb_ratio, self.seed = num_motifs, perturb_ratio, seed
        self.num_inter_edges = num_inter_edges
        self._make("BA-COMMUNITY", raw_dir, force_reload, verbose, transform)

    def _drawn(self, nx: Any, rng: Any) -> DGLGraph:
        sizes = self.num_base_nodes, self.num_base_edges_per_node
        seed = None if self.seed is None else random.Random(self.seed)
        halves = [self._planted(nx.barabasi_albert_graph(*sizes, seed), *_HOUSE, rng) for _ in "ab"]
        count = halves[0].num_nodes()
        between = [rng.randint(start, start + count, self.num_inter_edges) for start in (0, count)]
        ends = np.hstack([halves[0].edges(), np.add(halves[1].edges(), count), between])
        g = graph(tuple(ends), num_nodes=2 * count)
        g.ndata["label"] = torch.cat([halves[0].ndata["label"], halves[1].ndata["label"] + 4])
        spread = np.diag([0.5] * 2 + [1] * 8)
        rows = [rng.multivariate_normal([mean] * 2 + [0] * 8, spread, count) for mean in (-1, 1)]
        g.ndata["feat"] = torch.from_numpy(np.vstack(rows))
        return renumbered(g)


@described
class TreeCycleDataset(_Planted):
    """One binary tree, from which cycles hang (Ying et al., 2019).

    A node's "label" is 1 in a cycle, and else 0. "feat" is ones, of shape (nodes, 1). Edges lead
    one way.

    Args:
        tree_height: The edges from the root to a leaf.
        num_motifs: How many cycles.
        cycle_size: The nodes in each.
        perturb_ratio: The share of extra edges, between random nodes.
        seed: The seed of the graph. None uses numpy's generator.
    """

    num_classes = 2

    def __init__(
        self,
        tree_height: int = 8,
        num_motifs: int = 60,
        cycle_size: int = 6,
        perturb_ratio: float = 0.01,
        seed: int | None = None,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        if cycle_size < 2:
            raise GraphAssertionError(f"cycle_size must be at least 2, not {cycle_size}")
        self.tree_height, self.cycle_size = tree_height, cycle_size
        self.num_motifs, self.perturb_ratio, self.seed = num_motifs, perturb_ratio, seed
        self._make("TREE-CYCLES", raw_dir, force_reload, verbose, transform)

    def _drawn(self, nx: Any, rng: Any) -> DGLGraph:
        size = self.cycle_size
        cycle = [(i, (i + 1) % size) for i in range(size)]
        return self._planted(nx.balanced_tree(2, self.tree_height), cycle, [1] * size, rng, True)


@described
class TreeGridDataset(_Planted):
    """One binary tree, from which square grids hang (Ying et al., 2019).

    A node's "label" is 1 in a grid, and else 0. "feat" is ones, of shape (nodes, 1). Edges lead one
    way.

    Args:
        tree_height: The edges from the root to a leaf.
        num_motifs: How many grids.
        grid_size: The nodes along a side of each.
        perturb_ratio: The share of extra edges, between random nodes.
        seed: The seed of the graph. None uses numpy's generator.
    """

    num_classes = 2

    def __init__(
        self,
        tree_height: int = 8,
        num_motifs: int = 80,
        grid_size: int = 3,
        perturb_ratio: float = 0.1,
        seed: int | None = None,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        self.tree_height, self.grid_size = tree_height, grid_size
        self.num_motifs, self.perturb_ratio, self.seed = num_motifs, perturb_ratio, seed
        self._make("TREE-GRIDS", raw_dir, force_reload, verbose, transform)

    def _drawn(self, nx: Any, rng: Any) -> DGLGraph:
        grid = nx.convert_node_labels_to_integers(nx.grid_graph([self.grid_size] * 2))
        tree = nx.balanced_tree(2, self.tree_height)
        return self._planted(tree, list(grid.edges), [1] * len(grid), rng)


@described
class BA2MotifDataset(ListedDataset):
    """Pairs of a Barabási-Albert graph and whether a house or a cycle hangs from it.

    Nodes have "feat", of shape (nodes, 10). A label is one-hot, of shape (2,) (Luo et al., 2020).
    """

    num_classes = 2

    def __init__(
        self,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        super().__init__("BA-2motifs", raw_dir, force_reload, verbose, transform)
        self.graphs, self.labels = self._graphs, self._facts["labels"]

    def _read(self, folder: Path) -> Contents:
        matrices, features, labels = read_pickle(self._fetched())
        graphs = [graph(matrix.nonzero(), num_nodes=len(matrix)) for matrix in matrices]
        for g, rows in zip(graphs, features):
            g.ndata["feat"] = torch.tensor(rows)
        return graphs, {"labels": torch.tensor(np.asarray(labels)).long()}
