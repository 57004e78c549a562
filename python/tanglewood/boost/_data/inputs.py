"""Whatever holds features, be it a file, a frame or an array, as a `Table`."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanglewood.boost import _errors, _log
from tanglewood.boost._data import arrays, files, frames
from tanglewood.boost._data.table import Categories, OnBatch, OnLarge, Ranges, Table, stored_name


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def is_in_files(data: Any) -> bool:
    """Tell whether `data` names a file, a folder or a list of files."""
    return is_path(data) or (isinstance(data, list) and len(data) > 0 and all(map(is_path, data)))


def warn_of_other_order(names: list[str], expected: list[str]) -> None:
    if names == expected:
        return
    names = [stored_name(name) for name in names]
    if names != expected and sorted(names) == sorted(expected):
        i = next(i for i, name in enumerate(names) if name != expected[i])
        _log.warning(
            f"The columns of data are those of training in another order: column {i} is "
            f"{names[i]!r}, and was {expected[i]!r}. Columns are matched by position."
        )


def to_table(
    data: Any,
    pandas_categorical: Categories | None = None,
    params: Mapping[str, Any] | None = None,
    feature_names: list[str] | None = None,
    labelled: bool = True,
    may_be_empty: bool = False,
    ranges: Ranges = list,
    on_batch: OnBatch | None = None,
    on_large: OnLarge | None = None,
) -> Table:
    """Return `data` as a matrix, with what else it says about its columns.

    `pandas_categorical`, `feature_names` and `ranges` are those of training, if it is over.
    `params` say how to read a file, which may lack its labels unless `labelled`. If there is
    an `on_batch`, a file's rows go to it, and its table has no matrix. Nor has one that goes to
    `on_large`, as those of a large file, a `Sequence` or a list of arrays do.
    """
    if frames.is_a(data, "pandas", "Series"):
        data = data.to_frame()
    data = arrays.joined(data, pandas_categorical)
    if is_in_files(data):
        with _errors.also_lightgbms(OSError, ValueError):
            table = files.read_table(
                data,
                pandas_categorical,
                params or {},
                feature_names,
                labelled,
                ranges,
                on_batch,
                on_large,
            )
    elif on_large and (isinstance(data, arrays.Sequence) or arrays.is_in_parts(data)):
        batches = arrays.in_batches(data if isinstance(data, list) else [data])
        on_large(Table(batches, pandas_categorical=pandas_categorical))
        table = Table(None, pandas_categorical=pandas_categorical)
    elif frames.is_frame(data):
        if frames.is_pandas(data) and len(data) == 0 and not may_be_empty:
            raise ValueError("Input data must be 2 dimensional and non empty.")
        frame = frames.read_frame(data, pandas_categorical, ranges, is_training=not feature_names)
        matrix = arrays.dense(frame.values)
        table = Table(matrix, frame.names, frame.categorical, frame.categories)
        table = table._replace(coded=frame.coded, text=frame.text)
    else:
        table = Table(arrays.to_matrix(data), pandas_categorical=pandas_categorical)
    if table.names is not None and feature_names is not None:
        warn_of_other_order(table.names, feature_names)
    return table


def values_of(data: Any, pandas_categorical: Categories | None) -> NDArray[Any]:
    """Return a frame or an array as the numbers that trees compare."""
    if frames.is_frame(data):
        data = frames.read_frame(data, pandas_categorical).values
    return arrays.as_floats(np.asarray(data))
