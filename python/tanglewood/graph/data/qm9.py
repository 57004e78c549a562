"""Small molecules as atoms in space (Ramakrishnan et al., 2014)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from tanglewood.graph.convert import graph
from tanglewood.graph.data._listed import ListedDataset
from tanglewood.graph.data._stored import check_choice, described
from tanglewood.graph.data.dgl_dataset import Transform
from tanglewood.graph.heterograph import DGLGraph

__all__ = ["QM9", "QM9Dataset"]


@described
class QM9Dataset(ListedDataset):
    """Pairs of a molecule and its properties, for regression (Ramakrishnan et al., 2014).

    Atoms have a position "R", of shape (atoms, 3), and an atomic number "Z". Ids are int32.

    Args:
        label_keys: The properties to give, from "mu", "alpha", "homo", "lumo", "gap", "r2", "zpve",
            "U0", "U", "H", "G" and "Cv".
        cutoff: Atoms at most this far apart, in ångströms, are joined each way.
    """

    _is_cached = False

    def __init__(
        self,
        label_keys: Sequence[str],
        cutoff: float = 5.0,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        self.label_keys, self.cutoff = label_keys, cutoff
        super().__init__("qm9", raw_dir, force_reload, verbose, transform)

    def process(self) -> None:
        """Read the raw file's arrays, from which each graph is made when it is asked for."""
        with np.load(self._fetched()) as stored:
            for key in self.label_keys:
                check_choice(
                    "a label", key, [name for name in stored if name not in ("N", "R", "Z")]
                )
            self.N, self.R, self.Z = stored["N"], stored["R"], stored["Z"]
            self.label = np.stack([stored[key] for key in self.label_keys], 1)
        self.N_cumsum = np.cumsum([0, *self.N])

    @property
    def num_tasks(self) -> int:
        """The number of properties."""
        return len(self.label_keys)

    num_labels = num_classes = num_tasks

    def __getitem__(self, idx: int) -> tuple[DGLGraph, Tensor]:
        """Return a molecule, after `transform`, and its properties, with shape (num_tasks,).

        Args:
            idx: The position of the item.
        """
        at = range(len(self))[idx]
        atoms = slice(*self.N_cumsum[at : at + 2])
        places = self.R[atoms]
        near = np.linalg.norm(places[:, None] - places, axis=2) <= self.cutoff
        np.fill_diagonal(near, False)
        g = graph(near.nonzero(), num_nodes=len(places), idtype=torch.int32)
        g.ndata["R"] = torch.tensor(places, dtype=torch.float32)
        g.ndata["Z"] = torch.tensor(self.Z[atoms], dtype=torch.int64)
        return self._transformed(g), torch.tensor(self.label[at], dtype=torch.float32)

    def __len__(self) -> int:
        """Return the number of molecules."""
        return len(self.label)


QM9 = QM9Dataset
