"""Partitions by METIS, which runs on the host.

pymetis lets METIS balance one weight for each node. Several groups of nodes are balanced
afterwards, by moving the nodes that add the fewest edges to the cut.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]

_IMBALANCE = 1.03  # what METIS allows by default
_BANDS_PER_DOUBLING = 2
_ROUNDS_TO_DRAIN = 4  # a round moves this fraction of the excess, so that regions grow in one piece


def partition(
    adjacency: Any, count: int, types: Ints | None, weights: Ints | None, recursive: bool, cut: bool
) -> Ints:
    """The part of each node, from a symmetric CSR matrix of ones that has no diagonal."""
    try:
        import pymetis
    except ModuleNotFoundError as error:
        error.msg += "; METIS needs it: pip install 'tanglewood[metis]'"
        raise

    nodes = adjacency.shape[0]
    if count == 1 or count >= nodes:
        return np.arange(nodes) % count
    options = pymetis.Options(objtype=int(pymetis.ObjType.CUT if cut else pymetis.ObjType.VOL))
    dtype = pymetis.zero_copy_dtype()
    found = pymetis.part_graph(
        count,
        pymetis.CSRAdjacency(adjacency.indptr.astype(dtype), adjacency.indices.astype(dtype)),
        vweights=weights.astype(dtype) if weights is not None and weights.any() else None,
        recursive=recursive,
        options=options,
    )
    parts = np.array(found.vertex_part, dtype=np.int64)
    if types is None:
        return parts
    groups = np.unique(types, return_inverse=True)[1]
    if weights is not None:  # equal numbers of nodes of each weight also have equal weights
        bands = (_BANDS_PER_DOUBLING * np.log2(weights + 1)).astype(np.int64)
        groups = np.unique(groups * (bands.max() + 1) + bands, return_inverse=True)[1]
    return _balanced(adjacency, parts, count, groups)


def _balanced(adjacency: Any, parts: Ints, count: int, groups: Ints) -> Ints:
    """Move nodes until no part has too many of any group. A cell is one group within one part."""
    sizes = np.bincount(groups)
    limits = np.maximum(-(-sizes // count), (_IMBALANCE * sizes / count).astype(np.int64))
    limits, random = np.repeat(limits, count), np.random.default_rng(0)
    while True:
        cells = groups * count + parts
        room = limits - np.bincount(cells, minlength=len(limits))
        nodes = np.flatnonzero(room[cells] < 0)
        if not len(nodes):
            return parts
        targets, gains = _best_moves(adjacency, nodes, parts, groups[nodes] * count, room, count)
        # A node with no neighbour in a part that has room takes any free place of its group.
        places = np.cumsum(np.maximum(room, 0))
        bounds = np.concatenate([[0], places[count - 1 :: count]])
        drawn = random.integers(bounds[groups[nodes]], bounds[groups[nodes] + 1])
        targets = np.where(targets < 0, np.searchsorted(places, drawn, "right"), targets)

        moves = np.argsort(-gains, kind="stable")
        moves = moves[_within(cells[nodes[moves]], -(room // _ROUNDS_TO_DRAIN))]
        moves = moves[_within(targets[moves], room)]
        parts[nodes[moves]] = targets[moves] % count


def _best_moves(
    adjacency: Any, nodes: Ints, parts: Ints, first_cells: Ints, room: Ints, count: int
) -> tuple[Ints, Ints]:
    """For each node, the open cell that has most of its neighbours, or -1; and the edges saved."""
    rows = adjacency[nodes]
    links = type(rows)((rows.data, parts[rows.indices], rows.indptr), (len(nodes), count))
    links.sum_duplicates()
    links = links.tocoo()
    at_home = links.col == parts[nodes[links.row]]
    is_open = room[first_cells[links.row] + links.col] > 0
    lost, best = np.zeros((2, len(nodes)), np.int64)
    lost[links.row[at_home]] = links.data[at_home]
    np.maximum.at(best, links.row, is_open * (links.data * count + links.col))
    return np.where(best > 0, first_cells + best % count, -1), best // count - lost


def _within(keys: Ints, quotas: Ints) -> NDArray[np.bool_]:
    """Whether each item is among the first `quotas[key]` that have its key."""
    order = np.argsort(keys, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return np.less(ranks, quotas[keys])
