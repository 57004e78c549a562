"""Runs a sampler on each batch of seeds, here or in workers, and brings the result to a device."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tanglewood._sparse.transfer import moved, read
from tanglewood.graph import random
from tanglewood.graph._graph.ids import Device, host_array, id_tensor
from tanglewood.graph._graph.packing import PackedBatch, pack, unpack
from tanglewood.graph._graph.prefetch import Request, current_request
from tanglewood.graph._graph.uva import GraphView, cache_sizes
from tanglewood.graph.base import DGLError
from tanglewood.graph.dataloading._epochs import Schedule, SeedBatches, SharedSchedule
from tanglewood.graph.dataloading.base import Sampler
from tanglewood.graph.frame import _Column
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.utils import apply_each

Task = tuple[Any, int, int]
"""A batch's seeds, the key of its draws, and how many batches its sampler has had before."""
Sampled = tuple[Any, list[_Column]]
"""A batch, and those of its features that are to be fetched early."""


class DataLoader(torch.utils.data.DataLoader[Any]):
    """Yields `graph_sampler.sample(graph, seeds)`, on `device`, for each batch of `indices`.

    Sampling runs where the graph is, and only a batch's own rows of a feature are moved. The number
    of workers never changes a batch.

    Args:
        graph: The graph to sample from.
        indices: Node or edge ids in a tensor, an array, a column or a list, or a dict of those by
            type; or an iterable of ready batches.
        graph_sampler: A `Sampler`, such as `NeighborSampler`.
        device: Where the batches go; by default where the graph is, or with `use_uva` the GPU.
        use_ddp: Whether each seed goes to one process of `torch.distributed`, once an epoch. All
            then take the same number of steps.
        ddp_seed: The seed of the shuffle under `use_ddp`, which must be the same in every process.
        batch_size: The number of seeds in a batch.
        drop_last: Whether a short last batch is left out.
        shuffle: Whether each epoch has a new order, which follows numpy's seed.
        use_prefetch_thread: Whether a thread prepares the next batch. By default it does if
            sampling runs on the CPU and `device` is a GPU.
        use_alternate_streams: Ignored.
        pin_prefetcher: False to keep prefetched features out of page-locked memory. By default they
            pass through it from the CPU to a GPU other than `mps`.
        use_uva: Whether a graph on the CPU is sampled on `device`. CUDA reads its edges and
            features where they lie, and keeps the most used rows of the features.
        gpu_cache: How many rows of some features to keep there, in place of half of the memory
            that is free, as in `{"node": {"x": 100_000}}`. The other key is "edge", and a number
            may be a dict by type. It implies `use_uva`.
        **kwargs: The options of torch's `DataLoader`, such as `num_workers`, but not `sampler`,
            `batch_sampler` or `collate_fn`.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> g = dgl.rand_graph(10, 40)
        >>> g.ndata["x"] = torch.randn(10, 4)
        >>> sampler = dgl.dataloading.NeighborSampler([3])
        >>> loader = dgl.dataloading.DataLoader(g, torch.arange(6), sampler, batch_size=4)
        >>> layer = dgl.nn.SAGEConv(4, 2, "mean")
        >>> for inputs, outputs, blocks in loader:
        ...     print(layer(blocks[0], blocks[0].srcdata["x"]).shape)
        torch.Size([4, 2])
        torch.Size([2, 2])
    """

    _workers_saw: tuple[list[Any], list[Any]] = [], []

    def __init__(
        self,
        graph: DGLGraph,
        indices: Any,
        graph_sampler: Any,
        device: Device | None = None,
        use_ddp: bool = False,
        ddp_seed: int = 0,
        batch_size: int = 1,
        drop_last: bool = False,
        shuffle: bool = False,
        use_prefetch_thread: bool | None = None,
        use_alternate_streams: bool | None = None,
        pin_prefetcher: bool | None = None,
        use_uva: bool = False,
        gpu_cache: Any = None,
        **kwargs: Any,
    ) -> None:
        if own := sorted(kwargs.keys() & {"sampler", "batch_sampler", "collate_fn"}):
            raise ValueError(f"DataLoader makes its own batches, so it takes no {own[0]}")
        if device is None and use_uva:
            device = torch.accelerator.current_accelerator()
        self.device = graph.device if device is None else torch.empty(0, device=device).device
        if gpu_cache is not None:
            cache_sizes(graph, gpu_cache)
            if kwargs.get("num_workers"):
                raise ValueError("gpu_cache needs sampling on the GPU, so num_workers must be 0")
        place = self.device if use_uva or gpu_cache is not None else graph.device
        if kwargs.get("num_workers") and place.type != "cpu":
            raise ValueError(f"num_workers must be 0 when sampling runs on {place}")

        self.graph, self.indices, self.graph_sampler = graph, indices, graph_sampler
        self.use_ddp, self.ddp_seed, self.use_uva = use_ddp, ddp_seed, use_uva
        self.shuffle = shuffle
        crossing = place.type == "cpu" and self.device.type != "cpu"
        self.use_prefetch_thread = crossing if use_prefetch_thread is None else use_prefetch_thread
        if self.use_prefetch_thread and place.type != "cpu":
            raise ValueError(f"use_prefetch_thread is for sampling on the CPU, not on {place}")
        self.use_alternate_streams = use_alternate_streams
        self.pin_prefetcher = crossing and self.device.type != "mps" and pin_prefetcher is not False
        kwargs.pop("pin_memory", None)  # pin_prefetcher does its job

        seeds: Iterable[Any] = indices
        self._schedule: Schedule | None = None
        if _are_ids(indices):
            convert = partial(_seed_tensor, idtype=graph.idtype, device=place)
            ids = apply_each(indices, convert) if isinstance(indices, Mapping) else convert(indices)
            count = sum(map(len, ids.values())) if isinstance(ids, Mapping) else len(ids)
            options = count, batch_size, shuffle, drop_last
            self._schedule = SharedSchedule(*options, ddp_seed) if use_ddp else Schedule(*options)
            seeds = SeedBatches(ids, self._schedule)
        super().__init__(seeds, batch_size=None, **kwargs)  # type: ignore[arg-type]

        self._place = place
        self._view, self._gpu_cache = GraphView(place, True), gpu_cache
        self._sampling = _Sampling(graph, graph_sampler)
        self._tasks = _Tasks()
        self._features: dict[Hashable, Tensor] = {}
        self._pool = torch.utils.data.DataLoader(
            self._sampling, batch_size=None, sampler=self._tasks, collate_fn=_unchanged, **kwargs
        )

    def set_epoch(self, epoch: int) -> None:
        """Deal the seeds to the processes anew. It needs `use_ddp`.

        Args:
            epoch: The number of the epoch, which must be the same in every process.
        """
        if self._schedule is None:
            raise DGLError("set_epoch needs use_ddp=True, and indices that are ids")
        self._schedule.set_epoch(epoch)

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        """Return an iterator over the batches of one epoch."""
        self._sampling.graph, self._sampling.sampler = self._sampled_graph(), self.graph_sampler
        if self._schedule is None and self.shuffle:
            self.indices.shuffle()
        # A batch's random numbers follow from its place in the epoch, not from who samples it.
        keys = np.random.default_rng([random._draw(), self._schedule.rank if self._schedule else 0])
        tasks = (
            (seeds, int(keys.integers(2**63)), _next_number(_inner(self.graph_sampler)))
            for seeds in self.dataset  # type: ignore[attr-defined]
        )
        sampled = self._in_workers(tasks) if self.num_workers else map(self._sampling.run, tasks)
        batches: Iterator[Any] = map(self._gathered, sampled)
        if self.use_prefetch_thread:
            batches = _one_ahead(batches)
        return map(partial(_moved, device=self.device), batches)

    def _sampled_graph(self) -> DGLGraph:
        graph = self.graph
        if graph.device == self._place:
            return graph.materialize_data()  # or each batch would fetch its rows from the host
        return self._view.of(graph, self._sampled_end(), self._gpu_cache)

    def _sampled_end(self) -> str | None:
        """None if the sampler may need the edges at either end, as one of subgraphs does."""
        return {"in": "dst", "out": "src"}.get(getattr(_inner(self.graph_sampler), "edge_dir", ""))

    def _in_workers(self, tasks: Iterator[Task]) -> Iterator[Sampled]:
        for relation in self.graph._graph.relations:
            relation.build_adjacency(self._sampled_end() or "dst")  # once, and not in every worker
        self._features = _features_of(self.graph)
        if self.persistent_workers:
            self._restart_stale_workers()
        # A tensor would need a file of shared memory, where an array goes down the pipe.
        self._tasks.epoch = ((_leaves(seeds, Tensor, _Seeds), *rest) for seeds, *rest in tasks)
        self._pool.worker_init_fn = self.worker_init_fn
        return map(partial(unpack, known=self._features), self._pool)

    def _restart_stale_workers(self) -> None:
        """Workers keep the graph as it was when they started, apart from shared memory."""
        tensors = self._features.values()
        objects = [self.graph._graph, self.graph_sampler, *tensors]
        facts = [list(self._features), [_writes(tensor) for tensor in tensors]]
        facts.append([getattr(_inner(self.graph_sampler), "_key", None)])  # LABOR's seed
        seen, known = self._workers_saw
        if facts != known or not all(map(operator.is_, objects, seen)):
            self._pool._iterator = None
        self._workers_saw = objects, facts

    def _gathered(self, sampled: Sampled) -> Any:
        batch, wanted = sampled
        for column in wanted:
            rows = column.read()
            if self.pin_prefetcher and rows.is_cpu and not rows.requires_grad:
                column.state = rows.pin_memory(), (), None
        return batch

    @contextmanager
    def enable_cpu_affinity(
        self,
        loader_cores: Sequence[int] | None = None,
        compute_cores: Sequence[int] | None = None,
        verbose: bool = True,
    ) -> Iterator[None]:
        """Open a `with` block in which each worker keeps to a core, and this thread to the rest.

        It does nothing if `device` is a GPU, or on a system that cannot set affinity, such as
        macOS.

        Args:
            loader_cores: A core for each worker; by default the first ones.
            compute_cores: The cores for this thread; by default all the others.
            verbose: Whether to print the choice.

        Yields:
            Nothing.
        """
        if self.device.type != "cpu" or not hasattr(os, "sched_setaffinity"):
            yield
            return
        cores, start, threads = (
            os.sched_getaffinity(0),
            self.worker_init_fn,
            torch.get_num_threads(),
        )
        loading = list(loader_cores or sorted(cores)[: self.num_workers])
        computing = list(compute_cores or sorted(cores.difference(loading)))
        if not (computing and 0 < len(loading) == self.num_workers):
            raise DGLError(
                f"{self.num_workers} workers cannot have the cores {loading} and leave {computing}"
            )
        if verbose:
            print(f"workers run on cores {loading}, and the rest on {computing}")
        os.sched_setaffinity(0, computing)
        torch.set_num_threads(len(computing))
        self.worker_init_fn = partial(_start_on_core, loading, start)
        try:
            yield
        finally:
            os.sched_setaffinity(0, cores)
            torch.set_num_threads(threads)
            self.worker_init_fn = start


