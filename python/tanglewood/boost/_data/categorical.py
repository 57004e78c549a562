"""The forms of `categorical_feature`, as the numbers of columns."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from tanglewood import _core
from tanglewood.boost import _errors
from tanglewood.boost._data.table import stored_name
from tanglewood.boost._log import LightGBMError


def _column(feature: Any) -> int | str:
    if not isinstance(feature, str | Integral):
        raise TypeError(
            f"Wrong type({type(feature).__name__}) or unknown name({feature}) "
            "in categorical_feature"
        )
    return stored_name(feature) if isinstance(feature, str) else int(feature)


def column_numbers(features: Iterable[Any], names: list[str] | None, count: int) -> list[int]:
    given = list(features)
    if len(given) == count and all(isinstance(feature, bool | np.bool_) for feature in given):
        return [i for i, is_chosen in enumerate(given) if is_chosen]
    columns = [_column(feature) for feature in given]
    if not columns:
        return []
    known = [stored_name(str(name)) for name in names or []]
    try:
        return list(_core.boost.categorical_columns(columns, known, count))
    except LightGBMError as error:
        raise _errors.both(TypeError, LightGBMError, str(error)) from None


def listed_in(value: Any) -> list[Any]:
    """Return the features that the parameter `categorical_feature` lists."""
    if isinstance(value, str):
        return list(_core.boost.parse_categorical_feature(value))
    return [] if value is None else [value] if isinstance(value, Integral) else list(value)
