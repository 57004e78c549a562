"""The columns of a file that hold training's categories, as codes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tanglewood.boost._data import coded_columns
from tanglewood.boost._data.files.raw_table import RawTable
from tanglewood.boost._data.frames import Column
from tanglewood.boost._data.table import Categories, Range


def find(
    raw: RawTable,
    columns: list[int],
    declared: set[int],
    known: Categories,
    ranges: Mapping[int, Range],
) -> dict[int, Column]:
    """Return a column for each list of categories, or none if the file's columns do not allow it.

    Every column of text must take a list. Without `ranges`, only those `declared` may besides.
    """
    chosen = [i for i in columns if raw.has_text(i)]
    if len(chosen) < len(known):
        texts, most = set(chosen), max(map(len, known))
        coded = {i for i, trained in ranges.items() if coded_columns.may_be_codes(trained, most)}
        possible = [i for i in columns if i in texts or i in (coded if ranges else declared)]
        candidates = [
            coded_columns.Candidate(
                raw.names[i] if raw.names else str(i + 1),
                raw.texts(i, marks_kept=False).categories or [],
                i in texts,
                i in declared,
                ranges.get(i),
            )
            for i in possible
        ]
        chosen = [possible[i] for i in coded_columns.choose(candidates, known, raw.source.name)]
    if len(chosen) != len(known):
        return {}
    return {i: _coded(raw, i, i in declared, own) for i, own in zip(chosen, known)}


def _coded(raw: RawTable, column: int, is_declared: bool, known: list[Any]) -> Column:
    cells = raw.texts(column, marks_kept=True)
    codes = np.array([*map(coded_columns.coder(known), cells.categories or []), -1])
    if raw.has_text(column):  # for its checks, which find a slip in a column of numbers
        raw.feature(column, categorical=is_declared or codes.max() >= 0)
    return Column(cells.dtype, lambda: codes[cells.read()], known)
