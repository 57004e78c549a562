"""The one form that every kind of input is brought to."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray

Categories = list[list[Any]]  # of each column that has any, in the order of their codes
# Whether a feature held codes in training; or else its least and greatest value there, if known.
Range = bool | tuple[float, float] | None
Ranges = Callable[[], list[Range]]  # of all features, found only if they are needed
OnBatch = Callable[[Any, int, int], None]  # gets a matrix, its first row and the count of all rows


class Table(NamedTuple):
    """A matrix that the core can read, with what its source says about the columns."""

    matrix: Any  # or batches, for `OnLarge`
    names: list[str] | None = None
    categorical: list[int] | None = None  # the columns of unordered categories
    pandas_categorical: Categories | None = None
    fields: Mapping[str, NDArray[Any]] | None = None  # those that a file gives, such as label
    coded: list[int] | None = None  # a frame's columns of categories, ordered or not
    label_index: int = 0  # a file's column of labels
    text: tuple[int, ...] = ()  # a frame's columns of plain text, which has no order

    def coded_columns(self) -> list[int]:
        """Return the column of each list in `pandas_categorical`, or nothing if that is unknown."""
        columns = self.coded or self.categorical or []
        return columns if len(columns) == len(self.pandas_categorical or []) else []


OnLarge = Callable[[Table], None]  # gets one without fields, whose batches last for the call


def stored_name(name: str) -> str:
    """Return a feature's name as a model holds it."""
    return re.sub(r"[ \t-\r]", "_", name)
