"""The rows of a batch's members as padded blocks, for dense products within each member."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tanglewood._sparse.ops.sddmm import sddmm_copy
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.relation import Relation
from tanglewood._sparse.tracing import is_tracing, uncompiled
from tanglewood._sparse.transfer import moved
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph

Integers = NDArray[np.int64]

# Members shorter than this share a block: a launch costs more than their padding.
_SHORT = 64


class Sets:
    """Consecutive runs of rows, all of one length. They are one block as they lie."""

    def __init__(self, count: int, length: int) -> None:
        self.count, self._length = count, length
        self.paddings: list[Tensor | None] = [None]
        """For each block, where it is padded, with shape (members, length)."""

    def blocks(self, rows: Tensor) -> list[Tensor]:
        """Tensors of shape (members, length, width), with 0 for padding."""
        return [rows.unflatten(0, (self.count, self._length))]

    def rows(self, blocks: list[Tensor]) -> Tensor:
        return blocks[0].flatten(0, 1)

    def of_length(self, length: int) -> "Sets":
        """As many sets, of this length, with the same members in each block."""
        return Sets(self.count, length)


class _RaggedSets(Sets):
    """Members of like length share a block, so that a large one does not pad all the others."""

    def __init__(self, sizes: Integers, groups: list[Integers], device: torch.device) -> None:
        def uploaded(values: Integers) -> Tensor:
            return moved(torch.from_numpy(values), device)

        self.count, self._groups, self._device = len(sizes), groups, device
        self._shapes = [(len(group), max(int(sizes[group].max()), 1)) for group in groups]
        self.paddings, starts, total = [], np.empty_like(sizes), 0
        for group, (members, length) in zip(groups, self._shapes):
            starts[group] = total + length * np.arange(members)
            total += members * length
            is_full = sizes[group].min() == length
            places = torch.arange(length, device=device)
            self.paddings.append(None if is_full else places >= uploaded(sizes[group, None]))
        count = int(sizes.sum())
        shifts = uploaded(starts - (sizes.cumsum() - sizes))
        rows = torch.arange(count, device=device)
        slots = rows + sddmm_copy(Relation.of_segments(uploaded(sizes), count), "v", shifts)
        self._to_slots = Relation(rows, slots, count, total)

    def blocks(self, rows: Tensor) -> list[Tensor]:
        padded = spmm(self._to_slots, "copy_lhs", "sum", rows, None, cast=False)
        parts = padded.split([members * length for members, length in self._shapes])
        return [part.unflatten(0, shape) for part, shape in zip(parts, self._shapes)]

    def rows(self, blocks: list[Tensor]) -> Tensor:
        return sddmm_copy(self._to_slots, "v", torch.cat([block.flatten(0, 1) for block in blocks]))

    @uncompiled
    def of_length(self, length: int) -> Sets:
        if len(self._groups) == 1:
            return Sets(self.count, length)
        return _RaggedSets(np.full(self.count, length, np.int64), self._groups, self._device)


def node_sets(graph: DGLGraph, feat: Tensor) -> Sets:
    """The nodes of each member of a batch."""
    total = graph._node_segments().num_src
    if feat.shape[0] != total:
        raise DGLError(f"expected features for {total} nodes, not {feat.shape[0]}")
    return _sets_of_batch(graph, feat.device) if graph._node_splits else Sets(1, total)


@uncompiled
def _sets_of_batch(graph: DGLGraph, device: torch.device) -> Sets:
    if is_tracing(graph._graph.id_prototype):
        raise DGLError("a set transformer pads a batch by its members' sizes, so cannot trace one")
    sizes = np.array(graph._node_sizes(0).sizes, np.int64)
    if (sizes == sizes[0]).all() and sizes[0]:
        return Sets(len(sizes), int(sizes[0]))
    octaves = np.ceil(np.log2(np.maximum(sizes, _SHORT)))
    groups = [np.flatnonzero(octaves == octave) for octave in np.unique(octaves)]
    return _RaggedSets(sizes, groups, device)
