"""Ten columns of labels, and SHAP interaction values, against XGBoost."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks.boost import timing
from benchmarks.boost.fits import Fit, entrants, report_fits, time_fit
from benchmarks.boost.libraries import open_library
from benchmarks.boost.problems import Problem, problem
from benchmarks.boost.session import Session
from benchmarks.report import OURS

ROWS = ("outputs", "interactions")
OUTPUTS = 10
EXPLAINED = {"higgs": 10_000, "small": 10_000, "year": 2_000}  # rows
XGBOOSTS_TREES = {
    "leaf-wise": {"num_leaves": 31},
    "depth 5": {"max_depth": 5},
    "vector leaves": {"max_depth": 5, "multi_strategy": "multi_output_tree"},
}


def compare(session: Session, scale: float) -> None:
    if session.wants("outputs"):
        _compare_outputs(session, _with_outputs(problem("small", scale)))
    for name, rows in EXPLAINED.items() if session.wants("interactions") else ():
        table = problem(name, scale * (0.02 if name == "higgs" else 1))
        rows = min(rows, len(table.y_test))
        for leaves in session.leaves:
            job = partial(_explain, session, table, leaves, rows)
            times = session.each(entrants(session, "xgboost"), "SHAP interactions", job)
            session.report.add(
                f"SHAP interactions, {leaves} leaves", name, "s", times, f"{rows} rows"
            )


def _with_outputs(table: Problem) -> Problem:
    random = np.random.default_rng(0)
    first, second = random.standard_normal((2, table.x.shape[1], OUTPUTS)) / table.x.shape[1] ** 0.5

    def labels(x: np.ndarray) -> np.ndarray:
        noise = random.standard_normal((len(x), OUTPUTS))
        return (x @ first + np.tanh(x @ second) * x[:, :OUTPUTS] + noise).astype(np.float32)

    return replace(table, task="regression", y=labels(table.x), y_test=labels(table.x_test))


def _compare_outputs(session: Session, table: Problem) -> None:
    def fit(own: Problem, tree: dict[str, Any], name: str) -> Fit:
        library = open_library(name, session.device, session.threads[-1])
        return time_fit(session, name, library, own, library.construct(own), timing.TREES, **tree)

    single = replace(table, y=table.y[:, 0].copy(), y_test=table.y_test[:, 0])
    one = session.each([OURS], "one output", partial(fit, single, {}))
    ours = session.each([OURS], "ten outputs", partial(fit, table, {}))
    notes = [
        f"{ours[OURS].seconds / own.seconds:.2f}x the time of one" for own in one.values() if ours
    ]
    for label, tree in XGBOOSTS_TREES.items():
        theirs = session.each(entrants(session, "xgboost")[1:], label, partial(fit, table, tree))
        report_fits(session, f"10 outputs, against {label}", "small", ours | theirs, *notes)


def _explain(session: Session, table: Problem, leaves: int, rows: int, name: str) -> float:
    library = open_library(name, session.device, session.threads[-1])
    model = timing.train_briefly(library, table, timing.TREES, num_leaves=leaves)
    return timing.median_seconds(partial(library.interactions, model, table.x_test[:rows]), 1)
