"""A table of embeddings, of which a training step reads and updates a few rows."""

import socket
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from tanglewood._sparse.transfer import moved
from tanglewood.graph._compat._missing import missing
from tanglewood.graph._graph.ids import Device, Ids, check_range, id_tensor
from tanglewood.graph.base import DGLError
from tanglewood.graph.multiprocessing import _gathered, load_shared
from tanglewood.graph.nn.pytorch._owners import Route, whole_table

__all__ = ["NodeEmbedding"]

_HOST = torch.device("cpu")
_SHARED_ON = ("cpu",)  # the devices whose memory processes can share


class NodeEmbedding:
    """A float32 embedding for each node, which `optim.SparseAdagrad` or `optim.SparseAdam` trains.

    It is not a `torch.nn.Module`: it records the rows that it gives out, and the optimiser updates
    those alone. Under `torch.distributed`, every process makes it. A table on the CPU then lies in
    the shared memory of one machine. A table on GPUs is split: of n processes, number i % n holds
    row i, and all must make each lookup together.

    Args:
        num_embeddings: The number of rows.
        embedding_dim: The width of a row.
        name: Its key in an optimiser's `state_dict`.
        init_func: A function that takes the table, or this process's share of a split one, and
            returns it filled. By default the rows are zeros.
        device: Where the table is kept; by default the CPU.
        partition: Not provided: anything but None is an error.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> table = dgl.nn.NodeEmbedding(100, 8, "users", torch.nn.init.normal_)
        >>> table(torch.tensor([3, 7])).shape
        torch.Size([2, 8])
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        name: str,
        init_func: Callable[[Tensor], Tensor | None] | None = None,
        device: Device | None = None,
        partition: None = None,
    ) -> None:
        if partition is not None:
            raise missing("dgl.nn.NodeEmbedding's partition")
        place = _HOST if device is None else torch.empty(0, device=device).device
        grouped = dist.is_available() and dist.is_initialized()
        self._rank = dist.get_rank() if grouped else -1
        self._world_size = dist.get_world_size() if grouped else 0
        self._is_shared = self._world_size > 1 and place.type in _SHARED_ON
        self._is_split = self._world_size > 1 and not self._is_shared
        if self._is_shared and len(machines := set(_gathered(socket.gethostname()))) > 1:
            raise DGLError(f"a table on the CPU serves one machine, not {sorted(machines)}")
        self._num_embeddings, self._embedding_dim = int(num_embeddings), int(embedding_dim)
        self._name, self._device = name, place
        self._weight = self._table((self._embedding_dim,), torch.float32, init_func)
        self._optm_state: tuple[Tensor, ...] | None = None
        self._trace: list[tuple[Tensor, Tensor]] = []

    def __call__(self, node_ids: Ids, device: Device = _HOST) -> Tensor:
        """Look up some rows, and record them in `trace` unless gradients are turned off.

        Args:
            node_ids: Row numbers, in a sequence or in a tensor of any shape on any device.
            device: Where the rows go.

        Returns:
            A copy of the rows, with shape (*node_ids.shape, embedding_dim).
        """
        given = node_ids if isinstance(node_ids, Tensor) else id_tensor(node_ids, "node_ids")
        ids, place = id_tensor(given.reshape(-1), "node_ids").contiguous(), torch.device(device)
        check_range(ids, self._num_embeddings, "node_ids")
        wanted, table = moved(ids, self._device, dtype=torch.int64), self._weight.detach()
        if self._is_split:
            route = Route(wanted, self._device)
            rows = route.from_owners(table.index_select(0, self._local(route.to_owners(wanted))))
        else:
            rows = table.index_select(0, wanted)
        rows = moved(rows, place).view(*given.shape, self._embedding_dim).detach()
        if torch.is_grad_enabled():
            # A copy of the ids, since a buffer may hold others by the time of the step.
            self._trace.append((moved(given, place, copy=True), rows.requires_grad_()))
        return rows

    @property
    def weight(self) -> Tensor:
        """The table, with shape (num_embeddings, embedding_dim), or this process's share of it."""
        return self._weight

    @property
    def name(self) -> str:
        """The name that it was given."""
        return self._name

    @property
    def num_embeddings(self) -> int:
        """The number of rows of the whole table."""
        return self._num_embeddings

    @property
    def embedding_dim(self) -> int:
        """The width of a row."""
        return self._embedding_dim

    @property
    def rank(self) -> int:
        """The number of this process, or -1 without a process group."""
        return self._rank

    @property
    def world_size(self) -> int:
        """The number of processes, or 0 without a process group."""
        return self._world_size

    @property
    def store(self) -> Any:
        """The key-value store of the process group, or None without one."""
        return dist.distributed_c10d._get_default_store() if self._world_size else None

    @property
    def partition(self) -> None:
        """None: a split table is always dealt by remainder."""
        return None

    @property
    def trace(self) -> list[tuple[Tensor, Tensor]]:
        """The (ids, rows) of each lookup since `reset_trace`."""
        return self._trace

    def reset_trace(self) -> None:
        """Forget the lookups so far, and their gradients."""
        self._trace = []

    @property
    def optm_state(self) -> tuple[Tensor, ...] | None:
        """The optimiser's tensors, with a row for each row of `weight`, or None without one."""
        return self._optm_state

    def set_optm_state(self, state: tuple[Tensor, ...]) -> None:
        """Keep an optimiser's state with the table.

        Args:
            state: Tensors with a row for each row of `weight`.
        """
        self._optm_state = state

    def all_set_embedding(self, values: Tensor) -> None:
        """Overwrite the whole table. Every process must call this, with the same values.

        Args:
            values: The rows, with shape (num_embeddings, embedding_dim), on any device.
        """
        self._overwrite([self._weight], [values])

    def all_get_embedding(self) -> Tensor:
        """Return the whole table on the CPU: `weight` itself, if that is there.

        Every process must call this. The shape is (num_embeddings, embedding_dim).
        """
        return self._whole(self._weight)

    def _all_get_optm_state(self) -> tuple[Tensor, ...]:
        return tuple(map(self._whole, self._optm_state or ()))

    def _all_set_optm_state(self, states: Sequence[Tensor]) -> None:
        self._overwrite(self._optm_state or (), states)

    def _table(
        self,
        row_shape: tuple[int, ...],
        dtype: torch.dtype,
        fill: Callable[[Tensor], Tensor | None] | None = None,
    ) -> Tensor:
        """A new table, which is kept as the embeddings are: whole, shared or split."""
        count = self._num_embeddings
        if self._is_split:
            count = len(range(self._rank, count, self._world_size))

        def make() -> Tensor:
            table = torch.zeros((count, *row_shape), dtype=dtype, device=self._device)
            filled = None if fill is None else fill(table)
            if filled is not None and filled is not table:
                _check_shape(filled, table.shape, "the result of init_func")
                table.copy_(moved(filled.detach(), self._device))
            return table

        return load_shared(make) if self._is_shared else make()

    def _local(self, ids: Tensor) -> Tensor:
        """The places in `weight` of rows that this process owns."""
        return ids.div(self._world_size, rounding_mode="floor") if self._is_split else ids

    def _whole(self, table: Tensor) -> Tensor:
        return whole_table(table, self._num_embeddings) if self._is_split else moved(table, _HOST)

    def _overwrite(self, tables: Sequence[Tensor], values: Sequence[Tensor]) -> None:
        if len(values) != len(tables):
            raise DGLError(f"{self._name!r} takes {len(tables)} tensors, not {len(values)}")
        for table, whole in zip(tables, values):
            shape = self._num_embeddings, *table.shape[1:]
            _check_shape(whole, shape, f"a table for {self._name!r}")
        self._meet()
        for table, whole in zip(tables, values):
            if self._is_split:
                whole = whole[self._rank :: self._world_size]
            if self._is_split or self._rank <= 0:
                table.copy_(moved(whole.detach(), self._device))
        self._meet()

    def _meet(self) -> None:
        """Keep the reads of a shared table apart from the writes."""
        if self._is_shared:
            dist.barrier()


def _check_shape(values: Tensor, shape: Sequence[int], name: str) -> None:
    if values.shape != tuple(shape):
        raise DGLError(f"{name} must have shape {tuple(shape)}, not {tuple(values.shape)}")
