"""Our training with `use_quantized_grad` against our training without it."""

from functools import partial

from benchmarks.boost.fits import Fit, time_fit
from benchmarks.boost.libraries import open_library
from benchmarks.boost.problems import Problem, problem
from benchmarks.boost.session import Session
from benchmarks.boost.timing import TREES
from benchmarks.report import OURS

ROWS = ("quantised",)
MODES = {OURS: {"use_quantized_grad": True}, "exact": {}}
CPU_TREES = 10


def compare(session: Session, tables: list[str] | None, scale: float) -> None:
    for name in tables or ["epsilon"]:
        table = problem(name, scale)
        for device in dict.fromkeys([session.device or "cpu", "cpu"]):
            job = partial(_measure, session, table, device)
            for results in session.each([OURS], f"quantised gradients on {device}", job).values():
                for leaves, fits in results.items():
                    times = {mode: fit.seconds for mode, fit in fits.items()}
                    scores = "score " + ", ".join(f"{fit.score:.4f}" for fit in fits.values())
                    row = f"quantised, {leaves} leaves, {device}"
                    session.report.add(row, name, "s", times, scores, fits[OURS].notes[1])


def _measure(session: Session, table: Problem, device: str, name: str) -> dict[int, dict[str, Fit]]:
    library = open_library(name, device, session.threads[-1])
    rounds = CPU_TREES if device == "cpu" and not session.full else TREES
    fit = partial(time_fit, session, name, library, table, library.construct(table), rounds)
    return {
        leaves: {mode: fit(num_leaves=leaves, **params) for mode, params in MODES.items()}
        for leaves in session.leaves
    }