class _Sampling(torch.utils.data.Dataset[PackedBatch]):
    """What a worker holds. Its items are tasks."""

    def __init__(self, graph: DGLGraph, sampler: Any) -> None:
        self.graph = graph
        self.sampler = sampler

    def __getstate__(self) -> dict[str, Any]:
        # Each epoch sets the graph, and a copy of a GPU's view of one would be whole on the GPU.
        on_host = self.graph is not None and self.graph.device.type == "cpu"
        return {**vars(self), "graph": self.graph if on_host else None}

    def run(self, task: Task) -> Sampled:
        seeds, key, number = task
        request = Request(self.graph, [], number)
        outer = current_request.set(request)
        try:
            with random._stream(key):
                return self.sampler.sample(self.graph, seeds), request.wanted
        finally:
            current_request.reset(outer)

    def __getitem__(self, task: Task) -> PackedBatch:
        # The parent has the graph's features, so a batch says only which rows it needs.
        if "_features" not in vars(self):
            self._features = _features_of(self.graph)
        return pack(self.run(task), self._features)


class _Seeds:
    """Arrives in a worker as the tensor that it was."""

    def __init__(self, ids: Tensor) -> None:
        self._array = ids.numpy()

    def __reduce__(self) -> tuple[Any, ...]:
        return torch.as_tensor, (self._array,)


