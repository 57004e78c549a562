"""Workers as threads that are joined by gloo."""

import datetime
from concurrent.futures import ThreadPoolExecutor

from torch.distributed import HashStore, ProcessGroupGloo

from tanglewood import boost

ROWS = 400
CUTS = [0, 60, 60, ROWS]


def across(job, cuts=CUTS):
    """Return what `job(rows, group)` gives on each worker."""
    store, size = HashStore(), len(cuts) - 1

    def work(rank):
        options = ProcessGroupGloo._Options()
        options._timeout = datetime.timedelta(seconds=60)
        options._devices = [ProcessGroupGloo.create_device(hostname="127.0.0.1")]
        group = ProcessGroupGloo(store, rank, size, options)
        return job(slice(cuts[rank], cuts[rank + 1]), group)

    with ThreadPoolExecutor(size) as pool:
        return list(pool.map(work, range(size)))


def alone(job):
    return job(slice(0, ROWS), None)


def dataset(group, /, *arguments, **fields):
    if group is None:
        return boost.Dataset(*arguments, **fields)
    return boost.distributed.Dataset(*arguments, **fields, process_group=group)
