"""The forms of `categorical_feature`, as the numbers of columns."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

from tanglewood.boost import _log


def column_numbers(features: Iterable[Any], names: list[str] | None, count: int) -> list[int]:
    number_of = {name: i for i, name in enumerate(names or [])}
    numbers = set()
    for feature in features:
        if isinstance(feature, str) and feature in number_of:
            numbers.add(number_of[feature])
        elif not isinstance(feature, Integral):
            raise TypeError(
                f"Wrong type({type(feature).__name__}) or unknown name({feature}) "
                "in categorical_feature"
            )
        elif 0 <= int(feature) < count:
            numbers.add(int(feature))
        else:
            _log.warning(f"categorical_feature {feature} is ignored: data has {count} columns.")
    return sorted(numbers)


def listed_in(text: Any) -> list[Any]:
    """Return the features that the parameter `categorical_feature` lists."""
    if not isinstance(text, str):
        return [] if text is None else [text] if isinstance(text, Integral) else list(text)
    if text.startswith("name:"):
        return text.removeprefix("name:").split(",")
    return [int(item) if item.strip().isdigit() else item for item in text.split(",") if item]
