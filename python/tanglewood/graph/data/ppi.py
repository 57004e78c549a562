"""Interactions of proteins in 24 tissues (Zitnik and Leskovec, 2017)."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from tanglewood.graph.base import DGLError
from tanglewood.graph.convert import graph
from tanglewood.graph.data._download import _get_dgl_url
from tanglewood.graph.data._raw import read_json
from tanglewood.graph.data._stored import Contents, StoredDataset, described
from tanglewood.graph.data.dgl_dataset import Transform
from tanglewood.graph.subgraph import node_subgraph

__all__ = ["LegacyPPIDataset", "PPIDataset"]


class PPIDataset(StoredDataset):
    """A graph of protein interactions for each tissue, for classification with many labels.

    Nodes have "feat", of shape (nodes, 50), and "label", of shape (nodes, 121).

    Args:
        mode: "train", "valid" or "test".
        raw_dir: The folder for downloads; by default `get_download_dir()`.
        force_reload: Whether to process the raw files even if there is a cache.
        verbose: Kept as the attribute `verbose`. It prints nothing.
        transform: A function from a graph to a graph, applied each time an item is read.
    """

    num_classes = num_labels = 121

    def __init__(
        self,
        mode: str = "train",
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        if mode not in ("train", "valid", "test"):
            raise DGLError(f"mode must be 'train', 'valid' or 'test', not {mode!r}")
        self.mode = mode
        url = _get_dgl_url("dataset/ppi.zip")
        super().__init__("ppi", url, raw_dir, mode, force_reload, verbose, transform)

    @property
    def graphs(self) -> list[object]:
        """The list of graphs, without `transform`."""
        return list(self._graphs)

    def _read(self, folder: Path) -> Contents:
        def column(name: str) -> torch.Tensor:
            return torch.as_tensor(np.load(folder / f"{self.mode}_{name}.npy"), dtype=torch.float32)

        stored = read_json(folder / f"{self.mode}_graph.json")
        pairs = [(link["source"], link["target"]) for link in stored["links"]]
        if not stored.get("directed"):
            pairs = [pair for u, v in pairs for pair in ((u, v), (v, u))]
        whole = graph(list(dict.fromkeys(pairs)), num_nodes=len(stored["nodes"]))
        whole.ndata.update(feat=column("feats"), label=column("labels"))
        tissues = column("graph_id")
        return [node_subgraph(whole, tissues == tissue) for tissue in tissues.unique()], {}


@described
class LegacyPPIDataset(PPIDataset):
    """`PPIDataset`, with items of a graph, its "feat" and its "label".

    Args:
        mode: "train", "valid" or "test".
    """

    def __getitem__(self, idx: Any) -> Any:
        """Return a graph, after `transform`, and its nodes' features and labels.

        Args:
            idx: The position of the item.
        """
        data = self._graphs[idx].ndata
        return super().__getitem__(idx), data["feat"], data["label"]
