"""The GPU's comparisons that bring their own tables, and time whole calls."""

from benchmarks.boost import against_falcata, outputs, paging, small_trees
from benchmarks.boost.session import Session

ROWS = (*against_falcata.ROWS, *small_trees.ROWS, *outputs.ROWS, *paging.ROWS)


def compare(session: Session, tables: list[str] | None, scale: float) -> None:
    against_falcata.compare(session, tables, scale)
    small_trees.compare(session, scale)
    outputs.compare(session, scale)
    if session.wants(*paging.ROWS):
        paging.compare(session, scale)
