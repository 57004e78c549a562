"""Helpers for writing data sets."""

import os
import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tanglewood._atomic import FilePath, replacing
from tanglewood.graph._compat._missing import not_provided
from tanglewood.graph.data._download import _get_dgl_url as _get_dgl_url
from tanglewood.graph.data._download import check_sha1, download, extract_archive, get_download_dir
from tanglewood.graph.data.graph_serialize import (
    load_graphs,
    load_labels,
    load_tensors,
    save_graphs,
    save_tensors,
)

__all__ = [
    "Subset",
    "add_nodepred_split",
    "check_sha1",
    "download",
    "extract_archive",
    "generate_mask_tensor",
    "get_download_dir",
    "idx2mask",
    "load_graphs",
    "load_info",
    "load_labels",
    "load_tensors",
    "makedirs",
    "save_graphs",
    "save_info",
    "save_tensors",
    "split_dataset",
]

__getattr__ = not_provided(__name__)


class Subset:
    """The items of a data set that lie at `indices`."""

    def __init__(self, dataset: Any, indices: Any) -> None:
        self.dataset = dataset
        self.indices = indices

    def __getitem__(self, item: Any) -> Any:
        return self.dataset[self.indices[item]]

    def __len__(self) -> int:
        return len(self.indices)


def split_dataset(
    dataset: Any,
    frac_list: Sequence[float] | None = None,
    shuffle: bool = False,
    random_state: Any = None,
) -> list[Subset]:
    """Cut a data set into these shares, by default 0.8, 0.1 and 0.1. The last takes the rest."""
    shares = np.asarray([0.8, 0.1, 0.1] if frac_list is None else frac_list)
    if not np.isclose(shares.sum(), 1):
        raise ValueError(f"frac_list must add up to 1, not {shares.sum():.4f}")
    count = len(dataset)
    order = np.random.RandomState(random_state).permutation(count) if shuffle else np.arange(count)
    cuts = (count * shares[:-1]).astype(int).cumsum()
    return [Subset(dataset, part) for part in np.split(order, cuts)]


def add_nodepred_split(dataset: Any, ratio: Sequence[float], ntype: str | None = None) -> None:
    """Give each graph's nodes a random "train_mask", "val_mask" and "test_mask" of these shares."""
    if len(ratio) != 3:
        raise ValueError(f"a split needs three shares, not {ratio}")
    for g in (dataset[i] for i in range(len(dataset))):
        count = g.num_nodes(ntype)
        parts = np.split(
            np.random.permutation(count), np.cumsum([int(count * r) for r in ratio[:2]])
        )
        for name, ids in zip(("train", "val", "test"), parts):
            g.nodes[ntype].data[f"{name}_mask"] = generate_mask_tensor(idx2mask(ids, count))


def idx2mask(idx: Any, len: int) -> Any:
    """An array of `len` zeros, with ones at `idx`."""
    mask = np.zeros(len)
    mask[idx] = 1
    return mask


def generate_mask_tensor(mask: Any) -> Tensor:
    """An array as a boolean tensor."""
    return torch.as_tensor(mask, dtype=torch.bool)


def makedirs(path: FilePath) -> None:
    """Make a folder and those above it, unless they are there."""
    os.makedirs(os.path.expanduser(path), exist_ok=True)


def save_info(path: FilePath, info: Any) -> None:
    """Pickle `info`. An interruption leaves the old file whole."""
    with replacing(path) as file:
        pickle.dump(info, file)


def load_info(path: FilePath) -> Any:
    """What `save_info` wrote. A pickle can run code, so load only files that you trust."""
    with open(path, "rb") as file:
        return pickle.load(file)
