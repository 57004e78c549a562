"""Run tanglewood, LightGBM, XGBoost and Falcata side by side on synthetic tables.

Training times are seconds for 100 trees, without the first round. A ratio is the best peer's figure
over ours, so more than 1 is in our favour. By default slow runs are cut short and scaled, and the
CPU learns from a part of the largest tables; each line says so where that happened.
The rows of the group `jobs` time whole calls instead, and are never cut short.
The exit status is 1 if tanglewood fails or scores worse than a peer.
"""

import argparse
import importlib
import os
import platform
import sys
import time
from pathlib import Path

import tanglewood
from benchmarks.boost import cpu, cpu_shapes, files, gpu, jobs, quantised, small_jobs
from benchmarks.boost.libraries import MODULES
from benchmarks.boost.problems import MAIN, OTHERS, problem
from benchmarks.boost.session import Session
from benchmarks.boost.timing import in_child
from benchmarks.report import OURS, Report

GROUPS = {"gpu": gpu.ROWS, "jobs": jobs.ROWS, "cpu": (*cpu.ROWS, *cpu_shapes.ROWS)}
ROWS = (
    *(row for rows in GROUPS.values() for row in rows),
    *files.ROWS,
    *quantised.ROWS,
    *small_jobs.ROWS,
)
TABLES = (*MAIN, *OTHERS)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.boost",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, cores = parser.add_argument, os.cpu_count() or 1
    add("--tables", nargs="+", choices=[*TABLES, "wide"])
    add("--rows", nargs="+", choices=[*ROWS, *GROUPS], help="gpu, jobs and cpu are groups")
    add("--libraries", nargs="+", choices=MODULES, default=list(MODULES))
    add("--ours-only", action="store_true", help="no peers, and by default only the main training")
    add("--device", default="gpu", help="default: whichever GPU there is")
    add("--threads", nargs="+", type=int, default=[min(2, cores), min(16, cores)])
    add("--leaves", nargs="+", type=int, default=[31, 255])
    add("--scale", type=float, default=1.0, help="a factor on the rows of every table")
    add("--full", action="store_true", help="cut nothing short, which takes hours")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    return parser.parse_args()


def describe(device: str) -> tuple[str, str]:
    """Our name for a kind of device, and its model."""
    try:
        backend = tanglewood._core.runtime.find_backend(device)
        return backend.device_type, backend.devices()[0].model
    except tanglewood.DeviceUnavailable as reason:
        print(f"Only the CPU is measured: {reason}", flush=True)
        return "", "no GPU"


def import_libraries(names: list[str]) -> dict[str, str]:
    """Import once, for all children. Returns the versions of those that are installed."""
    versions = {}
    for name in names:
        try:
            importlib.import_module(MODULES[name])
            versions[name] = sys.modules[name].__version__
        except ModuleNotFoundError as reason:
            print(f"{name} is left out: {reason}")
    return versions


def main() -> int:
    options, start = parse_options(), time.perf_counter()
    versions = import_libraries([OURS] if options.ours_only else options.libraries)
    # This process must stay clear of drivers and thread pools, which no fork survives.
    device, model = in_child(lambda: describe(options.device), timeout=120)
    processor = in_child(lambda: describe("cpu"), timeout=120)[1]
    machine = f"{model}, {processor}, {os.cpu_count()} cores, {platform.system()}"
    print(machine, *(f"{name} {version}" for name, version in versions.items()), sep="; ")

    asked = options.rows or (["train", "array-to-model"] if options.ours_only else ROWS)
    report = Report(
        options.json, machine=machine, versions=versions, arguments=sys.argv[1:], main=MAIN
    )
    session = Session(
        rows={row for name in asked for row in GROUPS.get(name, [name])},
        libraries=list(versions),
        device=device,
        threads=sorted(set(options.threads)),
        leaves=sorted(set(options.leaves)),
        full=options.full,
        has_floor="H100" in model,
        report=report,
    )
    on_gpu, on_cpu = device and session.wants(*gpu.ROWS), session.wants(*cpu.ROWS)
    for name in options.tables or (MAIN if options.ours_only else TABLES):
        table = problem(name, options.scale) if on_gpu or on_cpu else None
        if on_gpu:
            gpu.compare(session, table)
        if on_cpu:
            cpu.compare(session, table)
    if device:
        jobs.compare(session, options.tables, options.scale)
    if session.wants(*quantised.ROWS):
        quantised.compare(session, options.tables, options.scale)
    cpu_shapes.compare(session, options.scale)
    if device and session.wants("crossover"):
        for threads in session.threads if options.full else session.threads[-1:]:
            small_jobs.crossover(session, threads)
    if session.wants(*files.ROWS):
        files.compare(session, options.scale)
    if session.wants("start-up"):
        small_jobs.start_up(session)
    report.summarise(MAIN)
    print(f"This took {time.perf_counter() - start:.0f} s.")
    return 1 if report.faults else 0


if __name__ == "__main__":
    sys.exit(main())
