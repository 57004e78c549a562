"""What a reader of rows and columns offers, before `roles` says which column is what."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tanglewood.boost._data.files.source import Source
from tanglewood.boost._data.frames import Column


class RawTable(Protocol):
    """A file of rows and columns."""

    source: Source
    names: list[str] | None
    width: int
    rows: int

    def refuse_gaps(self) -> None:
        """Without labels, an empty row amid the others may be one whose values are all missing."""

    def numbers(self, column: int) -> Column: ...

    def feature(self, column: int, categorical: bool) -> Column:
        """Return numbers, or categories for text. `categorical` allows a mix of the two."""

    def texts(self, column: int, marks_kept: bool) -> Column:
        """Return any cells as categories. Marks such as NA are missing, unless they are kept."""

    def has_text(self, column: int) -> bool: ...

    def is_empty(self, column: int) -> bool:
        """Tell whether it holds not even a mark, as after a separator that ends each line."""


def _fetch(source: Source, expression: str, rows: str) -> NDArray[Any]:
    return np.asarray(source.database.execute(f"SELECT {expression} AS x {rows}").fetchnumpy()["x"])


def numeric(source: Source, expression: str, rows: str) -> Column:
    filled = f"coalesce({expression}, 'nan'::DOUBLE)"
    return Column(np.dtype(np.float64), lambda: _fetch(source, filled, rows))


def textual(source: Source, expression: str, rows: str) -> Column:
    """Return categories in the order that pandas gives them."""
    distinct = f"SELECT DISTINCT x FROM (SELECT {expression} AS x {rows}) WHERE x IS NOT NULL"
    categories = sorted(text for (text,) in source.rows(distinct))

    def codes() -> NDArray[Any]:
        code_of = {text: code for code, text in enumerate(categories)}
        cells = source.rows(f"SELECT {expression} {rows}")
        return np.array([code_of.get(text, -1) for (text,) in cells], np.int64)

    return Column(np.dtype(np.float64), codes, categories)
