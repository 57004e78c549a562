"""A file, open for DuckDB."""

import glob
import gzip
import os
import shutil
import tempfile
from typing import Any, Self, TextIO

import duckdb

from tanglewood._atomic import FilePath
from tanglewood.boost._log import LightGBMError

# DuckDB must not reach for the network on our users' behalf.
_OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}


def literal(text: str) -> str:
    return str(duckdb.ConstantExpression(text))


class Source:
    """The file, unpacked if it is gzipped, and a database to read it into."""

    def __init__(self, path: FilePath) -> None:
        self.name = os.fspath(path)
        self._scratch = tempfile.TemporaryDirectory()
        # A link of our own naming keeps DuckDB from reading a meaning into the name.
        self._plain = os.path.join(self._scratch.name, "table")
        with open(path, "rb") as file:
            zipped = file.read(2) == b"\x1f\x8b"
        if zipped:
            with gzip.open(path) as packed, open(self._plain, "wb") as plain:
                shutil.copyfileobj(packed, plain)
        else:
            os.symlink(os.path.abspath(path), self._plain)
        with open(self._plain, "rb") as file:
            start = file.read(4)
        if not start:
            raise self.error("the file is empty")
        self.is_parquet = start == b"PAR1"
        self.encoding = "utf-16" if start[:2] == b"\xff\xfe" else "utf-8"
        self.sql_path = literal(glob.escape(self._plain))
        self.database = duckdb.connect(config={**_OFFLINE, "temp_directory": self._scratch.name})
        self.database.execute("SET enable_progress_bar = false")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()
        self._scratch.cleanup()

    def text(self) -> TextIO:
        encoding = self.encoding.replace("utf-8", "utf-8-sig")
        return open(self._plain, encoding=encoding, errors="replace", newline="")

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.database.execute(query).fetchall()

    def error(self, cause: str) -> LightGBMError:
        return LightGBMError(f"Cannot read {self.name}: {cause}")
