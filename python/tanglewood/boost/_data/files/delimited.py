"""CSV, TSV and their kin."""

import csv
import itertools
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import duckdb

from tanglewood.boost import _log, _parameters
from tanglewood.boost._data import categories
from tanglewood.boost._data.files import raw_table
from tanglewood.boost._data.files.source import Source, literal
from tanglewood.boost._data.frames import Column
from tanglewood.boost._data.table import Categories, stored_name
from tanglewood.boost._log import LightGBMError

_MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "?", "-", "\\n")
_OTHER_VALUES = ("true", "false", "inf", "+inf", "-inf", "infinity", "-infinity")
# Such as 1,234.5 or 12% or $3. As categories they would lose their order without a word.
_FORMATTED_NUMBER = (
    r"[-+(\x{2212}]?[$€£¥]?\s?[-\x{2212}]?\d[\d.,'\s\x{a0}\x{202f}]*\s?[%$€£¥]?[-)]?"
)
_DATE_OR_TIME = r"(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?:\d\d)([ T:.].*)?"
_SAMPLED_ROWS = 1000


class _Dialect(NamedTuple):
    delimiter: str
    skipped: int
    width: int


def _sniff(source: Source, options: str = "") -> _Dialect:
    query = (
        f"SELECT Delimiter, SkipRows, len(Columns) FROM sniff_csv({source.sql_path},"
        f" hive_partitioning = false, header = false, all_varchar = true, comment = ''{options})"
    )
    return _Dialect(*source.rows(query)[0])


def _dialect(source: Source, whole_lines: set[str]) -> _Dialect:
    """A ragged file sniffs as one column, unless errors are ignored. Reading then reports them.

    A line among `whole_lines` is one cell, whatever spaces it holds.
    """
    with source.text() as file:
        if any(line.strip() in whole_lines for line in itertools.islice(file, _SAMPLED_ROWS)):
            return _Dialect(",", 0, 1)
    if (dialect := _sniff(source)).width > 1:
        return dialect
    dialect = _sniff(source, ", ignore_errors = true")
    with source.text() as file:  # a comma in the title or in a name is no delimiter
        lines = sum(dialect.delimiter in line for line in itertools.islice(file, _SAMPLED_ROWS))
    if dialect.width > 1 and lines > 1:
        return dialect
    source.squeeze_spaces()
    try:
        dialect = _sniff(source, ", delim = ' '")
    except duckdb.InvalidInputException:
        dialect = _sniff(source, ", delim = ' ', ignore_errors = true")
    return dialect if dialect.width > 1 else _Dialect(",", 0, 1)


def _is_number(text: str | None) -> bool:
    return re.fullmatch(r"\s*[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*", text or "") is not None


def _is_word(text: str) -> bool:
    return not _is_number(text) and text.strip().lower() not in (*_MISSING, *_OTHER_VALUES)


def _counts_up(cells: list[str | None]) -> bool:
    """As do years, and the names that pandas gives to columns that have none."""
    numbers = [int(text) for text in cells if text and text.isdecimal()]
    counted = list(range(numbers[0], numbers[0] + len(numbers))) if numbers else []
    return len(numbers) >= max(3, len(cells) - 1) and numbers == counted


