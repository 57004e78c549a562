"""A file, open for DuckDB."""

import glob
import gzip
import io
import itertools
import os
import re
import shutil
import tempfile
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
_NUMPY_HEADER_MARK = re.compile(r"^# (?=[^\W\d])")


def literal(text: str) -> str:
    return str(duckdb.ConstantExpression(text))


class Source:
    """The file in a plain form, and a database to read it into."""

    def __init__(self, path: FilePath) -> None:
        self.name = os.fspath(path)
        self._scratch = tempfile.TemporaryDirectory()
        # A name of our own keeps DuckDB from reading a meaning into it.
        self._plain = os.path.join(self._scratch.name, "table")
        try:
            self._copy(path)
        except BaseException:
            self._scratch.cleanup()
            raise
        self.sql_path = literal(glob.escape(self._plain))
        self.database = duckdb.connect(config={**_OFFLINE, "temp_directory": self._scratch.name})
        self.database.execute("SET enable_progress_bar = false")

    def _copy(self, path: FilePath) -> None:
        # It is opened once, since a pipe cannot be read again.
        with open(path, "rb") as stored:
            is_packed = stored.peek(2).startswith(b"\x1f\x8b")
            file: Any = gzip.open(stored) if is_packed else stored  # noqa: SIM115
            start = file.peek(4)
            if not start:
                raise self.error("the file is empty")
            self.is_parquet = start.startswith(b"PAR1")
            if not self.is_parquet:
                encoding = "utf-16" if start.startswith(b"\xff\xfe") else "utf-8-sig"
                with io.TextIOWrapper(file, encoding) as text:
                    self._copy_lines(text)
            elif stored.seekable() and not is_packed:
                os.symlink(os.path.abspath(path), self._plain)
            else:
                with open(self._plain, "wb") as plain:
                    shutil.copyfileobj(file, plain)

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
            lines = itertools.chain([_NUMPY_HEADER_MARK.sub("", file.readline())], file)
            plain.writelines(" ".join(_WORD.findall(line)) + "\n" for line in lines)
        os.replace(squeezed, self._plain)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        # After Ctrl-C, DuckDB raises an error of its own, and its threads go on with the query.
        self.database.interrupt()
        self.database.close()
        self._scratch.cleanup()
        if isinstance(error, RuntimeError) and str(error) == "Query interrupted":
            raise KeyboardInterrupt from None

    def text(self) -> TextIO:
        return open(self._plain, encoding="utf-8", newline="")

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.database.execute(query).fetchall()

    def error(self, cause: str) -> LightGBMError:
        return LightGBMError(f"Cannot read {self.name}: {cause}")
