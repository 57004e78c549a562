"""The forms of `categorical_feature`, as the numbers of columns."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

from tanglewood import _core
from tanglewood.boost._log import LightGBMError


def _column(feature: Any) -> int | str:
    if not isinstance(feature, str | Integral):
        raise TypeError(
            f"Wrong type({type(feature).__name__}) or unknown name({feature}) "
            "in categorical_feature"
        )
    return feature if isinstance(feature, str) else int(feature)


def column_numbers(features: Iterable[Any], names: list[str] | None, count: int) -> list[int]:
    columns = [_column(feature) for feature in features]
    if not columns:
        return []
    try:
        return list(_core.boost.categorical_columns(columns, [*map(str, names or [])], count))
    except LightGBMError as error:
        raise TypeError(str(error)) from None


def listed_in(value: Any) -> list[Any]:
    """Return the features that the parameter `categorical_feature` lists."""
    if isinstance(value, str):
        return list(_core.boost.parse_categorical_feature(value))
    return [] if value is None else [value] if isinstance(value, Integral) else list(value)
