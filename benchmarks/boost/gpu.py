"""The comparisons on a GPU, for one table."""

import os
from functools import partial
from typing import Any

from benchmarks.boost import timing
from benchmarks.boost.floor import training_floor, upload_floor
from benchmarks.boost.libraries import open_library
from benchmarks.boost.problems import MAIN, Problem
from benchmarks.boost.session import TOLERANCE, Session, picked
from benchmarks.report import OURS

# Rows that hold the GPU to a lesser device's limits: their label and their environment.
HELD = {
    "portable": ("portably", {"TANGLEWOOD_PORTABLE": "1"}),
    "64-kb": ("in 64 KB", {"TANGLEWOOD_LOCAL_KB": "64"}),
    "48-kb": ("in 48 KB", {"TANGLEWOOD_LOCAL_KB": "48"}),
}
ROWS = ("train", "depth-8", "array-to-model", "predict", "shap", *HELD, "device-memory")
# Seconds after which a peer stops. Its cost for each tree is steady, since latency sets it.
BUDGET = {"xgboost": 8, "lightgbm": 0.5}


def compare(session: Session, problem: Problem) -> None:
    names = [OURS, "xgboost", "lightgbm"] if session.device == "cuda" else [OURS]
    if not session.wants("train", "array-to-model"):
        names = names[:2]
    if session.wants(*ROWS[:-1]):
        job = partial(_measure, session, problem)
        results = session.each(names, f"{problem.name} on {session.device}", job)
        _report_training(session, problem, results)
        if problem.name in MAIN:
            _report_use(session, problem, results)
            for row in filter(session.wants, HELD) if OURS in results else ():
                _compare_held(session, problem, results, row)
    if session.wants("device-memory") and session.device == "cuda" and problem.name == "higgs":
        peaks = session.each(names[:2], "device memory", partial(_device_memory, session, problem))
        values = {name: peak / 2**20 for name, peak in peaks.items()}
        session.report.add("device memory", problem.name, "MiB", values, "binning and 12 rounds")


def _leaves(session: Session, problem: Problem) -> list[int]:
    every = session.wants("train", *HELD) and (problem.name in MAIN or session.full)
    return session.leaves if every else session.leaves[-1:]


def _predicted(problem: Problem) -> Any:
    return problem.head(min(1e6, 1e8 / problem.width)).x


def _explained(problem: Problem) -> Any:
    return problem.head(min(1e4, 5e6 / problem.width)).x


def _train(session: Session, problem: Problem, name: str) -> tuple[dict[Any, Any], Any, Any]:
    library = open_library(name, session.device, session.threads[-1])
    # Which kernels are compiled on first use depends on the table. LightGBM compiles none.
    warming = problem.head(1e5 / problem.x.shape[1]) if name == "lightgbm" else problem
    for leaves in _leaves(session, problem):
        timing.train_briefly(library, warming, num_leaves=leaves)
        if name != OURS:
            break
    seconds, sets = timing.timed(partial(library.construct, problem))
    result: dict[Any, Any] = {"construct": seconds}
    budget = session.limit(BUDGET.get(name, 30))
    for leaves in _leaves(session, problem):
        counts = timing.start_counting(session.device)
        result[leaves], model = timing.train(library, problem, sets, budget, num_leaves=leaves)
        if name == OURS:
            result["counts", leaves] = counts(model.num_trees())
            result["digest", leaves] = timing.digest(model)
            if session.has_floor:
                result["floor", leaves] = training_floor(problem, model)
    if name == "xgboost" and session.wants("depth-8") and problem.name in MAIN:
        result["depth-8"], _ = timing.train(library, problem, sets, budget, max_depth=8)
    return result, library, model


def _measure(session: Session, problem: Problem, name: str) -> dict[Any, Any]:
    result, library, model = _train(session, problem, name)
    if name != "lightgbm" and problem.name in MAIN:  # LightGBM predicts on the CPU alone
        if session.wants("predict"):
            work = partial(library.predict, model, _predicted(problem))
            result["predict"] = timing.median_seconds(work)
        if session.wants("shap"):
            work = partial(library.explain, model, _explained(problem))
            result["shap"] = timing.median_seconds(work)
    return result


def _times(runs: dict[str, timing.Training]) -> tuple[dict[str, float], str]:
    short = [
        f"{name} scaled from {run.rounds * run.classes} trees"
        for name, run in runs.items()
        if run.rounds * run.classes < timing.TREES
    ]
    return {name: run.per_100_trees() for name, run in runs.items()}, ", ".join(short)


def _report_training(session: Session, problem: Problem, results: dict[str, Any]) -> None:
    add, ours = session.report.add, results.get(OURS, {})
    for leaves in _leaves(session, problem) if session.wants("train") else ():
        row, runs = f"train, {leaves} leaves", picked(results, leaves)
        scores = session.compare_scores(f"{row}, {problem.name}", runs, TOLERANCE["gpu"])
        notes = (scores, ours.get(("counts", leaves), ""))
        add(row, problem.name, "s", *_times(runs), *notes, floor=ours.get(("floor", leaves)))


def _report_use(session: Session, problem: Problem, results: dict[str, Any]) -> None:
    add, leaves = session.report.add, session.leaves[-1]
    runs = picked(results, leaves)
    if (deep := picked(results, "depth-8")) and OURS in runs:
        add(
            f"train, {leaves} leaves to depth 8",
            problem.name,
            "s",
            *_times({OURS: runs[OURS]} | deep),
        )
    if session.wants("array-to-model"):
        binning = picked(results, "construct")
        values = {name: binning[name] + run.whole() for name, run in runs.items()}
        parts = "binning " + ", ".join(f"{seconds:.3g}" for seconds in binning.values())
        floor = results.get(OURS, {}).get(("floor", leaves))
        floor = floor and floor + upload_floor(problem.x)
        add(f"array to model, {leaves} leaves", problem.name, "s", values, parts, floor=floor)
    for row, x in ("predict", _predicted(problem)), ("shap", _explained(problem)):
        floor = 1000 * upload_floor(x) if session.has_floor and row == "predict" else None
        add(row, problem.name, "ms", picked(results, row, 1000), f"{len(x):,} rows", floor=floor)


def _compare_held(session: Session, problem: Problem, results: dict[str, Any], limits: str) -> None:
    label, environment = HELD[limits]

    def job(name: str) -> dict[Any, Any]:
        os.environ.update(environment)
        return _train(session, problem, name)[0]

    held = session.each([OURS], f"{limits} variants on {problem.name}", job).get(OURS)
    for leaves in session.leaves if held else ():
        tuned, row = results[OURS], f"train {label}, {leaves} leaves"
        same_length = held[leaves].rounds == tuned[leaves].rounds
        if same_length and held["digest", leaves] != tuned["digest", leaves]:
            session.report.fault(
                f"{row}, {problem.name}: the trees differ from the tuned variants'"
            )
        slower = held[leaves].per_100_trees() / tuned[leaves].per_100_trees()
        runs = picked(results, leaves) | {OURS: held[leaves]}
        runs.pop("lightgbm", None)
        session.report.add(row, problem.name, "s", *_times(runs), f"{slower:.2f}x the tuned time")


def _device_memory(session: Session, problem: Problem, name: str) -> int:
    library = open_library(name, session.device, session.threads[-1])
    work = partial(timing.train_briefly, library, problem, 12, num_leaves=session.leaves[-1])
    return timing.peak_cuda_bytes(work)
