"""The CPU's comparisons that the main tables lack: few rows, few columns, and loading."""

import math
from dataclasses import replace
from functools import partial
from itertools import product

from benchmarks.boost import cpu, timing
from benchmarks.boost.libraries import open_library
from benchmarks.boost.problems import Problem, problem
from benchmarks.boost.session import Session

ROWS = ("cpu-sizes", "cpu-narrow", "cpu-load")
MODELS = ((1000, 255), (100, 31), (10, 7))  # trees and leaves
SIZES = (1000, 5000, 30_000, 200_000)


def compare(session: Session, scale: float) -> None:
    if session.wants("cpu-sizes"):
        whole = problem("odd", scale)
        for rows in sorted({min(rows, len(whole.y)) for rows in SIZES}):
            part = replace(whole, x=whole.x[:rows], y=whole.y[:rows])
            _compare(session, "cpu-train", part, session.leaves)
    if session.wants("cpu-narrow"):
        _compare(session, "cpu-memory", problem("narrow", scale), session.leaves[-1:])
    if session.wants("cpu-load"):
        for trees, leaves in MODELS:
            _compare_loading(
                session, problem("odd", scale).head(20_000), math.ceil(trees * scale), leaves
            )


def _compare(session: Session, row: str, table: Problem, leaves: list[int]) -> None:
    table = replace(table, name="{:,} x {}".format(*table.x.shape))
    for threads, count in product(session.threads, leaves):
        cpu.compare(replace(session, rows={row}, threads=[threads], leaves=[count]), table)


def _compare_loading(session: Session, table: Problem, trees: int, leaves: int) -> None:
    """Neither library takes a number of threads here: each uses the cores that it may run on."""
    what = f"{trees:,} x {leaves} leaves"

    def grow(name: str) -> str:
        tree = {"num_leaves": leaves, "learning_rate": 0.005}
        library = open_library(name, "cpu", session.threads[-1])
        return timing.train_briefly(library, table, trees, **tree).model_to_string()

    def load(text: str, name: str) -> float:
        return 1000 * timing.median_seconds(partial(open_library(name, "cpu", 1).load, text))

    grower = [name for name in cpu.NAMES if name in session.libraries][:1]
    for text in session.each(grower, f"a model of {what}", grow).values():
        times = session.each(cpu.NAMES, f"loading {what}", partial(load, text))
        session.report.add("CPU: load a model", what, "ms", times, f"{len(text):,} bytes")
