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
    """The first graph of a data set, OGB's included, with `train_idx`, `val_idx` and `test_idx`.

    The split is the data set's own, or with `split_ratio` a random one by numpy's seed.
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
        return [self.g][idx]

    def __len__(self) -> int:
        return 1