class _Tasks:
    epoch: Iterator[Any]

    def __iter__(self) -> Iterator[Any]:
        return self.epoch


def _inner(sampler: Any) -> Any:
    """The sampler of nodes, which one of edges wraps."""
    return getattr(sampler, "sampler", sampler)


def _next_number(sampler: Any) -> int:
    if not isinstance(sampler, Sampler):
        return 0
    sampler._batches_loaded += 1
    return sampler._batches_loaded - 1


def _are_ids(indices: Any) -> bool:
    if isinstance(indices, list | tuple) and indices:
        first = indices[0]
        return not (isinstance(first, Mapping) or (isinstance(first, Tensor) and first.numel() > 1))
    return isinstance(indices, Sequence | Mapping | Set) or hasattr(indices, "__array__")


def _seed_tensor(ids: Any, idtype: torch.dtype, device: torch.device) -> Tensor:
    if isinstance(ids, Tensor | Sequence):
        seeds = torch.as_tensor(ids)
    elif (array := host_array(ids)).dtype in (np.bool_, np.uint8) or (
        array.dtype.kind == "f" and not np.isnan(array).any()
    ):
        seeds = torch.from_numpy(array.copy())
    else:
        seeds = id_tensor(array.ravel(), "indices").view(array.shape)
    if seeds.dtype in (torch.bool, torch.uint8):
        raise DGLError(
            f"indices are ids, not a mask of {seeds.dtype}: pass mask.nonzero().view(-1)"
        )
    if seeds.is_floating_point() and seeds.numel():
        return moved(seeds, device)  # a sampler of the user's own knows what they mean
    cast = seeds.to(idtype)
    if cast.dtype != seeds.dtype and read((cast.to(seeds.dtype) != seeds).any()):
        raise DGLError(f"indices hold ids that do not fit the graph's {idtype}")
    return moved(cast, device)


