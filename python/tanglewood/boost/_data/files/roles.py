"""Which column of a file is the label, the weight, the query or a feature."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tanglewood.boost import _log, _parameters
from tanglewood.boost._data import arrays, frames
from tanglewood.boost._data.files import known_categories
from tanglewood.boost._data.files.raw_table import RawTable
from tanglewood.boost._data.table import Categories, Ranges, Table, stored_name


def run_lengths(values: NDArray[Any]) -> NDArray[Any]:
    starts = np.flatnonzero(values[1:] != values[:-1]) + 1
    return np.diff(np.concatenate(([0], starts, [len(values)])))


def _named(
    raw: RawTable, parameter: str, params: Mapping[str, Any], names: list[str] | None, count: int
) -> list[int]:
    """Return the places, among `count` columns, that a parameter gives by number or by name."""
    value = _parameters.value_of(parameter, params)
    text = dict(_parameters.settings({parameter: value})).get(parameter, "")
    by_name = text.startswith("name:")
    stored = [stored_name(name) for name in names or []]
    found = []
    for item in filter(None, map(str.strip, text.removeprefix("name:").split(","))):
        if item.isdigit() and not by_name and int(item) < count:
            found.append(int(item))
        elif stored_name(item) in stored:
            found.append(stored.index(stored_name(item)))
        elif parameter != "categorical_feature":
            has = f"the columns {raw.names}" if raw.names else f"{raw.width} unnamed columns"
            raise raw.source.error(f"{parameter} is {item!r}, but the file has {has}")
    return found


def _label_column(raw: RawTable, params: Mapping[str, Any]) -> int:
    return next(iter(_named(raw, "label_column", params, raw.names, raw.width)), 0)


class _Roles(NamedTuple):
    """Places among the features, where LightGBM keeps every column but the label."""

    weight: list[int]
    group: list[int]
    ignored: list[int]
    categorical: list[int]

    @classmethod
    def of(
        cls, raw: RawTable, params: Mapping[str, Any], names: list[str] | None, count: int
    ) -> "_Roles":
        parameters = "weight_column", "group_column", "ignore_column", "categorical_feature"
        return cls(*(_named(raw, name, params, names, count) for name in parameters))

    @property
    def unused(self) -> set[int]:
        return {*self.weight, *self.group, *self.ignored}


class _Layout(NamedTuple):
    label: int | None
    features: Sequence[int | None]  # None for an unused one that the file leaves out


def _by_name(
    raw: RawTable, params: Mapping[str, Any], expected: list[str], roles: _Roles, labelled: bool
) -> _Layout | None:
    """Return the columns with training's names, if the header has all that are needed."""
    names = [stored_name(name) for name in raw.names or []]
    places = {name: i for i, name in enumerate(names)}
    optional = set(roles.ignored) if labelled else roles.unused
    needed = [name for i, name in enumerate(expected) if i not in optional]
    counts = Counter(names)
    if not _has_own_names(expected) or any(counts[name] != 1 for name in needed):
        return None
    features = [places.get(name) for name in expected]
    others = sorted(set(range(raw.width)).difference(features))
    if not labelled:
        return _Layout(others[0] if others else None, features)
    others = [i for i in others if not raw.is_empty(i)]
    if len(others) != 1 and _parameters.value_of("label_column", params) not in (None, ""):
        others = [i for i in others if i == _label_column(raw, params)]
    if len(others) != 1:
        cause = "exactly one must be no feature of training, or be named by label_column"
        raise raw.source.error(f"it needs a label. Of its columns {raw.names}, {cause}")
    return _Layout(others[0], features)


def _has_own_names(names: list[str]) -> bool:
    return any(name != f"Column_{i}" for i, name in enumerate(names))


def _has_label(raw: RawTable, width: int, count: int, roles: _Roles) -> bool:
    """Tell whether a file to predict has a label, if its first `width` columns are its own."""
    if width != count + 1 or width < raw.width or not raw.is_empty(width - 1):
        return width != count
    # The empty column is either the last feature, or what follows a separator at the end.
    if raw.names:
        return raw.names[-1] != f"Column_{count}"
    texts = {i for i in range(count) if raw.has_text(i)}
    allowed = {*roles.categorical, *roles.unused}
    with_label, without = {i - 1 for i in texts} <= allowed, texts <= allowed
    if with_label and without:
        _log.warning(
            f"In {raw.source.name}, every line ends with a separator. The first column is read as "
            "the label, and the last feature as missing."
        )
    return with_label or not without


