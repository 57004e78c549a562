"""Batches of whole graphs, such as molecules."""

from __future__ import annotations

import multiprocessing
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch.utils.data._utils.collate import collate, default_collate_fn_map

from tanglewood.graph import random
from tanglewood.graph._graph.packing import LARGE, PackedValue
from tanglewood.graph.base import DGLError
from tanglewood.graph.batch import batch
from tanglewood.graph.dataloading._epochs import SharedSchedule
from tanglewood.graph.heterograph import DGLGraph

Collate = Callable[[Any], Any]


class GraphCollator:
    """Joins a data set's items as torch does, and their graphs with `batch`."""

    def collate(self, items: Sequence[Any]) -> Any:
        """Return the items as one of the same form, with graphs batched and tensors stacked.

        Args:
            items: Graphs, tensors or numbers, or tuples, lists or dicts that hold those.
        """
        joins = {DGLGraph: lambda graphs, **_: batch(graphs), **default_collate_fn_map}
        return collate(items, collate_fn_map=joins)


class GraphDataLoader(torch.utils.data.DataLoader[Any]):
    """torch's `DataLoader`, for a data set whose items are graphs or hold them.

    Args:
        dataset: The data set, or a list.
        collate_fn: A function from a list of items to a batch; by default `GraphCollator`'s.
        use_ddp: Whether each item goes to one process of `torch.distributed`, once an epoch. All
            then take the same number of steps.
        ddp_seed: The seed of the shuffle under `use_ddp`, which must be the same in every process.
        **kwargs: The options of torch's `DataLoader`, such as `batch_size`, `shuffle` and
            `num_workers`.

    Example:
        >>> import tanglewood.graph as dgl
        >>> items = [(dgl.rand_graph(3, 4), label) for label in (0, 1, 0)]
        >>> for graphs, labels in dgl.dataloading.GraphDataLoader(items, batch_size=2):
        ...     print(graphs.batch_size, labels)
        2 tensor([0, 1])
        1 tensor([0])
    """

    def __init__(
        self,
        dataset: Any,
        collate_fn: Collate | None = None,
        use_ddp: bool = False,
        ddp_seed: int = 0,
        **kwargs: Any,
    ) -> None:
        self.use_ddp = use_ddp
        batched = kwargs.get("batch_size", 1) is not None
        if batched and "batch_size" in kwargs:
            kwargs["batch_size"] = operator.index(kwargs["batch_size"])  # torch takes only an int
        if use_ddp:
            if not batched or kwargs.get("sampler") or kwargs.get("batch_sampler"):
                raise DGLError("use_ddp needs a batch_size, and takes no sampler or batch_sampler")
            options = kwargs.pop("batch_size", 1), kwargs.pop("shuffle", False)
            kwargs["batch_sampler"] = self.dist_sampler = SharedSchedule(
                len(dataset), *options, kwargs.pop("drop_last", False), ddp_seed
            )
        if collate_fn is None:
            collate_fn = GraphCollator().collate if batched else torch.utils.data.default_convert
        if kwargs.get("num_workers"):
            collate_fn = partial(_collate_and_pack, collate_fn)
            kwargs["worker_init_fn"] = partial(_start_worker, kwargs.get("worker_init_fn"))
        super().__init__(dataset, collate_fn=collate_fn, **kwargs)

    def set_epoch(self, epoch: int) -> None:
        """Deal the items to the processes anew. It needs `use_ddp`.

        Args:
            epoch: The number of the epoch, which must be the same in every process.
        """
        if not self.use_ddp:
            raise DGLError("set_epoch needs use_ddp=True")
        self.dist_sampler.set_epoch(epoch)

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        """Return an iterator over the batches of one epoch."""
        dataset = self.dataset
        streamed = isinstance(dataset, torch.utils.data.IterableDataset)
        context = self.multiprocessing_context or multiprocessing
        if streamed or not self.num_workers or context.get_start_method() == "fork":
            return super().__iter__()
        # Sent as they are, thousands of small graphs would use up the process's open files.
        vars(self)["dataset"] = _PackedWhenSent(dataset)
        try:
            return super().__iter__()
        finally:
            vars(self)["dataset"] = dataset


class _PackedWhenSent:
    def __init__(self, value: Any) -> None:
        self._value = value

    def __reduce__(self) -> tuple[Any, ...]:
        self._sent = [
            *getattr(self, "_sent", []),
            PackedValue(self._value, LARGE),
        ]  # open until read
        return self._sent[-1].__reduce__()


def _collate_and_pack(collate_fn: Collate, items: Any) -> Any:
    joined = collate_fn(items)
    return joined if torch.utils.data.get_worker_info() is None else PackedValue(joined)


def _start_worker(users_own: Callable[[int], None] | None, worker: int) -> None:
    random.seed(torch.initial_seed())  # or forked workers would all draw the same numbers
    if users_own is not None:
        users_own(worker)
