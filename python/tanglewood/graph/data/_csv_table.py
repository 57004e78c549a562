"""A CSV file, as a spreadsheet or a program saved it, as a pandas table of text."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from tanglewood.graph.base import DGLError
from tanglewood.graph.data._raw import need, read_text, reading

_SEPARATORS = ",", ";", "\t", "|"
_TITLE_LINES = 50


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    separator: str = ",",
    encoding: str | None = None,
) -> Any:
    """The rows below the header, indexed by their numbers in the file, without empty ones.

    The header is the first line that has the `required` names, which also settles the separator.
    These and the `optional` ones are matched whatever their case.
    """
    pandas = need("pandas")
    text = read_text(path, encoding, "if that is wrong, give its `encoding` in meta.yaml")
    text = unicodedata.normalize("NFC", text)  # an accent may be a character of its own
    skipped, start, separator, width = _header(text, path, required, separator)
    with reading(path):
        table = pandas.read_csv(
            io.BytesIO(("\n" * skipped + text[start:]).encode()),  # so that errors count all lines
            sep=separator,
            engine="c" if len(separator) == 1 else "python",
            names=range(width + 1),  # a row may end in a separator
            skiprows=skipped,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    table = table.fillna("").apply(lambda column: column.str.strip())
    table.index += skipped + 1
    names, table = list(table.iloc[0]), table.iloc[1:]
    filled = table != ""
    if filled[width].any():
        raise DGLError(
            f"row {filled[width].idxmax()} of {path} has more cells than the header: "
            f"a cell that holds {separator!r} needs quotes"
        )
    kept = {i: name or f"Unnamed: {i}" for i, name in enumerate(names) if name or filled[i].any()}
    table = table.loc[filled.any(axis=1), list(kept)]
    table.columns = _distinct(list(kept.values()), [*required, *optional])
    table.attrs["separator"] = separator
    return table


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def _header(text: str, path: Path, names: Sequence[str], given: str) -> tuple[int, int, str, int]:
    """The lines before the header, its offset, its separator, and its number of cells."""
    lines = list(islice(re.finditer("^.*$", text, re.MULTILINE), _TITLE_LINES))
    wanted = set(map(_key, names))
    for separator in (given.replace("\\t", "\t") or ",", *_SEPARATORS):
        for number, line in enumerate(lines):
            cells = _cells(line[0], separator)
            if wanted <= set(map(_key, cells)):
                return number, line.start(), separator, len(cells)
    first = next((line[0] for line in lines if line[0].strip()), None)
    found = "it is empty" if first is None else f"it starts with {first[:100]!r}"
    raise DGLError(f"{path} needs a header with {' and '.join(map(repr, names))}, but {found}")


def _cells(line: str, separator: str) -> list[str]:
    if len(separator) > 1:  # a regular expression, as in pandas
        return re.split(separator, line.strip())
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # such as a cell that is too long for a header
        return []


def _distinct(names: list[str], wanted: Sequence[str]) -> list[str]:
    """The wanted names as they are asked for, and a repeated "x" as "x.1", as pandas has it."""
    keys = [_key(name) for name in names]
    for name in wanted:
        if name not in names and _key(name) in keys:
            names[keys.index(_key(name))] = name
    seen: Counter[str] = Counter()
    for i, name in enumerate(names):
        names[i] += f".{seen[name]}" if seen[name] else ""
        seen[name] += 1
    return names
