"""The sets of Dwivedi et al. (2020) that are published as graph files, one for each part."""

from pathlib import Path

from tanglewood.graph.data._listed import ListedDataset
from tanglewood.graph.data._stored import Contents, check_choice, described
from tanglewood.graph.data.dgl_dataset import Transform
from tanglewood.graph.data.graph_serialize import load_graphs

__all__ = ["CLUSTERDataset", "PATTERNDataset", "ZINCDataset"]


class _GraphFile(ListedDataset):
    _is_cached = False
    _stem: str

    def __init__(
        self,
        mode: str = "train",
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        check_choice("mode", mode, ("train", "valid", "test"))
        self.mode = mode
        super().__init__(self._row, raw_dir, force_reload, verbose, transform)

    def _read(self, folder: Path) -> Contents:
        graphs, stored = load_graphs(folder / f"{self._stem}_{self.mode}.bin")
        return graphs, {"labels": stored["g_label"]} if self._row == "zinc" else {}


@described
class CLUSTERDataset(_GraphFile):
    """Graphs of six communities, in each of which one node is marked (Dwivedi et al., 2020).

    Nodes have "feat" and "label", each of shape (nodes,).

    Args:
        mode: "train", "valid" or "test".
    """

    _row, _stem = "cluster", "CLUSTER"
    num_classes = 6


@described
class PATTERNDataset(_GraphFile):
    """Graphs in which the nodes of a planted pattern are to be found (Dwivedi et al., 2020).

    Nodes have "feat" and "label", each of shape (nodes,).

    Args:
        mode: "train", "valid" or "test".
    """

    _row, _stem = "pattern", "SBM_PATTERN"
    num_classes = 2


@described
class ZINCDataset(_GraphFile):
    """Pairs of a molecule and its constrained solubility (Dwivedi et al., 2020).

    The "feat" of an atom or a bond is the number of its type.

    Args:
        mode: "train", "valid" or "test".
    """

    _row, _stem = "zinc", "ZincDGL"
    num_atom_types, num_bond_types = 28, 4
