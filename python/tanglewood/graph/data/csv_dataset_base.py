"""Tables of nodes, edges and graphs, and the graphs that they make."""

import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tanglewood.graph.base import DGLError
from tanglewood.graph.convert import heterograph
from tanglewood.graph.data._csv_cells import TextColumn, check_commas, feature, typed
from tanglewood.graph.data._csv_ids import Names, ids_in, warn_of_totals
from tanglewood.graph.data._csv_meta import MetaEdge, MetaGraph, MetaNode
from tanglewood.graph.data._csv_meta import (
    load_yaml_with_sanity_check as load_yaml_with_sanity_check,
)
from tanglewood.graph.data._csv_table import read_table
from tanglewood.graph.heterograph import DGLGraph

__all__ = ["DefaultDataParser"]

Parser = Callable[[Any], Mapping[str, Any]]


class DefaultDataParser:
    """Turns the columns of a table into features, for a parser of your own to build on."""

    def __call__(self, df: Any) -> dict[str, NDArray[Any]]:
        """Return each named column as an array with a row for each cell.

        Args:
            df: A pandas `DataFrame` of numbers, truths, and lists of those as text.

        Raises:
            DGLError: A cell holds other text.
        """
        return {name: feature(df[name]) for name in _named(df, "the table")}


def _named(table: Any, file: object) -> list[str]:
    unnamed = [name for name in table if str(name).startswith("Unnamed")]
    if unnamed:
        warnings.warn(f"a column of {file} has no name, and is left out", stacklevel=2)
    return [name for name in table if name not in unnamed]


def _read(
    meta: MetaGraph,
    fields: list[str],
    parser: Parser | None,
    base_dir: str | None = None,
    separator: str = ",",
    decimal: str | None = None,
    encoding: str | None = None,
) -> tuple[list[NDArray[Any]], NDArray[Any] | None, Mapping[str, Any]]:
    """A file's columns of ids, its graph ids if it has them, and its features."""
    path, field = Path(base_dir or "", meta.file_name), meta.graph_id_field
    if not path.is_file():
        raise DGLError(f"there is no {path}, which meta.yaml names")
    table = read_table(path, fields, [field], separator, encoding)
    if len(fields) == 1:
        warn_of_totals(table[fields[0]], path)
    ids = [ids_in(table.pop(name), path) for name in fields]
    graph_ids = ids_in(table.pop(field), path) if field in table else None
    for name in table:
        table[name] = typed(table[name], decimal)
    if parser is not None:
        return ids, graph_ids, parser(table.reset_index(drop=True))
    features = {}
    for name in _named(table, path):
        if decimal is None:
            check_commas(table[name], path, table.attrs["separator"])
        try:
            features[name] = feature(table[name], path)
        except TextColumn as error:
            warnings.warn(f"{error}, and is left out", stacklevel=2)
    return ids, graph_ids, features


class _Rows:
    """Features, and the graph that each row belongs to."""

    source = "the table"

    def __init__(self, count: int, data: Mapping[str, Any], graph_id: Any, *columns: Any) -> None:
        self.data = data
        self.graph_id = np.zeros(count, np.int64) if graph_id is None else np.asarray(graph_id)
        for name, column in (*data.items(), *(("ids", ids) for ids in (self.graph_id, *columns))):
            if len(column) != count:
                raise DGLError(f"{name!r} has {len(column)} rows, but its table has {count}")

    def features(self, order: Any = slice(None)) -> dict[str, Tensor]:
        tensors = {}
        for name, values in self.data.items():
            try:
                x = values if torch.is_tensor(values) else torch.from_numpy(np.array(values))
            except (TypeError, ValueError) as error:
                raise DGLError(f"{name!r} of {self.source} makes no tensor: {error}") from error
            tensors[name] = (x.float() if x.dtype == torch.float64 else x)[order]
        return tensors


class NodeData(_Rows):
    def __init__(
        self, node_id: Any, data: Mapping[str, Any], type: str = "_V", graph_id: Any = None
    ) -> None:
        self.id, self.type = np.asarray(node_id), type
        super().__init__(len(self.id), data, graph_id)

    @staticmethod
    def load_from_csv(meta: MetaNode, data_parser: Parser | None, **options: Any) -> "NodeData":
        (ids,), graph_ids, data = _read(meta, [meta.node_id_field], data_parser, **options)
        nodes = NodeData(ids, data, meta.ntype, graph_ids)
        nodes.source = meta.file_name
        return nodes


class EdgeData(_Rows):
    def __init__(
        self,
        src_id: Any,
        dst_id: Any,
        data: Mapping[str, Any],
        type: Any = ("_V", "_E", "_V"),
        graph_id: Any = None,
    ) -> None:
        self.src, self.dst, self.type = np.asarray(src_id), np.asarray(dst_id), tuple(type)
        super().__init__(len(self.src), data, graph_id, self.dst)

    @staticmethod
    def load_from_csv(meta: MetaEdge, data_parser: Parser | None, **options: Any) -> "EdgeData":
        fields = [meta.src_id_field, meta.dst_id_field]
        (src, dst), graph_ids, data = _read(meta, fields, data_parser, **options)
        edges = EdgeData(src, dst, data, meta.etype, graph_ids)
        edges.source = meta.file_name
        return edges


