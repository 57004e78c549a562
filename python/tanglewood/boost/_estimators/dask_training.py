"""One fit on each Dask worker, joined by a gloo group."""

import datetime
import functools
import itertools
import uuid
from typing import Any

import dask
import numpy as np
import torch
from distributed import Variable, as_completed, default_client, get_worker, wait
from distributed.comm import get_address_host
from torch.distributed import ProcessGroupGloo, TCPStore  # type: ignore[attr-defined]

from tanglewood import _system
from tanglewood.boost import _parameters, distributed
from tanglewood.boost._data import arrays, frames
from tanglewood.boost._estimators import support
from tanglewood.boost._estimators.dask_prediction import parts_of
from tanglewood.boost.sklearn import LGBMModel

_ROW_ARGUMENTS = ("X", "y", "sample_weight", "init_score", "group")

_Parts = dict[str, list[Any]]


def _joined(parts: list[Any]) -> Any:
    if arrays.is_sparse(parts[0]):
        from scipy import sparse

        return sparse.vstack(parts, format="csr")
    if frames.is_a(parts[0], "pandas", "DataFrame", "Series"):
        import pandas

        return pandas.concat(parts)
    return np.concatenate(parts)


def _without_rows(part: Any) -> Any:
    return (part.tocsr() if arrays.is_sparse(part) else part)[:0]


def _join_group(rendezvous: str, rank: int, size: int, minutes: float) -> Any:
    """The first worker listens on a free port, and tells the others through the scheduler."""
    timeout = datetime.timedelta(minutes=minutes)
    host = get_address_host(get_worker().address)
    settings: dict[str, Any] = {"timeout": timeout}
    if _system.WINDOWS and torch.__version__ < "2.16":
        settings["use_libuv"] = False  # the default, which those wheels lack
    if rank == 0:
        store = TCPStore(host, 0, size, is_master=True, wait_for_workers=False, **settings)
        Variable(rendezvous).set((host, store.port))
    else:
        first_host, port = Variable(rendezvous).get(timeout.total_seconds())
        store = TCPStore(first_host, port, size, **settings)
    options = ProcessGroupGloo._Options()  # type: ignore[attr-defined]
    options._timeout = timeout
    options._devices = [ProcessGroupGloo.create_device(hostname=host)]
    return ProcessGroupGloo(store, rank, size, options)


def _fit_shard(
    model: LGBMModel, tables: list[_Parts], options: dict[str, Any], place: tuple[str, int, int]
) -> LGBMModel | None:
    group = _join_group(*place, float(_parameters.value_of("time_out", model.get_params(), 120)))
    try:
        training, *others = ({k: _joined(parts) for k, parts in table.items()} for table in tables)
        for name in _ROW_ARGUMENTS:
            if any(name in table for table in others):
                given = [table.get(name) for table in others]
                options[f"eval_{name}"] = tuple(given) if name in ("X", "y") else given
        model._shard = support.Shard(
            functools.partial(distributed.Dataset, process_group=group),
            distributed._Collective(group).gather,
        )
        model.fit(**training, **options)
    finally:
        # Closing the connections is what tells the others of a failure here.
        model.__dict__.pop("_shard", None)
        group.abort()
    return model if place[1] == 0 else None


def _tables(arguments: dict[str, Any]) -> list[_Parts]:
    """Take the training set and the validation sets out of the arguments."""
    sets = [{name: arguments.pop(name, None) for name in _ROW_ARGUMENTS}]
    given = (arguments.pop(name, None) for name in ("eval_set", "eval_X", "eval_y"))
    extra = {name: arguments.pop(f"eval_{name}", None) for name in _ROW_ARGUMENTS[2:]}
    for i, (X, y) in enumerate(support.validation_pairs(*given)):
        items = {k: support.item_for_set(v, f"eval_{k}", i) for k, v in extra.items()}
        sets.append({"X": X, "y": y, **items})
    tables = [{k: parts_of(v) for k, v in columns.items() if v is not None} for columns in sets]
    for table in tables:
        if len({len(parts) for parts in table.values()}) > 1:
            counts = {name: len(parts) for name, parts in table.items()}
            raise ValueError(f"The collections must be cut into the same parts, but have {counts}")
    return tables


def _shard(parts: list[Any], rank: int, size: int) -> list[Any]:
    own = parts[rank * len(parts) // size : (rank + 1) * len(parts) // size]
    return own or [dask.delayed(_without_rows)(parts[0])]


def fit(model: LGBMModel, client: Any, arguments: dict[str, Any]) -> LGBMModel:
    client = client or default_client()
    if getattr(arguments["X"], "dtypes", None) is not None:
        unknown = [
            k for k, v in arguments["X"].items() if v.dtype == "category" and not v.cat.known
        ]
        if unknown:
            raise ValueError(f"The categories of {unknown} are not known. Call categorize() first.")
    tables = _tables(arguments)
    workers = sorted(client.nthreads().items())[: len(tables[0]["X"])]
    if not workers:
        raise RuntimeError("The Dask cluster has no workers.")
    # Consecutive parts go to one worker, since the order of the rows decides the model.
    shards = [
        [
            {k: client.compute(_shard(parts, rank, len(workers))) for k, parts in table.items()}
            for table in tables
        ]
        for rank in range(len(workers))
    ]
    for part in wait(list(itertools.chain(*(p for s in shards for t in s for p in t.values()))))[0]:
        if part.status == "error":
            part.result()
    rendezvous = f"tanglewood-{uuid.uuid4()}"
    fits = []
    for rank, ((worker, threads), shard) in enumerate(zip(workers, shards)):
        own = type(model)(**model.get_params()).set_params(n_jobs=model.n_jobs or threads)
        place = (rendezvous, rank, len(workers))
        fits.append(
            client.submit(_fit_shard, own, shard, arguments, place, workers=[worker], pure=False)
        )
    try:
        for done in as_completed(fits):
            done.result()
        fitted: LGBMModel = fits[0].result()
    finally:
        client.cancel(fits)
        Variable(rendezvous, client).delete()
    return fitted.set_params(n_jobs=model.n_jobs)
