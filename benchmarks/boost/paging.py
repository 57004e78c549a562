"""A table whose bins are four times the device memory allowed, against XGBoost's external memory.

XGBoost takes no limit. It gets pages of a quarter of ours, and keeps half as many bytes as ours on
the device, as it does with a whole card. Both grow to depth 6, since it reads every page once for
each level, but once for each split if it grows leaf-wise.
"""

import math
import tempfile
from functools import partial
from typing import Any

from benchmarks.boost import timing
from benchmarks.boost.fits import Fit, entrants, report_fits, time_fit
from benchmarks.boost.libraries import open_library
from benchmarks.boost.problems import Problem, problem
from benchmarks.boost.session import Session
from benchmarks.report import OURS

ROWS = ("paging",)
EXCESS, ROUNDS = 4, 10
TREE = {OURS: {"num_leaves": 64, "max_depth": 6}, "xgboost": {"max_depth": 6}}


def compare(session: Session, scale: float) -> None:
    table = problem("large", scale)
    limit = math.ceil(table.x.size / EXCESS / 2**20)
    with tempfile.TemporaryDirectory() as cache:
        job = partial(_measure, session, table, limit, cache)
        results = session.each(entrants(session, "xgboost"), "paging", job)
    fits = {name: fit for name, (fit, _) in results.items()}
    notes = [note for _, note in results.values()]
    report_fits(session, f"{ROUNDS} trees in {limit} MiB", table.name, fits, *notes)


def _measure(
    session: Session, table: Problem, limit: int, cache: str, name: str
) -> tuple[Fit, str]:
    library = open_library(name, session.device, session.threads[-1])
    sets: list[Any] = []

    def start() -> None:
        if name == OURS:
            library.where["gpu_memory_limit"] = limit
            sets.extend(library.construct(table))
        else:
            sets.extend(library.construct_in_pages(table, 4 * EXCESS, 0.5 / EXCESS, cache))
        library.train(table, sets, 1, lambda: False, **TREE[name])

    if session.device == "cuda":
        peak = timing.peak_cuda_bytes(start)
        note = f"{name} took {peak / 2**20:.0f} MiB"
        assert name != OURS or peak < table.x.size, f"{note}, which would hold the whole table"
    else:
        start()
        note = f"{name}'s memory was not measured"
    fit = time_fit(session, name, library, table, sets, ROUNDS, **TREE[name])
    if name == OURS:
        unlimited = open_library(name, session.device, session.threads[-1])
        model = timing.train_briefly(unlimited, table, ROUNDS, **TREE[name])
        assert timing.digest(model) == fit.digest, "the trees differ from those without a limit"
    return fit, note
