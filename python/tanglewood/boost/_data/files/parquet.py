"""Parquet files, which DuckDB parses for the core."""

import glob
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from tanglewood import _core
from tanglewood.boost._log import LightGBMError

_Kind = _core.boost.ColumnKind
_NUMERIC = ("int", "float", "double", "decimal", "boolean", "null")
# DuckDB must not reach for the network on our users' behalf.
_OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}


def _kind(type_name: str) -> Any:
    if type_name in ("varchar", "enum", "uuid"):
        return _Kind.text
    is_number = type_name != "interval" and any(part in type_name for part in _NUMERIC)
    return _Kind.numbers if is_number else _Kind.other


class ParquetFile:
    def __init__(self, database: duckdb.DuckDBPyConnection, path: Path) -> None:
        self.database = database
        pattern = duckdb.ConstantExpression(glob.escape(str(path)))
        self._from = f"FROM read_parquet({pattern}, hive_partitioning = false)"
        table = database.sql(self._from)
        names, types = table.columns, [own.id for own in table.types]
        # pandas stores an index that is not a plain range as one more column.
        kept = [i for i, name in enumerate(names) if not name.startswith("__index_level_")]
        self._cells = [f"#{i + 1}" for i in kept]
        self.columns = [(names[i], _kind(types[i]), types[i]) for i in kept]
        self.rows: int = database.execute(f"SELECT count(*) {self._from}").fetchall()[0][0]

    def numbers(self, column: int) -> NDArray[np.float64]:
        query = f"SELECT coalesce({self._cells[column]}::DOUBLE, 'nan'::DOUBLE) AS x {self._from}"
        return np.asarray(self.database.execute(query).fetchnumpy()["x"])

    def texts(self, column: int) -> tuple[list[str], NDArray[np.int32]]:
        """Return the distinct cells, sorted, and each row's place among them or -1."""
        query = f"SELECT {self._cells[column]}::VARCHAR {self._from}"
        cells = [text for (text,) in self.database.execute(query).fetchall()]
        distinct = sorted(set(cells) - {None})
        place_of = {text: place for place, text in enumerate(distinct)}
        return distinct, np.array([place_of.get(text, -1) for text in cells], np.int32)


@contextmanager
def opened(name: str, contents: bytes | None) -> Iterator[ParquetFile]:
    """Open the file of that name, or its `contents` if it cannot be read again as it is."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "table")  # a name of our own, which DuckDB reads no meaning into
        if contents is None:
            path.symlink_to(os.path.abspath(name))
        else:
            path.write_bytes(contents)
        database = duckdb.connect(config={**_OFFLINE, "temp_directory": scratch})
        try:
            database.execute("SET enable_progress_bar = false")
            yield ParquetFile(database, path)
        except duckdb.Error as error:
            cause = str(error).partition("\nLINE 1")[0].strip()
            raise LightGBMError(f"Cannot read {name}: {cause}") from None
        except RuntimeError as error:
            # After Ctrl-C, DuckDB raises an error of its own, and its threads go on with the query.
            if str(error) == "Query interrupted":
                raise KeyboardInterrupt from None
            raise
        finally:
            database.interrupt()
            database.close()
