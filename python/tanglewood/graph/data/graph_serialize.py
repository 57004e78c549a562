"""Graphs and tensors in DGL's files, which hold data alone and so are safe to load."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._atomic import FilePath, replacing
from tanglewood.graph._graph.schema import schema_of
from tanglewood.graph._graph.structure import FORMATS, Structure, id_prototype
from tanglewood.graph.base import DGLError
from tanglewood.graph.frame import Frame
from tanglewood.graph.heterograph import DGLGraph, make_graph

__all__ = ["load_graphs", "load_labels", "load_tensors", "save_graphs", "save_tensors"]

_DTYPES = {
    **{(0, bits): getattr(torch, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{(1, bits): getattr(torch, f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{(2, bits): getattr(torch, f"float{bits}") for bits in (16, 32, 64)},
    (4, 16): torch.bfloat16,
}
_CODES = {dtype: code for code, dtype in _DTYPES.items()} | {torch.bool: (1, 8)}


def save_graphs(
    filename: FilePath,
    g_list: DGLGraph | Iterable[DGLGraph],
    labels: Mapping[str, Tensor] | None = None,
    formats: str | Sequence[str] | None = None,
) -> None:
    """Save graphs and their features in DGL's format. An interruption leaves the old file whole.

    The format has no booleans, which come back as uint8, and no batch counts, so a batch comes back
    as one graph.

    Args:
        filename: The path of the file.
        g_list: A graph, or several. Blocks cannot be saved.
        labels: Tensors of any shape, by name, that belong to the whole file.
        formats: One or several of "coo", "csr" and "csc" to store; by default those that each graph
            reports as created.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> dgl.save_graphs("graphs.bin", [dgl.rand_graph(3, 4)], {"y": torch.tensor([1])})
        >>> graphs, labels = dgl.load_graphs("graphs.bin")
        >>> graphs[0].num_edges(), labels
        (4, {'y': tensor([1])})
    """
    graphs = [g_list] if isinstance(g_list, DGLGraph) else list(g_list)
    if os.path.isdir(filename):
        raise DGLError(f"cannot save graphs as {filename}, which is a folder")
    stored = _fields(labels or {})
    with replacing(filename) as file:
        _core.graph.write_graphs(
            file.write, stored, len(graphs), lambda i: _parts(graphs[i], formats)
        )


def load_graphs(
    filename: FilePath, idx_list: Iterable[int] | None = None
) -> tuple[list[DGLGraph], dict[str, Tensor]]:
    """Load what `save_graphs` wrote.

    Args:
        filename: The path of the file.
        idx_list: The positions of the graphs to read. None, or an empty list, reads all.

    Returns:
        A list of graphs on the CPU, and a dict of all the file's labels.

    Raises:
        DGLError: The file is missing or damaged.
    """
    chosen = [] if idx_list is None else [int(index) for index in idx_list]
    graphs, labels = _read(_core.graph.read_graphs, filename, chosen or None)
    return [_graph(*parts) for parts in graphs], labels


def load_labels(filename: FilePath) -> dict[str, Tensor]:
    """Return the labels that `save_graphs` wrote, by name, without reading the graphs.

    Args:
        filename: The path of the file.
    """
    labels: dict[str, Tensor] = _read(_core.graph.read_graphs, filename, [])[1]
    return labels


def save_tensors(filename: FilePath, tensor_dict: Mapping[str, Tensor]) -> bool:
    """Save tensors in DGL's format. An interruption leaves the old file whole.

    Args:
        filename: The path of the file.
        tensor_dict: Dense tensors by name. Booleans come back as uint8.

    Returns:
        True.
    """
    stored = _fields(tensor_dict)
    with replacing(filename) as file:
        _core.graph.write_tensors(file.write, stored)
    return True


def load_tensors(filename: FilePath, return_dgl_ndarray: bool = False) -> dict[str, Tensor]:
    """Return the tensors that `save_tensors` wrote, by name, on the CPU.

    Args:
        filename: The path of the file.
        return_dgl_ndarray: Not provided: it must be false.
    """
    if return_dgl_ndarray:
        raise DGLError("return_dgl_ndarray is not provided by tanglewood, whose arrays are tensors")
    tensors: dict[str, Tensor] = _read(_core.graph.read_tensors, filename)
    return tensors


def _fields(tensors: Mapping[str, Tensor]) -> list[tuple[Any, ...]]:
    fields = []
    for name, value in tensors.items():
        if not isinstance(name, str) or not isinstance(value, Tensor):
            raise DGLError(f"only tensors named by strings are saved, not {name!r}: {type(value)}")
        if value.dtype not in _CODES or value.layout != torch.strided:
            raise DGLError(f"{name!r} is {value.dtype}, {value.layout}, which cannot be saved")
        plain = value.cpu().resolve_neg().contiguous()
        if plain.numel() and not plain.data_ptr():
            raise DGLError(f"{name!r} is a {type(value).__name__} without memory of its own")
        fields.append((name, *_CODES[value.dtype], plain))
    return fields


def _parts(g: DGLGraph, formats: str | Sequence[str] | None) -> tuple[Any, ...]:
    if not isinstance(g, DGLGraph):
        raise DGLError(f"save_graphs saves graphs, not {type(g).__name__}")
    if g.is_block:
        raise DGLError("a block cannot be saved: convert it with block_to_graph")
    structure, schema = g._graph, g._graph.schema
    stored = structure.formats(formats).allowed if formats else structure.created
    nodes = zip(schema.ntypes, structure.node_counts, map(_fields, g._node_frames))
    edges = zip(schema.links, structure.relations, map(_fields, g._edge_frames))
    return (
        8 * g.idtype.itemsize,
        _format_bits(stored),
        _format_bits({*structure.allowed, *stored}),
        list(nodes),
        [(*link, relation, fields) for link, relation, fields in edges],
    )


def _format_bits(names: Iterable[str]) -> int:
    return sum(1 << FORMATS.index(name) for name in names)


@functools.cache
def _format_names(bits: int) -> tuple[str, ...]:
    return tuple(name for i, name in enumerate(FORMATS) if bits >> i & 1)


def _read(reader: Callable[..., Any], filename: FilePath, *arguments: Any) -> Any:
    if not os.path.isfile(filename):
        raise DGLError(f"there is no file {filename}")
    # Mapped, so that loading a few graphs of a large file reads only those.
    content = np.memmap(filename, mode="r") if os.path.getsize(filename) else np.empty(0, np.uint8)
    try:
        return reader(content, *arguments, _empty)
    except DGLError as error:
        raise DGLError(f"cannot load {filename}: {error}") from None


def _empty(kind: int, bits: int, shape: list[int]) -> Tensor:
    if (kind, bits) not in _DTYPES:
        raise DGLError(f"it holds an array of an unknown type: kind {kind}, with {bits} bits")
    return torch.empty(shape, dtype=_DTYPES[kind, bits], device="cpu")


def _graph(id_bits: int, stored: int, allowed: int, nodes: Any, edges: Any) -> DGLGraph:
    structure = Structure(
        schema_of(tuple(node[0] for node in nodes), tuple(edge[:3] for edge in edges), 0),
        [count for _, count, _ in nodes],
        [edge[3] for edge in edges],
        id_prototype(_DTYPES[0, id_bits], "cpu"),
        _format_names(allowed | stored),
        _format_names(stored),
    )
    node_frames = [Frame(fields, count) for _, count, fields in nodes]
    return make_graph(structure, node_frames, [Frame(e[4], e[3].num_edges) for e in edges])
