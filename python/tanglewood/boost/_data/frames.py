"""The columns of pandas, Arrow and polars tables, as numbers. None of the three is imported."""

import importlib
import sys
from collections.abc import Callable, Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tanglewood.boost import _errors
from tanglewood.boost._data import categories, coded_columns
from tanglewood.boost._data.table import Categories, Ranges
from tanglewood.boost._log import LightGBMError

_OBJECTS_THAT_ARE_NUMBERS = (
    "integer",
    "floating",
    "mixed-integer-float",
    "decimal",
    "boolean",
    "empty",
)


class Column(NamedTuple):
    """A column that is converted only when it is read, so that one at a time takes memory."""

    dtype: np.dtype[Any]
    read: Callable[[], NDArray[Any]]  # numbers with NaN for missing, or codes with -1
    categories: list[Any] | None = None
    ordered: bool = False
    is_text: bool = False  # whose categories are only the distinct values that it happens to hold


class Frame(NamedTuple):
    values: NDArray[Any]
    names: list[str]
    categorical: list[int]  # the columns of unordered categories
    categories: Categories  # of each column that has any
    coded: list[int]  # those columns
    text: tuple[int, ...] = ()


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


def holds_text(series: Any, may_be_numbers: bool) -> bool:
    """Tell whether a pandas series is plain text. If all of it spells numbers, the flag says."""
    if sys.modules["pandas"].api.types.infer_dtype(series) != "string":
        return False
    try:
        series.dropna().to_numpy(object).astype(float)
    except ValueError:
        return True
    return may_be_numbers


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


def _coded(
    read: Callable[[], NDArray[Any]], values: list[Any], ordered: bool, is_text: bool = False
) -> Column:
    return Column(_exact_float(np.min_scalar_type(len(values))), read, values, ordered, is_text)


def _pandas_column(series: Any) -> Column | None:
    pandas = sys.modules["pandas"]
    if series.dtype.name == "category":
        values = series.array
        return _coded(lambda: values.codes, values.categories.tolist(), values.ordered)
    if hasattr(series.dtype, "pyarrow_dtype"):
        return _arrow_column(series.array.__arrow_array__())
    dtype = getattr(series.dtype, "numpy_dtype", series.dtype)
    if not _is_number(dtype):
        content = pandas.api.types.infer_dtype(series)
        if content == "string":
            codes, texts = pandas.factorize(series, sort=True)
            return _coded(lambda: codes, list(texts), ordered=False, is_text=True)
        if dtype.kind != "O" or not (content in _OBJECTS_THAT_ARE_NUMBERS or series.isna().all()):
            return None
        return Column(np.dtype(float), lambda: series.to_numpy(na_value=np.nan).astype(float))
    exact = _exact_float(dtype.type)
    if isinstance(series.dtype, np.dtype):
        return Column(exact, series.to_numpy)
    return Column(exact, lambda: series.to_numpy(dtype=exact, na_value=np.nan))


def _arrow_categories(array: Any, is_text: bool) -> Column:
    whole = array.combine_chunks() if hasattr(array, "chunks") else array
    # A dictionary may hold a null, or one value twice.
    values = whole.dictionary.to_pylist()
    distinct = [value for value in dict.fromkeys(values) if value is not None]
    if is_text:
        distinct.sort()
    codes = np.nan_to_num([*categories.codes_of(values, distinct), -1], nan=-1).astype(np.int64)
    indices = whole.indices.cast("int64").fill_null(-1)
    return _coded(lambda: codes[indices.to_numpy()], distinct, whole.type.ordered, is_text)


def _arrow_column(array: Any) -> Column | None:
    arrow = sys.modules["pyarrow"]
    kind = array.type
    if arrow.types.is_dictionary(kind):
        return _arrow_categories(array, is_text=False)
    if str(kind) in ("string", "large_string", "string_view"):
        return _arrow_categories(array.cast("large_string").dictionary_encode(), is_text=True)
    if arrow.types.is_run_end_encoded(kind):
        return _arrow_column(importlib.import_module("pyarrow.compute").run_end_decode(array))
    if getattr(kind, "extension_name", None) == "arrow.bool8":
        return _arrow_column(array.cast(kind.storage_type).cast("bool"))
    if arrow.types.is_decimal(kind):  # a direct cast can miss the nearest double
        return _arrow_column(array.cast("string").cast("float64"))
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
    if kind in (polars.Categorical, polars.Enum, polars.String):
        text = series.cast(polars.String)
        values = kind.categories if kind == polars.Enum else text.drop_nulls().unique().sort()
        codes = text.cast(polars.Enum(values)).to_physical().cast(polars.Int64).fill_null(-1)
        return _coded(codes.to_numpy, values.to_list(), False, is_text=kind == polars.String)
    if kind in (polars.Boolean, polars.Null, polars.Float32):
        return Column(np.dtype(np.float32), lambda: series.cast(polars.Float32).to_numpy())
    if kind.is_numeric():
        return Column(np.dtype(np.float64), lambda: series.cast(polars.Float64).to_numpy())
    return None


