"""What the built-in data sets share."""

import inspect
import os
import re
import textwrap
from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor

from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph.data._raw import reading
from tanglewood.graph.data.dgl_dataset import DGLBuiltinDataset
from tanglewood.graph.data.graph_serialize import load_graphs, save_graphs
from tanglewood.graph.data.utils import Subset
from tanglewood.graph.heterograph import DGLGraph

Contents = tuple[list[DGLGraph], dict[str, Tensor]]
"""Graphs, and tensors that describe the whole set. "labels" has a row for each graph."""

_Class = TypeVar("_Class", bound=type)
_ARGUMENTS = {
    "raw_dir": "The folder for downloads; by default `get_download_dir()`.",
    "force_reload": "Whether to make the graphs anew even if there is a cache.",
    "verbose": "Kept as the attribute `verbose`. It prints nothing.",
    "transform": "A function from a graph to a graph, applied each time an item is read.",
    "reorder": "Whether to renumber the nodes by reverse Cuthill-McKee, for locality.",
}


def described(kind: _Class) -> _Class:
    """Adds to a class's docstring the arguments that mean the same in every data set."""
    text = inspect.cleandoc(kind.__doc__ or "") + "\n"
    parts = re.fullmatch(r"(.*?)(?:\nArgs:\n(.*?))?(\n(?:Attributes|Example):\n.*)?", text, re.S)
    assert parts is not None
    start, own, end = parts.groups("")
    entries = dict(re.findall(r"^(\w+): (.*(?:\n .*)*)", textwrap.dedent(own), re.M))
    names = inspect.signature(kind).parameters
    lines = "".join(f"{name}: {entries.get(name, _ARGUMENTS.get(name, ''))}\n" for name in names)
    kind.__doc__ = f"{start}\nArgs:\n{textwrap.indent(lines, '    ')}{end}"
    return kind


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in choices:
        raise GraphAssertionError(f"{name} must be one of {list(choices)}, not {value!r}")


def is_many(idx: Any) -> bool:
    return torch.is_tensor(idx) and idx.dim() == 1


def can_write(folder: str) -> bool:
    """Whether the folder, or else the one in which it would be made, is ours to write to."""
    path = Path(folder).absolute()
    there = next(place for place in (path, *path.parents) if place.exists())
    return there.is_dir() and os.access(there, os.W_OK)


class StoredDataset(DGLBuiltinDataset):
    """A subclass defines `_read`. Its result is cached in one graph file, which holds no code."""

    _graphs: list[DGLGraph]
    _facts: dict[str, Tensor]
    _is_cached = True  # unless the raw files are as quick to read
    _gives_subsets = False

    def _read(self, folder: Path) -> Contents:
        raise NotImplementedError

    @property
    def _cache(self) -> str:
        return os.path.join(self.save_path, f"tanglewood_{self.hash}.bin")

    def process(self) -> None:
        """Make the graphs from the raw files."""
        with reading(folder := Path(self.raw_path)):
            self._graphs, self._facts = self._read(folder)

    def has_cache(self) -> bool:
        """Return whether the graphs have been saved, with these options."""
        return self._is_cached and os.path.exists(self._cache)

    def save(self) -> None:
        """Write the graphs to the cache, unless its folder is read-only."""
        if self._is_cached and can_write(self.save_path):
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
        """Return a graph, after `transform`, or a pair of that and its label if it has one.

        Args:
            idx: The position of the item. In the sets of peptides and of superpixels, a tensor of
                positions gives a `Subset`.
        """
        if self._gives_subsets and is_many(idx):
            return Subset(self, idx.cpu())
        g = self._transformed(self._graphs[idx])
        return (g, self._facts["labels"][idx]) if "labels" in self._facts else g

    def __len__(self) -> int:
        """Return the number of graphs."""
        return len(self._graphs)
