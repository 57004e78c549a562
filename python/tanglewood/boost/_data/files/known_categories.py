"""The columns of a file that hold training's categories, and the codes of their cells."""

from collections.abc import Callable
from typing import Any

from tanglewood.boost._data import coded_columns
from tanglewood.boost._data.table import Categories, Ranges


def match(
    columns: list[Any],
    distinct: Callable[[list[int], bool], list[list[str]]],
    known: Categories,
    ranges: Ranges,
    decimals: set[str],
    file_name: str,
) -> list[tuple[int, list[int]]]:
    """Return a feature for each list of categories, or none if the file's columns do not allow it.

    Every column of text must take a list. Without `ranges`, only declared ones may besides.
    `distinct` gives the cells of some features, with or without marks such as NA.
    `decimals` names the columns whose type, not their writer, decides their trailing zeros.
    """
    padded = {column.feature for column in columns if column.name in decimals}
    chosen = [column.feature for column in columns if column.has_text]
    if len(chosen) < len(known):
        trained, most = dict(enumerate(ranges())), max(map(len, known))
        coded = {i for i, own in trained.items() if coded_columns.may_be_codes(own, most)}
        possible = [
            c for c in columns if c.has_text or (c.feature in coded if trained else c.is_declared)
        ]
        features = [column.feature for column in possible]
        candidates = [
            coded_columns.Candidate(
                c.name,
                texts,
                c.has_text,
                c.is_declared,
                trained.get(c.feature),
                c.feature in padded,
            )
            for c, texts in zip(possible, distinct(features, False))
        ]
        chosen = [features[i] for i in coded_columns.choose(candidates, known, file_name)]
    if len(chosen) != len(known):
        return []
    return [
        (feature, [*map(coded_columns.coder(own, feature in padded), cells)])
        for feature, own, cells in zip(chosen, known, distinct(chosen, True))
    ]
