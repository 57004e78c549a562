"""Which columns hold training's categories, where their types do not say, as in a file.

A model lists its categories in the order of their columns, and LightGBM's do not say which those
are. They are then inferred.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

import numpy as np

from tanglewood.boost import _errors
from tanglewood.boost._data import categories
from tanglewood.boost._data.table import Categories, Range
from tanglewood.boost._log import LightGBMError

_TRUTHS = {"true": True, "false": False}
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:")
# pandas writes as many of these parts as some value of the column needs.
_DURATION = re.compile(r"(-?\d+) days(?: \+?(\d\d:\d\d:\d\d)(?:\.(\d+))?)?")

_Pair = tuple[int, int]  # the place of a column, and that of a list of categories


class Candidate(NamedTuple):
    name: str
    texts: list[str]  # its distinct values, but for missing ones
    is_text: bool
    is_declared: bool  # as categorical
    trained: Range
    is_padded: bool = False  # with zeros, as a Parquet decimal is


def _decimal(text: str) -> Decimal | None:
    try:
        number = Decimal(_TRUTHS.get(text.lower(), text))
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def _number(text: str) -> int | float | None:
    """Return a whole number exactly, whatever its length."""
    number = _decimal(text)
    if number is None or number.adjusted() > 40:
        return None
    return int(number) if number == int(number) else float(number)


def _duration(text: str) -> tuple[str, ...] | None:
    parts = _DURATION.fullmatch(text)
    return parts and (parts[1], parts[2] or "00:00:00", (parts[3] or "").rstrip("0"))


def _value(text: str) -> Any:
    """Return the number that a text spells, its duration, its time as stored, or None."""
    if not _MOMENT.match(text):
        return _duration(text) or _number(text)
    try:
        return categories.stored(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        return None


def _float32_spellings(values: list[tuple[int, Any]]) -> dict[Any, int]:
    """A file holds a float32 by its fewest digits, and a model by those of its double."""
    with np.errstate(over="ignore"):
        narrow = [(code, v, np.float32(v)) for code, v in values if isinstance(v, float)]
    return {float(str(own)): code for code, v, own in narrow if float(own) == v}


def coder(known: list[Any], is_padded: bool = False) -> Callable[[str], int]:
    """Return a function that gives the code of the category that a text names, or -1."""
    values = list(enumerate(map(categories.stored, known)))
    code_of: dict[Any, int] = {str(v).strip(): code for code, v in values if v is not None}
    code_of |= _float32_spellings(values)
    code_of |= {own: code for code, v in values if isinstance(v, str) and (own := _duration(v))}
    exact = {_decimal(str(v)): code for code, v in values} if is_padded else {}
    code_of |= {v: code for code, v in values if v is not None}
    forms = categories.OtherForms(known)

    def code(text: str) -> int:
        if exact and (own := _decimal(text)) in exact:
            return exact[own]
        if (found := code_of[text] if text in code_of else code_of.get(_value(text), -1)) < 0:
            forms.warn_of(text)
        return found

    return code


def long_ids(known: list[Any]) -> dict[Any, str]:
    """Return the text of each id, if the categories are those that a file's long ids became."""
    if not known or not all(isinstance(c, str) and _decimal(c) is not None for c in known):
        return {}
    texts = {_number(text): text for text in known}
    return texts if any(n is not None and n >= 2**31 - 1 for n in texts) else {}


def may_be_codes(trained: Range, count: int) -> bool:
    """Tell whether what training met in a column may have been codes of `count` categories."""
    if isinstance(trained, bool):
        return trained
    return trained is None or all(end % 1 == 0 and 0 <= end < count for end in trained)


def _is_in_range(text: str, trained: Range) -> bool:
    number = _number(text)
    return not isinstance(trained, tuple) or (
        number is not None and trained[0] <= number <= trained[1]
    )


