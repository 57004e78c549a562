"""Small molecules as Coulomb matrices (Montavon et al., 2013)."""

from pathlib import Path

import torch

from tanglewood.graph.convert import graph
from tanglewood.graph.data._listed import ListedDataset
from tanglewood.graph.data._stored import Contents, described
from tanglewood.graph.data.dgl_dataset import Transform

__all__ = ["QM7b", "QM7bDataset"]


@described
class QM7bDataset(ListedDataset):
    """Pairs of a molecule and its 14 properties, for regression (Montavon et al., 2013).

    An edge's "h", of shape (edges, 1), is its entry of the Coulomb matrix.
    """

    num_tasks = num_labels = num_classes = 14

    def __init__(
        self,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        super().__init__("qm7b", raw_dir, force_reload, verbose, transform)
        self.graphs, self.label = self._graphs, self._facts["labels"]

    def _read(self, folder: Path) -> Contents:
        import scipy.io

        stored = scipy.io.loadmat(self._fetched())
        graphs = []
        for matrix in stored["X"]:
            graphs.append(g := graph(ends := matrix.nonzero()))
            g.edata["h"] = torch.tensor(matrix[ends][:, None], dtype=torch.float32)
        return graphs, {"labels": torch.tensor(stored["T"], dtype=torch.float32).contiguous()}


QM7b = QM7bDataset
