"""A file, open for DuckDB."""

import glob
import gzip
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from typing import IO, Any, Self, TextIO

import duckdb

from tanglewood._atomic import FilePath
from tanglewood.boost._log import LightGBMError

# DuckDB must not reach for the network on our users' behalf.
_OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
_WORD = re.compile(r'(?:[^\s"]+|"[^"]*"|")+')


def literal(text: str) -> str:
    return str(duckdb.ConstantExpression(text))


class Source:
    """The file in a plain form, and a database to read it into."""

    def __init__(self, path: FilePath) -> None:
        self.name = os.fspath(path)
        self._scratch = tempfile.TemporaryDirectory()
        # A name of our own keeps DuckDB from reading a meaning into it.
        self._plain = os.path.join(self._scratch.name, "table")
        with open(path, "rb") as file:
            opener: Callable[..., IO[Any]] = gzip.open if file.read(2) == b"\x1f\x8b" else open
        with opener(path, "rb") as file:
            start = file.read(4)
        if not start:
            raise self.error("the file is empty")
        self.is_parquet = start == b"PAR1"
        if self.is_parquet and opener is open:
            os.symlink(os.path.abspath(path), self._plain)
        elif self.is_parquet:
            with opener(path, "rb") as file, open(self._plain, "wb") as plain:
                shutil.copyfileobj(file, plain)
        else:
            encoding = "utf-16" if start[:2] == b"\xff\xfe" else "utf-8-sig"
            with opener(path, "rt", encoding=encoding) as file:
                self._copy_lines(file)
        self.sql_path = literal(glob.escape(self._plain))
        self.database = duckdb.connect(config={**_OFFLINE, "temp_directory": self._scratch.name})
        self.database.execute("SET enable_progress_bar = false")

    def _copy_lines(self, file: IO[str]) -> None:
        """DuckDB wants one kind of line end, and takes a line of spaces for a short row."""
        try:
            with open(self._plain, "w", encoding="utf-8") as plain:
                plain.writelines("\n" if line.isspace() else line for line in file)
        except UnicodeDecodeError as error:
            raise self.error(f"it is not UTF-8 text ({error.reason}): save it as UTF-8") from None

    def squeeze_spaces(self) -> None:
        """DuckDB takes each space that aligns a column for the end of one more cell."""
        squeezed = f"{self._plain}.squeezed"
        with self.text() as file, open(squeezed, "w", encoding="utf-8") as plain:
            plain.writelines(" ".join(_WORD.findall(line)) + "\n" for line in file)
        os.replace(squeezed, self._plain)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()
        self._scratch.cleanup()

    def text(self) -> TextIO:
        return open(self._plain, encoding="utf-8", newline="")

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.database.execute(query).fetchall()

    def error(self, cause: str) -> LightGBMError:
        return LightGBMError(f"Cannot read {self.name}: {cause}")
