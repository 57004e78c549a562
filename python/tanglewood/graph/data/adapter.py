"""Data sets made of others."""

from collections.abc import Sequence
from typing import Any

import torch

from tanglewood.graph._graph.ids import mask_of
from tanglewood.graph.data.dgl_dataset import DGLDataset
from tanglewood.graph.data.utils import add_nodepred_split
from tanglewood.graph.heterograph import DGLGraph

__all__ = ["AsNodePredDataset"]

_MASKS = {"train": "train_mask", "valid": "val_mask", "test": "test_mask"}


class AsNodePredDataset(DGLDataset):
    """The first graph of a data set, made ready for node classification.

    Its nodes have "label", "train_mask", "val_mask" and "test_mask".

    Args:
        dataset: One of our data sets, or one of OGB's.
        split_ratio: The shares of a random split, by numpy's seed, into training, validation and
            test nodes. By default the data set's own split is used.
        target_ntype: The node type to classify, if there are several.
        **kwargs: The options of `DGLDataset`, such as `raw_dir`.

    Attributes:
        train_idx: The ids of the training nodes; `val_idx` and `test_idx` likewise.
        num_classes: The number of classes.
    """

    def __init__(
        self,
        dataset: Any,
        split_ratio: Sequence[float] | None = None,
        target_ntype: str | None = None,
        **kwargs: Any,
    ) -> None:
        self.dataset = dataset
        self.split_ratio = split_ratio
        self.target_ntype = target_ntype
        super().__init__(f"{dataset.name}-as-nodepred", **kwargs)

    def process(self) -> None:
        """Take the graph, and make its masks and their ids."""
        from_ogb = hasattr(self.dataset, "get_idx_split")
        g, labels = self.dataset[0] if from_ogb else (self.dataset[0], None)
        self.g: DGLGraph = g.clone()
        data = self.g.nodes[self.target_ntype].data
        if labels is not None:
            data["label"] = labels.reshape(g.num_nodes())
        if self.split_ratio is not None:
            add_nodepred_split(self, self.split_ratio, self.target_ntype)
        elif from_ogb:
            for name, ids in self.dataset.get_idx_split().items():
                data[_MASKS[name]] = mask_of(torch.as_tensor(ids), g.num_nodes())
        if absent := [name for name in ("label", *_MASKS.values()) if name not in data]:
            raise ValueError(f"the nodes have no {absent}: masks can be made with split_ratio")
        self.train_idx, self.val_idx, self.test_idx = (
            data[name].nonzero().flatten() for name in _MASKS.values()
        )
        self.num_classes = getattr(self.dataset, "num_classes", None) or len(data["label"].unique())

    def __getitem__(self, idx: int) -> DGLGraph:
        """Return the graph.

        Args:
            idx: 0, since there is only one.
        """
        return [self.g][idx]

    def __len__(self) -> int:
        """Return 1, the number of graphs."""
        return 1
