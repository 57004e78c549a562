"""Jobs in which one tree is too little work to fill a GPU."""

from functools import partial
from typing import Any

from benchmarks.boost.fits import Fit, entrants, report_fits, time_fit, time_growth
from benchmarks.boost.libraries import open_library
from benchmarks.boost.problems import Problem, problem
from benchmarks.boost.session import Session
from benchmarks.boost.timing import TREES
from benchmarks.report import OURS

# A label, a table, the rounds, our parameters and XGBoost's.
AGAINST_XGBOOST = {
    "many-rounds": ("1,000 rounds, against depth 5", "tiny", 1000, {}, {"max_depth": 5}),
    "by-node": (
        "columns by node, against depth 7",
        "medium",
        TREES,
        {"num_leaves": 127, "feature_fraction_bynode": 0.5},
        {"max_depth": 7, "colsample_bynode": 0.5},
    ),
}
AGAINST_ONE_FIT = {"cv": "5-fold cv", "classes": "10 classes"}
ROWS = (*AGAINST_XGBOOST, *AGAINST_ONE_FIT)


def compare(session: Session, scale: float) -> None:
    for row in filter(session.wants, AGAINST_XGBOOST):
        label, table, *settings = AGAINST_XGBOOST[row]
        job = partial(_fit, session, problem(table, scale), *settings)
        report_fits(session, label, table, session.each(entrants(session, "xgboost"), row, job))
    if session.wants(*AGAINST_ONE_FIT):
        job = partial(_many_trees, session, scale)
        for fits in session.each([OURS], "several trees a round", job).values():
            one = fits.pop("one")
            report_fits(session, "one binary fit", "small", {OURS: one})
            for row, fit in fits.items():
                note = f"{fit.seconds / one.seconds:.2f}x the time of one binary fit"
                values = {OURS: fit.seconds}
                session.report.add(AGAINST_ONE_FIT[row], "small", "s", values, note, *fit.notes)


def _fit(session: Session, table: Problem, rounds: int, ours: Any, theirs: Any, name: str) -> Fit:
    library = open_library(name, session.device, session.threads[-1])
    tree = ours if name == OURS else theirs
    return time_fit(session, name, library, table, library.construct(table), rounds, **tree)


def _many_trees(session: Session, scale: float, name: str) -> dict[str, Fit]:
    library = open_library(name, session.device, session.threads[-1])
    table = problem("small", scale)
    sets = library.construct(table)

    def cross_validate(rounds: int) -> list[Any]:
        found = library.api.cv(library.params(table), *sets, rounds, nfold=5, return_cvbooster=True)
        return found["cvbooster"].boosters

    fits = {"one": time_fit(session, name, library, table, sets, TREES)}
    if session.wants("cv"):
        fits["cv"], _ = time_growth(session, name, cross_validate, TREES)
    if session.wants("classes"):
        fits["classes"] = _fit(session, problem("ten-classes", scale), TREES, {}, {}, name)
    return fits
