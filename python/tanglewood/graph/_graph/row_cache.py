"""A feature in host memory, whose most used rows are kept on the GPU that gathers from it."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.tracing import is_tracing
from tanglewood._sparse.transfer import moved
from tanglewood.graph._graph.ids import MAX_IDS, arange_like, ascending_order, where_true
from tanglewood.graph.frame import _Column

_FIRST_FILL = 8  # gathers, by when a training step has shown how much memory it needs
_GROWTH = 4  # of the gathers from one fill to the next


class RowCache:
    """It counts the uses of each row, and now and then takes the rows that lead."""

    def __init__(self, host: Tensor, view: Tensor, room: Callable[[], int]) -> None:
        """`view` is `host` as the GPU sees it. `room()` gives the bytes that the cache may take."""
        self.host, self.view, self.room = host, view, room
        self.capacity: int | None = None  # in rows
        self._words = view.view(len(view), -1).view(torch.int32)
        self._cache = self._words[:0]
        self._slots = self._uses = self._words.new_empty(0)
        self._gathers, self._next_fill, self._version = 0, _FIRST_FILL, 0
        self._rows_until_fill = 0

    @staticmethod
    def serves(tensor: Tensor) -> bool:
        """Narrower rows would cost as much to look up as to fetch."""
        row_bytes = math.prod(tensor.shape[1:]) * tensor.element_size()
        is_aligned = tensor.is_contiguous() and tensor.data_ptr() % 16 == 0
        return is_aligned and row_bytes >= 64 and row_bytes % 4 == 0 and not tensor.is_inference()

    def gather(self, ids: Tensor) -> Tensor:
        """The rows with these valid ids."""
        if self.host.data_ptr() != self.view.data_ptr():  # as after `share_memory_`
            return moved(self.host.index_select(0, moved(ids, self.host.device)), ids.device)
        if not len(self._uses):
            self._slots, self._uses = (self._words.new_zeros(len(self.view)) for _ in range(2))
        if self._version != (version := self.host._version + self.view._version):
            self._version = version
            self.forget()
        self._gathers += 1
        if self._gathers >= self._next_fill and self._rows_until_fill <= 0:
            self._fill()
        self._rows_until_fill -= len(ids)
        try:
            rows = self._fetch(ids, self._uses)
        except torch.OutOfMemoryError:
            self.capacity = len(self._cache) // 2
            self.forget()
            rows = self._fetch(ids, self._uses)
        return rows.view(self.view.dtype).view(len(ids), *self.view.shape[1:])

    def forget(self) -> None:
        """The feature may have changed. It is fetched again once gathers have cost as much."""
        if len(self._cache):
            self._slots.zero_()
            self._rows_until_fill, self._next_fill = len(self._cache), 0
            self._cache = self._words[:0]

    def _fetch(self, ids: Tensor, uses: Tensor) -> Tensor:
        return _core.graph.gather_cached_rows(self._words, self._cache, self._slots, uses, ids)

    def _fill(self) -> None:
        used = where_true(self._uses != 0, self._uses)
        counts = self._uses[used]  # a negative one has wrapped round
        order = ascending_order(torch.where(counts < 0, 0, counts.new_full((), MAX_IDS) - counts))
        if self.capacity is None:
            self.capacity = self.room() // self._words[0].nbytes
        chosen = used[order[: self.capacity]]
        self.forget()  # first, so that there is room for the new rows
        self._next_fill, self._rows_until_fill = _GROWTH * self._gathers, 0
        try:
            self._cache = self._fetch(chosen, torch.zeros_like(self._uses))
        except torch.OutOfMemoryError:  # the program has come to need the room
            self.capacity = len(chosen) // 2
            return
        places = arange_like(len(chosen), chosen) + 1
        self._slots.index_put_((chosen,), places)


class CachedColumn(_Column):
    """A column over `cache.view`, whose selections are gathered through the cache."""

    __slots__ = ("_cache",)

    def __init__(self, cache: RowCache, selections: tuple[Tensor, ...] = ()) -> None:
        super().__init__(cache.view, selections)
        self._cache = cache

    def read(self) -> Tensor:
        if self.deferred and not is_tracing() and (selections := self.state[1]):
            with torch.inference_mode(False):
                ids = reduce(lambda outer, inner: outer.index_select(0, inner), selections)
                self.state = self._cache.gather(ids), (), None
        return super().read()

    def selected(self, rows: Tensor) -> _Column:
        storage, selections, _ = self.state
        if storage is not self._cache.view:
            return super().selected(rows)
        return CachedColumn(self._cache, (*selections, rows))
