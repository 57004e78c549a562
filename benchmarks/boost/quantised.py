"""Our training with `use_quantized_grad` against our training without it."""

from functools import partial

from benchmarks.boost import timing
from benchmarks.boost.libraries import open_library
from benchmarks.boost.problems import Problem, problem
from benchmarks.boost.session import Session
from benchmarks.report import OURS

ROWS = ("quantised",)
MODES = {OURS: {"use_quantized_grad": True}, "exact": {}}
BUDGET = 3  # seconds after which a run is cut short

Runs = dict[int, dict[str, timing.Training]]


def compare(session: Session, tables: list[str] | None, scale: float) -> None:
    for name in tables or ["epsilon"]:
        table = problem(name, scale)
        for device in dict.fromkeys([session.device or "cpu", "cpu"]):
            job = partial(_measure, session, table, device)
            for runs in session.each([OURS], f"quantised gradients on {device}", job).values():
                _report(session, name, device, runs)


def _measure(session: Session, table: Problem, device: str, name: str) -> Runs:
    library = open_library(name, device, session.threads[-1])
    train = partial(timing.train, library, table, library.construct(table))
    for params in MODES.values():
        train(0, **params)  # compiles the kernels
    return {
        leaves: {
            mode: train(session.limit(BUDGET), num_leaves=leaves, **params)[0]
            for mode, params in MODES.items()
        }
        for leaves in session.leaves
    }


def _report(session: Session, table: str, device: str, runs: Runs) -> None:
    for leaves, by_mode in runs.items():
        rounds = min(run.rounds for run in by_mode.values())
        times = {mode: run.per_100_trees(rounds) for mode, run in by_mode.items()}
        scores = ", ".join(f"{run.scores[rounds]:.4f}" for run in by_mode.values())
        note = f"score {scores} after {rounds} rounds"
        session.report.add(f"quantised, {leaves} leaves, {device}", table, "s", times, note)
