"""The Long Range Graph Benchmark (Dwivedi et al., 2022)."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tanglewood.graph.convert import graph
from tanglewood.graph.data._csv_cells import feature, typed
from tanglewood.graph.data._csv_table import read_table
from tanglewood.graph.data._listed import ListedDataset
from tanglewood.graph.data._plain_pickle import read_pickle
from tanglewood.graph.data._raw import need
from tanglewood.graph.data._sources import EDGE_FORMATS
from tanglewood.graph.data._stored import Contents, check_choice, described
from tanglewood.graph.data.dgl_dataset import Transform

__all__ = [
    "COCOSuperpixelsDataset",
    "PeptidesFunctionalDataset",
    "PeptidesStructuralDataset",
    "VOCSuperpixelsDataset",
]


class _Peptides(ListedDataset):
    _gives_subsets = True
    _targets: tuple[str, ...]
    num_atom_types, num_bond_types = 9, 3

    def __init__(
        self,
        raw_dir: str | None = None,
        force_reload: bool | None = None,
        verbose: bool | None = None,
        transform: Transform = None,
        smiles2graph: Callable[[str], dict[str, Any]] | None = None,
    ) -> None:
        self.smiles2graph = smiles2graph
        self._is_cached = smiles2graph is None  # nothing tells whether a function has changed
        super().__init__(self._row, raw_dir, force_reload, verbose, transform)
        self.graphs, self.labels = self._graphs, self._facts["labels"]

    def _labels(self, columns: list[NDArray[Any]]) -> NDArray[Any]:
        return columns[0]

    def _read(self, folder: Path) -> Contents:
        convert = self.smiles2graph or need("ogb.utils.mol", "ogb rdkit").smiles2graph
        self._fetched(f"{self._row}/split")
        table = read_table(self._fetched(), ["smiles", *self._targets])
        graphs = []
        for molecule in map(convert, table["smiles"]):
            graphs.append(
                g := graph(tuple(molecule["edge_index"]), num_nodes=molecule["num_nodes"])
            )
            g.ndata["feat"] = torch.as_tensor(molecule["node_feat"]).long()
            g.edata["feat"] = torch.as_tensor(molecule["edge_feat"]).long()
        labels = self._labels([feature(typed(table[name])) for name in self._targets])
        return graphs, {"labels": torch.tensor(labels, dtype=torch.float32)}

    def get_idx_split(self) -> dict[str, Tensor]:
        """Return the positions of the molecules of "train", "val" and "test"."""
        parts = read_pickle(self._fetched(f"{self._row}/split"))
        return {name: torch.as_tensor(ids) for name, ids in parts.items()}


@described
class PeptidesFunctionalDataset(_Peptides):
    """Pairs of a peptide and its 10 functions, each 0 or 1 (Dwivedi et al., 2022).

    "feat" holds OGB's categories: (atoms, 9) and (bonds, 3).

    Args:
        smiles2graph: A function from a SMILES string to a dict of "num_nodes", "edge_index",
            "node_feat" and "edge_feat". The default is OGB's, which needs `ogb` and `rdkit`.
    """

    _row, _targets = "Peptides-func", ("labels",)
    num_classes = 10


@described
class PeptidesStructuralDataset(_Peptides):
    """Pairs of a peptide and 11 standardised measures of its shape (Dwivedi et al., 2022).

    "feat" holds OGB's categories: (atoms, 9) and (bonds, 3).

    Args:
        smiles2graph: A function from a SMILES string to a dict of "num_nodes", "edge_index",
            "node_feat" and "edge_feat". The default is OGB's, which needs `ogb` and `rdkit`.
    """

    _row = "Peptides-struc"
    _targets = (
        *(f"{of}_{axis}" for of in ("Inertia_mass", "Inertia_valence", "length") for axis in "abc"),
        *("Spherocity", "Plane_best_fit"),
    )

    def _labels(self, columns: list[NDArray[Any]]) -> Any:
        values = np.stack(columns, 1)
        return (values - np.nanmean(values, 0)) / np.nanstd(values, 0, ddof=1)


class _Scenes(ListedDataset):
    _gives_subsets = True
    _stem: str
    _unused_classes: tuple[int, ...] = ()

    def __init__(
        self,
        raw_dir: str | None = None,
        split: str = "train",
        construct_format: str = "edge_wt_region_boundary",
        slic_compactness: int = 30,
        force_reload: bool | None = None,
        verbose: bool | None = None,
        transform: Transform = None,
    ) -> None:
        check_choice("split", split, ("train", "val", "test"))
        check_choice("construct_format", construct_format, EDGE_FORMATS)
        check_choice("slic_compactness", slic_compactness, (10, 30))
        self.split, self.construct_format = split, construct_format
        self.slic_compactness = slic_compactness
        row = f"{self._row}/{slic_compactness}/{construct_format}"
        super().__init__(row, raw_dir, force_reload, verbose, transform, split)
        self.graphs = self._graphs

    def _read(self, folder: Path) -> Contents:
        inner = folder / f"slic_compactness_{self.slic_compactness}" / self.construct_format
        if not inner.exists():  # DGL moves the archive's folder there
            inner.parent.mkdir(exist_ok=True)
            (folder / f"{self._stem}_superpixels_{self.construct_format}").rename(inner)
        graphs, gaps = [], torch.tensor(self._unused_classes, dtype=torch.int64)
        for nodes, edges, ends, classes in read_pickle(inner / f"{self.split}.pickle"):
            labels = torch.as_tensor(classes)
            graphs.append(g := graph(tuple(ends), num_nodes=len(labels)))
            g.ndata["feat"], g.edata["feat"] = nodes.float(), edges.float()
            g.ndata["label"] = labels - torch.bucketize(labels, gaps).to(labels.dtype)
        return graphs, {}


@described
class VOCSuperpixelsDataset(_Scenes):
    """Pascal VOC's images as graphs of superpixels, each in one of 21 classes.

    Nodes have "feat", of shape (nodes, 14), and "label". Edges have "feat": (edges, 1 or 2).

    Args:
        split: "train", "val" or "test".
        construct_format: Which superpixels are joined: those near in space ("edge_wt_only_coord"),
            near in colour too ("edge_wt_coord_feat"), or touching ("edge_wt_region_boundary").
        slic_compactness: How regular the superpixels are: 10 or 30.
    """

    _row, _stem = "PascalVOC-SP", "voc"
    num_classes = 21


@described
class COCOSuperpixelsDataset(_Scenes):
    """COCO's images as graphs of superpixels, each in one of 81 classes.

    Nodes have "feat", of shape (nodes, 14), and "label". Edges have "feat": (edges, 1 or 2).

    Args:
        split: "train", "val" or "test".
        construct_format: Which superpixels are joined: those near in space ("edge_wt_only_coord"),
            near in colour too ("edge_wt_coord_feat"), or touching ("edge_wt_region_boundary").
        slic_compactness: How regular the superpixels are: 10 or 30.
    """

    _row, _stem = "COCO-SP", "coco"
    _unused_classes = 12, 26, 29, 30, 45, 66, 68, 69, 71, 83
    num_classes = 81
