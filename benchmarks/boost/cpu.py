"""The comparisons with LightGBM on the CPU, for one table."""

import math
from functools import partial
from typing import Any

import numpy as np

from benchmarks.boost import fast_path, timing
from benchmarks.boost.libraries import open_library
from benchmarks.boost.problems import MAIN, Problem
from benchmarks.boost.session import TOLERANCE, Session, picked
from benchmarks.report import OURS

ROWS = ("cpu-train", "cpu-construct", "cpu-memory", "cpu-predict", "one-row", "fast-path")
NAMES = [OURS, "lightgbm"]
MODES = ("force_col_wise", "force_row_wise")  # the one that needs less memory comes first
BUDGET = 0.4  # seconds of training, after which a run stops
SAMPLED_ROWS = 200_000  # bins are placed from this many, which is the cost of a wide table


def compare(session: Session, problem: Problem) -> None:
    is_main = problem.name in MAIN
    if session.wants(*ROWS[:3]):
        for threads in session.threads if is_main or session.full else session.threads[-1:]:
            _compare_training(session, _affordable(session, problem, threads), threads)
    if session.wants(*ROWS[3:]) and is_main:
        _compare_prediction(session, problem)


def _affordable(session: Session, problem: Problem, threads: int) -> Problem:
    cells = 2e7 * threads
    if problem.width * min(len(problem.y), SAMPLED_ROWS) > 8e7:
        cells = min(cells, 8e7)
    return problem.head(min(len(problem.y), session.limit(cells) / problem.width))


def _train(session: Session, problem: Problem, threads: int, name: str) -> dict[Any, Any]:
    library = open_library(name, "cpu", threads)
    timing.train_briefly(library, problem.head(100))  # starts the threads
    before = timing.reset_peak_host_bytes()
    seconds, sets = timing.timed(partial(library.construct, problem))
    result: dict[Any, Any] = {"construct": seconds}
    every = problem.name in MAIN or session.full
    for mode in (
        MODES[: 1 if name == OURS else 2] if session.wants("cpu-train", "cpu-memory") else ()
    ):
        for leaves in session.leaves if every else session.leaves[-1:]:
            tree = {"num_leaves": leaves, mode: True}
            run, _ = timing.train(library, problem, sets, session.limit(BUDGET), **tree)
            result.setdefault(leaves, []).append(run)
        result.setdefault("memory", timing.peak_host_bytes() - before)
    return result


def _compare_training(session: Session, problem: Problem, threads: int) -> None:
    job = partial(_train, session, problem, threads)
    results = session.each(NAMES, f"{problem.name} on {threads} threads", job)
    size = f"{len(problem.y):,} rows"

    def add(row: str, unit: str, values: dict[str, float], *notes: str) -> None:
        session.report.add(f"CPU x{threads}: {row}", problem.name, unit, values, size, *notes)

    for leaves in session.leaves if session.wants("cpu-train") else ():
        if not (runs := picked(results, leaves)):
            continue
        # Early trees cost more than late ones, so all are timed over the same trees.
        rounds = min(run.rounds for modes in runs.values() for run in modes)
        best = {
            n: min(modes, key=lambda run: run.per_100_trees(rounds)) for n, modes in runs.items()
        }
        row, trees = f"train, {leaves} leaves", rounds * problem.classes
        add(
            row,
            "s",
            {name: run.per_100_trees(rounds) for name, run in best.items()},
            f"all scaled from {trees} trees" if trees < timing.TREES else "",
            session.compare_scores(f"CPU {row}, {problem.name}", best, TOLERANCE["cpu"]),
        )
    if session.wants("cpu-construct"):
        add("construct", "s", picked(results, "construct"))
    if session.wants("cpu-memory"):
        add("peak memory", "MiB", picked(results, "memory", 2**-20), "lightgbm by columns")


def _compare_prediction(session: Session, problem: Problem) -> None:
    """Both libraries load one model, which is grown on a part of the table."""
    x = problem.head(min(50_000, 2e7 / problem.width)).x

    def grow(name: str) -> str:
        library = open_library(name, session.device or "cpu", session.threads[-1])
        part = problem.head(min(50_000, 1e7 / problem.width))
        rounds = math.ceil(timing.TREES / problem.classes)
        return timing.train_briefly(library, part, rounds, num_leaves=255).model_to_string()

    def predict(text: str, name: str) -> dict[Any, Any]:
        result = {}
        for threads in session.threads if session.wants("cpu-predict") else ():
            library = open_library(name, "cpu", threads)
            result[threads] = timing.median_seconds(partial(library.predict, library.load(text), x))
        model, rows = open_library(name, "cpu", 1).load(text), x[:200, None]
        result["values"] = model.predict(x[:1000])
        if session.wants("one-row"):
            seconds = timing.median_seconds(lambda: [model.predict(r, num_threads=1) for r in rows])
            result["one-row"] = seconds / len(rows)
        if session.wants("fast-path"):
            result["fast-path"], values = fast_path.measure(name, text, x)
            result["values"] = np.append(result["values"], values)
        return result

    grower = [name for name in NAMES if name in session.libraries][:1]
    for text in session.each(grower, f"a model of {problem.name}", grow).values():
        results = session.each(NAMES, f"predicting {problem.name}", partial(predict, text))
        if len(results) == 2 and not np.allclose(*picked(results, "values").values(), rtol=1e-9):
            session.report.fault(f"one model of {problem.name} predicts otherwise in LightGBM")
        add = session.report.add
        for threads in session.threads:
            values = picked(results, threads, 1000)
            add(f"CPU x{threads}: predict", problem.name, "ms", values, f"{len(x):,} rows")
        add("CPU: predict one row", problem.name, "us", picked(results, "one-row", 1e6))
        add("CPU: one row, C ABI", problem.name, "us", picked(results, "fast-path", 1e6))
