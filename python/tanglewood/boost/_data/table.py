"""The one form that every kind of input is brought to."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray

Categories = list[list[Any]]  # of each column that has any, in the order of their codes
Range = tuple[float, float] | None  # a feature's least and greatest value in training, if known
Ranges = Callable[[], list[Range]]  # of all features, found only if they are needed


class Table(NamedTuple):
    """A matrix that the core can read, with what its source says about the columns."""

    matrix: Any
    names: list[str] | None = None
    categorical: list[int] | None = None  # the columns of unordered categories
    pandas_categorical: Categories | None = None
    fields: Mapping[str, NDArray[Any]] | None = None  # a file's label, weight, group and init_score


def stored_name(name: str) -> str:
    """Return a feature's name as a model holds it."""
    return re.sub(r"[ \t-\r]", "_", name)
