"""What the built-in data sets share."""

import os
from pathlib import Path
from typing import Any

from torch import Tensor

from tanglewood.graph.data.dgl_dataset import DGLBuiltinDataset
from tanglewood.graph.data.graph_serialize import load_graphs, save_graphs
from tanglewood.graph.heterograph import DGLGraph

Contents = tuple[list[DGLGraph], dict[str, Tensor]]
"""Graphs, and tensors that describe the whole set."""


class StoredDataset(DGLBuiltinDataset):
    """A subclass defines `_read`. Its result is cached in one graph file, which holds no code."""

    _graphs: list[DGLGraph]
    _facts: dict[str, Tensor]

    def _read(self, folder: Path) -> Contents:
        raise NotImplementedError

    @property
    def _cache(self) -> str:
        return os.path.join(self.save_path, f"tanglewood_{self.hash}.bin")

    def process(self) -> None:
        """Make the graphs from the raw files."""
        self._graphs, self._facts = self._read(Path(self.raw_path))

    def has_cache(self) -> bool:
        """Return whether the graphs have been saved, with these options."""
        return os.path.exists(self._cache)

    def save(self) -> None:
        """Write the graphs to the cache, unless its folder is read-only."""
        if os.access(self.save_path, os.W_OK):  # a shared folder may be read-only
            save_graphs(self._cache, self._graphs, self._facts)

    def load(self) -> None:
        """Read the graphs from the cache."""
        self._graphs, self._facts = load_graphs(self._cache)
        for g in self._graphs:
            for frame in g._node_frames + g._edge_frames:  # the format has no booleans
                frame.update(
                    {name: x.bool() for name, x in frame.items() if name.endswith("_mask")}
                )

    def __getitem__(self, idx: Any) -> Any:
        """Return a graph, after `transform`.

        Args:
            idx: The position of the item.
        """
        return self._transformed(self._graphs[idx])

    def __len__(self) -> int:
        """Return the number of graphs."""
        return len(self._graphs)
