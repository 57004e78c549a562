"""Which items go into which batch of an epoch, in one process or in several."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from numpy.typing import NDArray
from torch import Tensor

from tanglewood._sparse.transfer import moved
from tanglewood.graph.base import DGLError

Positions = NDArray[np.int64]


class Schedule:
    """Cuts the positions below `count` into batches. It also serves as torch's batch sampler."""

    rank = 0

    def __init__(self, count: int, batch_size: int, shuffle: bool, drop_last: bool) -> None:
        if operator.index(batch_size) < 1:
            raise ValueError(f"batch_size must be positive, not {batch_size}")
        self._count = count
        self._batch_size = batch_size
        self._shuffle = shuffle
        self._drop_last = drop_last
        self._order = np.arange(count)

    def __len__(self) -> int:
        return self._batches_in(self._count)

    def __iter__(self) -> Iterator[list[int]]:
        order, cuts = self.next_epoch()
        return (order[start:stop].tolist() for start, stop in pairwise(cuts))

    def next_epoch(self) -> tuple[Positions, list[int]]:
        """The positions in the order of their visits, and the bounds of the batches among them."""
        order = self._next_order()
        cuts = [batch * self._batch_size for batch in range(len(self) + 1)]
        if not self._drop_last:
            cuts[-1] = len(order)
        return order[: cuts[-1]], cuts

    def set_epoch(self, epoch: int) -> None:
        raise DGLError("set_epoch needs use_ddp=True")

    def _batches_in(self, count: int) -> int:
        return count // self._batch_size if self._drop_last else -(-count // self._batch_size)

    def _next_order(self) -> Positions:
        if self._shuffle:
            np.random.shuffle(self._order)  # so numpy's seed gives the order that it gives in DGL
        return self._order.copy()


class SharedSchedule(Schedule):
    """This process's share of an epoch: each item goes to one process, and is never repeated.

    Every process must take as many steps, or the gradients' exchange would hang. So the smallest
    share sets their number, and a share that is larger by one puts that item in its last batch.
    """

    def __init__(
        self, count: int, batch_size: int, shuffle: bool, drop_last: bool, seed: int
    ) -> None:
        super().__init__(count, batch_size, shuffle, drop_last)
        if not dist.is_initialized():
            raise DGLError("use_ddp needs torch.distributed.init_process_group to be called first")
        self.rank, self._processes = dist.get_rank(), dist.get_world_size()
        if 0 < count < self._processes and not drop_last:
            raise DGLError(f"use_ddp cannot share {count} items among {self._processes} processes")
        self._seed = seed % 2**64
        self.set_epoch(0)

    def __len__(self) -> int:
        return self._batches_in(self._count // self._processes)

    def set_epoch(self, epoch: int) -> None:
        """Deal the shares anew. They change only here, since one process may make extra passes."""
        self._generator = np.random.default_rng([self._seed, epoch])
        dealt = self._generator.permutation(self._count) if self._shuffle else range(self._count)
        self._order = np.array(dealt[self.rank :: self._processes], dtype=np.int64)

    def _next_order(self) -> Positions:
        return self._generator.permutation(self._order) if self._shuffle else self._order


class SeedBatches(torch.utils.data.IterableDataset[Any]):
    """Batches of a tensor of ids, or of a dict of them by type.

    An epoch's order goes to the ids' device in one copy, and nothing is read back.
    """

    def __init__(self, ids: Tensor | Mapping[Any, Tensor], schedule: Schedule) -> None:
        self._schedule = schedule
        self._types = list(ids) if isinstance(ids, Mapping) else None
        parts = list(ids.values()) if isinstance(ids, Mapping) else [ids]
        self._ids = torch.cat(parts)
        self._ends = np.cumsum([len(part) for part in parts])

    def __len__(self) -> int:
        return len(self._schedule)

    def __iter__(self) -> Iterator[Any]:
        order, cuts = self._schedule.next_epoch()
        if self._types is None:
            ids = self._taken(order)
            return (ids[start:stop] for start, stop in pairwise(cuts))
        kinds = np.searchsorted(self._ends, order, side="right")
        batches = np.repeat(np.arange(len(cuts) - 1), np.diff(cuts))
        ids = self._taken(order[np.lexsort((kinds, batches))])
        types = self._types
        return (_by_type(ids[a:b], types, np.bincount(kinds[a:b])) for a, b in pairwise(cuts))

    def _taken(self, order: Positions) -> Tensor:
        return self._ids.index_select(0, moved(torch.from_numpy(order), self._ids.device))


def _by_type(ids: Tensor, types: list[Any], counts: Positions) -> dict[Any, Tensor]:
    parts = torch.split(ids, counts.tolist())
    return {name: part for name, part in zip(types, parts) if len(part)}
