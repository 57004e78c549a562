"""The graph classification sets of the GIN paper (Xu et al., 2019)."""

import os
from pathlib import Path

import torch
from torch import Tensor

from tanglewood.graph.convert import graph
from tanglewood.graph.data._raw import read_rows
from tanglewood.graph.data._stored import Contents, StoredDataset
from tanglewood.graph.data.dgl_dataset import Transform
from tanglewood.graph.heterograph import DGLGraph

__all__ = ["GINDataset"]


class GINDataset(StoredDataset):
    """The graph classification sets of the GIN paper: pairs of a graph and its class.

    Nodes have a "label", of shape (nodes,), which is one-hot in "attr": (nodes, dim_nfeats).

    Args:
        name: Such as "MUTAG", "PROTEINS", "NCI1", "COLLAB" or "IMDBBINARY".
        self_loop: Whether each node gets a loop.
        degree_as_nlabel: Whether a node's label is its in-degree, in place of the file's tag.
        raw_dir: The folder for downloads; by default `get_download_dir()`.
        force_reload: Whether to process the raw files even if there is a cache.
        verbose: Kept as the attribute `verbose`. It prints nothing.
        transform: A function from a graph to a graph, applied each time an item is read.

    Attributes:
        graphs: The list of graphs.
        labels: Their classes, with shape (graphs,).
        num_classes: The number of classes.
        dim_nfeats: The width of "attr".
    """

    _source = "https://raw.githubusercontent.com/weihua916/powerful-gnns/master/dataset.zip"

    def __init__(
        self,
        name: str,
        self_loop: bool,
        degree_as_nlabel: bool = False,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        self.self_loop = self_loop
        self.degree_as_nlabel = degree_as_nlabel
        key = name, self_loop, degree_as_nlabel
        super().__init__(name, self._source, raw_dir, key, force_reload, verbose, transform)
        self.graphs, self.labels = self._graphs, self._facts["labels"]
        self.gclasses = self.num_classes = int(self.labels.max()) + 1
        self.dim_nfeats = self.graphs[0].ndata["attr"].shape[1]

    def _folder_in(self, parent: str) -> str:
        return os.path.join(parent, "GINDataset")

    def _read(self, folder: Path) -> Contents:
        lines = iter(read_rows(folder / "dataset" / self.name / f"{self.name}.txt", None))
        graphs, labels = [], []
        classes: dict[str, int] = {}
        kinds: dict[str, int] = {}
        for _ in range(int(next(lines)[0])):
            size, label = next(lines)
            labels.append(classes.setdefault(label, len(classes)))
            nodes = [next(lines) for _ in range(int(size))]  # kind, degree, neighbours
            edges = [
                (u, v)
                for u, node in enumerate(nodes)
                for v in [*map(int, node[2 : 2 + int(node[1])]), *[u] * self.self_loop]
            ]
            g = graph(edges, num_nodes=len(nodes))
            tags = torch.tensor([kinds.setdefault(node[0], len(kinds)) for node in nodes])
            g.ndata["label"] = g.in_degrees() if self.degree_as_nlabel else tags
            graphs.append(g)
        seen = torch.cat([g.ndata["label"] for g in graphs]).unique()
        for g in graphs:
            g.ndata["attr"] = (g.ndata["label"].unsqueeze(1) == seen).float()
        return graphs, {"labels": torch.tensor(labels)}

    def __getitem__(self, idx: int) -> tuple[DGLGraph, Tensor]:
        """Return a graph, after `transform`, and its class as a tensor without dimensions.

        Args:
            idx: The position of the item.
        """
        return self._transformed(self._graphs[idx]), self.labels[idx]
