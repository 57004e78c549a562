"""The named index of a data frame, which Parquet stores after the frame's columns."""

from collections.abc import Callable, Mapping
from typing import Any

from tanglewood.boost import _log, _parameters
from tanglewood.boost._data.table import stored_name

# Gets all columns and those of the index, and returns the ones that are no part of the table.
Chooser = Callable[[list[str], list[str]], list[str]]

_ROLES = ("weight_column", "group_column", "ignore_column", "categorical_feature")
_ONE_FOR_EACH_FEATURE = (
    "monotone_constraints",
    "feature_contri",
    "max_bin_by_feature",
    "cegb_penalty_feature_lazy",
    "cegb_penalty_feature_coupled",
)


def _items(value: Any) -> list[str]:
    if isinstance(value, str):
        value = value.removeprefix("name:").split(",")
    elif value is None or isinstance(value, int) or getattr(value, "ndim", 1) == 0:
        value = [] if value is None else [value]
    return [stored_name(str(item).strip()) for item in value]


def _mentions(items: list[str], names: set[str], first_place: int) -> bool:
    return any(item in names or (item.isdecimal() and int(item) >= first_place) for item in items)


def left_out(
    file_name: str,
    params: Mapping[str, Any],
    trained: list[str] | None,
    columns: list[str],
    index: list[str],
) -> list[str]:
    """Return the columns of the index, but for those that the parameters or training count on."""
    own, others = {*map(stored_name, index)}, len(columns) - len(index)

    def given(name: str) -> list[str]:
        return _items(_parameters.value_of(name, params))

    if others == 0 or _mentions(given("label_column"), own, others):
        return []
    if not trained:
        lists = [_items(params.get("feature_name")), *map(given, _ONE_FOR_EACH_FEATURE)]
        if any(_mentions(given(role), own, others - 1) for role in _ROLES) or any(
            len(items) == len(columns) - 1 and items != ["auto"] for items in lists
        ):
            return []
        _log.warning(
            f"In {file_name}, {index} is the index of a data frame, and so no feature. "
            "To make it one, call reset_index before to_parquet."
        )
        return index
    if {*trained} & {*map(stored_name, columns)}:
        return [name for name in index if stored_name(name) not in trained]
    # Columns go by position. Training that renamed a file's features may have had the index.
    was_renamed = trained[0] != "Column_0" and len(columns) == len(trained) + 1
    if others >= len(trained) and not was_renamed:
        return index
    _log.warning(f"In {file_name}, the index {index} is read as a feature, by its position.")
    return []
