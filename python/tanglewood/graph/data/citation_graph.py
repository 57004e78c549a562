"""Papers that cite one another, with the Planetoid split (Yang, Cohen and Salakhutdinov, 2016)."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tanglewood.graph._graph.ids import mask_of
from tanglewood.graph.base import DGLError
from tanglewood.graph.batch import batch
from tanglewood.graph.convert import graph
from tanglewood.graph.data._download import _get_dgl_url
from tanglewood.graph.data._listed import ListedDataset
from tanglewood.graph.data._plain_pickle import read_pickle
from tanglewood.graph.data._raw import read_integers, read_rows
from tanglewood.graph.data._readers import renumbered
from tanglewood.graph.data._stored import Contents, StoredDataset, described
from tanglewood.graph.data.dgl_dataset import Transform

__all__ = [
    "CitationGraphDataset",
    "CiteseerGraphDataset",
    "CoraBinary",
    "CoraGraphDataset",
    "PubmedGraphDataset",
]

_VALIDATION_NODES = 500


class CitationGraphDataset(StoredDataset):
    """One graph of papers and their citations, for node classification.

    Its nodes have "feat", of shape (nodes, words), whose rows are scaled to sum to 1; and "label",
    "train_mask", "val_mask" and "test_mask", each of shape (nodes,).

    Args:
        name: "cora", "citeseer" or "pubmed".
        raw_dir: The folder for downloads; by default `get_download_dir()`.
        force_reload: Whether to process the raw files even if there is a cache.
        verbose: Kept as the attribute `verbose`. It prints nothing.
        reverse_edge: Whether a citation is an edge each way. Otherwise it is one, from the lower
            id.
        transform: A function from a graph to a graph, applied each time an item is read.
        reorder: Whether to renumber the nodes by reverse Cuthill-McKee, for locality.
    """

    def __init__(
        self,
        name: str,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        reverse_edge: bool = True,
        transform: Transform = None,
        reorder: bool = False,
    ) -> None:
        if name.lower() not in ("cora", "citeseer", "pubmed"):
            raise DGLError(f"name must be 'cora', 'citeseer' or 'pubmed', not {name!r}")
        name = name.lower().replace("cora", "cora_v2")
        self.reverse_edge, self._reorder = reverse_edge, reorder
        key = (reverse_edge, "reordered") if reorder else reverse_edge
        url = _get_dgl_url(f"dataset/{name}.zip")
        super().__init__(name, url, raw_dir, key, force_reload, verbose, transform)

    @property
    def num_classes(self) -> int:
        """The number of classes."""
        return int(self._facts["classes"])

    num_labels = num_classes

    def _read(self, folder: Path) -> Contents:
        def part(suffix: str) -> Any:
            return read_pickle(folder / f"ind.{self.name}.{suffix}")

        cited = part("graph")
        g = graph(_citations(cited, self.reverse_edge), num_nodes=len(cited))
        tested = torch.tensor(read_integers(folder / f"ind.{self.name}.test.index", 1)[:, 0])

        def by_node(known: Any, of_tests: Any) -> torch.Tensor:
            rows = torch.zeros(len(cited), known.shape[1], dtype=torch.float64)
            rows[: len(known)] = torch.tensor(known)
            rows[tested] = torch.tensor(of_tests).double()
            return rows

        words = by_node(part("allx").toarray(), part("tx").toarray())
        classes = by_node(part("ally"), part("ty"))
        trained, totals, nodes = len(part("y")), words.sum(1, keepdim=True), g.nodes()
        g.ndata["feat"] = (words / totals.masked_fill(totals == 0, 1)).float()
        g.ndata["label"] = classes.argmax(1)
        g.ndata["train_mask"] = nodes < trained
        g.ndata["val_mask"] = (nodes >= trained) & (nodes < trained + _VALIDATION_NODES)
        g.ndata["test_mask"] = mask_of(tested, len(cited))
        g = renumbered(g) if self._reorder else g
        return [g], {"classes": torch.tensor([classes.shape[1]])}


def _citations(cited: dict[int, list[int]], both_ways: bool) -> list[tuple[int, int]]:
    """Each paper's links, in order of first mention by either end."""
    links: dict[int, dict[int, None]] = {paper: {} for paper in sorted(cited)}
    for paper, others in cited.items():
        for other in others:
            links[paper][other] = links[other][paper] = None
    return [(u, v) for u, others in links.items() for v in others if both_ways or u <= v]


