"""Whatever holds feature values, as a matrix that the core can read."""

import abc
import os
import re
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tanglewood import _core
from tanglewood.boost import _frames, _log
from tanglewood.boost._frames import Categories, is_a

_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


class Sequence(abc.ABC):
    """Rows that are read `batch_size` at a time. Define `len`, and indexing by number and slice."""

    batch_size = 4096

    @abc.abstractmethod
    def __getitem__(self, idx: int | slice | list[int]) -> NDArray[Any]: ...

    @abc.abstractmethod
    def __len__(self) -> int: ...


class Table(NamedTuple):
    matrix: Any
    names: list[str] | None = None
    categorical: list[int] | None = None  # the columns of unordered categories
    pandas_categorical: Categories | None = None
    fields: Mapping[str, NDArray[Any]] | None = None  # a file's label, weight, group and init_score


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def is_sparse(data: Any) -> bool:
    return is_a(data, "scipy.sparse", "spmatrix", "sparray")


def on_host(values: Any) -> Any:
    """Return a torch or CuPy array as a numpy one, and anything else as it is."""
    if is_a(values, "torch", "Tensor"):
        tensor = values.detach().cpu()
        narrow = tensor.is_floating_point() and tensor.element_size() < 4
        return (tensor.float() if narrow else tensor).numpy()
    return values.get() if is_a(values, "cupy", "ndarray") else values


def as_floats(values: NDArray[Any]) -> NDArray[Any]:
    """Return float32 and float64 values as they are. Others become float32, as in LightGBM."""
    if values.dtype in _FLOATS and values.flags.aligned:
        return values
    kind, size = values.dtype.kind, values.dtype.itemsize
    if kind in "cmMV":
        raise TypeError(f"data must hold real numbers, but its dtype is {values.dtype}")
    if kind in "iu" and size > 2 and values.size > 0:
        largest = max(int(values.max()), int(values.min()), key=abs)
        if abs(largest) > 2**24:
            _log.warning(
                f"data of dtype {values.dtype} is rounded to float32, which cannot tell {largest} "
                "from its neighbours. Pass float64 to keep every digit."
            )
    return values.astype(np.float64 if kind == "f" and size >= 8 else np.float32)


def dense(values: NDArray[Any]) -> Any:
    if values.ndim != 2:
        raise ValueError(
            f"Input numpy.ndarray or list must be 2 dimensional, but its shape is {values.shape}"
        )
    if is_a(values, "numpy.ma", "MaskedArray"):
        values = as_floats(values).filled(np.nan)  # type: ignore[attr-defined]
    return _core.boost.Matrix.dense(as_floats(values))


def _sparse(data: Any) -> Any:
    if data.ndim != 2:
        raise ValueError(f"A sparse matrix must be 2 dimensional, but its shape is {data.shape}")
    if data.format in ("csr", "csc"):
        # scipy trusts the indices, and its check may replace the arrays of the matrix it is run on.
        data = type(data)((data.data, data.indices, data.indptr), shape=data.shape)
        data.check_format(full_check=True)
    elif data.format == "bsr":
        data = data.copy()
        data.check_format(full_check=True)
    elif data.format == "coo":
        data = type(data)((data.data, (data.row, data.col)), shape=data.shape)  # checks them
    data = data.tocsr()
    if not data.has_canonical_format:
        data = data.copy()
        data.sum_duplicates()
    return _core.boost.Matrix.sparse(
        np.ascontiguousarray(as_floats(data.data)),
        np.ascontiguousarray(data.indptr, np.int64),
        np.ascontiguousarray(data.indices, np.int32).view(np.uint32),
        data.shape[1],
    )


def _on_cuda(array: Any) -> Any:
    """Return a view of a CUDA array, once the work that its library has queued is done."""
    if array.ndim != 2:
        raise ValueError(f"data must be 2 dimensional, but its shape is {tuple(array.shape)}")
    if is_a(array, "torch", "Tensor"):
        torch = sys.modules["torch"]
        array = array.detach().resolve_neg()
        array = array if array.dtype == torch.float64 else array.float()
        torch.cuda.current_stream(array.device).synchronize()
    else:
        with array.device:
            array = array if array.dtype in _FLOATS else array.astype(np.float32)
            sys.modules["cupy"].cuda.get_current_stream().synchronize()
    return _core.boost.Matrix.dense(array)


