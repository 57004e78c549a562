"""The rows of a table, dealt to the processes of `torch.distributed`: row i is process i % n's."""

import torch
import torch.distributed as dist
from torch import Tensor

from tanglewood._sparse.ops.operands import kernels
from tanglewood._sparse.transfer import moved, read
from tanglewood.graph._graph.ids import ascending_order, positions_of


class Route:
    """The way from some row ids to their owners, and back. All processes make each call together.

    `table` is the device of the table. It chooses the backend, since it is alike in all processes.
    """

    def __init__(self, ids: Tensor, table: torch.device) -> None:
        processes = dist.get_world_size()
        owners = ids % processes
        self._wire, self._order = _wire(table), ascending_order(owners)
        counts = kernels.groups_of(owners, processes).degrees("dst", torch.int64)
        self._sent: list[int] = read(counts)
        self._received: list[int] = read(self._swap(counts, [1] * processes, [1] * processes))

    def to_owners(self, rows: Tensor) -> Tensor:
        """From a row for each id, the rows of the ids that this process owns, by sender."""
        return self._swap(rows.index_select(0, self._order), self._sent, self._received)

    def from_owners(self, rows: Tensor) -> Tensor:
        """The reverse of `to_owners`."""
        places = moved(positions_of(self._order, len(self._order)), rows.device)
        return self._swap(rows, self._received, self._sent).index_select(0, places)

    def _swap(self, rows: Tensor, sent: list[int], received: list[int]) -> Tensor:
        given = moved(rows, self._wire).contiguous()
        taken = given.new_empty((sum(received), *rows.shape[1:]))
        dist.all_to_all_single(taken, given, received, sent)
        return moved(taken, rows.device)


def whole_table(share: Tensor, count: int) -> Tensor:
    """All `count` rows, on the host. A device holds one other process's share at a time."""
    processes, wire = dist.get_world_size(), _wire(share.device)
    whole = share.new_empty((count, *share.shape[1:]), device="cpu")
    for owner in range(processes):
        rows = whole[owner::processes]
        if owner == dist.get_rank():
            part = moved(share, wire)
        else:
            part = share.new_empty(rows.shape, device=wire)
        dist.broadcast(part, owner)
        rows.copy_(moved(part, whole.device))
    return whole


def _wire(table: torch.device) -> torch.device:
    """Where the process group wants a table's rows to be."""
    backends = dict(pair.split(":") for pair in dist.get_backend_config().split(","))
    if backends.get(table.type, "gloo") != "gloo":
        return table
    return torch.device("cpu" if "cpu" in backends else next(iter(backends)))
