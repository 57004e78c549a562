"""What every comparison needs: the options, the report, and a way to run each library."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from benchmarks.boost.timing import JobFailed, Training, in_child
from benchmarks.report import OURS, Report

# How far our held-out score may lie below a peer's. LightGBM's CPU learner grows the same trees.
TOLERANCE = {"cpu": 1e-3, "gpu": 1e-2}


@dataclass
class Session:
    rows: set[str]
    libraries: list[str]
    device: str  # our name for the GPU
    threads: list[int]  # rising
    leaves: list[int]
    full: bool
    has_floor: bool
    report: Report

    def wants(self, *rows: str) -> bool:
        return not self.rows.isdisjoint(rows)

    def limit(self, amount: float) -> float:
        """A cap on time or size that keeps the default run short."""
        return float("inf") if self.full else amount

    def each(self, names: list[str], what: str, job: Callable[[str], Any]) -> dict[str, Any]:
        """The job's result for each chosen library. A peer that fails is named and left out."""
        results = {}
        for name in (name for name in names if name in self.libraries):
            try:
                results[name] = in_child(partial(job, name), 7200 if self.full else 120)
            except JobFailed as reason:
                if name == OURS:
                    self.report.fault(f"{what}: {reason}")
                else:
                    print(f"{name} failed on {what}: {reason}", file=sys.stderr, flush=True)
                    self.report.document.setdefault("peers_failed", []).append(f"{name}: {what}")
        return results

    def compare_scores(self, what: str, runs: dict[str, Training], tolerance: float) -> str:
        """Check ours against each peer's after as many rounds, and return the figures."""
        if OURS not in runs:
            return ""
        ours, words = runs[OURS].scores, []
        for name, run in runs.items():
            if name != OURS and (shared := ours.keys() & run.scores.keys()):
                rounds = max(shared)
                words.append(f"{ours[rounds]:.4f} to {name}'s {run.scores[rounds]:.4f}")
                # XGBoost regularises and starts otherwise, so only its finished model compares.
                compares = name != "xgboost" or rounds == runs[OURS].rounds
                if compares and not ours[rounds] >= run.scores[rounds] - tolerance:
                    self.report.fault(f"{what}: score {words[-1]} after {rounds} rounds")
        return "score " + (", ".join(words) or f"{ours[max(ours)]:.4f}")


def picked(results: dict[str, dict[Any, Any]], key: Any, factor: float | None = None) -> Any:
    """One entry of each library's results, where it has that."""
    found = {name: result[key] for name, result in results.items() if key in result}
    return found if factor is None else {name: value * factor for name, value in found.items()}