def _features_of(graph: DGLGraph) -> dict[Hashable, Tensor]:
    frames = graph._node_frames + graph._edge_frames
    return {(i, name): frame[name] for i, frame in enumerate(frames) for name in frame}


def _writes(tensor: Tensor) -> int:
    """How often a feature has been written to, if workers would miss that and might read it."""
    unseen = tensor.layout == torch.strided and not tensor.is_shared()
    return tensor._version if unseen and not (tensor.requires_grad or tensor.is_inference()) else 0


def _leaves(value: Any, kinds: Any, change: Callable[[Any], Any]) -> Any:
    """`value`, with `change` applied to what it holds of these kinds, at any depth."""
    if isinstance(value, kinds):
        return change(value)
    if isinstance(value, Mapping):
        return {key: _leaves(item, kinds, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_leaves(item, kinds, change) for item in value]
        return value._make(items) if hasattr(value, "_make") else type(value)(items)
    return value


def _moved(batch: Any, device: torch.device) -> Any:
    # These two keep a copy's source alive until the copy is done.
    options = {"non_blocking": True} if device.type in ("cuda", "xpu") else {}

    def move(item: Tensor | DGLGraph) -> Any:
        if isinstance(item, Tensor):
            return moved(item, device, **options)
        return item.to(device, **options)

    return _leaves(batch, Tensor | DGLGraph, move)


def _one_ahead(batches: Iterator[Any]) -> Iterator[Any]:
    """The same batches, each made in a thread while the one before is in use."""
    end = object()
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, batches, end)
        while (batch := coming.result()) is not end:
            coming = thread.submit(next, batches, end)
            yield batch


def _unchanged(packed: Any) -> Any:
    return packed


def _start_on_core(cores: list[int], users_own: Callable[[int], None] | None, worker: int) -> None:
    os.sched_setaffinity(0, [cores[worker]])
    if users_own is not None:
        users_own(worker)
