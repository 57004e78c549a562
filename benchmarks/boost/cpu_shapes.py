"""The CPU's comparisons on shapes that the main tables lack: few rows, and few columns."""

from dataclasses import replace
from itertools import product

from benchmarks.boost import cpu
from benchmarks.boost.problems import Problem, problem
from benchmarks.boost.session import Session

ROWS = ("cpu-sizes", "cpu-narrow")
SIZES = (1000, 5000, 30_000, 200_000)


def compare(session: Session, scale: float) -> None:
    if session.wants("cpu-sizes"):
        whole = problem("odd", scale)
        for rows in sorted({min(rows, len(whole.y)) for rows in SIZES}):
            part = replace(whole, x=whole.x[:rows], y=whole.y[:rows])
            _compare(session, "cpu-train", part, session.leaves)
    if session.wants("cpu-narrow"):
        _compare(session, "cpu-memory", problem("narrow", scale), session.leaves[-1:])


def _compare(session: Session, row: str, table: Problem, leaves: list[int]) -> None:
    table = replace(table, name="{:,} x {}".format(*table.x.shape))
    for threads, count in product(session.threads, leaves):
        cpu.compare(replace(session, rows={row}, threads=[threads], leaves=[count]), table)