class DelimitedTable:
    def __init__(
        self,
        source: Source,
        params: Mapping[str, Any],
        known: Categories | None,
        feature_names: list[str] | None,
    ) -> None:
        self.source = source
        self._feature_names, self._text_columns = feature_names, len(known or [])
        self._known_texts = {str(categories.stored(c)) for column in known or [] for c in column}
        self._dialect = _dialect(
            source, self._known_texts if len(feature_names or []) == 1 else set()
        )
        self.width = self._dialect.width
        record, first = self._load()
        # Lines above the table are a title only if a header follows. Otherwise they are ragged.
        declared = _parameters.flag("header", params, False)
        has_header = self._is_header(record, first) or (declared and not self._skips_a_row())
        if self._dialect.skipped > 0 and not has_header:
            self._dialect = self._dialect._replace(skipped=0)
            record, first = self._load()
        header = _parameters.flag("header", params, self._is_header(record, first))
        self.names = None
        if _parameters.value_of("header", params) is None and not self._must_be_header(
            record, first
        ):
            reading = "the header unless header=false" if header else "data unless header=true"
            advice = f"It is read as {reading} is given"
            if _counts_up(first):
                self._warn(f"the first row counts up. {advice}")
            elif self._is_all_new_words(first):
                self._warn(
                    f"the first row holds neither names nor categories of training. {advice}"
                )
        if header:
            self.names = [(text or "").strip() or f"Column_{i}" for i, text in enumerate(first)]
        any_cell = ", ".join(f"nullif(trim(c{i}), '')" for i in range(self.width))
        self._start = record + 1 if header else 0
        [(self._empty_rows,)] = source.rows(
            f"DELETE FROM cells WHERE rowid < {self._start} OR coalesce({any_cell}) IS NULL"
        )
        self._empty_rows -= self._start
        self.rows: int = source.rows("SELECT count(*) FROM cells")[0][0]
        if self.rows == 0:
            raise source.error("the file has no rows of data")
        self._decimal_comma = self._has_decimal_commas()

    def _is_header(self, record: int, row: list[str | None]) -> bool:
        if self._must_be_header(record, row):
            return True
        # Where every feature is text, other names differ from new categories only in not recurring.
        return (
            self.width > 1
            and self._is_all_new_words(row)
            and bool(self._rows_below(record))
            and not any(self._recurs((i, (text or "").strip())) for i, text in enumerate(row))
        )

    def _is_all_new_words(self, row: list[str | None]) -> bool:
        return all(c and _is_word(c) and c.strip() not in self._known_texts for c in row)

    def _rows_below(self, record: int) -> list[tuple[Any, ...]]:
        return self.source.rows(f"FROM cells WHERE rowid > {record} LIMIT {_SAMPLED_ROWS}")

    def _must_be_header(self, record: int, row: list[str | None]) -> bool:
        cells = [(text or "").strip() for text in row]
        words = [text for text in cells if _is_word(text)]
        has_number = any(map(_is_number, cells))
        if self._feature_names is None:
            # A label of true or false may have only text beside it, which then comes again below.
            is_data = cells[0].lower() in _OTHER_VALUES and any(map(self._recurs, enumerate(cells)))
            return bool(words) and not has_number and not is_data
        names, own = set(self._feature_names), set(map(stored_name, cells))
        if words and names <= own:
            return True
        if has_number or not self._known_texts.isdisjoint(words):
            return False
        if not names.isdisjoint(map(stored_name, words)):
            return True
        # Otherwise only a row that cannot be data is a header.
        if len(words) <= self._text_columns:
            return False
        if len(words) == sum(map(bool, cells)):
            return True
        # A name may look like a mark, as Na does. A label or an ignored column may be text too.
        below = list(zip(*self._rows_below(record)))
        texts = sum(any(_is_word(text or "") for text in column) for column in below)
        return len(words) > (texts if below else self.width - len(names) + self._text_columns)

    def _recurs(self, cell: tuple[int, str]) -> bool:
        query = f"SELECT count(*) FROM cells WHERE trim(c{cell[0]}) = {literal(cell[1])}"
        return _is_word(cell[1]) and self.source.rows(query)[0][0] > 1

    def _load(self) -> tuple[int, list[str | None]]:
        """Read every cell as text. Return the first record of the table, and its number."""
        cells = ", ".join(f"c{i}: 'VARCHAR'" for i in range(self.width))
        self.source.database.execute(
            f"CREATE OR REPLACE TABLE cells AS FROM read_csv({self.source.sql_path},"
            f" auto_detect = false, header = false, delim = {literal(self._dialect.delimiter)},"
            f" quote = '\"', escape = '\"', skip = {self._dialect.skipped}, nullstr = '\x1f',"
            f" hive_partitioning = false, columns = {{{cells}}})"
        )
        records = [(i, row) for i, *row in self.source.rows("SELECT rowid, * FROM cells LIMIT 50")]
        for i, row in records:
            filled = [text for text in row if text and text.strip()]
            # A spreadsheet pads a title with empty cells.
            is_title = self.width > 2 and len(filled) == 1 and _is_word(filled[0])
            if filled and not is_title:
                return i, row
        for i, row in records:
            if any(text and text.strip() for text in row):
                return i, row
        raise self.source.error("the file has no rows of data")

    def _skips_a_row(self) -> bool:
        """Whether a line above the table is too wide for a title, as is R's header of one less."""
        with self.source.text() as file:
            above = itertools.islice(file, self._dialect.skipped)
            rows = csv.reader(above, delimiter=self._dialect.delimiter)
            return any(len(row) >= self.width - 1 for row in rows)

    def _warn(self, cause: str) -> None:
        _log.warning(f"In {self.source.name}, {cause}.")

    def refuse_gaps(self) -> None:
        [(gap,)] = self.source.rows(
            f"SELECT min(range) FROM range({self._start}, {self._start + self.rows})"
            " WHERE range NOT IN (SELECT rowid FROM cells)"
        )
        advice = "Delete the row, or write NA in it to get a prediction"
        if gap is not None:
            raise self._cell_error(0, gap, "", f"as do all its cells. {advice}")
        if self.width == 1:  # where a blank line is all that shows of a missing value
            with self.source.text() as file:
                blanks = [line == "\n" for line in file]
            if True in blanks and not all(blanks[blanks.index(True) :]):
                raise self.source.error(f"line {blanks.index(True) + 1} is empty. {advice}")
        if self._empty_rows:
            self._warn(f"empty rows at the end get no prediction. There are {self._empty_rows}")

    def _has_decimal_commas(self) -> bool:
        """1,234 could be either, so some cell must show that its comma is a decimal one."""
        sample = self.source.rows(f"FROM cells LIMIT {_SAMPLED_ROWS}")
        telling = re.compile(r"\s*[-+]?(0,\d+|\d+,(\d\d?|\d{4,}))([eE][-+]?\d+)?\s*")
        return any(telling.fullmatch(text or "") for row in sample for text in row)

    def _text(self, column: int) -> str:
        missing = ", ".join(map(literal, _MISSING))
        return f"CASE WHEN lower(trim(c{column})) NOT IN ({missing}) THEN trim(c{column}) END"

    def _number(self, column: int) -> str:
        cell = f"c{column}"
        # With decimal commas, a point may mark thousands. Swapping the two makes it an error.
        digits = f"translate({cell}, ',.', '.,')" if self._decimal_comma else cell
        truth = f"CASE lower(trim({cell})) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END"
        return f"coalesce(try_cast(replace({digits}, '_', '#') AS DOUBLE), {truth})"

    def _first(self, column: int, condition: str) -> tuple[Any, ...] | None:
        found = self.source.rows(f"SELECT rowid, c{column} FROM cells WHERE {condition} LIMIT 1")
        return found[0] if found else None

    def _first_text(self, column: int) -> tuple[Any, ...] | None:
        return self._first(
            column, f"{self._number(column)} IS NULL AND {self._text(column)} IS NOT NULL"
        )

    def _cell_error(self, column: int, record: int, text: str, cause: str) -> LightGBMError:
        return self.source.error(f"{self._location(column, record)} has {text!r}, {cause}")

    def _location(self, column: int, record: int) -> str:
        with self.source.text() as file:
            lines = itertools.islice(file, self._dialect.skipped, None)
            reader = csv.reader(lines, delimiter=self._dialect.delimiter)
            next(itertools.islice(filter(None, reader), record, None), None)
        name = f" ({self.names[column]})" if self.names else ""
        line = self._dialect.skipped + reader.line_num
        return f"line {line}, column {column + 1}{name}"

    def _warn_of_stray_quotes(self, column: int) -> None:
        """Two of them in one column make the rows between into one cell."""
        breaks, delimiters = (
            f"(len(string_split(c{column}, {literal(mark)})) - 1)"
            for mark in ("\n", self._dialect.delimiter)
        )
        whole_rows = f"{breaks} > 0 AND {delimiters} = {breaks} * {self.width - 1}"
        if found := self._first(column, f"contains(c{column}, chr(10)) AND {whole_rows}"):
            place = self._location(column, found[0])
            self._warn(f"the quoted cell that ends at {place} seems to hold whole rows")

    def texts(self, column: int, marks_kept: bool) -> Column:
        text = f"nullif(trim(c{column}), '')" if marks_kept else self._text(column)
        return raw_table.textual(self.source, text, "FROM cells")

    def has_text(self, column: int) -> bool:
        return self._first_text(column) is not None

    def is_empty(self, column: int) -> bool:
        return self._first(column, f"trim(c{column}) != ''") is None

    def numbers(self, column: int) -> Column:
        if found := self._first_text(column):
            raise self._cell_error(column, found[0], found[1], "which is not a number")
        return raw_table.numeric(self.source, self._number(column), "FROM cells")

    def feature(self, column: int, categorical: bool) -> Column:
        found = self._first_text(column)
        if found is None:
            return raw_table.numeric(self.source, self._number(column), "FROM cells")
        if not categorical and self._first(
            column,
            f"{self._text(column)} IS NOT NULL AND (try_cast(c{column} AS DOUBLE) IS NOT NULL"
            f" OR regexp_full_match(trim(c{column}), {literal(_FORMATTED_NUMBER)}))",
        ):
            cause = (
                "which is not a plain number, in a column of numbers. Correct it, or name the "
                "column in categorical_feature or ignore_column"
            )
            raise self._cell_error(column, found[0], found[1], cause)
        if not categorical and re.fullmatch(_DATE_OR_TIME, found[1].strip()):
            cause = "Dates and times become categories, which have no order"
            self._warn(f"{self._location(column, found[0])} has {found[1]!r}. {cause}")
        self._warn_of_stray_quotes(column)
        return self.texts(column, marks_kept=False)
