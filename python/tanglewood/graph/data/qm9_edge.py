"""Small molecules with their computed properties (Ramakrishnan et al., 2014)."""

import os
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from tanglewood.graph.base import DGLError
from tanglewood.graph.convert import graph
from tanglewood.graph.data._download import _get_dgl_url, download
from tanglewood.graph.data.dgl_dataset import DGLDataset, Transform
from tanglewood.graph.heterograph import DGLGraph

__all__ = ["QM9Edge", "QM9EdgeDataset"]


class QM9EdgeDataset(DGLDataset):
    """Small molecules with their bonds: pairs of a graph and its properties, for regression.

    Atoms have "pos", of shape (atoms, 3), and "attr". Bonds have "edge_attr".

    Args:
        label_keys: The properties to give, from `keys`; by default all of them.
        raw_dir: The folder for downloads; by default `get_download_dir()`.
        force_reload: Ignored: there is no cache.
        verbose: Kept as the attribute `verbose`. It prints nothing.
        transform: A function from a graph to a graph, applied each time an item is read.
    """

    keys = (
        *("mu", "alpha", "homo", "lumo", "gap", "r2", "zpve", "U0", "U", "H", "G", "Cv"),
        *("U0_atom", "U_atom", "H_atom", "G_atom", "A", "B", "C"),
    )

    def __init__(
        self,
        label_keys: Sequence[str] | None = None,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        if unknown := set(label_keys or ()) - set(self.keys):
            raise DGLError(f"there is no label {sorted(unknown)}, only {list(self.keys)}")
        self.label_keys = [self.keys.index(key) for key in label_keys or self.keys]
        self.num_labels = self.num_tasks = len(self.label_keys)
        url = _get_dgl_url("dataset/qm9_edge.npz")
        super().__init__("qm9Edge", url, raw_dir, None, (), force_reload, verbose, transform)

    @property
    def raw_path(self) -> str:
        """The path of the one raw file."""
        return os.path.join(self.raw_dir, "qm9_edge.npz")

    def download(self) -> None:
        """Fetch the raw file."""
        download(str(self.url), self.raw_path)

    def process(self) -> None:
        """Read the raw file's arrays, from which each graph is made when it is asked for."""
        with np.load(self.raw_path) as stored:
            self._arrays = dict(stored)
        self.targets = self._arrays["targets"]
        self._atoms = np.cumsum([0, *self._arrays["n_node"]])
        self._bonds = np.cumsum([0, *self._arrays["n_edge"]])

    def __getitem__(self, idx: int) -> tuple[DGLGraph, Tensor]:
        """Return a molecule, after `transform`, and its properties, with shape (len(label_keys),).

        Args:
            idx: The position of the item.
        """
        at, arrays = range(len(self))[idx], self._arrays
        atoms, bonds = slice(*self._atoms[at : at + 2]), slice(*self._bonds[at : at + 2])
        g = graph((arrays["src"][bonds], arrays["dst"][bonds]), num_nodes=atoms.stop - atoms.start)
        g.ndata["pos"] = torch.tensor(arrays["node_pos"][atoms], dtype=torch.float32)
        g.ndata["attr"] = torch.tensor(arrays["node_attr"][atoms], dtype=torch.float32)
        g.edata["edge_attr"] = torch.tensor(arrays["edge_attr"][bonds], dtype=torch.float32)
        return self._transformed(g), torch.tensor(self.targets[at, self.label_keys]).float()

    def __len__(self) -> int:
        """Return the number of molecules."""
        return len(self.targets)


QM9Edge = QM9EdgeDataset
