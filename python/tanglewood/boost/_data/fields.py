"""Labels and the other fields of a data set, as the arrays that the core takes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanglewood.boost import _errors, _log
from tanglewood.boost._data import arrays, frames

DTYPES: dict[str, Any] = {
    "label": np.float32,
    "weight": np.float32,
    "init_score": np.float64,
    "group": np.int64,
    "position": np.int32,
    "label_lower_bound": np.float32,
    "label_upper_bound": np.float32,
}
_BY_OUTPUT = ("label", "init_score")


def check_name(name: str) -> None:
    if name not in DTYPES:
        message = f"{name!r} is not one of the fields {list(DTYPES)}"
        raise _errors.both(_log.LightGBMError, KeyError, message)


def _values(name: str, column: frames.Column) -> NDArray[Any]:
    """Return a column's numbers. Categories and text give their values, never their codes."""
    if column.categories is None:
        return column.read()
    try:
        values: NDArray[Any] = np.array([*column.categories, np.nan], np.float64)[column.read()]
    except (TypeError, ValueError) as error:
        message = f"{name} must hold numbers: {error}"
        raise _errors.both(ValueError, _log.LightGBMError, message) from None
    return values


def as_numbers(name: str, data: Any) -> NDArray[Any]:
    if frames.is_frame(data) or frames.is_series(data):
        is_series = frames.is_series(data)
        named = [(getattr(data, "name", 0) or 0, data)] if is_series else frames.named_series(data)
        columns = [_values(name, column) for column in frames.columns_of(named, text_allowed=True)]
        if len(columns) > 1 and name not in _BY_OUTPUT:
            raise ValueError(f"DataFrame for {name} cannot have multiple columns")
        return columns[0] if len(columns) == 1 else np.column_stack(columns)
    data = data.toarray() if name == "label" and arrays.is_sparse(data) else arrays.on_host(data)
    if frames.is_a(data, "numpy.ma", "MaskedArray"):
        return np.asarray(data.astype(np.float64).filled(np.nan))
    if not isinstance(data, list | tuple | range) and not hasattr(data, "__array__"):
        raise TypeError(
            f"Wrong type({type(data).__name__}) for {name}.\n"
            "It should be list, numpy 1-D array or pandas Series"
        )
    try:
        values = np.asarray(data)
        if values.dtype.kind in "cmMV":
            raise TypeError(f"its dtype is {values.dtype}")
        return values if values.dtype.kind in "biuf" else values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise _errors.both(ValueError, TypeError, f"{name} must hold numbers: {error}") from None


def _check_rounding(name: str, values: NDArray[Any], rounded: NDArray[Any]) -> None:
    if name in ("group", "position"):
        if (wrong := values[values != rounded]).size > 0:
            width = " of 32 bits" if name == "position" else ""
            message = f"{name} must hold whole numbers{width}, but has {wrong[0]}"
            raise _errors.both(ValueError, _log.LightGBMError, message)
        return
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        finite = values[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size > 0 else (0, 0)
    largest = max(low, high, key=abs)
    if float(np.finfo(np.float32).max) < abs(largest):
        raise _log.LightGBMError(f"{name} has the value {largest}, which float32 cannot hold")
    if name == "label" and 0 < high - low < abs(largest) * 2.0**-16:
        _log.warning(
            f"label lies between {low} and {high}, and float32 rounds away much of the difference. "
            "Subtract the mean from it."
        )


def to_field(name: str, data: Any) -> NDArray[Any]:
    """Return one of `DTYPES` as a flat array, output by output. None gives an empty one.

    A label of several columns has the shape (columns, rows).
    """
    if data is None:
        return np.empty(0, DTYPES[name])
    values = as_numbers(name, data)
    if values.ndim == 2 and name == "init_score":
        values = values.ravel(order="F")
    elif values.ndim == 2 and values.shape[1] == 1:
        _log.warning("Converting column-vector to 1d array")
        values = values.ravel()
    elif values.ndim == 2 and name == "label":
        values = values.T
    elif values.ndim != 1:
        wanted = "one dimension or two" if name in _BY_OUTPUT else "one dimension"
        raise TypeError(f"{name} must have {wanted}, but its shape is {values.shape}")
    with np.errstate(over="ignore", invalid="ignore"):
        field = np.require(values, DTYPES[name], ["C", "A", "E"])
    if field.dtype != values.dtype and name != "init_score" and values.size > 0:
        for own, rounded in zip(np.atleast_2d(values), np.atleast_2d(field)):
            _check_rounding(name, own, rounded)
    return field
