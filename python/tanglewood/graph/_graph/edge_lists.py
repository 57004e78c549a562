"""Edges as users give them: two lists, a list of pairs, or a sparse matrix."""

from collections.abc import Collection
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tanglewood._sparse.relation import Relation
from tanglewood._sparse.transfer import moved, read
from tanglewood.graph._graph.ids import ID_TYPES, id_tensor, positions_of
from tanglewood.graph.base import DGLError


class EdgeList(NamedTuple):
    src: Tensor
    dst: Tensor
    typed: bool  # the ids came as tensors, whose type the graph keeps
    shape: tuple[int, int] = (0, 0)  # the nodes that a matrix has, whatever its edges
    layout: str = "coo"


def read_edges(data: Any, idtype: torch.dtype | None) -> EdgeList:
    """Given an `idtype`, tensors of any types serve, if their values are whole."""
    if hasattr(data, "tocoo"):
        matrix = data.tocoo()
        return _pair(matrix.row, matrix.col)._replace(shape=matrix.shape)
    if isinstance(data, list):
        if any(not hasattr(pair, "__len__") or len(pair) != 2 for pair in data):
            raise DGLError("a list of edges holds pairs: pass (sources, destinations) as a tuple")
        return _pair([int(src) for src, _ in data], [int(dst) for _, dst in data])
    if not isinstance(data, tuple) or len(data) != 2:
        raise DGLError(f"edges must be a tuple (sources, destinations), not {type(data).__name__}")
    layout, arrays = data if isinstance(data[0], str) else ("coo", data)
    if len(arrays) != {"coo": 2, "csr": 3, "csc": 3}.get(layout):
        raise DGLError(f"{layout!r} with {len(arrays)} arrays is not a sparse format")
    types = {each.dtype for each in arrays if isinstance(each, Tensor)}
    if idtype is not None and types not in ({torch.int32}, {torch.int64}):
        arrays = [_widened(each) if isinstance(each, Tensor) else each for each in arrays]
    return _pair(*arrays) if layout == "coo" else _compressed(layout, *arrays)


def _widened(ids: Tensor) -> Tensor:
    if ids.dtype in ID_TYPES:
        return ids.long()
    return moved(id_tensor(moved(ids, torch.device("cpu")).numpy(), "an edge list"), ids.device)


def _pair(sources: Any, destinations: Any) -> EdgeList:
    src, dst = id_tensor(sources, "the sources"), id_tensor(destinations, "the destinations")
    given = [ids for ids, raw in ((src, sources), (dst, destinations)) if isinstance(raw, Tensor)]
    if len(given) == 2 and (src.dtype != dst.dtype or src.device != dst.device):
        raise DGLError(
            f"the sources are {src.dtype} on {src.device}, "
            f"but the destinations are {dst.dtype} on {dst.device}"
        )
    return EdgeList(src, dst, len(given) == 2)


def _compressed(layout: str, indptr: Any, indices: Any, edge_ids: Any) -> EdgeList:
    others = id_tensor(indices, "the indices")
    offsets = moved(id_tensor(indptr, "the offsets"), others.device)
    if not len(offsets) or read(offsets[0]) != 0 or read(offsets[-1]) != len(others):
        raise DGLError(f"the offsets of a sparse matrix must run from 0 to {len(others)}")
    if read((offsets.diff() < 0).any()):
        raise DGLError("the offsets of a sparse matrix must not decrease")
    rows = Relation.of_segments(offsets.diff(), len(others)).ids("dst", others.dtype)
    ids = moved(id_tensor(edge_ids, "the edge ids"), others.device)
    if len(ids):
        count = len(others)
        in_range = len(ids) == count and not read(((ids < 0) | (ids >= count)).any())
        if not in_range or read(((order := positions_of(ids, count)) < 0).any()):
            raise DGLError(f"the edge ids must hold each number below {len(others)} once")
        rows, others = rows[order], others[order]
    typed, count = isinstance(indices, Tensor), len(offsets) - 1
    if layout == "csr":
        return EdgeList(rows, others, typed, (count, 0), layout)
    return EdgeList(others, rows, typed, (0, count), layout)


def numbered_digraph(nx_graph: Any) -> Any:
    """A directed copy of a NetworkX graph, with its nodes numbered in the order of their labels."""
    import networkx

    numbered = networkx.convert_node_labels_to_integers(nx_graph, ordering="sorted")
    return numbered if numbered.is_directed() else numbered.to_directed()


def networkx_ends(edges: Collection[tuple[Any, ...]]) -> tuple[list[int], list[int]]:
    return [edge[0] for edge in edges], [edge[1] for edge in edges]
