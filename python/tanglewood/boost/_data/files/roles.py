"""Which column of a file is the label, the weight, the query or a feature."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanglewood.boost import _parameters
from tanglewood.boost._data import arrays, frames
from tanglewood.boost._data.files.raw_table import RawTable
from tanglewood.boost._data.table import Categories, Table, stored_name


def run_lengths(values: NDArray[Any]) -> NDArray[Any]:
    starts = np.flatnonzero(values[1:] != values[:-1]) + 1
    return np.diff(np.concatenate(([0], starts, [len(values)])))


def _named(raw: RawTable, parameter: str, params: Mapping[str, Any], among: list[int]) -> list[int]:
    """Return the columns that a parameter gives by name, or by their place in `among`."""
    value = _parameters.value_of(parameter, params)
    text = dict(_parameters.settings({parameter: value})).get(parameter, "")
    by_name = text.startswith("name:")
    found = []
    for item in filter(None, map(str.strip, text.removeprefix("name:").split(","))):
        if item.isdigit() and not by_name and int(item) < len(among):
            found.append(among[int(item)])
        elif item in (raw.names or []):
            found.append((raw.names or []).index(item))
        elif parameter != "categorical_feature":
            has = f"the columns {raw.names}" if raw.names else f"{raw.width} unnamed columns"
            raise raw.source.error(f"{parameter} is {item!r}, but the file has {has}")
    return found


def _label_column(
    raw: RawTable, params: Mapping[str, Any], feature_names: list[str] | None, labelled: bool
) -> int | None:
    if feature_names is not None:
        if not labelled and raw.width == len(feature_names):
            return None
        names = map(stored_name, raw.names or [])
        others = [i for i, name in enumerate(names) if name not in feature_names]
        if len(others) == 1:
            return others[0]
    return next(iter(_named(raw, "label_column", params, list(range(raw.width)))), 0)


def _refuse_shifted(raw: RawTable, names: list[str], feature_names: list[str]) -> None:
    """Columns go by position, which cannot be right if one is absent and others have moved."""
    places = {name: i for i, name in enumerate(map(stored_name, names))}
    absent = [name for name in feature_names if name not in places]
    if absent and any(places.get(name, i) != i for i, name in enumerate(feature_names)):
        raise raw.source.error(f"it lacks the training columns {absent}, and has {raw.names}")


def _coded_if_empty(column: frames.Column) -> frames.Column:
    """A column with no value cannot show that it is one of text."""
    if column.categories is not None or not np.isnan(column.read()).all():
        return column
    return frames.Column(column.dtype, lambda: np.full(1, -1), [])


def assign(
    raw: RawTable,
    known: Categories | None,
    params: Mapping[str, Any],
    feature_names: list[str] | None,
    labelled: bool,
) -> Table:
    """As in LightGBM, every column but the label keeps its place among the features."""
    label = _label_column(raw, params, feature_names, labelled)
    features = [i for i in range(raw.width) if i != label]
    weight, group, ignored, categorical = (
        _named(raw, parameter, params, features)
        for parameter in ("weight_column", "group_column", "ignore_column", "categorical_feature")
    )
    fields = {}
    if labelled and label is not None:
        fields["label"] = raw.numbers(label).read()
        if weight:
            fields["weight"] = raw.numbers(weight[0]).read()
        if group:
            fields["group"] = run_lengths(raw.feature(group[0], categorical=True).read())
    blank = frames.Column(np.dtype(np.float32), lambda: np.zeros(1))
    unused = {*weight, *group, *ignored}
    if known is None and feature_names is not None:
        known = []  # training met no text, so text here has no codes
    may_mix = set(categorical if known != [] else ())
    columns = [blank if i in unused else raw.feature(i, i in may_mix) for i in features]
    if known and sum(column.categories is not None for column in columns) < len(known):
        columns = [_coded_if_empty(c) if i in may_mix else c for i, c in zip(features, columns)]
    names = [raw.names[i] if raw.names else f"Column_{n}" for n, i in enumerate(features)]
    if label is None:
        raw.refuse_gaps()
    if raw.names and feature_names:
        _refuse_shifted(raw, names, feature_names)
    frame = frames.assemble(columns, names, raw.rows, known)
    matrix = arrays.dense(frame.values)
    categories = frame.categories or known
    return Table(matrix, raw.names and names, frame.categorical, categories, fields)
