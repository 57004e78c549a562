"""Tables in files. DuckDB parses them, and these modules say what the cells mean."""

import gzip
import os
import zlib
from collections.abc import Mapping
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from tanglewood._atomic import FilePath
from tanglewood.boost._data.files import delimited, libsvm, parquet, roles
from tanglewood.boost._data.files.source import Source
from tanglewood.boost._data.table import Categories, Ranges, Table
from tanglewood.boost._log import LightGBMError

_SIDE_FILES = {
    "weight": ".weight",
    "group": ".query",
    "init_score": ".init",
    "position": ".position",
}
_BAD_GZIP = gzip.BadGzipFile, zlib.error, EOFError


def _side_files(path: FilePath) -> dict[str, NDArray[Any]]:
    fields, unpacked = {}, os.fspath(path).removesuffix(".gz")
    for field, suffix in _SIDE_FILES.items():
        names = f"{path}{suffix}", f"{unpacked}{suffix}", f"{unpacked}{suffix}.gz"
        if side := next(filter(os.path.exists, names), None):
            try:
                fields[field] = np.loadtxt(side, ndmin=2, encoding="utf-8-sig")
            except (ValueError, *_BAD_GZIP) as error:
                raise LightGBMError(f"Cannot read {side}: {error}") from None
    return {name: v[:, 0] if v.shape[1] == 1 else v for name, v in fields.items()}


def read_table(
    path: FilePath,
    known: Categories | None,
    params: Mapping[str, Any],
    feature_names: list[str] | None,
    labelled: bool,
    ranges: Ranges,
) -> Table:
    """Read a CSV, TSV, LibSVM or Parquet file. The arguments are those of `to_table`."""
    try:
        with Source(path) as source:
            if source.is_parquet:
                table = roles.assign(
                    parquet.ParquetTable(source), known, params, feature_names, labelled, ranges
                )
            elif libsvm.is_libsvm(source, may_hold_text=feature_names is None or bool(known)):
                table = libsvm.read(source, params, feature_names, labelled)
            else:
                raw = delimited.DelimitedTable(source, params, known, feature_names)
                table = roles.assign(raw, known, params, feature_names, labelled, ranges)
    except (duckdb.Error, *_BAD_GZIP) as error:
        # What follows is advice on DuckDB's own options.
        cause = str(error).partition("\nPossible ")[0].partition("\nLINE 1")[0].strip()
        raise LightGBMError(f"Cannot read {path}: {cause}") from None
    return (
        table._replace(fields={**(table.fields or {}), **_side_files(path)}) if labelled else table
    )