def _feasible(pairs: set[_Pair], required: set[int], columns: int, lists: int) -> set[_Pair]:
    """Return the pairs that are part of a way to give out all lists in order.

    Each `required` column must take one.
    """
    taken = [{0}]  # how many lists the columns before each may have taken
    for i in range(columns):
        passed = set() if i in required else taken[i]
        taken.append(passed | {k + 1 for k in taken[i] if (i, k) in pairs})
    feasible, ends = set(), taken[-1] & {lists}
    for i in reversed(range(columns)):
        own = {k for k in taken[i] if (i, k) in pairs and k + 1 in ends}
        feasible |= {(i, k) for k in own}
        ends = own if i in required else own | (ends & taken[i])
    return feasible


def _possible_codes(columns: Sequence[Candidate], known: Categories) -> dict[_Pair, list[int]]:
    """Return the codes of a column's values under each list that it can hold."""
    codes = {}
    for k, own in enumerate(known):
        coders = {padded: coder(own, padded) for padded in {c.is_padded for c in columns}}
        takes_numbers = any(_number(str(category)) is not None for category in own)
        for i, column in enumerate(columns):
            is_named = column.is_text and column.is_declared and column.trained is not False
            if is_named or may_be_codes(column.trained, len(own)):
                found = [*map(coders[column.is_padded], column.texts)]
                # Numbers may be codes, which must not all be taken for unknown words.
                if column.is_text or takes_numbers or max(found, default=0) >= 0:
                    codes[i, k] = found
    return codes


def _narrowed(
    columns: Sequence[Candidate], known: Categories, codes: dict[_Pair, list[int]]
) -> set[_Pair]:
    """Return the pairs that the model and the values leave open."""
    required = {i for i, column in enumerate(columns) if column.is_text}

    def kept(wanted: set[_Pair], otherwise: set[_Pair]) -> set[_Pair]:
        return _feasible(wanted, required, len(columns), len(known)) or otherwise

    pairs = kept(set(codes), set())
    if any(isinstance(column.trained, bool) for column in columns):
        return pairs
    greatest = [c.trained[1] if isinstance(c.trained, tuple) else -1 for c in columns]
    in_range = [[_is_in_range(text, c.trained) for text in c.texts] for c in columns]
    # A value that training met as a category, and never as a number, is as telling as a word.
    telling = {
        i for i, k in pairs if any(c >= 0 and not met for c, met in zip(codes[i, k], in_range[i]))
    }
    if shown := _feasible(pairs, required | telling, len(columns), len(known)):
        pairs, required = shown, required | telling
    empty = {i for i, column in enumerate(columns) if column.is_declared and not column.texts}
    if len(required | empty) == len(known):
        pairs = kept({(i, k) for i, k in pairs if i in required | empty}, pairs)

    unknown = {pair for pair in pairs if max(codes[pair], default=0) < 0}
    by_values = kept(pairs - {(i, k) for i, k in unknown if all(in_range[i])}, pairs)
    by_values = kept(by_values - {(i, k) for i, k in unknown if columns[i].is_text}, by_values)
    # A column that trained as numbers shows that it held ordered categories by ending at the last.
    plain = {
        (i, k)
        for i, k in pairs
        if i not in required and not columns[i].is_declared and all(in_range[i])
        if greatest[i] != len(known[k]) - 1
    }
    pairs = kept(by_values & kept(pairs - plain, pairs), pairs)
    unproven = {k for i, k in pairs & unknown if not columns[i].is_text}
    return pairs | {(i, k) for i, k in by_values if k in unproven}


def choose(columns: Sequence[Candidate], known: Categories, what: str) -> list[int]:
    """Return the place of the column of each list, or nothing if the columns do not allow it."""
    codes = _possible_codes(columns, known)
    pairs = _narrowed(columns, known, codes)
    rivals = Counter(k for _, k in pairs)
    for i, k in sorted(pairs):
        # The choice does not matter if every value is its own code.
        if rivals[k] > 1 and codes[i, k] != [*map(_number, columns[i].texts)]:
            names = [columns[j].name for j, own in sorted(pairs) if own == k]
            raise _errors.both(
                LightGBMError,
                ValueError,
                f"Cannot tell which of the columns {names} of {what} had the categories "
                f"{known[k][:5]} in training, since this model does not record that. "
                "Pass a data frame in which the same columns are categories as in training.",
            )
    return [min(i for i, own in pairs if own == k) for k in sorted(rivals)]
