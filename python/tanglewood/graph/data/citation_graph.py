"""Papers that cite one another, with the Planetoid split (Yang, Cohen and Salakhutdinov, 2016)."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tanglewood.graph._compat._missing import missing
from tanglewood.graph._graph.ids import mask_of
from tanglewood.graph.base import DGLError
from tanglewood.graph.convert import graph
from tanglewood.graph.data._download import _get_dgl_url
from tanglewood.graph.data._stored import Contents, StoredDataset
from tanglewood.graph.data.dgl_dataset import Transform

__all__ = ["CitationGraphDataset", "CiteseerGraphDataset", "CoraGraphDataset", "PubmedGraphDataset"]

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
        reorder: Not provided: it must be false.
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
        if reorder:
            raise missing("reorder=True")
        name = name.lower().replace("cora", "cora_v2")
        self.reverse_edge = reverse_edge
        url = _get_dgl_url(f"dataset/{name}.zip")
        super().__init__(name, url, raw_dir, reverse_edge, force_reload, verbose, transform)

    @property
    def num_classes(self) -> int:
        """The number of classes."""
        return int(self._facts["classes"])

    num_labels = num_classes

    def _read(self, folder: Path) -> Contents:
        def part(suffix: str) -> Any:
            with (folder / f"ind.{self.name}.{suffix}").open("rb") as file:
                return _ArraysOnly(file, encoding="latin1").load()

        cited = part("graph")
        g = graph(_citations(cited, self.reverse_edge), num_nodes=len(cited))
        tested = torch.tensor(np.loadtxt(folder / f"ind.{self.name}.test.index", np.int64))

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
        return [g], {"classes": torch.tensor([classes.shape[1]])}


def _citations(cited: dict[int, list[int]], both_ways: bool) -> list[tuple[int, int]]:
    """Each paper's links, in order of first mention by either end."""
    links: dict[int, dict[int, None]] = {paper: {} for paper in sorted(cited)}
    for paper, others in cited.items():
        for other in others:
            links[paper][other] = links[other][paper] = None
    return [(u, v) for u, others in links.items() for v in others if both_ways or u <= v]


class _ArraysOnly(pickle.Unpickler):
    """The files are pickles, and a download must not be able to run code."""

    def find_class(self, module: str, name: str) -> Any:
        if name == "csr_matrix" and module.startswith("scipy.sparse"):
            module = "scipy.sparse"
        elif name == "_reconstruct" and module.startswith("numpy."):
            return np.empty(0).__reduce__()[0]
        elif f"{module}.{name}" not in _PLAIN:
            raise DGLError(f"a citation file holds {module}.{name}, which is not plain data")
        return super().find_class(module, name)


_PLAIN = {
    *("numpy.ndarray", "numpy.dtype", "collections.defaultdict", "_codecs.encode"),
    *("__builtin__.list", "builtins.list", "__builtin__.object", "copy_reg._reconstructor"),
}


class CoraGraphDataset(CitationGraphDataset):
    """Cora: 2,708 papers in 7 classes, with the features of `CitationGraphDataset`.

    Args:
        raw_dir: The folder for downloads; by default `get_download_dir()`.
        force_reload: Whether to process the raw files even if there is a cache.
        verbose: Kept as the attribute `verbose`. It prints nothing.
        reverse_edge: Whether a citation is an edge each way. Otherwise it is one, from the lower
            id.
        transform: A function from a graph to a graph, applied each time an item is read.
        reorder: Not provided: it must be false.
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
        reorder: Not provided: it must be false.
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
        reorder: Not provided: it must be false.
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


load_cora, load_citeseer, load_pubmed = CoraGraphDataset, CiteseerGraphDataset, PubmedGraphDataset
