"""Which columns of a file hold training's categories, and which category each cell names.

A model lists its categories in the order of their columns, but does not say which those are.
"""

from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from tanglewood.boost._data import categories
from tanglewood.boost._data.files.raw_table import RawTable
from tanglewood.boost._data.frames import Column
from tanglewood.boost._data.table import Categories

_TRUTHS = {"true": True, "false": False}


def _number(text: str) -> int | float | None:
    """Return a whole number exactly, whatever its length."""
    try:
        number = Decimal(_TRUTHS.get(text.lower(), text))
    except InvalidOperation:
        return None
    if not number.is_finite() or number.adjusted() > 40:
        return None
    return int(number) if number == int(number) else float(number)


def _codes(texts: list[str], known: list[Any]) -> list[int]:
    """Return the code of the category that each text names, or -1."""
    values = list(enumerate(map(categories.stored, known)))
    code_of: dict[Any, int] = {v.strip(): code for code, v in values if isinstance(v, str)}
    code_of |= {v: code for code, v in values if v is not None}
    return [code_of.get(text, code_of.get(_number(text), -1)) for text in texts]


def _fit(texts: list[str], is_text: bool, known: list[Any]) -> float | None:
    """Return how well a column suits these categories, or None if it cannot hold them."""
    found = sum(code >= 0 for code in _codes(texts, known))
    takes_numbers = any(_number(str(category)) is not None for category in known)
    if texts and not (found or is_text or takes_numbers):
        return None  # they may be codes, which must not all be taken for unknown categories
    return found / len(texts) if texts else 0.5


def find(
    raw: RawTable, columns: list[int], declared: set[int], known: Categories
) -> dict[int, Column]:
    """Return a column for each list of categories, or none if the file's columns do not allow it.

    Every column of text must take a list, and those `declared` categorical may.
    """
    best: dict[int, tuple[float, list[int]]] = {0: (0, [])}  # by the number of lists taken
    for column in columns:
        is_text = raw.has_text(column)
        if not is_text and column not in declared:
            continue
        texts = raw.texts(column, marks_kept=False).categories or []
        before, best = best, {} if is_text else dict(best)
        for taken, (score, chosen) in before.items():
            fit = _fit(texts, is_text, known[taken]) if taken < len(known) else None
            if fit is not None and score + fit > best.get(taken + 1, (-1,))[0]:
                best[taken + 1] = score + fit, [*chosen, column]
    chosen = best.get(len(known), (0, []))[1]
    return {i: _coded(raw, i, i in declared, own) for i, own in zip(chosen, known)}


def _coded(raw: RawTable, column: int, is_declared: bool, known: list[Any]) -> Column:
    cells = raw.texts(column, marks_kept=True)
    codes = np.array([*_codes(cells.categories or [], known), -1])
    if raw.has_text(column):  # for its checks, which find a slip in a column of numbers
        raw.feature(column, categorical=is_declared or codes.max() >= 0)
    return Column(cells.dtype, lambda: codes[cells.read()], known)
