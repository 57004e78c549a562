"""Run tanglewood, DGL, PyG and cuSPARSE side by side on synthetic graphs.

A ratio is the best peer's figure over ours, so more than 1 is in our favour. A kernel's floor is
its compulsory bytes at the speed of a copy, and a step's is the same model with no graph.
The exit status is 1 if tanglewood fails or disagrees with a peer.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import torch

from benchmarks.graph import (
    host_memory,
    kernels,
    layers,
    messages,
    molecules,
    points,
    sampling,
    steps,
    traversal,
)
from benchmarks.graph.session import MODULES, Session, import_libraries, machine
from benchmarks.report import Report
from benchmarks.workloads import graphs

PARTS = kernels, steps, layers, sampling, host_memory, traversal, molecules, messages, points
ROWS = tuple(row for part in PARTS for row in part.ROWS)
OTHERS = ("molecules", "messages", "points")
MAIN = ("arxiv", "reddit", "products", "am", "molecules")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.graph",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, gpu = parser.add_argument, torch.accelerator.current_accelerator(check_available=True)
    add("--workloads", nargs="+", choices=[*graphs.GRAPHS, *OTHERS], default=MAIN)
    add("--rows", nargs="+", choices=ROWS, default=ROWS)
    add("--libraries", nargs="+", choices=[*MODULES, "cusparse"], default=[*MODULES, "cusparse"])
    add("--device", type=torch.device, default=gpu or "cpu", help="default: a GPU if there is one")
    add("--threads", type=int, default=torch.get_num_threads())
    add("--widths", nargs="+", type=int, default=[16, 64, 256], help="for the kernels")
    add("--scale", type=float, default=1.0, help="a factor on the nodes and edges")
    add("--seconds", type=float, default=0.5, help="how long to repeat each measurement")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    return parser.parse_args()


def compare(session: Session, name: str, scale: float) -> None:
    if name == "molecules":
        members = graphs.molecules(scale)
        molecules.compare(session, members)
        layers.compare_molecules(session, members)
        traversal.compare_molecules(session, members)
        return
    if name == "messages":
        messages.compare(session, scale)
        return
    if name == "points":
        points.compare(session, scale)
        return
    graph = graphs.graph(name, scale)
    steps.compare(session, name, graph)
    layers.compare(session, name, graph)
    if name in ("arxiv", "products"):
        traversal.compare(session, name, graph)
    if graph.etype is None:
        kernels.compare(session, name, graph)
    if name == "products":
        sampling.compare(session, name, graph)
        host_memory.compare(session, name, graph)


def main() -> int:
    options, start = parse_options(), time.perf_counter()
    torch.set_num_threads(options.threads)
    modules = import_libraries(options.libraries)
    versions = {name: sys.modules[MODULES[name].split(".")[0]].__version__ for name in modules}
    versions["torch"], where = torch.__version__, machine(options.device)
    print(where, *(f"{name} {version}" for name, version in versions.items()), sep="; ")
    session = Session(
        rows=set(options.rows),
        modules=modules,
        cusparse="cusparse" in options.libraries and options.device.type == "cuda",
        device=options.device,
        widths=options.widths,
        seconds=options.seconds,
        report=Report(options.json, machine=where, versions=versions, arguments=sys.argv[1:]),
    )
    with tempfile.TemporaryDirectory() as empty_cache:
        if session.wants("compile"):
            os.environ["TANGLEWOOD_CACHE"] = empty_cache
            steps.time_compilation(session)
        for name in options.workloads:
            compare(session, name, options.scale)
    kernels.summarise(session)
    print(f"This took {time.perf_counter() - start:.0f} s.")
    return 1 if session.report.faults else 0


if __name__ == "__main__":
    sys.exit(main())
