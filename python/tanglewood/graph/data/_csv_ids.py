"""Ids in tables. They are text, so 7 and 007 can be two nodes, but numbers sort as numbers."""

import re
import warnings
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanglewood.graph.base import DGLError
from tanglewood.graph.data._raw import need

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,9})?")


def ids_in(column: Any, file: object) -> NDArray[Any]:
    """A column of text as int64 if that loses nothing, and else as it is."""
    if (empty := column == "").any():
        raise DGLError(f"row {empty.idxmax()} of {file} has no {column.name}")
    plain = column.str.fullmatch("0|-?[1-9][0-9]{0,17}").all()
    ids: NDArray[Any] = column.to_numpy(object)
    return ids.astype(np.int64) if plain else ids


def warn_of_totals(column: Any, file: object) -> None:
    """A row of units or of sums would pass for a node."""
    words = column[~column.str.fullmatch(_NUMBER.pattern)]
    if len(words) == 1 < len(column) - 1 and words.index[0] in column.index[[0, -1]]:
        warnings.warn(
            f"row {words.index[0]} of {file} is read as data, though only its {column.name}, "
            f"{words.iloc[0]!r}, is no number",
            stacklevel=2,
        )


def _number(name: str) -> Decimal | None:
    return Decimal(name) if _NUMBER.fullmatch(name) else None


def _texts(ids: NDArray[Any]) -> list[str]:
    return [str(name) for name in ids.tolist()]


class Names:
    """The distinct ids of a column, in order."""

    def __init__(self, ids: NDArray[Any]) -> None:
        pandas = need("pandas")
        if ids.dtype.kind in "iuf":
            self.index = pandas.Index(np.unique(ids))
            return
        names = sorted(_texts(pandas.unique(ids.astype(object))))
        if all(map(_NUMBER.fullmatch, names)):
            names.sort(key=Decimal)
        self.index = pandas.Index(names, object)

    def positions(self, ids: NDArray[Any]) -> NDArray[np.int64]:
        """The position of each id, or -1. One that is spelled otherwise is found by its value."""
        pandas = need("pandas")
        if ids.dtype.kind in "iuf" and self.index.dtype.kind in "iuf":
            return np.asarray(self.index.get_indexer(ids))
        codes, distinct = pandas.factorize(ids.astype(object))
        wanted, known = _texts(distinct), _texts(self.index)
        found = pandas.Index(known, object).get_indexer(pandas.Index(wanted, object))
        if len(absent := np.flatnonzero(found < 0)) and all(map(_NUMBER.fullmatch, known)):
            by_value: dict[Decimal | None, int] = {}
            for i, value in enumerate(map(Decimal, known)):
                by_value[value] = -1 if value in by_value else i
            found[absent] = [by_value.get(_number(wanted[i]), -1) for i in absent]
        return np.asarray(found[codes])
