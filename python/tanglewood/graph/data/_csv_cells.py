"""Columns of text as numbers, truths and lists. A column's index holds its rows' numbers."""

import json
import re
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanglewood.graph._errors import GraphValueError
from tanglewood.graph.data._raw import need

_MISSING = "", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"
_TRUTHS = {"true": True, "false": False}
_SPACE = " \u00a0\u202f"
_WITH_DECIMAL_COMMA = (
    f"[-+]?(?:[1-9][0-9]{{0,2}}(?:[.{_SPACE}][0-9]{{3}})+|[0-9]+)(?:,[0-9]+)?(?:[eE][-+]?[0-9]+)?"
)
_WITH_THOUSANDS = f"[-+]?(?:[1-9][0-9]{{0,2}}(?:[,{_SPACE}][0-9]{{3}})+|[0-9]+)(?:[.][0-9]+)?"
# What NumPy and torch print around a list and its items.
_WRAPPED_LIST = re.compile(r"(?:array|tensor)\((\[.*\])[^\[\]]*\)", re.DOTALL)
_WRAPPED_ITEM = re.compile(r"(?:np\.\w+|tensor)\(([^()]*)\)")
_ITEM = re.compile(r"[^\s,\[\]]+")
_AS_BRACKETS, _AS_SPACES = str.maketrans("()\u2212", "[]-"), str.maketrans(",[]", "   ")


class TextColumn(GraphValueError):
    """No cell is a number or a list."""


def typed(column: Any, decimal: str | None = None) -> Any:
    """Numbers or truths if all the cells are such, with NaN for missing ones; and else text."""
    pandas = need("pandas")
    lower = column.str.lower()
    missing = lower.isin(_MISSING)
    if len(column) and not missing.all() and (missing | lower.isin(_TRUTHS)).all():
        return lower.map(_TRUTHS).astype(float if missing.any() else bool)
    text = lower.str.replace("\u2212", "-")
    if decimal == "," and (missing | text.str.fullmatch(_WITH_DECIMAL_COMMA)).all():
        text = text.str.replace(f"[.{_SPACE}]", "", regex=True).str.replace(",", ".")
    try:
        numbers = pandas.to_numeric(text.mask(missing).to_numpy(object))
    except ValueError:
        return column.mask(column == "")
    return pandas.Series(numbers, column.index, name=column.name)


def check_commas(column: Any, file: object, separator: str) -> None:
    """A cell such as 12,5 is a list to DGL, and one number to many a spreadsheet."""
    if column.dtype.kind in "biuf":
        return
    cells = column.dropna().astype(str)
    marked = cells[cells.str.contains(f"[,{_SPACE}]")]
    if len(marked) and any(
        cells.str.fullmatch(form).all() for form in (_WITH_DECIMAL_COMMA, _WITH_THOUSANDS)
    ):
        doubt = (
            f"row {marked.index[0]} of the column {column.name!r} of {file} holds "
            f'{marked.iloc[0]!r}, which may be one number. In meta.yaml, put `decimal: ","` '
            'for decimal commas, or `decimal: "."` for lists. Remove any marks of thousands'
        )
        if separator == ";":  # as spreadsheets have it where the comma is the decimal mark
            raise GraphValueError(doubt)
        warnings.warn(f"{doubt}. It is read as a list", stacklevel=2)


def feature(column: Any, file: object = "the table") -> NDArray[Any]:
    """A column from `typed`, or from pandas, as an array with a row for each cell."""
    where = f"the column {column.name!r} of {file}"
    values: NDArray[Any] = column.to_numpy()
    if values.dtype.kind not in "bif":
        values = _lists(column.fillna("").astype(str), where)
    if values.dtype.kind == "f" and (absent := np.isnan(values)).any():
        row = column.index[np.argwhere(absent)[0, 0]]
        warnings.warn(f"{where} has NaN where a value is missing, first in row {row}", stacklevel=2)
    return values


def _lists(cells: Any, where: str) -> NDArray[Any]:
    rows, fault = [], None
    for row, cell in cells.items():
        try:
            rows.append(values := _list(cell))
            if values.shape != rows[0].shape:
                raise ValueError(
                    f"its shape is {values.shape}, and those above are {rows[0].shape}"
                )
        except (ValueError, OverflowError) as error:
            fault = fault or f"row {row} of {where} holds {cell[:60]!r}: {error}"
        if fault and rows:
            raise GraphValueError(fault)
    if fault:
        raise TextColumn(
            f"{where} holds text, such as {cells.iloc[0][:60]!r}, which needs a parser"
        )
    return np.stack(rows) if rows else np.empty(0)


def _list(cell: str) -> NDArray[Any]:
    """Numbers or truths, parted by commas or spaces, in any brackets or none."""
    if wrapped := _WRAPPED_LIST.fullmatch(cell):
        cell = wrapped[1]
    if "(" in cell:
        cell = _WRAPPED_ITEM.sub(r"\1", cell)
    text = cell.translate(_AS_BRACKETS)
    items = text.translate(_AS_SPACES).split()
    if re.search(r"(?:^|[,\[])\s*,", text) or not text:
        raise ValueError("a value is missing")
    if text.count("[") != text.count("]") or re.fullmatch(r"\([^,\s]*\)", cell):  # or a negative
        raise ValueError("its brackets do not make a list")
    if "..." in items:
        raise ValueError("it was shortened when it was printed")
    values = _numbers(items)
    if text.count("[") > 1:
        outline = re.sub(r"[\s,]", "", _ITEM.sub("0", text))
        return values.reshape(np.shape(json.loads(re.sub(r"(?<=[0\]])(?=[0\[])", ",", outline))))
    return values.reshape(()) if items == [text] else values


def _numbers(items: list[str]) -> NDArray[Any]:
    if "_" not in "".join(items):  # which Python would skip between digits
        for dtype in np.int64, np.float64:
            try:
                return np.array(items, dtype)
            except ValueError:
                pass
    return np.array([_value(item.lower()) for item in items])


def _value(item: str) -> float:
    if item in _TRUTHS or item in _MISSING:
        return _TRUTHS.get(item, np.nan)
    if not re.fullmatch(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?)", item):
        raise ValueError(f"{item[:30]!r} is not a number")
    return int(item) if item.lstrip("+-").isdigit() else float(item)