def _by_place(
    raw: RawTable, params: Mapping[str, Any], expected: list[str], roles: _Roles, labelled: bool
) -> _Layout:
    count, width = len(expected), raw.width
    if width == count + 2 and raw.is_empty(width - 1):
        width -= 1  # a separator ends each line
    if not labelled and not _has_label(raw, width, count, roles):
        return _Layout(None, range(count))
    known = set(expected)
    others = [i for i, name in enumerate(raw.names or []) if stored_name(name) not in known]
    label = others[0] if len(others) == 1 else _label_column(raw, params)
    return _Layout(label, [i for i in range(width) if i != label])


def _check_names(
    raw: RawTable, params: Mapping[str, Any], names: list[str], expected: list[str], has_label: bool
) -> None:
    """Columns that go by position may have been renamed, but may not have moved."""
    places = {stored_name(name): i for i, name in enumerate(names)}
    absent = [name for name in expected if name not in places]
    if not absent or not _has_own_names(expected):
        return
    cause = f"it lacks the training columns {absent}, and has {raw.names}"
    label = str(_parameters.value_of("label_column", params))
    label_is_feature = label.startswith("name:") and stored_name(label[5:]) in places
    if label_is_feature or any(places.get(name, i) != i for i, name in enumerate(expected)):
        raise raw.source.error(cause)
    if len(absent) < len(expected) or not has_label:
        _log.warning(f"In {raw.source.name}, columns are matched by position: {cause}.")


def _query_sizes(raw: RawTable, column: int) -> NDArray[Any]:
    """Ids are compared as text, since a double would round a long one."""
    ids = raw.texts(column, marks_kept=raw.has_text(column))
    codes = ids.read()
    if (codes < 0).any():
        raise raw.source.error(f"row {np.argmin(codes) + 1} of its data has no query id")
    plain = [re.sub(r"(?<=\d)\.0*$", "", text) for text in ids.categories or []]
    return run_lengths(np.unique(plain, return_inverse=True)[1][codes])


def _feature(raw: RawTable, column: int, may_mix: bool) -> frames.Column:
    found = raw.feature(column, may_mix)
    # Trees hold a category in 31 bits, so longer ids get codes, as text does.
    if may_mix and found.categories is None and (found.read() >= 2**31 - 1).any():
        return raw.texts(column, marks_kept=False)
    return found


def assign(
    raw: RawTable,
    known: Categories | None,
    params: Mapping[str, Any],
    feature_names: list[str] | None,
    labelled: bool,
    ranges: Ranges,
) -> Table:
    """Return the features and fields. The arguments are those of `to_table`."""
    by_name = None
    if feature_names is None:
        first = _label_column(raw, params)
        kept = [i for i in range(raw.width) if i != first]
        layout = _Layout(first, kept)
        roles = _Roles.of(raw, params, raw.names and [raw.names[i] for i in kept], len(kept))
    else:
        # Training may have been given names other than those of its file.
        own = feature_names
        if raw.names and raw.width > len(own) and set(own).isdisjoint(map(stored_name, raw.names)):
            first = _label_column(raw, params)
            own = raw.names[:first] + raw.names[first + 1 :]
        roles = _Roles.of(raw, params, own, len(feature_names))
        by_name = _by_name(raw, params, feature_names, roles, labelled)
        layout = by_name or _by_place(raw, params, feature_names, roles, labelled)
        known = known or []  # if training met no text, text here has no codes
    label, features = layout
    if by_name and feature_names:
        names = feature_names
    else:
        names = [raw.names[i or 0] if raw.names else f"Column_{n}" for n, i in enumerate(features)]
        if raw.names and feature_names:
            _check_names(raw, params, names, feature_names, label is not None)
    if label is None:
        raw.refuse_gaps()

    column_at = {place: i for place, i in enumerate(features) if i is not None}
    fields = {}
    if labelled and label is not None:
        fields["label"] = raw.numbers(label).read()
        if roles.weight and roles.weight[0] in column_at:
            fields["weight"] = raw.numbers(column_at[roles.weight[0]]).read()
        if roles.group and roles.group[0] in column_at:
            fields["group"] = _query_sizes(raw, column_at[roles.group[0]])
    unused = roles.unused
    used = [i for place, i in column_at.items() if place not in unused]
    declared = {column_at[place] for place in roles.categorical if place in column_at}
    read = {}
    if known:
        trained = {i: own for i, own in zip(features, ranges()) if i is not None}
        read = known_categories.find(raw, used, declared, known, trained)
    read |= {i: _feature(raw, i, known is None and i in declared) for i in used if i not in read}
    blank = frames.Column(np.dtype(np.float32), lambda: np.zeros(1))
    columns = [blank if i is None else read.get(i, blank) for i in features]
    frame = frames.assemble(columns, names, raw.rows, known)
    matrix = arrays.dense(frame.values)
    return Table(matrix, raw.names and names, frame.categorical, frame.categories or known, fields)