def stacked(parts: list[Any]) -> NDArray[Any]:
    """Return the rows of several matrices or sequences as one matrix."""
    blocks = []
    for part in parts:
        if isinstance(part, Sequence):
            step = part.batch_size or Sequence.batch_size
            blocks += [part[i : min(i + step, len(part))] for i in range(0, len(part), step)]
        else:
            blocks.append(part)
    if len({block.shape[1:] for block in blocks}) > 1:
        raise ValueError("Input arrays must have same number of columns")
    return np.concatenate(blocks)


def is_in_parts(data: Any) -> bool:
    return isinstance(data, list) and (
        len(data) > 0 and all(isinstance(x, Sequence) or getattr(x, "ndim", 0) == 2 for x in data)
    )


def _matrix(data: Any) -> Any:
    if isinstance(data, np.ndarray):
        return dense(data)
    if is_sparse(data):
        return _sparse(data)
    if is_a(data, "cupy", "ndarray") or (is_a(data, "torch", "Tensor") and data.is_cuda):
        return _on_cuda(data)
    if isinstance(data, Sequence) or is_in_parts(data):
        return dense(stacked(data if isinstance(data, list) else [data]))
    if isinstance(data, list | tuple):
        try:
            return dense(np.array(data, np.float64))
        except (TypeError, ValueError) as error:
            raise ValueError(f"Cannot convert data list to numpy array. {error}") from None
    if hasattr(data, "__array__"):
        return dense(np.asarray(on_host(data)))
    raise TypeError(f"Cannot initialize Dataset from {type(data).__name__}, or predict from it")


def stored_name(name: str) -> str:
    """Return a feature's name as a model holds it."""
    return re.sub(r"[ \t-\r]", "_", name)


def _warn_of_other_order(names: list[str], expected: list[str]) -> None:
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
) -> Table:
    """Return `data` as a matrix, with what else it says about its columns.

    `pandas_categorical` and `feature_names` are those of training, if it is over. `params` say how
    to read a file, which may lack its labels unless `labelled`.
    """
    if is_path(data):
        from tanglewood.boost._tables import read_table

        table = read_table(data, pandas_categorical, params or {}, feature_names, labelled)
    elif _frames.is_frame(data):
        if _is_pandas(data) and len(data) == 0 and not may_be_empty:
            raise ValueError("Input data must be 2 dimensional and non empty.")
        frame = _frames.read_frame(data, pandas_categorical)
        table = Table(dense(frame.values), frame.names, frame.categorical, frame.categories)
    else:
        table = Table(_matrix(data), pandas_categorical=pandas_categorical)
    if table.names is not None and feature_names is not None:
        _warn_of_other_order(table.names, feature_names)
    return table


def take_rows(data: Any, rows: list[int]) -> Any:
    """Return some rows of raw data, in the same kind of container if it has one."""
    if data is None:
        return None
    if _frames.is_frame(data):
        return _frames.take_rows(data, rows)
    if is_in_parts(data):
        return stacked(data)[rows]
    if is_path(data):
        _log.warning("Cannot subset a file, so the raw data is that of the whole data set.")
        return data
    if isinstance(data, list | tuple):
        return [data[row] for row in rows]
    return (data.tocsr() if is_sparse(data) and data.format != "csc" else data)[rows]


def side_by_side(left: Any, right: Any) -> Any:
    """Return the columns of two raw tables in a container like the first, or None if none suits."""
    if not all(isinstance(x, np.ndarray) or is_sparse(x) or _is_pandas(x) for x in (left, right)):
        return None
    if is_sparse(left):
        right = right.to_numpy() if _is_pandas(right) else right
        return sys.modules["scipy.sparse"].hstack((left, right), format=left.format)
    right = right.toarray() if is_sparse(right) else right
    if not _is_pandas(left):
        return np.hstack((left, right))
    pandas = sys.modules["pandas"]
    joined = (left, pandas.DataFrame(right).set_axis(left.index))
    return pandas.concat(joined, axis=1, ignore_index=True)


def _is_pandas(data: Any) -> bool:
    return is_a(data, "pandas", "DataFrame")


def values_of(data: Any, pandas_categorical: Categories | None) -> NDArray[Any]:
    """Return a frame or an array as the numbers that trees compare."""
    if _frames.is_frame(data):
        return _frames.read_frame(data, pandas_categorical).values
    return as_floats(np.asarray(data))
