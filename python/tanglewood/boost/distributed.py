"""Training on rows that are spread over the processes of a `torch.distributed` group."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from tanglewood.boost import _log, _parameters
from tanglewood.boost._data import categories, dataset, fields
from tanglewood.boost._data.table import Categories, Table

__all__ = ["Dataset"]

# These may differ between workers, as may those that are ignored or are not saved with a model.
_LOCAL_PARAMETERS = (
    *("device_type", "gpu_device_id", "gpu_device_id_list", "gpu_memory_limit"),
    *("num_threads", "verbosity", "data", "valid", "two_round"),
)


@contextmanager
def _exchange() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise _log.LightGBMError(f"Another worker has failed or timed out: {error}") from error


class _Collective:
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

    def _gather_json(self, own: Any) -> list[Any]:
        return [json.loads(text) for text in self.gather(json.dumps(own).encode())]

    def require_same_parameters(self, params: Mapping[str, Any]) -> None:
        plain = {name: value for name, value in params.items() if not callable(value)}
        resolved = _parameters.resolved(plain)
        everyones = self._gather_json(resolved)
        for name in resolved:
            use = _parameters.TABLE[name].use
            matters = use in ("training", "extra") and name not in _LOCAL_PARAMETERS
            if matters and len(set(values := [theirs[name] for theirs in everyones])) > 1:
                raise _log.LightGBMError(f"The workers must agree on {name}, but have {values}")

    def require_same(self, what: str, own: Any) -> None:
        values = self._gather_json(own)
        if any(theirs != own for theirs in values):
            raise _log.LightGBMError(f"The workers must agree on {what}, but have {values}")

    def whole_table(self, shard: dataset.Dataset, targets: Any) -> dataset.Dataset:
        """Return what a custom metric sees, given the core's table of all workers' fields."""
        whole = dataset.Dataset(None, feature_name=targets.feature_names, params=shard.params)
        whole._handle = targets
        if (own := shard._scores_of_init_model()) is not None:
            scores = np.frombuffer(b"".join(self.gather(own.tobytes())))
            whole.set_field("init_score", scores.reshape(-1, *own.shape[1:]))
        for name in fields.DTYPES:
            whole._get(name)
        return whole

    def first_results(self, own: list[Any]) -> list[Any]:
        """Return the first worker's results of custom metrics, so that all stop together."""
        plain = [(str(name), float(value), bool(higher)) for name, value, higher, *_ in own]
        first: list[Any] = self._gather_json(plain)[0]
        return first

    def read_shard(
        self,
        read: Callable[..., Table],
        known: Categories | None,
        params: Mapping[str, Any],
    ) -> Table:
        """Return this worker's rows, with the codes that the whole table's categories would get."""
        self.require_same_parameters(params)
        table = read(known, may_be_empty=True)
        lists = json.loads(categories.to_json(table.pandas_categorical or []))
        # A frame's column of text looks like numbers on a worker that has no value in it.
        own = [*zip(table.coded or range(len(lists)), lists)]
        names, everyones = zip(*self._gather_json([table.names, own]))
        misfit = _log.LightGBMError("The workers' columns must have the same names and kinds")
        if any(theirs != names[0] for theirs in names):
            raise misfit
        if all(theirs == everyones[0] for theirs in everyones):
            return table
        by_column = [dict(theirs) for theirs in everyones]
        coded = sorted(set().union(*by_column))
        merged = [_merged_categories([t[i] for t in by_column if i in t]) for i in coded]
        is_coded = [i in coded for i in range(len(table.names or []))]
        placed = {} if table.coded is None else {"ranges": is_coded.copy}
        try:
            table, fits = read(merged, may_be_empty=True, **placed), True
        except ValueError:
            fits = False
        if not all(self._gather_json(fits)):
            raise misfit
        return table


def _merged_categories(lists: list[list[Any]]) -> list[Any]:
    """Return a column's categories, as pandas would find them in all the rows."""
    if all(own == lists[0] for own in lists):
        return lists[0]
    if any(own != sorted(own) for own in lists):
        raise _log.LightGBMError(
            f"The workers' categories differ, and their order is not the sorted one: {lists}"
        )
    return sorted(set().union(*lists))


class Dataset(dataset.Dataset):
    """One worker's rows of a table. The table is the workers' rows in the order of their ranks.

    Every worker makes one, perhaps of no rows, and calls `train` with the same parameters. Each
    gets the model that one machine would. A validation set is spread over the workers too.

    Args:
        data: This worker's features, of shape (rows, features).
        *args: The other arguments of `tanglewood.boost.Dataset`, for these rows: `label` and on.
        process_group: The workers' `torch.distributed` group, by default the default group.
        **kwargs: Those arguments by name.
    """

    def __init__(self, data: Any, *args: Any, process_group: Any = None, **kwargs: Any) -> None:
        import torch.distributed

        super().__init__(data, *args, **kwargs)
        group = torch.distributed.group.WORLD if process_group is None else process_group
        if group is None:
            raise _log.LightGBMError("Call torch.distributed.init_process_group first.")
        self._collective = _Collective(group)
