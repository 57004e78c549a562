"""Training on rows that are spread over the processes of a `torch.distributed` group."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tanglewood.boost import _dataset, _log

__all__ = ["Dataset"]


@contextmanager
def _exchange() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise _log.LightGBMError(f"Another worker has failed or timed out: {error}") from error


class _Workers:
    """The collectives that the core asks for, on a process group."""

    def __init__(self, group: Any) -> None:
        self._group = group
        self.rank: int = group.rank()
        self.size: int = group.size()
        self.takes_cuda = group.name() == "nccl"

    def _placed(self, tensor: Any) -> Any:
        return tensor.cuda() if self.takes_cuda and not tensor.is_cuda else tensor

    def sum(self, values: Any) -> None:
        import torch

        placed = self._placed(values)
        with _exchange():
            self._group.allreduce([placed]).wait()
        if placed is not values:
            values.copy_(placed)
        elif placed.is_cuda:
            torch.cuda.current_stream(placed.device).synchronize()

    def _gather_equal(self, own: Any) -> list[Any]:
        import torch

        placed = self._placed(torch.from_numpy(own))
        parts = [torch.empty_like(placed) for _ in range(self.size)]
        with _exchange():
            self._group.allgather([parts], [placed]).wait()
        return [part.cpu().numpy() for part in parts]

    def gather(self, own: bytes) -> list[bytes]:
        sizes = [int(size[0]) for size in self._gather_equal(np.array([len(own)], np.int64))]
        padded = np.frombuffer(bytearray(own.ljust(max(1, *sizes), b"\0")), np.uint8)
        return [part[:size].tobytes() for part, size in zip(self._gather_equal(padded), sizes)]


class Dataset(_dataset.Dataset):
    """One worker's rows of a table. The table is the workers' rows in the order of their ranks.

    Every worker makes one, perhaps of no rows, and calls `train` with the same parameters. Each
    gets the model that one machine would. A validation set is spread over the workers too.

    `process_group` is the default group unless given. The other arguments are those of
    `tanglewood.boost.Dataset`.
    """

    def __init__(self, data: Any, *args: Any, process_group: Any = None, **kwargs: Any) -> None:
        import torch.distributed

        super().__init__(data, *args, **kwargs)
        group = torch.distributed.group.WORLD if process_group is None else process_group
        if group is None:
            raise _log.LightGBMError("Call torch.distributed.init_process_group first.")
        self._collective = _Workers(group)