def columns_of(named: Sequence[tuple[Any, Any]], text_allowed: bool) -> list[Column]:
    """Return each series as a column, or raise an error that names all that are of a bad type."""
    columns, bad = [], []
    for name, series in named:
        library = type(series).__module__.partition(".")[0]
        read = {"pyarrow": _arrow_column, "polars": _polars_column}.get(library, _pandas_column)
        column = read(series)
        if column is None or (column.is_text and not text_allowed):
            bad.append(f"{name}: {series.type if library == 'pyarrow' else series.dtype}")
            kind = library if read is not _pandas_column else "pandas"
        else:
            columns.append(column)
    if bad:
        raise _errors.both(
            ValueError,
            LightGBMError,
            f"{kind} dtypes must be int, float or bool.\n"
            f"Fields with bad {kind} dtypes: {', '.join(bad)}\n"
            "Convert dates and times to numbers. A column of text must hold nothing else, and "
            "must have been text or categories in training.",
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
        for i, own in coded.items():
            categories.check_storable(own, names[i])
            if columns[i].is_text:
                categories.warn_of_numbers(own, names[i])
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
            codes = categories.codes_of(coded[i], known_of[i])
            if (unknown := np.isnan(codes)).all():
                categories.warn_of_other_type(coded[i], known_of[i], names[i])
            forms = categories.OtherForms(known_of[i])
            for place in unknown.nonzero()[0].tolist():
                forms.warn_of(coded[i][place])
            values[:, i] = np.append(codes, np.nan).astype(dtype)[column.read()]
        else:
            values[:, i] = column.read()
    unordered = [i for i in coded if not columns[i].ordered]
    text = tuple(i for i in coded if columns[i].is_text)
    return Frame(values, names, unordered, known, list(coded), text)


def _as_ids(column: Column, series: Any, known: list[Any]) -> Column:
    """Return whole numbers as the text that a file's long ids became in training, if they did."""
    if _is_coded_as_text(column) or not (texts := coded_columns.long_ids(known)):
        return column
    if column.categories is not None:
        return column._replace(categories=[texts.get(c, c) for c in column.categories])
    cells = series.to_pylist() if hasattr(series, "to_pylist") else series.to_list()
    if any(isinstance(cell, float) and abs(cell) >= 2**53 for cell in cells):
        return column  # whose ids have lost digits
    code_of = dict(zip(texts, range(len(texts))))
    codes = np.array([code_of.get(cell, -1) for cell in cells], np.int64)
    return _coded(lambda: codes, [*texts.values()], ordered=False)


def _is_coded_as_text(column: Column) -> bool:
    return column.categories is not None and all(isinstance(c, str) for c in column.categories[:1])


def _without_values(column: Column) -> Column:
    """Return a column in which all is missing as one of categories: its type does not tell."""
    if column.categories is not None or not np.isnan(values := column.read()).all():
        return column
    return _coded(lambda: np.full(len(values), -1), [], ordered=False, is_text=True)


def read_frame(
    frame: Any, known: Categories | None, ranges: Ranges = list, is_training: bool = False
) -> Frame:
    """Return a frame as numbers. Text gets new codes only if it `is_training` data."""
    if is_a(frame, "pandas", "DataFrame"):
        dtypes = set(frame.dtypes)
        if not known and all(isinstance(d, np.dtype) and _is_number(d) for d in dtypes):
            common = np.result_type(np.bool_, *dtypes)
            is_narrow = common.kind != "f" and common.itemsize <= 2  # the core reads these too
            wide = np.result_type(np.float32, *dtypes)
            values = frame.to_numpy(common if is_narrow else wide)  # often a view
            return Frame(values, [str(name) for name in frame.columns], [], [], [])
    named = named_series(frame)
    columns = columns_of(named, text_allowed=bool(known) or (is_training and known is None))
    texts = sum(isinstance(c, str) for own in known or [] for c in own[:1])
    if known and sum(map(_is_coded_as_text, columns)) < texts:
        coded = [i for i, own in enumerate(ranges()[: len(columns)]) if own is True]
        for i, own in zip(coded, known):
            columns[i] = _without_values(_as_ids(columns[i], named[i][1], own))
    return assemble(columns, [str(name) for name, _ in named], len(frame), known)


def _coded_cells(series: Any, known: Categories, declared: list[int], ranges: Ranges) -> list[int]:
    """Return the places in a row of the values that were categories in training."""
    cells = [None if gap else cell for cell, gap in zip(series.array, series.isna())]
    is_text = [not isinstance(cell, Number | np.bool_ | None) for cell in cells]
    if len(declared) == len(known) and declared == [i for i, own in enumerate(is_text) if own]:
        return declared
    candidates = [
        coded_columns.Candidate(
            str(name),
            [] if cells[i] is None else [str(categories.stored(cells[i]))],
            is_text[i],
            i in declared,
            trained,
        )
        for i, (name, trained) in enumerate(zip(series.index, ranges()))
    ]
    if chosen := coded_columns.choose(candidates, known, "the series"):
        return chosen
    raise ValueError(
        f"The series does not match the {len(known)} columns of categories in training. It must "
        "have one value for each feature: a category itself, not its code, or else a number."
    )


def as_row(series: Any, known: Categories | None, declared: list[int], ranges: Ranges) -> Any:
    """Return a pandas series as a frame of one row, with categories where training had them."""
    pandas = sys.modules["pandas"]
    categorical = _coded_cells(series, known, declared, ranges) if known else []
    if not categorical and _is_number(series.dtype):
        return series.to_frame().T
    cells = {
        i: pandas.Categorical([cell]) if i in categorical else [np.nan if cell is None else cell]
        for i, cell in enumerate(series.array)
    }
    return pandas.DataFrame(cells).set_axis(series.index, axis=1)


def take_rows(frame: Any, rows: Sequence[int]) -> Any:
    indices = np.asarray(rows)
    return frame[indices] if is_a(frame, "polars", "DataFrame") else frame.take(indices)