class CoraGraphDataset(CitationGraphDataset):
    """Cora: 2,708 papers in 7 classes, with the features of `CitationGraphDataset`.

    Args:
        raw_dir: The folder for downloads; by default `get_download_dir()`.
        force_reload: Whether to process the raw files even if there is a cache.
        verbose: Kept as the attribute `verbose`. It prints nothing.
        reverse_edge: Whether a citation is an edge each way. Otherwise it is one, from the lower
            id.
        transform: A function from a graph to a graph, applied each time an item is read.
        reorder: Whether to renumber the nodes by reverse Cuthill-McKee, for locality.
    """

    def __init__(
        self,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        reverse_edge: bool = True,
        transform: Transform = None,
        reorder: bool = False,
    ) -> None:
        super().__init__("cora", raw_dir, force_reload, verbose, reverse_edge, transform, reorder)


class CiteseerGraphDataset(CitationGraphDataset):
    """Citeseer: 3,327 papers in 6 classes, with the features of `CitationGraphDataset`.

    Args:
        raw_dir: The folder for downloads; by default `get_download_dir()`.
        force_reload: Whether to process the raw files even if there is a cache.
        verbose: Kept as the attribute `verbose`. It prints nothing.
        reverse_edge: Whether a citation is an edge each way. Otherwise it is one, from the lower
            id.
        transform: A function from a graph to a graph, applied each time an item is read.
        reorder: Whether to renumber the nodes by reverse Cuthill-McKee, for locality.
    """

    def __init__(
        self,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        reverse_edge: bool = True,
        transform: Transform = None,
        reorder: bool = False,
    ) -> None:
        super().__init__(
            "citeseer", raw_dir, force_reload, verbose, reverse_edge, transform, reorder
        )


class PubmedGraphDataset(CitationGraphDataset):
    """Pubmed: 19,717 papers in 3 classes, with the features of `CitationGraphDataset`.

    Args:
        raw_dir: The folder for downloads; by default `get_download_dir()`.
        force_reload: Whether to process the raw files even if there is a cache.
        verbose: Kept as the attribute `verbose`. It prints nothing.
        reverse_edge: Whether a citation is an edge each way. Otherwise it is one, from the lower
            id.
        transform: A function from a graph to a graph, applied each time an item is read.
        reorder: Whether to renumber the nodes by reverse Cuthill-McKee, for locality.
    """

    def __init__(
        self,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        reverse_edge: bool = True,
        transform: Transform = None,
        reorder: bool = False,
    ) -> None:
        super().__init__("pubmed", raw_dir, force_reload, verbose, reverse_edge, transform, reorder)


@described
class CoraBinary(ListedDataset):
    """Parts of Cora with two classes each, for finding communities (Chen, Li and Bruna, 2019).

    An item is a graph, its SciPy incidence matrix of shape (nodes, edges), and an array of its
    nodes' classes.
    """

    _is_cached = False

    def __init__(
        self,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        super().__init__("cora_binary", raw_dir, force_reload, verbose, transform)

    def _read(self, folder: Path) -> Contents:
        def sections(name: str) -> list[Any]:
            found: list[list[list[str]]] = [[]]
            for row in read_rows(folder / name, None):
                if row[0].startswith("graph"):
                    found.append([])
                else:
                    found[-1].append(row)
            return [np.array(rows, np.int64).T for rows in found if rows]

        self.graphs = [graph(tuple(ends)) for ends in sections("graphs.txt")]
        self.labels = [classes for (classes,) in sections("labels.txt")]
        self.pmpds = read_pickle(folder / "pmpds.pkl")
        if not len(self.graphs) == len(self.labels) == len(self.pmpds):
            raise ValueError("its files differ in their numbers of graphs")
        return self.graphs, {}

    def __getitem__(self, idx: Any) -> Any:
        """Return a graph, after `transform`, its incidence matrix and its nodes' classes.

        Args:
            idx: The position of the item.
        """
        return super().__getitem__(idx), self.pmpds[idx], self.labels[idx]

    @staticmethod
    def collate_fn(cur: Iterable[Any]) -> tuple[Any, Any, Any]:
        """Return an item for the batch of several items' graphs.

        Args:
            cur: The items.
        """
        import scipy.sparse

        graphs, matrices, labels = zip(*cur)
        return batch(graphs), scipy.sparse.block_diag(matrices), np.concatenate(labels)


load_cora, load_citeseer, load_pubmed = CoraGraphDataset, CiteseerGraphDataset, PubmedGraphDataset
