"""The columns of pandas, Arrow and polars tables, as numbers. None of the three is imported."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tanglewood.boost._data.table import Categories


class Column(NamedTuple):
    """A column that is converted only when it is read, so that one at a time takes memory."""

    dtype: np.dtype[Any]
    read: Callable[[], NDArray[Any]]  # numbers with NaN for missing, or codes with -1
    categories: list[Any] | None = None
    ordered: bool = False


class Frame(NamedTuple):
    values: NDArray[Any]
    names: list[str]
    categorical: list[int]  # the columns of unordered categories
    categories: Categories  # of each column that has any


def is_a(value: Any, module: str, *types: str) -> bool:
    """Tell whether `value` is of one of a library's types."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, t) for t in types))


def is_frame(value: Any) -> bool:
    return (
        is_a(value, "pandas", "DataFrame")
        or is_a(value, "pyarrow", "Table", "RecordBatch")
        or is_a(value, "polars", "DataFrame")
    )


def is_pandas(value: Any) -> bool:
    return is_a(value, "pandas", "DataFrame")


def is_series(value: Any) -> bool:
    return (
        is_a(value, "pandas", "Series", "Index")
        or is_a(value, "pyarrow", "Array", "ChunkedArray")
        or is_a(value, "polars", "Series")
    )


def _exact_float(dtype: Any) -> np.dtype[Any]:
    return np.result_type(dtype, np.float32)


def _is_number(dtype: Any) -> bool:
    """Tell whether a numpy or pandas dtype holds numbers that a double can take."""
    kinds = (np.integer, np.floating, np.bool_)
    return issubclass(dtype.type, kinds) and dtype.type not in (np.timedelta64, np.longdouble)


def _coded(read: Callable[[], NDArray[Any]], categories: list[Any], ordered: bool) -> Column:
    return Column(_exact_float(np.min_scalar_type(len(categories))), read, categories, ordered)


def _pandas_column(series: Any) -> Column | None:
    if series.dtype.name == "category":
        values = series.array
        return _coded(lambda: values.codes, list(values.categories), values.ordered)
    dtype = getattr(series.dtype, "numpy_dtype", series.dtype)
    if not _is_number(dtype):
        return None
    exact = _exact_float(dtype.type)
    if isinstance(series.dtype, np.dtype):
        return Column(exact, series.to_numpy)
    return Column(exact, lambda: series.to_numpy(dtype=exact, na_value=np.nan))


def _arrow_column(array: Any) -> Column | None:
    arrow = sys.modules["pyarrow"]
    kind = array.type
    if arrow.types.is_dictionary(kind):
        whole = arrow.chunked_array(array).combine_chunks() if hasattr(array, "chunks") else array
        codes = whole.indices.cast("int64").fill_null(-1)
        return _coded(codes.to_numpy, whole.dictionary.to_pylist(), kind.ordered)
    exact: np.dtype[Any]
    if arrow.types.is_boolean(kind) or arrow.types.is_null(kind):
        exact = np.dtype(np.float32)
    elif arrow.types.is_integer(kind) or arrow.types.is_floating(kind):
        narrow = kind.bit_width <= (16 if arrow.types.is_integer(kind) else 32)
        exact = np.dtype(np.float32 if narrow else np.float64)
    else:
        return None
    return Column(exact, lambda: array.cast(exact.name, safe=False).to_numpy(zero_copy_only=False))


def _polars_column(series: Any) -> Column | None:
    polars = sys.modules["polars"]
    kind = series.dtype
    if kind in (polars.Categorical, polars.Enum):
        text = series.cast(polars.String)
        categories = kind.categories if kind == polars.Enum else text.drop_nulls().unique().sort()
        codes = text.cast(polars.Enum(categories)).to_physical().cast(polars.Int64).fill_null(-1)
        return _coded(codes.to_numpy, categories.to_list(), ordered=False)
    if kind in (polars.Boolean, polars.Null, polars.Float32):
        return Column(np.dtype(np.float32), lambda: series.cast(polars.Float32).to_numpy())
    if kind.is_numeric():
        return Column(np.dtype(np.float64), lambda: series.cast(polars.Float64).to_numpy())
    return None


def columns_of(named: Sequence[tuple[Any, Any]], categories_allowed: bool = True) -> list[Column]:
    """Return each series as a column, or raise an error that names all that are of a bad type."""
    columns, bad = [], []
    for name, series in named:
        library = type(series).__module__.partition(".")[0]
        read = {"pyarrow": _arrow_column, "polars": _polars_column}.get(library, _pandas_column)
        column = read(series)
        if column is None or (column.categories is not None and not categories_allowed):
            bad.append(f"{name}: {series.type if library == 'pyarrow' else series.dtype}")
            kind = library if read is not _pandas_column else "pandas"
        else:
            columns.append(column)
    if bad:
        raise ValueError(
            f"{kind} dtypes must be int, float or bool.\n"
            f"Fields with bad {kind} dtypes: {', '.join(bad)}"
        )
    return columns


def named_series(frame: Any) -> list[tuple[Any, Any]]:
    if is_a(frame, "pandas", "DataFrame"):
        return list(frame.items())
    if is_a(frame, "polars", "DataFrame"):
        return [(series.name, series) for series in frame]
    return list(zip(frame.column_names, frame.columns))


def assemble(
    columns: Sequence[Column], names: list[str], rows: int, known: Categories | None
) -> Frame:
    """Return one matrix of the columns. Categories take their codes from `known`, by value."""
    coded = {i: c.categories for i, c in enumerate(columns) if c.categories is not None}
    if known is None:
        known = list(coded.values())
    elif len(known) != len(coded):
        raise ValueError(
            "train and valid dataset categorical_feature do not match. The training data had "
            f"{len(known)} columns of categories, and this has {[names[i] for i in coded]}."
        )
    known_of = dict(zip(coded, known))
    dtype = np.result_type(np.float32, *{column.dtype for column in columns})
    values = np.empty((rows, len(columns)), dtype, order="F")
    for i, column in enumerate(columns):
        if i in coded:
            code_of = {category: code for code, category in enumerate(known_of[i])}
            codes = [code_of.get(category, np.nan) for category in coded[i]]
            values[:, i] = np.array([*codes, np.nan], dtype)[column.read()]
        else:
            values[:, i] = column.read()
    return Frame(values, names, [i for i in coded if not columns[i].ordered], known)


def read_frame(frame: Any, known: Categories | None) -> Frame:
    if is_a(frame, "pandas", "DataFrame"):
        dtypes = set(frame.dtypes)
        if not known and all(isinstance(d, np.dtype) and _is_number(d) for d in dtypes):
            values = frame.to_numpy(np.result_type(np.float32, *dtypes))  # often a view
            return Frame(values, [str(name) for name in frame.columns], [], [])
    named = named_series(frame)
    return assemble(columns_of(named), [str(name) for name, _ in named], len(frame), known)


def take_rows(frame: Any, rows: Sequence[int]) -> Any:
    indices = np.asarray(rows)
    return frame[indices] if is_a(frame, "polars", "DataFrame") else frame.take(indices)
