"""Building a data set from a text file, and predicting from one."""

import importlib
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.boost import timing
from benchmarks.boost.libraries import MODULES
from benchmarks.boost.session import Session, picked
from benchmarks.report import OURS

ROWS = ("files",)
# Rows, columns, and the format of a value. A row of LibSVM lists a twentieth of the columns.
SHAPES = {
    "long": (1_000_000, 20, "%.4f"),
    "wide": (2_000, 5_000, "%.4f"),
    "19 digits": (250_000, 20, "%.18e"),
    "integers": (500_000, 100, "%d"),
    "libsvm": (200_000, 1_000, "%.4f"),
}
PART = 1000


def write(path: Path, name: str, rows: int) -> None:
    """Repeat a part of the rows, since formatting them all would take longer than the benchmark."""
    rng, (_, columns, form) = np.random.default_rng(0), SHAPES[name]
    lines = []
    for values in rng.normal(size=(min(rows, 20_000, 2_000_000 // columns), columns)):
        label = str(int(values[0] + values[1] > 0))
        if name == "libsvm":
            listed = np.flatnonzero(rng.random(columns) < 0.05)
            lines.append(" ".join([label, *(f"{i}:{form % values[i]}" for i in listed)]) + "\n")
        else:
            lines.append(",".join([label, *(form % value for value in values)]) + "\n")
    with path.open("w") as file:
        file.writelines(lines[row % len(lines)] for row in range(rows))


def measure(folder: Path, task: str, threads: int, library: str) -> dict[str, float]:
    module: Any = importlib.import_module(MODULES[library])
    params, path = {"num_threads": threads, "verbosity": -1}, str(folder / "rows")
    if task == "data set":
        work = module.Dataset(path, params=params).construct
    else:
        work = partial(module.Booster(model_file=str(folder / "model")).predict, path, **params)
    before, start = timing.reset_peak_host_bytes(), time.process_time()
    work()
    return {"s": time.process_time() - start, "MiB": (timing.peak_host_bytes() - before) / 2**20}


def prepare(folder: Path, name: str, scale: float) -> None:
    from tanglewood import boost

    write(folder / "part", name, PART)
    params = {"objective": "binary", "min_data_in_leaf": 5, "verbosity": -1}
    boost.train(params, boost.Dataset(folder / "part"), 10).save_model(folder / "model")
    write(folder / "rows", name, max(int(SHAPES[name][0] * scale), 1))


def compare(session: Session, scale: float) -> None:
    """Times are of the CPU, summed over threads. The model has 10 trees, so reading dominates."""
    for name in SHAPES:
        with tempfile.TemporaryDirectory() as scratch:
            timing.in_child(partial(prepare, Path(scratch), name, scale), timeout=600)
            for threads in session.threads:
                for task in "data set", "prediction":
                    row = f"file to {task}, CPU x{threads}"
                    job = partial(measure, Path(scratch), task, threads)
                    results = session.each([OURS, "lightgbm"], f"{row} {name}", job)
                    session.report.add(row, name, "s", picked(results, "s"))
                    session.report.add(f"{row}, memory", name, "MiB", picked(results, "MiB"))
