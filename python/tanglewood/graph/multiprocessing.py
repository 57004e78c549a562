"""torch's `multiprocessing`, and one copy of a graph for all the processes of a machine."""

import contextlib
import os
import socket
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import torch
import torch.distributed as dist
import torch.multiprocessing
from torch import Tensor

from tanglewood._system.shared_memory import open_shared, share
from tanglewood.graph._graph.packing import LARGE, PackedBatch, pack, unpack
from tanglewood.graph.base import DGLError

__all__ = ["call_once_and_share", "load_shared", "shared_tensor"]

T = TypeVar("T")


pytorch = sys.modules[f"{__name__}.pytorch"] = sys.modules[__name__]  # where DGL's docs have them


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(torch.multiprocessing, name)


def load_shared(load: Callable[[], T]) -> T:
    """Call a function in one process of each machine, and share its result with the others.

    Every process of `torch.distributed` must call this. Without a process group it only calls
    `load`.

    Args:
        load: A function without arguments, whose result can be pickled.

    Returns:
        That result. Its graphs and its tensors on the CPU lie in shared memory, so a write to one
        is seen by all.

    Example:
        >>> import tanglewood.graph as dgl
        >>> dgl.multiprocessing.load_shared(lambda: dgl.rand_graph(10, 20)).num_edges()
        20
    """
    return _shared(load, preferred_rank=0)


def call_once_and_share(
    func: Callable[[], Tensor], shape: Sequence[int], dtype: torch.dtype, rank: int = 0
) -> Tensor:
    """Return a tensor that one process of each machine makes and all share, as in `load_shared`.

    Args:
        func: A function without arguments that returns the values.
        shape: The shape of the tensor.
        dtype: Its dtype.
        rank: The process that calls it on its machine. On the others, the lowest rank does.
    """
    return _shared(lambda: torch.empty(tuple(shape), dtype=dtype).copy_(func()), rank)


def shared_tensor(shape: Sequence[int], dtype: torch.dtype = torch.float32) -> Tensor:
    """Return zeros that the processes of a machine all read and write. Each must call this.

    Args:
        shape: The shape of the tensor.
        dtype: Its dtype.
    """
    return load_shared(lambda: torch.zeros(tuple(shape), dtype=dtype))


class _File(NamedTuple):
    name: Any
    dtype: torch.dtype
    shape: tuple[int, ...]


def _shared(load: Callable[[], T], preferred_rank: int) -> T:
    if not dist.is_initialized():
        return load()
    # Two containers may have one host name, and torchrun knows which processes it started together.
    machines = _gathered((socket.gethostname(), os.environ.get("GROUP_RANK")))
    ours = [rank for rank, machine in enumerate(machines) if machine == machines[dist.get_rank()]]
    leader = preferred_rank if preferred_rank in ours else ours[0]
    # The files have names only until all have mapped them, so a later crash leaves nothing behind.
    with contextlib.ExitStack() as files:
        offers = _together(lambda: _offer(load, files) if dist.get_rank() == leader else None)
        pickled, positions = offers[leader]
        tensors: list[Tensor] = []
        _together(lambda: tensors.extend(map(_mapped, positions)))
    value: T = unpack(PackedBatch(pickled, tensors))
    return value


def _offer(load: Callable[[], Any], files: contextlib.ExitStack) -> tuple[bytes, list[_File]]:
    pickled, tensors = pack(load(), large=LARGE)
    positions = []
    while tensors:  # each is freed once it is written, so the data is never all held twice
        tensor = tensors.pop(0)
        name = files.enter_context(share(tensor.contiguous().view(-1).view(torch.uint8)))
        positions.append(_File(name, tensor.dtype, tuple(tensor.shape)))
    return pickled, positions


def _mapped(place: _File) -> Tensor:
    storage = open_shared(place.name)
    return torch.empty(0, dtype=place.dtype).set_(storage).view(place.shape)


def _gathered(value: Any) -> list[Any]:
    values = [None] * dist.get_world_size()
    dist.all_gather_object(values, value)
    return values


def _together(step: Callable[[], Any]) -> list[Any]:
    """Every process's result of `step`. If it fails in one, it is an error in all, not a hang."""
    try:
        result = step()
    except Exception as error:
        _gathered((None, f"{type(error).__name__}: {error}"))
        raise
    results, errors = zip(*_gathered((result, None)))
    for rank, message in enumerate(errors):
        if message is not None:
            raise DGLError(f"process {rank} failed while sharing: {message}")
    return list(results)
