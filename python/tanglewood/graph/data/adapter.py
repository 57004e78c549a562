"""Data sets made of others."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tanglewood._sparse.transfer import moved
from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph._graph.ids import ids_like, mask_of
from tanglewood.graph.base import DGLError
from tanglewood.graph.convert import graph
from tanglewood.graph.data.dgl_dataset import DGLDataset
from tanglewood.graph.data.utils import add_nodepred_split
from tanglewood.graph.heterograph import DGLGraph

__all__ = ["AsGraphPredDataset", "AsLinkPredDataset", "AsNodePredDataset"]

_MASKS = {"train": "train_mask", "valid": "val_mask", "test": "test_mask"}
_ROUNDS = 8  # of draws for pairs without an edge, of which a dense graph has too few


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


_Pairs = tuple[Tensor, Tensor]


class AsLinkPredDataset(DGLDataset):
    """The first graph of a data set, made ready for link prediction.

    Args:
        dataset: One of our data sets, or one of OGB's, with one type of nodes and of edges.
        split_ratio: The shares of a random split, by numpy's seed, into training, validation and
            test edges. By default the split of OGB's data set is used.
        neg_ratio: How many pairs without an edge to draw for each validation or test edge. A dense
            graph may give fewer.
        **kwargs: The options of `DGLDataset`, such as `raw_dir`.

    Attributes:
        train_graph: The graph of the training edges, with the nodes' "feat".
        val_edges: ((sources, destinations) of edges, the same of pairs without one); `test_edges`
            likewise.
    """

    def __init__(
        self,
        dataset: Any,
        split_ratio: Sequence[float] | None = None,
        neg_ratio: int = 3,
        **kwargs: Any,
    ) -> None:
        self.dataset, self.split_ratio, self.neg_ratio = dataset, split_ratio, neg_ratio
        self.g: DGLGraph = dataset[0]
        self.num_nodes = self.g.num_nodes()
        super().__init__(f"{dataset.name}-as-linkpred", **kwargs)

    def process(self) -> None:
        """Split the edges, and draw the pairs without one."""
        g = self.train_graph = self.g
        if self.split_ratio is None:
            if not hasattr(self.dataset, "get_edge_split"):
                raise GraphAssertionError(f"{self.dataset.name} has no split: give a split_ratio")
            split = self.dataset.get_edge_split()
            self.val_edges, self.test_edges = _of_ogb(split["valid"]), _of_ogb(split["test"])
            return
        src, dst = g.edges()
        train, val, test = (moved(ids, g.device) for ids in _dealt(len(src), self.split_ratio))
        self.train_graph = graph((src[train], dst[train]), num_nodes=self.num_nodes)
        if "feat" in g.ndata:
            self.train_graph.ndata["feat"] = g.ndata["feat"]
        cut = int(self.neg_ratio * len(val))
        u, v = _unjoined(g, cut + int(self.neg_ratio * int(len(src) * self.split_ratio[2])))
        self.val_edges = (src[val], dst[val]), (u[:cut], v[:cut])
        self.test_edges = (src[test], dst[test]), (u[cut:], v[cut:])

    @property
    def feat_size(self) -> int:
        """The width of the nodes' "feat"."""
        return int(self.train_graph.ndata["feat"].shape[-1])

    def __getitem__(self, idx: int) -> DGLGraph:
        """Return the graph, with all its edges.

        Args:
            idx: 0, since there is only one.
        """
        return [self.g][idx]

    def __len__(self) -> int:
        """Return 1, the number of graphs."""
        return 1


def _dealt(count: int, shares: Sequence[float]) -> list[Tensor]:
    """Three random parts of `count` ids. The last takes what rounding leaves."""
    if len(shares) != 3:
        raise ValueError(f"a split needs three shares, not {shares}")
    cuts = np.cumsum([int(count * share) for share in shares[:2]])
    return [torch.from_numpy(ids) for ids in np.split(np.random.permutation(count), cuts)]


def _unjoined(g: DGLGraph, count: int) -> _Pairs:
    """Distinct pairs of distinct nodes that no edge joins, in random order, by numpy's seed."""
    n = g.num_nodes()
    found = np.empty(0, np.int64)
    for _ in range(_ROUNDS if n else 0):
        if len(found) >= count:
            break
        keys = np.random.randint(n * n, size=2 * count + 100)
        joined = g.has_edges_between(*np.divmod(keys, n))
        keys = keys[(keys // n != keys % n) & ~moved(joined, torch.device("cpu")).numpy()]
        found = np.union1d(found, keys)
    u, v = np.divmod(np.random.permutation(found)[:count], max(n, 1))
    return ids_like(g.edges()[0], u, "sources"), ids_like(g.edges()[0], v, "destinations")


def _of_ogb(part: dict[str, Any]) -> tuple[_Pairs, _Pairs]:
    if "source_node" in part:
        src, others = part["source_node"], part["target_node_neg"]
        repeated = torch.as_tensor(src).repeat_interleave(others.shape[-1])
        return (src, part["target_node"]), (repeated, others.reshape(-1))
    if "edge_neg" not in part:
        raise DGLError(f"the split has {list(part)}, not 'edge_neg' or 'target_node_neg'")
    edges, others = part["edge"], part["edge_neg"]
    return (edges[:, 0], edges[:, 1]), (others[:, 0], others[:, 1])


class AsGraphPredDataset(DGLDataset):
    """A data set of pairs of a graph and its label, with a split.

    Args:
        dataset: One of our data sets, or one of OGB's.
        split_ratio: The shares of a random split, by numpy's seed, into training, validation and
            test graphs. By default the data set's own split is used.
        **kwargs: The options of `DGLDataset`, such as `raw_dir`.

    Attributes:
        train_idx: The positions of the training graphs; `val_idx` and `test_idx` likewise.
        num_classes: The data set's number of classes, or None.
        num_tasks: Its number of targets, or else 1.
    """

    def __init__(
        self, dataset: Any, split_ratio: Sequence[float] | None = None, **kwargs: Any
    ) -> None:
        self.dataset, self.split_ratio = dataset, split_ratio
        super().__init__(f"{dataset.name}-as-graphpred", **kwargs)

    def process(self) -> None:
        """Take the split, or draw one."""
        dataset = self.dataset
        if self.split_ratio is not None:
            parts = _dealt(len(dataset), self.split_ratio)
        elif hasattr(dataset, "get_idx_split"):
            split = dataset.get_idx_split()
            parts = [split["train"], split["valid" if "valid" in split else "val"], split["test"]]
        elif all(hasattr(dataset, name) for name in _MASKS.values()):
            parts = [torch.as_tensor(getattr(dataset, x)).nonzero()[:, 0] for x in _MASKS.values()]
        else:
            raise DGLError(f"{dataset.name} has no split: give a split_ratio")
        self.train_idx, self.val_idx, self.test_idx = parts
        self.num_classes = getattr(dataset, "num_classes", None)
        self.num_tasks = getattr(dataset, "num_tasks", 1)

    @property
    def node_feat_size(self) -> int | None:
        """The width of the nodes' "feat", or None if they have none."""
        return _width(self[0][0].ndata)

    @property
    def edge_feat_size(self) -> int | None:
        """The width of the edges' "feat", or None if they have none."""
        return _width(self[0][0].edata)

    def __getitem__(self, idx: Any) -> Any:
        """Return the data set's item.

        Args:
            idx: The position of the item, or whatever else the data set takes.
        """
        return self.dataset[idx]

    def __len__(self) -> int:
        """Return the number of graphs."""
        return len(self.dataset)


def _width(data: Any) -> int | None:
    return data["feat"].shape[-1] if "feat" in data else None
