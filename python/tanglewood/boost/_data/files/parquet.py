"""Parquet files."""

from tanglewood.boost._data.files import raw_table
from tanglewood.boost._data.files.source import Source
from tanglewood.boost._data.frames import Column

_NUMERIC = ("int", "float", "double", "decimal", "boolean", "null")


class ParquetTable:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._rows = f"FROM read_parquet({source.sql_path}, hive_partitioning = false)"
        table = source.database.sql(self._rows)
        # pandas stores an index that is not a plain range as one more column.
        kept = [i for i, name in enumerate(table.columns) if not name.startswith("__index_level_")]
        self._cells = [f"#{i + 1}" for i in kept]
        self._types = [table.types[i].id for i in kept]
        self._names = [table.columns[i] for i in kept]
        self.names: list[str] | None = self._names
        self.width = len(kept)
        self.rows: int = source.rows(f"SELECT count(*) {self._rows}")[0][0]

    def refuse_gaps(self) -> None:
        """Every row is kept."""

    def numbers(self, column: int) -> Column:
        kind = self._types[column]
        if kind == "interval" or not any(part in kind for part in _NUMERIC):
            raise self.source.error(f"column {self._names[column]!r} holds {kind}, not numbers")
        return raw_table.numeric(self.source, f"{self._cells[column]}::DOUBLE", self._rows)

    def feature(self, column: int, categorical: bool) -> Column:
        return self.texts(column, True) if self.has_text(column) else self.numbers(column)

    def texts(self, column: int, marks_kept: bool) -> Column:
        return raw_table.textual(self.source, f"{self._cells[column]}::VARCHAR", self._rows)

    def has_text(self, column: int) -> bool:
        return self._types[column] in ("varchar", "enum", "uuid")

    def is_empty(self, column: int) -> bool:
        return False
