"""The values that codes stand for, and the form in which a model stores them."""

import datetime
import json
from collections.abc import Sequence
from functools import cached_property
from numbers import Number
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from tanglewood.boost import _log
from tanglewood.boost._data.table import Categories


def stored(category: Any) -> Any:
    """Return a category as JSON can hold it. A date, an interval or the like becomes its text."""
    if isinstance(category, np.number | np.bool_) and not isinstance(category, np.timedelta64):
        category = category.item()
    if category is None or isinstance(category, str | int | float):
        return category
    if isinstance(category, tuple | list):
        return tuple(map(stored, category))
    if isinstance(category, datetime.datetime):
        if category.tzinfo is not None:
            return str(category.astimezone(datetime.UTC))
        return str(category).removesuffix(" 00:00:00")
    kind: Any = type(category)
    if kind.__str__ is object.__str__ and kind.__repr__ is object.__repr__:
        raise TypeError(
            f"The category {category!r} cannot be saved with a model, since its text is only its "
            "address. Use numbers or text."
        )
    return str(category)


def check_storable(categories: list[Any], name: str) -> None:
    if len(set(map(stored, categories))) < len(categories):
        raise ValueError(
            f"The categories of {name} cannot be saved with a model, since some have the same text"
        )


def to_json(categories: Categories | None) -> str:
    return json.dumps(categories and [[*map(stored, column)] for column in categories])


def codes_of(categories: Sequence[Any], known: list[Any]) -> NDArray[np.float64]:
    """Return the place of each category among the known ones, or NaN."""
    if len(categories) == 0 or categories == known:
        return np.arange(len(categories), dtype=np.float64)
    try:
        code_of = dict(zip(known, range(len(known))))
    except TypeError:  # JSON has made lists of tuples
        code_of = dict(zip(map(stored, known), range(len(known))))
    codes = [code_of[c] if c in code_of else code_of.get(stored(c), np.nan) for c in categories]
    return np.array(codes, np.float64)


def warn_of_other_type(categories: list[Any], known: list[Any], name: str) -> None:
    """None of the categories is known. Say so if none could be, as 1 cannot be "1"."""
    if not categories or not known or type(categories[0]) is type(known[0]):
        return
    kinds = [{issubclass(t, Number) or t for t in set(map(type, c))} for c in (categories, known)]
    if kinds[0].isdisjoint(kinds[1]):
        _log.warning(
            f"Every value of {name} counts as missing: it has categories such as "
            f"{categories[0]!r}, and training had such as {known[0]!r}."
        )


def warn_of_numbers(texts: list[str], name: str) -> None:
    """Whole numbers may well be codes, such as postal ones, but fractions are measurements."""
    try:
        numbers = np.array([text for text in texts if text.strip()], np.float64)
    except ValueError:
        return
    if (np.abs(np.modf(numbers)[0]) > 0).any():
        _log.warning(
            f"{name} holds numbers as text, such as {texts[-1]!r}, so each is a category of its "
            "own. Convert it to numbers, or else to categories."
        )


class OtherForms:
    """Notices an unknown text that looks like a category, as é does to e and a combining accent."""

    def __init__(self, known: list[Any]) -> None:
        self._known = known

    @cached_property
    def _by_form(self) -> dict[str, str]:
        return {normalize("NFC", c): c for c in self._known if _has_forms(c)}

    def warn_of(self, unknown: Any) -> None:
        if _has_forms(unknown) and (twin := self._by_form.get(normalize("NFC", unknown))):
            self._by_form.clear()  # once is enough
            _log.warning(
                f"The category {unknown!a} counts as missing: training had it in another Unicode "
                f"form, as {twin!a}. Bring both to one with unicodedata.normalize."
            )


def _has_forms(category: Any) -> bool:
    return isinstance(category, str) and not category.isascii()


def extended(known: Categories, more: Categories) -> Categories:
    """Return the known categories with their codes, and after them those that are new."""
    return [
        [*old, *(c for c, code in zip(new, codes_of(new, old)) if np.isnan(code))]
        for old, new in zip(known, more)
    ]
