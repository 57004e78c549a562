"""Time PyG's NeighborLoader on our sampler, and on pyg-lib's if that is installed.

Each runs the same program in a process of its own, since both answer `import pyg_lib`.
A ratio is pyg-lib's figure over ours. The exit status is 1 if their batches differ in size.
"""

import argparse
import importlib.util
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

import tanglewood
from benchmarks.report import OURS, Report
from benchmarks.workloads import graphs

FANOUTS, BATCH = [15, 10, 5], 1024
PEER = "pyg-lib"

workload = cache(graphs.graph)  # made once, and inherited by the forks


def measure(library: str, options: argparse.Namespace) -> tuple[dict[str, float], float]:
    """Each row's milliseconds, and the mean number of nodes in a batch."""
    if library == OURS:
        tanglewood.alias("pyg_lib")
    import torch
    from torch_geometric.data import Data
    from torch_geometric.loader import NeighborLoader
    from torch_geometric.sampler import NeighborSampler

    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    clock = time.process_time if options.cpu_time else time.perf_counter
    graph = workload(options.workload, options.scale)
    edge_index = torch.from_numpy(np.stack([graph.src, graph.dst], dtype=np.int64))
    bare = Data(edge_index=edge_index, num_nodes=graph.num_nodes)
    whole = Data(torch.from_numpy(graph.x), edge_index, y=torch.from_numpy(graph.y))

    def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
        start = clock()
        result = work(*arguments)
        return 1000 * (clock() - start), result

    times, sizes = {}, []
    times["set-up"], sampler = timed(NeighborSampler, bare, FANOUTS)
    for row, data in ("a batch without features", bare), ("a batch with features", whole):
        loader = NeighborLoader(
            data, FANOUTS, batch_size=BATCH, neighbor_sampler=sampler, filter_per_worker=False
        )
        sampling, loading = [], []
        for seeds in islice(torch.randperm(graph.num_nodes).split(BATCH), options.batches):
            first, sample = timed(loader.collate_fn, seeds.tolist())
            second, batch = timed(loader.filter_fn, sample)
            sampling.append(first)
            loading.append(first + second)
            sizes.append(batch.num_nodes)
        times.setdefault("sampling a batch", statistics.median(sampling))
        times[row] = statistics.median(loading)
    return times, statistics.mean(sizes)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.graph.pyg_loader", description=__doc__
    )
    add = parser.add_argument
    add("--workload", choices=graphs.GRAPHS, default="products")
    add("--scale", type=float, default=1.0, help="a factor on the nodes and edges")
    add("--threads", type=int, default=1, help="default: 1, as in a loader's worker")
    add("--batches", type=int, default=20)
    add("--cpu-time", action="store_true", help="for one thread on a busy machine")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    report = Report(options.json, arguments=sys.argv[1:])
    libraries = [OURS, PEER] if importlib.util.find_spec("pyg_lib") else [OURS]
    workload(options.workload, options.scale)
    times, sizes = {}, {}
    for library in libraries:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            times[library], sizes[library] = pool.submit(measure, library, options).result()
    for row in times[OURS]:
        report.add(row, options.workload, "ms", {name: own[row] for name, own in times.items()})
    print("Nodes in a batch:", ", ".join(f"{name} {size:,.0f}" for name, size in sizes.items()))
    if max(sizes.values()) > 1.05 * min(sizes.values()):
        report.fault("the batches differ in size by more than chance explains")
    return 1 if report.faults else 0


if __name__ == "__main__":
    sys.exit(main())
