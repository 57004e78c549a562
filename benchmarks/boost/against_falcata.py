"""Fourteen training jobs against the faster of Falcata's quantised modes, and one construction."""

import statistics
from functools import partial
from typing import Any

from benchmarks.boost import timing
from benchmarks.boost.fits import entrants, report_fits, time_fit
from benchmarks.boost.libraries import open_library
from benchmarks.boost.problems import Problem, problem
from benchmarks.boost.session import Session, picked
from benchmarks.report import OURS

ROWS = ("falcata", "int8-dataset")
MODES = {
    "cuda": {
        "falcata fixedpoint": {"quant_mode": "fixedpoint"},
        "falcata stochastic": {"quant_mode": "stochastic", "cuda_precision": "fp32"},
    },
    "cpu": {"falcata": {"quant_mode": "none"}},  # it quantises on CUDA alone
}
USUAL = {
    "63 leaves, depth 6": {"rounds": 100, "num_leaves": 63, "max_depth": 6},
    "1,023 leaves, depth 10": {"rounds": 100, "num_leaves": 1023, "max_depth": 10},
    "255 leaves, any depth": {"rounds": 100, "num_leaves": 255},
}
SAMPLED = {"rounds": 300, "feature_fraction": 0.1, "learning_rate": 0.01}
JOBS = dict.fromkeys(("small", "year", "higgs", "epsilon"), USUAL) | {
    "wide": {
        "32 leaves, depth 5": SAMPLED | {"num_leaves": 32, "max_depth": 5},
        "1,023 leaves, depth 10": SAMPLED
        | {"num_leaves": 1023, "max_depth": 10, "min_data_in_leaf": 2000},
    }
}


def compare(session: Session, tables: list[str] | None, scale: float) -> None:
    times: dict[str, dict[str, float]] = {}
    for name in JOBS:
        jobs = JOBS[name] if session.wants("falcata") and name in (tables or JOBS) else {}
        constructs = name == "wide" and session.wants("int8-dataset")
        if not jobs and not constructs:
            continue
        results = session.each(
            entrants(session, "falcata"),
            f"the fits on {name}",
            partial(_measure, session, problem(name, scale), jobs, constructs),
        )
        for job in jobs if results else ():
            by_library = picked(results, job)
            fits = {mode: fit for modes in by_library.values() for mode, fit in modes.items()}
            report_fits(session, f"fit, {job}", name, fits)
            times[f"{name}, {job}"] = {
                library: min(fit.seconds for fit in modes.values())
                for library, modes in by_library.items()
            }
        first = ", ".join(f"{seconds:.3g}" for seconds in picked(results, "first").values())
        note = f"then {first} for a first tree"
        session.report.add("construct from int8", name, "s", picked(results, "construct"), note)
    _summarise(session, times)


def _measure(
    session: Session, table: Problem, jobs: dict[str, Any], constructs: bool, name: str
) -> dict[str, Any]:
    library = open_library(name, session.device, session.threads[-1])
    modes = {OURS: {}} if name == OURS else MODES[session.device]
    result: dict[str, Any] = {}
    if constructs:
        mode = [*modes.values()][-1]
        timing.train_briefly(library, table.head(10_000), **mode)
        result["construct"], sets = timing.timed(partial(library.construct, table))
        # This shows any work that a library puts off until training.
        result["first"], _ = timing.timed(
            lambda: library.train(table, sets, 1, lambda: False, **mode)
        )
    else:
        sets = library.construct(table)
    for job, settings in jobs.items():
        result[job] = {
            label: time_fit(session, name, library, table, sets, **settings, **mode)
            for label, mode in modes.items()
        }
    return result


def _summarise(session: Session, times: dict[str, dict[str, float]]) -> None:
    """The ratio of two geometric means is the geometric mean of the ratios."""
    names = {name for each in times.values() for name in each}
    if not (times := {job: each for job, each in times.items() if each.keys() == names}):
        return
    means = {name: statistics.geometric_mean(picked(times, name).values()) for name in names}
    least = ""
    if len(names) == 2:
        ratio, job = min((each["falcata"] / each[OURS], job) for job, each in times.items())
        least = f"least {ratio:.2f}x on {job}"
    values = dict(sorted(means.items(), reverse=True))
    session.report.add("fit, geometric mean", f"{len(times)} jobs", "s", values, least)
