"""Timing whole calls of `train` on a data set that is constructed already."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from benchmarks.boost import timing
from benchmarks.boost.libraries import Library
from benchmarks.boost.problems import Problem
from benchmarks.boost.session import TOLERANCE, Session
from benchmarks.report import OURS

BUDGET = 0.25  # seconds for which a short fit is repeated


@dataclass(frozen=True)
class Fit:
    seconds: float
    score: float | None = None
    counts: str = ""  # this and the digest are ours alone
    digest: str = ""

    @property
    def notes(self) -> tuple[str, str]:
        return self.counts, f"trees {self.digest}"


def entrants(session: Session, peer: str) -> list[str]:
    """The peers run on CUDA, and on the CPU where that stands in for a GPU."""
    return [OURS, peer] if session.device in ("cuda", "cpu") else [OURS]


def time_growth(
    session: Session, name: str, grow: Callable[[int], list[Any]], rounds: int
) -> tuple[Fit, list[Any]]:
    """The median time of `grow`, which takes the rounds and returns models, after a warm-up."""
    grow(3)
    counts, times = timing.start_counting(session.device), []
    while sum(times) < BUDGET:
        seconds, models = timing.timed(partial(grow, rounds))
        times.append(seconds)
    fit = Fit(statistics.median(times))
    if name == OURS:
        trees = len(times) * sum(model.num_trees() for model in models)
        fit = replace(fit, counts=counts(trees), digest=timing.digest(*models))
    return fit, models


def time_fit(
    session: Session,
    name: str,
    library: Library,
    problem: Problem,
    sets: Any,
    rounds: int,
    **tree: Any,
) -> Fit:
    def grow(rounds: int) -> list[Any]:
        return [library.train(problem, sets, rounds, lambda: False, **tree)]

    fit, (model,) = time_growth(session, name, grow, rounds)
    return replace(fit, score=problem.head(50_000).score(partial(library.predict, model)))


def report_fits(session: Session, row: str, table: str, fits: dict[str, Fit], *notes: str) -> None:
    scores = "score " + ", ".join(f"{fit.score:.4f}" for fit in fits.values())
    own = fits[OURS].notes if OURS in fits else ()
    times = {name: fit.seconds for name, fit in fits.items()}
    session.report.add(row, table, "s", times, scores, *own, *notes)
    if OURS in fits and not all(
        fits[OURS].score >= fit.score - TOLERANCE["gpu"] for fit in fits.values()
    ):
        session.report.fault(f"{row}, {table}: {scores} for {', '.join(fits)}")
