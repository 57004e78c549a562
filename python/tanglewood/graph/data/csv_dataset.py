"""Graphs from a folder of CSV files."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tanglewood._atomic import FilePath
from tanglewood.graph.base import DGLError
from tanglewood.graph.data import csv_dataset_base as tables
from tanglewood.graph.data._stored import can_write, described, is_many
from tanglewood.graph.data.csv_dataset_base import Parser
from tanglewood.graph.data.dgl_dataset import DGLDataset, Transform
from tanglewood.graph.data.graph_serialize import load_graphs, load_labels, save_graphs
from tanglewood.graph.data.utils import Subset
from tanglewood.graph.heterograph import DGLGraph

__all__ = ["CSVDataset"]

_STAMPS = ""  # the name, in the cache, of the files' sizes and times; no column can have it


@described
class CSVDataset(DGLDataset):
    """Graphs from a folder of CSV files, which its meta.yaml lists. It needs pandas and PyYAML.

    A column of numbers, truths or lists becomes a feature. Nodes are numbered in the order of their
    ids. An item is a graph; or, if the graphs have features, a pair of it and the one feature or a
    dict of several.

    Args:
        data_path: The folder.
        ndata_parser: A function from a pandas `DataFrame` of a file's columns, without the ids, to
            a dict of arrays; or a dict of such functions by node type.
        edata_parser: The same for edges, with a dict by canonical edge type.
        gdata_parser: Such a function for the file of graphs.

    Attributes:
        graphs: The list of graphs.
        data: A dict of the graphs' features, each of shape (graphs, width).
        labels: The feature of the graphs, if they have exactly one.

    Example:
        >>> from pathlib import Path
        >>> import tanglewood.graph as dgl
        >>> _ = Path("people.csv").write_text("node_id,age\\nbo,31\\nal,52\\n")
        >>> _ = Path("calls.csv").write_text("src_id,dst_id\\nbo,al\\n")
        >>> _ = Path("meta.yaml").write_text('''
        ... dataset_name: calls
        ... node_data: [{file_name: people.csv}]
        ... edge_data: [{file_name: calls.csv}]''')
        >>> g = dgl.data.CSVDataset(".")[0]
        >>> g.edges(), g.ndata["age"]
        ((tensor([1]), tensor([0])), tensor([52, 31]))
    """

    META_YAML_NAME = "meta.yaml"

    def __init__(
        self,
        data_path: FilePath,
        force_reload: bool = False,
        verbose: bool = True,
        ndata_parser: Parser | Mapping[str, Parser] | None = None,
        edata_parser: Parser | Mapping[tuple[str, str, str], Parser] | None = None,
        gdata_parser: Parser | None = None,
        transform: Transform = None,
    ) -> None:
        self.ndata_parser = {} if ndata_parser is None else ndata_parser
        self.edata_parser = {} if edata_parser is None else edata_parser
        self.gdata_parser = gdata_parser
        self.default_data_parser = tables.DefaultDataParser()
        folder = os.path.expanduser(data_path)
        if not (path := Path(folder, self.META_YAML_NAME)).is_file():
            raise DGLError(f"there is no {self.META_YAML_NAME} in {folder}")
        self.meta_yaml = meta = tables.load_yaml_with_sanity_check(path)
        options = force_reload, verbose, transform
        super().__init__(meta.dataset_name, None, folder or ".", None, meta, *options)

    def process(self) -> None:
        """Make the graphs from the files."""
        meta, self._stamps_read = self.meta_yaml, self._stamps()
        form = {key: getattr(meta, key) for key in ("separator", "decimal", "encoding")}
        form["base_dir"] = self.raw_dir
        node_parsers = _by_type(self.ndata_parser, [own.ntype for own in meta.node_data])
        edge_parsers = _by_type(self.edata_parser, [tuple(own.etype) for own in meta.edge_data])
        nodes = [
            tables.NodeData.load_from_csv(*x, **form) for x in zip(meta.node_data, node_parsers)
        ]
        edges = [
            tables.EdgeData.load_from_csv(*x, **form) for x in zip(meta.edge_data, edge_parsers)
        ]
        graphs = None
        if meta.graph_data is not None:
            graphs = tables.GraphData.load_from_csv(meta.graph_data, self.gdata_parser, **form)
        self._keep(*tables.DGLGraphConstructor.construct_graphs(nodes, edges, graphs))

    def _keep(self, graphs: list[DGLGraph], data: dict[str, Tensor]) -> None:
        self.graphs, self.data = graphs, data
        if len(data) == 1:
            (self.labels,) = data.values()

    def _stamps(self) -> Tensor:
        """Each file's size and time of change, or -1 if it is gone."""
        meta = self.meta_yaml
        entries = *meta.node_data, *meta.edge_data, meta.graph_data
        paths = [Path(self.raw_dir, entry.file_name) for entry in entries if entry]
        stats = [path.stat() if path.exists() else None for path in paths]
        return torch.tensor([(s.st_size, s.st_mtime_ns) if s else (-1, -1) for s in stats])

    @property
    def _cache(self) -> str | None:
        """There is none with a parser, since nothing tells whether a function has changed."""
        if self.ndata_parser != {} or self.edata_parser != {} or self.gdata_parser is not None:
            return None
        return os.path.join(self.save_path, f"tanglewood_{self.hash}.bin")

    def has_cache(self) -> bool:
        """Return whether the graphs have been saved, and no file has been changed since."""
        try:
            saved = load_labels(self._cache)[_STAMPS] if self._cache else None
        except DGLError:
            return False
        now = self._stamps()
        return saved is not None and bool(((now == saved) | (now == -1)).all())

    def save(self) -> None:
        """Write the graphs to the cache, unless a parser made them or the folder is read-only."""
        if self._cache and can_write(self.save_path):
            save_graphs(self._cache, self.graphs, {**self.data, _STAMPS: self._stamps_read})

    def load(self) -> None:
        """Read the graphs from the cache."""
        graphs, data = load_graphs(str(self._cache))
        del data[_STAMPS]
        frames: list[Any] = [data, *(f for g in graphs for f in g._node_frames + g._edge_frames)]
        for frame in frames:  # the format has no booleans, and the files give no other bytes
            frame.update({name: x.bool() for name, x in frame.items() if x.dtype == torch.uint8})
        self._keep(graphs, data)

    def __getitem__(self, i: Any) -> Any:
        """Return a graph, after `transform`, or a pair of that and its features if it has any.

        Args:
            i: The position of the item. A tensor of positions gives a `Subset`.
        """
        if is_many(i):
            return Subset(self, i.cpu())
        g, data = self._transformed(self.graphs[i]), {name: x[i] for name, x in self.data.items()}
        return (g, data) if len(data) > 1 else (g, *data.values()) if data else g

    def __len__(self) -> int:
        """Return the number of graphs."""
        return len(self.graphs)


def _by_type(parsers: Parser | Mapping[Any, Parser], types: list[Any]) -> list[Parser | None]:
    if callable(parsers):
        return [parsers] * len(types)
    if unknown := [kind for kind in parsers if kind not in types]:
        warnings.warn(
            f"the parser for {unknown[0]!r} is unused: the types are {types}", stacklevel=2
        )
    return [parsers.get(kind) for kind in types]
