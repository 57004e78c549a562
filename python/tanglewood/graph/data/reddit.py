"""Posts that one user commented on (Hamilton, Ying and Leskovec, 2017)."""

from pathlib import Path

import numpy as np
import torch

from tanglewood.graph.convert import graph
from tanglewood.graph.data._download import _get_dgl_url
from tanglewood.graph.data._stored import Contents, StoredDataset
from tanglewood.graph.data.dgl_dataset import Transform

__all__ = ["RedditDataset"]


class RedditDataset(StoredDataset):
    """One graph of posts, joined where one user commented on both, in 41 classes.

    Its nodes have "feat", of shape (nodes, 602); and "label", "train_mask", "val_mask" and
    "test_mask", each of shape (nodes,). Nodes and edges keep the order of the files, where DGL
    renumbers them for speed.

    Args:
        self_loop: Whether to take the version in which each node has a loop.
        raw_dir: The folder for downloads; by default `get_download_dir()`.
        force_reload: Whether to process the raw files even if there is a cache.
        verbose: Kept as the attribute `verbose`. It prints nothing.
        transform: A function from a graph to a graph, applied each time an item is read.
    """

    num_classes = 41

    def __init__(
        self,
        self_loop: bool = False,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        name = "reddit_self_loop" if self_loop else "reddit"
        url = _get_dgl_url(f"dataset/{name}.zip")
        super().__init__(name, url, raw_dir, (), force_reload, verbose, transform)

    def _read(self, folder: Path) -> Contents:
        import scipy.sparse

        g = graph(scipy.sparse.load_npz(folder / f"{self.name}_graph.npz"))
        with np.load(folder / "reddit_data.npz") as posts:
            g.ndata["feat"] = torch.as_tensor(posts["feature"], dtype=torch.float32)
            g.ndata["label"] = torch.as_tensor(posts["label"], dtype=torch.int64)
            for kind, name in enumerate(("train", "val", "test"), 1):
                g.ndata[f"{name}_mask"] = torch.as_tensor(posts["node_types"] == kind)
        return [g], {}
