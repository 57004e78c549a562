"""Rows and columns of the raw data that a `Dataset` keeps, in the user's own containers."""

import sys
from typing import Any

import numpy as np

from tanglewood.boost import _log
from tanglewood.boost._data import arrays, frames
from tanglewood.boost._data.inputs import is_in_files
from tanglewood.boost._data.table import Categories


def take_rows(data: Any, rows: list[int], known: Categories | None) -> Any:
    """Return some rows of raw data, in the same kind of container if it has one."""
    if data is None:
        return None
    data = arrays.joined(data, known)
    if frames.is_frame(data):
        return frames.take_rows(data, rows)
    if arrays.is_in_parts(data):
        return arrays.stacked(data)[rows]
    if is_in_files(data):
        _log.warning("Cannot subset a file, so the raw data is that of the whole data set.")
        return data
    if isinstance(data, list | tuple):
        return [data[row] for row in rows]
    return (data.tocsr() if arrays.is_sparse(data) and data.format != "csc" else data)[rows]


def side_by_side(left: Any, right: Any) -> Any:
    """Return the columns of two raw tables in a container like the first, or None if none suits."""
    if not all(
        isinstance(x, np.ndarray) or arrays.is_sparse(x) or frames.is_pandas(x)
        for x in (left, right)
    ):
        return None
    if arrays.is_sparse(left):
        right = right.to_numpy() if frames.is_pandas(right) else right
        return sys.modules["scipy.sparse"].hstack((left, right), format=left.format)
    right = right.toarray() if arrays.is_sparse(right) else right
    if not frames.is_pandas(left):
        return np.hstack((left, right))
    pandas = sys.modules["pandas"]
    joined = (left, pandas.DataFrame(right).set_axis(left.index))
    return pandas.concat(joined, axis=1, ignore_index=True)
