"""The files that together hold one table."""

import os
import re
from pathlib import Path

from tanglewood._atomic import FilePath
from tanglewood.boost._log import LightGBMError


def _natural_order(path: Path) -> list[str | int]:
    return [int(x) if i % 2 else x for i, x in enumerate(re.split("([0-9]+)", str(path)))]


def _is_parquet(path: str) -> bool:
    if not os.path.isfile(path):  # a pipe would lose its first bytes
        os.stat(path)
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"PAR1"


def _files_in(folder: Path) -> list[Path]:
    """Writers keep their own notes under names such as _SUCCESS and .part-0.crc."""
    found = []
    for path in sorted(sorted(folder.iterdir()), key=_natural_order):
        if not path.name.startswith(("_", ".")):
            found += _files_in(path) if path.is_dir() else [path]
    return found


def paths_of(data: FilePath | list[FilePath]) -> list[str]:
    """Return one file of any kind, or the Parquet files of a list or a folder, in order."""
    if isinstance(data, list):
        paths = [path for own in data for path in paths_of(own)]
        if len(paths) == 1:
            return paths
    elif os.path.isdir(data):
        paths = [str(path) for path in _files_in(Path(data))]
        if not paths:
            raise LightGBMError(f"Cannot read {data}: it is a directory without Parquet files")
    else:
        return [os.fspath(data)]
    for path in paths:
        if not _is_parquet(path):
            raise LightGBMError(
                f"Cannot read {path}: it is not Parquet, as each file of a list or folder must be"
            )
    return paths
