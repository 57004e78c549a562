"""Raw files as text and numbers."""

import bz2
import gzip
import importlib
import io
import json
import lzma
import pickle
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tanglewood.graph.base import DGLError


def need(module: str, package: str | None = None) -> Any:
    """An optional module, or an error that says what to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = package or module
        raise ImportError(f"this data set needs {package}: pip install {package}") from error


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever a malformed file makes its reader raise comes out with the file's name."""
    try:
        yield
    except DGLError:
        raise
    except (ValueError, LookupError, StopIteration, EOFError, pickle.UnpicklingError) as error:
        absent = "it lacks " if isinstance(error, KeyError) else ""
        raise DGLError(f"cannot read {path}: {absent}{str(error) or 'it ends early'}") from error


def _unzipped(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise ValueError(f"it must hold one file, not {len(names)}")
        return archive.read(names[0])


_UNPACKERS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    ".zip": _unzipped,
}


def read_text(path: Path, encoding: str | None = None, advice: str = "save it as UTF-8") -> str:
    """A file's text, with line feeds. `encoding` is for a file that is not Unicode."""
    with reading(path):
        data = _UNPACKERS.get(path.suffix.lower(), bytes)(path.read_bytes())
        try:
            text = data.decode(json.detect_encoding(data))
        except UnicodeDecodeError:
            if encoding is None:
                warnings.warn(
                    f"{path} is not Unicode, so it is read as cp1252: {advice}", stacklevel=2
                )
            text = data.decode(encoding or "cp1252", "backslashreplace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(read_text(path))


def _lines(text: str) -> Iterator[str]:
    return (line for found in re.finditer(".+", text) if (line := found[0].strip()).strip(",;"))


def _unquoted(cell: str) -> str:
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def read_rows(
    path: Path, separator: str | None = "\t", columns: int = 0, encoding: str | None = None
) -> list[list[str]]:
    """The cells of each line that is not blank. There must be `columns` of them, unless it is 0."""
    lines = _lines(read_text(path, encoding))
    rows = [[_unquoted(cell.strip()) for cell in line.split(separator)] for line in lines]
    if columns and (odd := next((row for row in rows if len(row) != columns), None)):
        raise DGLError(f"{path} must have {columns} columns, parted by {separator!r}, unlike {odd}")
    return rows


def read_numbers(
    path: Path, columns: int = 0, header: bool = False, separator: str | None = None
) -> NDArray[Any]:
    """A table of shape (rows, columns): int64 if it is written as integers, and else float64."""
    text = read_text(path).replace(separator or "::", "\t").lstrip()
    if header and not re.match(r'"?[-+.\d]', text):
        text = text.partition("\n")[2]
    first = next(_lines(text), None)
    if first is None:
        raise DGLError(f"{path} is empty")
    separator = next((mark for mark in ";\t," if mark in first), None)
    dtype = np.float64 if re.search("[.a-zA-Z]", text) else np.int64
    lines = (line.removesuffix(separator or "") for line in _lines(text))
    with reading(path):
        table = np.loadtxt(lines, dtype, None, separator, ndmin=2, quotechar='"')
        if table.shape[1] < columns:
            raise ValueError(f"it has {table.shape[1]} columns, not {columns}")
    return table


def read_integers(path: Path, columns: int, header: bool = False) -> NDArray[np.int64]:
    """The first columns of a table, which must hold whole numbers."""
    table = read_numbers(path, columns, header)[:, :columns]
    with reading(path):
        return whole(table)


def whole(numbers: NDArray[Any]) -> NDArray[np.int64]:
    if (odd := ~np.isfinite(numbers) | (numbers != np.floor(numbers))).any():
        raise ValueError(f"{numbers[odd][0]} is not a whole number")
    return numbers.astype(np.int64)
