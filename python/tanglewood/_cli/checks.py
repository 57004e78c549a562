"""What `tanglewood doctor` runs on one device, in a process of its own."""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TextIO
from unittest import mock

import numpy as np

from tanglewood import _core, boost


class _Skipped(Exception):
    pass


def _record(log: TextIO, name: str, check: Callable[[], str | None]) -> None:
    print(json.dumps({"name": name}), file=log, flush=True)
    try:
        result, detail = "passed", check()
    except _Skipped as reason:
        result, detail = "skipped", str(reason)
    except Exception as error:
        result, detail = "failed", f"{type(error).__name__}: {error}"
    print(json.dumps({"name": name, "result": result, "detail": detail}), file=log, flush=True)


def _time_growing(prepare: Callable[[int], Callable[[], object]], most: int) -> tuple[int, float]:
    """Time a job at growing sizes until it takes long enough, as it does at once on an emulator."""
    for size in (most // 256, most // 16, most):
        job = prepare(size)
        job()  # compiles kernels and builds plans
        start = time.perf_counter()
        job()
        seconds = time.perf_counter() - start
        if seconds > 0.1:
            break
    return size, seconds


def _table(rows: int) -> Any:
    values = np.random.default_rng(0).random((rows, 21), dtype=np.float32)
    features, noise = values[:, :-1], values[:, -1]
    return boost.Dataset(features, features[:, 0] * features[:, 1] + features[:, 2] > 2 * noise)


def _train(table: Any, rounds: int, **settings: object) -> str:
    model = boost.train({"objective": "binary", "verbose": -1, **settings}, table, rounds)
    return model.model_to_string().partition("end of trees")[0]


def _check_boosting(kind: str, index: int) -> str:
    train = partial(_train, device=kind, gpu_device_id=index)
    with mock.patch.dict(os.environ, TANGLEWOOD_BACKEND=""):
        expected = _train(_table(2000), 3, num_threads=1)
    if train(_table(2000), 3) != expected:
        raise AssertionError("the trees differ from those of one CPU thread")
    rounds = 5
    rows, seconds = _time_growing(lambda rows: partial(train, _table(rows), rounds), 512_000)
    return f"{1000 * seconds / rounds:.3g} ms a tree, on {rows:,} rows of 20 features"


def _check_graphs(kind: str, index: int) -> str:
    try:
        import torch
    except ModuleNotFoundError:
        raise _Skipped("it needs torch: pip install 'tanglewood[graph]'") from None
    from tanglewood import graph

    torch_kind = "mps" if kind == "metal" else kind
    torch_module = getattr(torch, torch_kind, None)
    if torch_module is None or not torch_module.is_available():
        raise _Skipped(f"this build of torch has no {torch_kind} device")
    device = torch.device(f"{torch_kind}:{index}" if index else torch_kind)

    def prepare(edges: int) -> Callable[[], None]:
        src, dst = torch.randint(edges // 16, (2, edges))
        x = torch.randint(8, (edges // 16, 64)).float()  # small integers add exactly in any order
        g, placed = graph.graph((src, dst), num_nodes=len(x)).to(device), x.to(device)
        some = dst < 1000
        expected = torch.zeros_like(x[:1000]).index_add_(0, dst[some], x[src[some]])
        if not torch.equal(
            graph.ops.gspmm(g, "copy_lhs", "sum", placed, None)[:1000].cpu(), expected
        ):
            raise AssertionError("the sums of messages differ from torch's on the CPU")

        def job() -> None:
            graph.ops.gspmm(g, "copy_lhs", "sum", placed, None)
            torch_module.synchronize(*([device] if index else []))

        return job

    torch.manual_seed(0)
    edges, seconds = _time_growing(prepare, 2_048_000)
    return f"{1000 * seconds:.3g} ms to sum messages of width 64 over {edges:,} edges"


def _main(kind: str, index: int, path: str) -> None:
    with open(path, "w") as log:
        for case in _core.runtime.conformance_table():
            _record(log, case.name, partial(case.run, f"{kind}:{index}"))
        _record(log, "boosting", partial(_check_boosting, kind, index))
        _record(log, "graphs", partial(_check_graphs, kind, index))


if __name__ == "__main__":
    _main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
