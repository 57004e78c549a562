"""The graph collections of TU Dortmund (Morris et al., 2020)."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tanglewood.graph.base import DGLError
from tanglewood.graph.convert import graph
from tanglewood.graph.data._raw import read_integers, read_numbers, reading, whole
from tanglewood.graph.data._stored import Contents, StoredDataset, described
from tanglewood.graph.data.dgl_dataset import Transform
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.subgraph import node_subgraph

__all__ = ["LegacyTUDataset", "TUDataset"]


def _members(union: DGLGraph, owners: Tensor) -> list[DGLGraph]:
    """The graphs of a union, given the number of the one that each node belongs to."""
    parts = owners.argsort(stable=True).split(owners.bincount().tolist())
    return [node_subgraph(union, nodes) for nodes in parts]


class _Collection(StoredDataset):
    """Text files with a line for each edge, each node or each graph of the whole collection."""

    _source = "https://www.chrsmrrs.com/graphkerneldatasets/{}.zip"
    max_allow_node: int | None = None

    def _make(self, name: str, raw_dir: str | None, key: Any, *options: Any) -> None:
        super().__init__(name, self._source.format(name), raw_dir, key, *options)
        self.graph_lists, self.graph_labels = self._graphs, self._facts["labels"]
        self.num_labels = self.num_classes = int(self._facts["classes"]) or None
        self.max_num_node = self.max_allow_node or max(g.num_nodes() for g in self._graphs)

    # Programs written for DGL call these three helpers, by these names.
    @staticmethod
    def _idx_from_zero(ids: Any) -> Any:
        return ids - ids.min()

    @staticmethod
    def _to_onehot(ids: Any) -> Any:
        return (ids[:, None] == np.arange(ids.max() + 1)).astype(np.float32)

    def _file_path(self, part: str) -> Path:
        return Path(self.raw_path, self.name, f"{self.name}_{part}.txt")

    def _table(self, part: str, rows: int) -> Tensor:
        table = read_numbers(self._file_path(part))
        if len(table) != rows:
            raise DGLError(f"{self._file_path(part)} has {len(table)} rows, not {rows}")
        with reading(self._file_path(part)):
            return torch.from_numpy(whole(table) if part.endswith("labels") else table)

    def _union(self) -> tuple[DGLGraph, Tensor]:
        owners = torch.from_numpy(read_integers(self._file_path("graph_indicator"), 1)[:, 0])
        ends = read_integers(self._file_path("A"), 2).T
        first = ends.min(initial=1)  # the format counts from 1, but some files count from 0
        return graph(tuple(ends - first), num_nodes=len(owners)), self._idx_from_zero(owners)

    def _graph_labels(self, owners: Tensor) -> tuple[Tensor, bool]:
        """A row for each graph, and whether they are classes."""
        are_classes = self._file_path("graph_labels").exists()
        table = self._table(
            "graph_labels" if are_classes else "graph_attributes", int(owners.max()) + 1
        )
        return table if are_classes else table.double(), are_classes

    def __getitem__(self, idx: int) -> tuple[DGLGraph, Tensor]:
        """Return a graph, after `transform`, and its class or the target of its regression.

        Args:
            idx: The position of the item.
        """
        return self._transformed(self.graph_lists[idx]), self.graph_labels[idx]

    def __len__(self) -> int:
        """Return the number of graphs."""
        return len(self.graph_lists)

    def statistics(self) -> tuple[int, int | None, int]:
        """Return (the width of "feat", the number of classes or None, the most nodes in a graph).

        The last is `max_allow_node`, if that was given. Without "feat", the first is the width of
        "node_attr", or else 0.
        """
        data = self.graph_lists[0].ndata
        width = next((data[name].shape[1] for name in ("feat", "node_attr") if name in data), 0)
        return width, self.num_labels, self.max_num_node


@described
class TUDataset(_Collection):
    """A collection of TU Dortmund: pairs of a graph and its label, of shape (1,) or (targets,).

    Where the collection has them, nodes have "node_labels" and "node_attr", and edges have
    "edge_labels" and their attributes, which DGL calls "node_labels". Each has two dimensions.

    Args:
        name: Such as "ENZYMES", "DD" or "MUTAG".
    """

    def __init__(
        self,
        name: str,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        self._make(name, raw_dir, "as published", force_reload, verbose, transform)

    def _read(self, folder: Path) -> Contents:
        union, owners = self._union()
        for part, data, name, rows in (
            ("node_labels", union.ndata, "node_labels", len(owners)),
            ("node_attributes", union.ndata, "node_attr", len(owners)),
            ("edge_labels", union.edata, "edge_labels", union.num_edges()),
            ("edge_attributes", union.edata, "node_labels", union.num_edges()),
        ):
            if self._file_path(part).exists():
                table = self._table(part, rows)
                data[name] = self._idx_from_zero(table) if part.endswith("labels") else table
        labels, are_classes = self._graph_labels(owners)
        if are_classes:
            labels = labels.unique(return_inverse=True)[1]
        classes = int(labels.max()) + 1 if are_classes else 0
        return _members(union, owners), {"labels": labels, "classes": torch.tensor([classes])}


@described
class LegacyTUDataset(_Collection):
    """A collection of TU Dortmund: pairs of a graph and its label.

    A node's "feat" holds its attributes, or else its label one-hot, or else ones.

    Args:
        name: Such as "ENZYMES", "DD" or "MUTAG".
        use_pandas: Ignored.
        hidden_size: The width of "feat" where it is ones.
        max_allow_node: Graphs with more nodes than this are left out.
    """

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
        self.hidden_size, self.max_allow_node = key = hidden_size, max_allow_node
        self._make(name, raw_dir, key, force_reload, verbose, transform)

    def _read(self, folder: Path) -> Contents:
        union, owners = self._union()
        if self._file_path("node_attributes").exists():
            union.ndata["feat"] = self._table("node_attributes", len(owners)).float()
        elif self._file_path("node_labels").exists():
            kinds = self._idx_from_zero(self._table("node_labels", len(owners))[:, 0].numpy())
            union.ndata["feat"] = torch.from_numpy(self._to_onehot(kinds))
        else:
            union.ndata["feat"] = torch.ones(len(owners), self.hidden_size)
        labels, are_classes = self._graph_labels(owners)
        labels = self._idx_from_zero(labels[:, 0]) if are_classes else labels.squeeze(1)
        classes = int(labels.max()) + 1 if are_classes else 0
        kept = owners.bincount() <= (self.max_allow_node or len(owners))
        graphs = [g for g, keep in zip(_members(union, owners), kept) if keep]
        return graphs, {"labels": labels[kept], "classes": torch.tensor([classes])}
