"""How a batched graph divides into its members."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from tanglewood import _core
from tanglewood._sparse.relation import Relation
from tanglewood._sparse.tracing import define_input, is_tracing, untraced
from tanglewood._sparse.transfer import read
from tanglewood.graph._graph.ids import id_tensor
from tanglewood.graph.base import DGLError


class BatchSizes:
    """How many of the nodes or edges of one type belong to each member of a batch."""

    __slots__ = ("_offsets", "_segments", "sizes")

    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes = sizes
        self._offsets: list[int] | None = None
        self._segments: dict[torch.device, Relation] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return BatchSizes, (self.sizes,)

    def offsets(self) -> list[int]:
        """Each member's first row, and then the number of rows."""
        if self._offsets is None:
            self._offsets = list(accumulate(self.sizes, initial=0))
        return self._offsets

    def segments_on(self, device: torch.device) -> Relation:
        """An edge from each row to its member."""
        if is_dynamo_compiling():  # which would compile anew for each list of sizes
            segments: Relation = getattr(self, _input_name(device))
            return segments
        if device not in self._segments:
            with untraced() if is_tracing() else nullcontext():
                self._segments[device] = _core.graph.segments(self.sizes, device)
        return self._segments[device]

    def segments(self, total: int, device: torch.device) -> Relation:
        """The same, for `total` rows."""
        found = self.segments_on(device)
        if found.num_src != total:
            raise DGLError(f"the batch's counts add up to {found.num_src}, but there are {total}")
        return found

    def keeping(self, rows: Tensor, total: int) -> BatchSizes:
        kept = _core.graph.select_edges(self.segments(total, rows.device), rows)
        return BatchSizes(read(kept.degrees("dst", torch.int32)))


class TracedBatchSizes(BatchSizes):
    """Those of a graph that is the input of a trace. Only tensors hold them."""

    __slots__ = ("_traced",)

    def __init__(self, segments: Relation) -> None:
        self._traced = segments

    def segments_on(self, device: torch.device) -> Relation:
        return self._traced


def _input_name(device: torch.device) -> str:
    return f"_segments_on_{device.type}_{device.index}"


def define_segments_input(device: torch.device) -> None:
    """Let compiled code read batches on this device. An input can take no argument."""
    define_input(BatchSizes, _input_name(device), lambda sizes: sizes.segments_on(device))


def batch_sizes_of(
    counts: Any, find_type: Callable[[Any], int], types: Sequence[Any]
) -> list[BatchSizes]:
    """The sizes for each type, from a user's counts or dict of counts."""
    by_name = counts if isinstance(counts, Mapping) else {None: counts}
    sizes = {find_type(name): read(id_tensor(c, "a batch's counts")) for name, c in by_name.items()}
    if len(sizes) != len(types) or len({len(each) for each in sizes.values()}) > 1:
        raise DGLError(f"a batch needs equally many counts for each of {list(types)}")
    if any(not 0 <= size < 2**31 for each in sizes.values() for size in each):
        raise DGLError(f"a batch's counts cannot be {counts}")
    return [BatchSizes(sizes[i]) for i in range(len(types))]
