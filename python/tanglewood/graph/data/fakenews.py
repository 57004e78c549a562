"""How true and false news spread on Twitter (Dou et al., 2021)."""

from pathlib import Path

import numpy as np
import torch

from tanglewood.graph.convert import graph
from tanglewood.graph.data._listed import ListedDataset
from tanglewood.graph.data._raw import read_integers
from tanglewood.graph.data._readers import PARTS, mask
from tanglewood.graph.data._stored import Contents, check_choice, described
from tanglewood.graph.data.dgl_dataset import Transform
from tanglewood.graph.data.tu import _members

__all__ = ["FakeNewsDataset"]


@described
class FakeNewsDataset(ListedDataset):
    """Pairs of a tree of retweets and whether the news at its root is false (Dou et al., 2021).

    Args:
        name: "gossipcop" or "politifact".
        feature_name: "bert", "content", "profile" or "spacy".

    Attributes:
        feature: The features of all the graphs' nodes: (nodes, width). A node's `NID` is its row.
        labels: The graphs' classes, with shape (graphs,).
        train_mask: The graphs to train on, with shape (graphs,); `val_mask` and `test_mask`
            likewise.
    """

    num_classes = 2

    def __init__(
        self, name: str, feature_name: str, raw_dir: str | None = None, transform: Transform = None
    ) -> None:
        import scipy.sparse

        check_choice("name", name, ("gossipcop", "politifact"))
        check_choice("feature_name", feature_name, ("bert", "content", "profile", "spacy"))
        self.feature_name = feature_name
        super().__init__(name, raw_dir, False, False, transform)
        self.graphs, self.labels, self.num_graphs = self._graphs, self._facts["labels"], len(self)
        folder = Path(self.raw_path)
        self.train_mask, self.val_mask, self.test_mask = (
            mask(np.load(folder / f"{part}_idx.npy"), len(self)) for part in PARTS
        )
        features = scipy.sparse.load_npz(folder / f"new_{feature_name}_feature.npz")
        self.feature = torch.from_numpy(features.toarray("C"))

    def _read(self, folder: Path) -> Contents:
        owners = torch.from_numpy(np.load(folder / "node_graph_id.npy")).long()
        whole = graph(tuple(read_integers(folder / "A.txt", 2).T), num_nodes=len(owners))
        labels = torch.from_numpy(np.load(folder / "graph_labels.npy"))
        return _members(whole, owners), {"labels": labels}
