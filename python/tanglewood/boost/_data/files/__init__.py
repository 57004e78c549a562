"""Tables in files. The core reads them, with Python's help for gzip, Parquet and categories."""

import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from tanglewood import _core
from tanglewood._atomic import FilePath
from tanglewood.boost import _log, _parameters
from tanglewood.boost._data import categories
from tanglewood.boost._data.files import known_categories, parts
from tanglewood.boost._data.table import Categories, OnBatch, OnLarge, Ranges, Table

_PARAMETERS = (
    "header",
    "label_column",
    "weight_column",
    "group_column",
    "ignore_column",
    "categorical_feature",
    "predict_disable_shape_check",
    "num_threads",
    "two_round",
    "bin_construct_sample_cnt",
)


class _Hooks(ExitStack):
    """What the core calls while it reads one file."""

    GZIP_ERRORS = gzip.BadGzipFile, zlib.error, EOFError

    def __init__(self, paths: list[str], known: Categories, ranges: Ranges) -> None:
        super().__init__()
        self._paths, self._known, self._ranges = paths, known, ranges
        self.parquet_file: Any = None  # which the bindings keep here

    def gunzip(self, packed: bytes) -> Iterator[bytes]:
        with gzip.open(io.BytesIO(packed)) as file:
            while part := file.read(1 << 20):
                yield part

    def open_parquet(self, contents: bytes | None) -> Any:
        from tanglewood.boost._data.files import parquet  # which alone needs DuckDB

        return self.enter_context(parquet.opened(self._paths, contents))

    def match_categories(
        self, columns: list[Any], distinct: Callable[[list[int], bool], list[list[str]]]
    ) -> list[tuple[int, list[int]]]:
        typed = self.parquet_file.columns if self.parquet_file else []
        decimals = {name for name, _, type_name in typed if type_name == "decimal"}
        return known_categories.match(
            columns, distinct, self._known, self._ranges, decimals, self._paths[0]
        )


def _warn_of_index(path: str, index: list[str], settings: list[tuple[str, str]]) -> None:
    """Parameters that give columns a role show that the caller knows the file's."""
    roles = ("weight_column", "group_column", "ignore_column", "categorical_feature")
    if index and not any(value not in ("", "auto") for name, value in settings if name in roles):
        _log.warning(
            f"In {path}, the index {index} of a data frame is read as a feature. "
            "If it is none, list it in ignore_column, or write the file with index=False."
        )


def read_table(
    data: FilePath | list[FilePath],
    known: Categories | None,
    params: Mapping[str, Any],
    feature_names: list[str] | None,
    labelled: bool,
    ranges: Ranges,
    on_batch: OnBatch | None,
    on_large: OnLarge | None,
) -> Table:
    """Read a CSV, TSV, LibSVM or Parquet table. The arguments are those of `to_table`."""
    settings = _parameters.settings({n: _parameters.value_of(n, params) for n in _PARAMETERS})
    texts = known and [[str(categories.stored(c)) for c in column] for column in known]
    paths = parts.paths_of(data)

    def lists_in(found: str) -> Categories | None:
        return known if known and found != "null" else json.loads(found)

    def bin_rows(batches: Any, names: list[str], coded: list[int], found: str) -> None:
        assert on_large is not None
        on_large(Table(batches, names or None, coded, lists_in(found)))

    # The core finds the first file to be Parquet, and the hook then opens them all.
    with _Hooks(paths, known or [], ranges) as hooks:
        table = _core.boost.read_table(
            paths[0], settings, feature_names or [], json.dumps(texts), params.get("label_index"),
            labelled, on_batch, on_large and bin_rows, hooks,
        )  # fmt: skip
    if hooks.parquet_file and not feature_names:
        _warn_of_index(
            paths[0], [n for n in hooks.parquet_file.index if n in table.names], settings
        )
    lists = lists_in(table.pandas_categorical)
    names, fields = table.names or None, table.take_fields()
    if table.label_columns > 1:
        fields["label"] = fields["label"].reshape(table.label_columns, -1).T
    return Table(table.features, names, table.coded, lists, fields, label_index=table.label_index)