class GraphData(_Rows):
    def __init__(self, graph_id: Any, data: Mapping[str, Any]) -> None:
        super().__init__(len(graph_id), data, graph_id)

    @staticmethod
    def load_from_csv(meta: MetaGraph, data_parser: Parser | None, **options: Any) -> "GraphData":
        (ids,), _, data = _read(meta, [meta.graph_id_field], data_parser, **options)
        graphs = GraphData(ids, data)
        graphs.source = meta.file_name
        return graphs


def _owners(rows: _Rows, graphs: Names) -> NDArray[np.int64]:
    owners = graphs.positions(rows.graph_id)
    if (owners < 0).any():
        unknown = rows.graph_id[owners < 0][0]
        raise DGLError(f"{rows.source} has rows of the graph {unknown}, which is not listed")
    return owners


class _NodeIndex:
    """The nodes of one type, sorted by their graph and then by their id."""

    def __init__(self, nodes: NodeData, graphs: Names) -> None:
        self.names, self.source = Names(nodes.id), nodes.source
        self.width = len(self.names.index)
        keys = _owners(nodes, graphs) * self.width + self.names.positions(nodes.id)
        order = keys.argsort(kind="stable")
        self.keys, self.features = keys[order], nodes.features(order)
        if len(repeats := np.flatnonzero(np.diff(self.keys) == 0)):
            raise DGLError(f"{self.source} has the node {nodes.id[order[repeats[0]]]} twice")
        self.starts = self.keys.searchsorted(np.arange(len(graphs.index) + 1) * self.width)

    def numbers(self, ids: NDArray[Any], owners: NDArray[np.int64], source: str) -> Any:
        """Each node's number within its graph."""
        positions = self.names.positions(ids)
        keys = owners * self.width + positions
        at = self.keys.searchsorted(keys)
        if (absent := (positions < 0) | (np.append(self.keys, -1)[at] != keys)).any():
            within = " for that graph" if positions[absent][0] >= 0 else ""
            name = str(ids[absent][0])
            raise DGLError(f"{source} names the node {name!r}, which {self.source} lacks{within}")
        return at - self.starts[owners]


class _EdgeIndex:
    """The edges of one type, sorted by their graph."""

    def __init__(self, edges: EdgeData, graphs: Names, nodes: dict[str, _NodeIndex]) -> None:
        if absent := set(edges.type[::2]) - set(nodes):
            raise DGLError(f"{edges.source} joins nodes of the type {min(absent)!r}, with no table")
        owners = _owners(edges, graphs)
        order = owners.argsort(kind="stable")
        sides = zip(edges.type[::2], (edges.src, edges.dst))
        self.ends = np.stack(
            [nodes[t].numbers(ids, owners, edges.source)[order] for t, ids in sides]
        )
        self.features = edges.features(order)
        self.starts = owners[order].searchsorted(np.arange(len(graphs.index) + 1))


class DGLGraphConstructor:
    @staticmethod
    def construct_graphs(
        node_data: NodeData | list[NodeData],
        edge_data: EdgeData | list[EdgeData],
        graph_data: GraphData | None = None,
    ) -> tuple[list[DGLGraph], dict[str, Tensor]]:
        """The graphs, in the order of their table or else of their ids, and their features."""
        node_data = node_data if isinstance(node_data, list) else [node_data]
        edge_data = edge_data if isinstance(edge_data, list) else [edge_data]
        node_data = node_data or [NodeData([], {})]
        edge_data = edge_data or [
            EdgeData([], [], {}, (node_data[0].type, "_E", node_data[0].type))
        ]
        if graph_data is None:
            found = np.concatenate([rows.graph_id for rows in node_data])
            graph_data = GraphData(Names(found).index if len(found) else [0], {})
        names = Names(graph_data.graph_id)
        nodes = {rows.type: _NodeIndex(rows, names) for rows in node_data}
        edges = {rows.type: _EdgeIndex(rows, names, nodes) for rows in edge_data}
        graphs = [_member(i, nodes, edges) for i in names.positions(graph_data.graph_id)]
        data = {name: x.unsqueeze(-1).flatten(1) for name, x in graph_data.features().items()}
        return graphs, data


def _member(i: int, nodes: dict[str, _NodeIndex], edges: dict[Any, _EdgeIndex]) -> DGLGraph:
    g = heterograph(
        {t: tuple(own.ends[:, slice(*own.starts[i : i + 2])]) for t, own in edges.items()},
        {t: int(own.starts[i + 1] - own.starts[i]) for t, own in nodes.items()},
    )
    sides: Any = (g.nodes, nodes), (g.edges, edges)
    for view, tables in sides:
        for t, own in tables.items():
            rows = slice(*own.starts[i : i + 2])
            view[t].data.update({name: x[rows] for name, x in own.features.items()})
    return g
