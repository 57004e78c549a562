"""Images as graphs of superpixels (Knyazev et al., 2019; Dwivedi et al., 2020)."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tanglewood.graph.convert import graph
from tanglewood.graph.data._listed import ListedDataset
from tanglewood.graph.data._plain_pickle import read_pickle
from tanglewood.graph.data._stored import Contents, check_choice, described
from tanglewood.graph.data.dgl_dataset import Transform
from tanglewood.graph.heterograph import DGLGraph

__all__ = ["CIFAR10SuperPixelDataset", "MNISTSuperPixelDataset"]

_NEIGHBOURS = 8


class _Images(ListedDataset):
    _gives_subsets = True
    _stem: str
    img_size: int

    def __init__(
        self,
        raw_dir: str | None = None,
        split: str = "train",
        use_feature: bool = False,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        check_choice("split", split, ("train", "test"))
        self.split, self.use_feature = split, use_feature
        key = self._stem, split, use_feature
        super().__init__("Superpixel", raw_dir, force_reload, verbose, transform, key)
        self.graphs, self.labels = self._graphs, self._facts["labels"]

    def _read(self, folder: Path) -> Contents:
        labels, images = read_pickle(folder / "superpixels" / f"{self._stem}_{self.split}.pkl")
        return [self._graph_of(*image[:2]) for image in images], {"labels": torch.tensor(labels)}

    def _graph_of(self, colours: NDArray[Any], centres: NDArray[Any]) -> DGLGraph:
        centres = centres.reshape(-1, 2) / self.img_size
        count = len(centres)
        colours = colours.reshape(count, -1)
        weights = np.exp(-_remoteness(centres) - (_remoteness(colours) if self.use_feature else 0))
        weights = (weights + weights.T) / 2
        np.fill_diagonal(weights, -1)
        degree = max(min(count - 1, _NEIGHBOURS), 1)  # a lone superpixel gets a loop
        src = np.arange(count).repeat(degree)
        dst = np.sort(np.argsort(-weights, kind="stable")[:, :degree]).ravel()
        g = graph((src, dst), num_nodes=count)
        g.ndata["feat"] = torch.from_numpy(np.hstack([colours, centres])).float()
        g.edata["feat"] = torch.from_numpy(weights[src, dst, None].clip(0)).float()
        return g


def _remoteness(points: NDArray[Any]) -> Any:
    """Squared distances, in units of each row's mean distance to its nearest points."""
    from scipy.spatial.distance import cdist

    distances, unit = cdist(points, points), 1.0
    if len(points) > _NEIGHBOURS:
        unit = np.sort(distances)[:, 1 : _NEIGHBOURS + 1].mean(1, keepdims=True)
    return (distances / (unit + 1e-8)) ** 2


@described
class MNISTSuperPixelDataset(_Images):
    """Pairs of a handwritten digit, as a graph of up to 75 superpixels, and its class.

    A node's "feat" is its brightness and position: (nodes, 3). It has edges to the 8 most like it,
    whose "feat" is that likeness: (edges, 1).

    Args:
        split: "train" or "test".
        use_feature: Whether likeness depends on brightness as well as position.
    """

    _stem, img_size = "mnist_75sp", 28


@described
class CIFAR10SuperPixelDataset(_Images):
    """Pairs of a photograph, as a graph of up to 150 superpixels, and its class.

    A node's "feat" is its colour and position: (nodes, 5). It has edges to the 8 most like it,
    whose "feat" is that likeness: (edges, 1).

    Args:
        split: "train" or "test".
        use_feature: Whether likeness depends on colour as well as position.
    """

    _stem, img_size = "cifar10_150sp", 32
