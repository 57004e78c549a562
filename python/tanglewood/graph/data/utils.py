"""Helpers for writing data sets."""

import os
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tanglewood._atomic import FilePath, replacing
from tanglewood.graph._compat._missing import not_provided
from tanglewood.graph.data._download import _get_dgl_url as _get_dgl_url
from tanglewood.graph.data._download import check_sha1, download, extract_archive, get_download_dir
from tanglewood.graph.data._property_split import add_node_property_split, mask_nodes_by_property
from tanglewood.graph.data._raw import read_numbers
from tanglewood.graph.data.graph_serialize import (
    load_graphs,
    load_labels,
    load_tensors,
    save_graphs,
    save_tensors,
)

__all__ = [
    "Subset",
    "add_node_property_split",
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
    "loadtxt",
    "makedirs",
    "mask_nodes_by_property",
    "save_graphs",
    "save_info",
    "save_tensors",
    "split_dataset",
]

__getattr__ = not_provided(__name__)


class Subset:
    """Some items of a data set.

    Args:
        dataset: A data set, or a list.
        indices: Their positions in it.
    """

    def __init__(self, dataset: Any, indices: Any) -> None:
        self.dataset = dataset
        self.indices = indices

    def __getitem__(self, item: Any) -> Any:
        """Return `dataset[indices[item]]`.

        Args:
            item: A position in the subset.
        """
        return self.dataset[self.indices[item]]

    def __len__(self) -> int:
        """Return the number of items."""
        return len(self.indices)


def split_dataset(
    dataset: Any,
    frac_list: Sequence[float] | None = None,
    shuffle: bool = False,
    random_state: Any = None,
) -> list[Subset]:
    """Return a list with a `Subset` for each share of a data set.

    Args:
        dataset: A data set, or a list.
        frac_list: Shares that add up to 1; by default 0.8, 0.1 and 0.1. Sizes are rounded down, and
            the last takes the rest.
        shuffle: Whether the items are dealt at random, or else in order.
        random_state: The seed of the shuffle.

    Example:
        >>> import tanglewood.graph as dgl
        >>> [len(part) for part in dgl.data.split_dataset(range(10), [0.75, 0.25])]
        [7, 3]
    """
    shares = np.asarray([0.8, 0.1, 0.1] if frac_list is None else frac_list)
    if not np.isclose(shares.sum(), 1):
        raise ValueError(f"frac_list must add up to 1, not {shares.sum():.4f}")
    count = len(dataset)
    order = np.random.RandomState(random_state).permutation(count) if shuffle else np.arange(count)
    cuts = (count * shares[:-1]).astype(int).cumsum()
    return [Subset(dataset, part) for part in np.split(order, cuts)]


def add_nodepred_split(dataset: Any, ratio: Sequence[float], ntype: str | None = None) -> None:
    """Give each graph's nodes a "train_mask", "val_mask" and "test_mask", by numpy's seed.

    Args:
        dataset: A data set or list whose items are graphs, which are changed in place.
        ratio: The three shares. The first two are rounded down, and the last takes the rest.
        ntype: The node type. It may be left out if there is only one.
    """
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
    """Return a float array of shape (len,), with ones at some positions and zeros elsewhere.

    Args:
        idx: The positions.
        len: The length.
    """
    mask = np.zeros(len)
    mask[idx] = 1
    return mask


def generate_mask_tensor(mask: Any) -> Tensor:
    """Return an array as a boolean tensor of the same shape.

    Args:
        mask: The array, in which all but 0 is true.
    """
    return torch.as_tensor(mask, dtype=torch.bool)


def loadtxt(path: FilePath, delimiter: str, dtype: Any = None) -> Any:
    """Return a text file of numbers, without a header, as an array of shape (rows, columns).

    Args:
        path: The path of the file.
        delimiter: What parts the numbers of a row.
        dtype: The array's type; by default int64 if all are written as integers, and else float64.
    """
    return np.asarray(read_numbers(Path(path), separator=delimiter), dtype)


def makedirs(path: FilePath) -> None:
    """Make a folder and those above it, unless they are there.

    Args:
        path: The path of the folder, which may start with `~`.
    """
    os.makedirs(os.path.expanduser(path), exist_ok=True)


def save_info(path: FilePath, info: Any) -> None:
    """Pickle a value. An interruption leaves the old file whole.

    Args:
        path: The path of the file.
        info: The value.
    """
    with replacing(path) as file:
        pickle.dump(info, file)


def load_info(path: FilePath) -> Any:
    """Return what `save_info` wrote. A pickle can run code, so load only files that you trust.

    Args:
        path: The path of the file.
    """
    with open(path, "rb") as file:
        return pickle.load(file)
