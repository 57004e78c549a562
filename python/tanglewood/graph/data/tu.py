"""The graph collections of TU Dortmund (Morris et al., 2020)."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tanglewood.graph.convert import graph
from tanglewood.graph.data._stored import Contents, StoredDataset
from tanglewood.graph.data.dgl_dataset import Transform
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.subgraph import node_subgraph

__all__ = ["LegacyTUDataset"]


class LegacyTUDataset(StoredDataset):
    """A collection of TU Dortmund: pairs of a graph and its label.

    A node's "feat" holds its attributes, or else its label one-hot, or else ones.

    Args:
        name: Such as "ENZYMES", "DD" or "MUTAG".
        use_pandas: Ignored.
        hidden_size: The width of "feat" where it is ones.
        max_allow_node: Graphs with more nodes than this are left out.
        raw_dir: The folder for downloads; by default `get_download_dir()`.
        force_reload: Whether to process the raw files even if there is a cache.
        verbose: Kept as the attribute `verbose`. It prints nothing.
        transform: A function from a graph to a graph, applied each time an item is read.
    """

    _source = "https://www.chrsmrrs.com/graphkerneldatasets/{}.zip"

    def __init__(
        self,
        name: str,
        use_pandas: bool = False,
        hidden_size: int = 10,
        max_allow_node: int | None = None,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        self.hidden_size = hidden_size
        self.max_allow_node = max_allow_node
        url, key = self._source.format(name), (hidden_size, max_allow_node)
        super().__init__(name, url, raw_dir, key, force_reload, verbose, transform)
        self.graph_lists, self.graph_labels = self._graphs, self._facts["labels"]
        self.num_labels = self.num_classes = int(self._facts["classes"]) or None
        self.max_num_node = max_allow_node or max(g.num_nodes() for g in self._graphs)

    def _read(self, folder: Path) -> Contents:
        def path(part: str) -> Path:
            return folder / self.name / f"{self.name}_{part}.txt"

        def table(part: str, dtype: type = np.int64) -> Tensor:
            return torch.from_numpy(np.loadtxt(path(part), dtype, delimiter=",", ndmin=2))

        def from_zero(part: str) -> Tensor:
            values = table(part)[:, 0]
            return values - values.min()

        members = from_zero("graph_indicator")
        whole = graph(tuple(table("A").T - 1), num_nodes=len(members))
        if path("node_attributes").exists():
            whole.ndata["feat"] = table("node_attributes", np.float32)
        elif path("node_labels").exists():
            whole.ndata["feat"] = torch.nn.functional.one_hot(from_zero("node_labels")).float()
        else:
            whole.ndata["feat"] = torch.ones(len(members), self.hidden_size)
        if path("graph_labels").exists():
            labels = from_zero("graph_labels")
            classes = int(labels.max()) + 1
        else:
            labels, classes = table("graph_attributes", np.float64).squeeze(1), 0

        sizes = members.bincount()
        kept = sizes <= (self.max_allow_node or len(members))
        parts = members.argsort(stable=True).split(sizes.tolist())
        graphs = [node_subgraph(whole, nodes) for nodes, keep in zip(parts, kept) if keep]
        return graphs, {"labels": labels[kept], "classes": torch.tensor([classes])}

    def __getitem__(self, idx: int) -> tuple[DGLGraph, Tensor]:
        """Return a graph, after `transform`, and its class or the target of its regression.

        Args:
            idx: The position of the item.
        """
        return super().__getitem__(idx), self.graph_labels[idx]

    def statistics(self) -> tuple[int, int | None, int]:
        """Return (the width of "feat", the number of classes or None, the most nodes in a graph).

        The last is `max_allow_node`, if that was given.
        """
        return self._graphs[0].ndata["feat"].shape[1], self.num_labels, self.max_num_node
