"""LibSVM files: a label, then `column:value` for each value that is not zero."""

import itertools
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from tanglewood.boost import _parameters
from tanglewood.boost._data import arrays
from tanglewood.boost._data.files import roles
from tanglewood.boost._data.files.source import Source
from tanglewood.boost._data.table import Table

_ENTRY = re.compile(r"([^\s,;:]+\s+)?(qid:\d+\s+)?\d+:[^\s,;:]+(\s+\d+:\S+)*\s*(#.*)?")
_LABEL_AND_TIME = re.compile(r"\S+\s+[012]?\d:[0-5]\d")

_TOKENS = r"""
CREATE TABLE tokens AS
SELECT line, token, place,
       try_cast(split_part(token, ':', 1) AS UINTEGER) AS feature,
       try_cast(regexp_replace(token, '^[^:]*:', '') AS DOUBLE) AS value,
       CASE WHEN token LIKE 'qid:%' THEN 'query' WHEN token LIKE '%:%' THEN 'entry'
            ELSE 'label' END AS kind
FROM (SELECT line, unnest(parts) AS token, generate_subscripts(parts, 1) AS place
      FROM (SELECT rowid + 1 AS line,
                   regexp_extract_all(split_part(text, '#', 1), '\S+') AS parts FROM lines))
"""
_FIRST_BAD_TOKEN = """
SELECT line, token FROM tokens
WHERE value IS NULL OR (kind = 'label' AND place > 1)
   OR (kind = 'entry' AND NOT coalesce(feature < 2147483647, false))
ORDER BY line LIMIT 1
"""
_FIRST_REPEAT = """
SELECT line, feature FROM tokens WHERE kind = 'entry'
GROUP BY line, feature HAVING count(*) > 1 ORDER BY line LIMIT 1
"""
_FIRST_BLANK_LINE = """
SELECT rowid + 1 FROM lines WHERE text IS NULL AND rowid < (SELECT max(line) FROM tokens)
ORDER BY rowid LIMIT 1
"""


def is_libsvm(source: Source, may_hold_text: bool) -> bool:
    with source.text() as file:
        lines = [line for line in itertools.islice(file, 32) if _ENTRY.fullmatch(line.strip())]
    return not all(may_hold_text and _LABEL_AND_TIME.fullmatch(line.strip()) for line in lines)


def read(
    source: Source, params: Mapping[str, Any], names: list[str] | None, labelled: bool
) -> Table:
    for name in ("label_column", "weight_column", "group_column", "ignore_column"):
        if labelled and _parameters.value_of(name, params) not in (None, "", 0, "0"):
            raise source.error(f"{name} does not apply to a LibSVM file")
    database = source.database
    database.execute(
        f"CREATE TABLE lines AS FROM read_csv({source.sql_path}, auto_detect = false, quote = '',"
        " header = false, delim = '\x1f', columns = {text: 'VARCHAR'}, max_line_size = 20000000,"
        " hive_partitioning = false)"
    )
    if _parameters.flag("header", params, False):
        database.execute("DELETE FROM lines WHERE rowid = 0")
    database.execute(_TOKENS)
    for line, token in source.rows(_FIRST_BAD_TOKEN):
        raise source.error(f"line {line} has {token!r}, where column:value was expected")
    for line, feature in source.rows(_FIRST_REPEAT):
        raise source.error(f"line {line} has two values for column {feature}")

    def fetch(what: str, kind: str) -> list[Any]:
        query = f"SELECT {what} FROM tokens WHERE kind = '{kind}' ORDER BY line"
        return [np.asarray(values) for values in database.execute(query).fetchnumpy().values()]

    of_entry, features, values = fetch("line, feature, value", "entry")
    with_label, labels = fetch("line, value", "label")
    lines = np.union1d(of_entry, with_label)
    width = int(features.max(initial=0)) + 1
    # If many rows list nearly every value, and none the last, that column has been left out.
    lacks_columns = len(lines) >= 50 and len(values) > 0.9 * len(lines) * width
    if names is not None and (
        labelled
        or not lacks_columns
        or _parameters.flag("predict_disable_shape_check", params, False)
    ):
        width = max(width, len(names))  # the last columns may hold only zeros
    shape = (len(lines), width)
    matrix = sparse.csr_matrix((values, (np.searchsorted(lines, of_entry), features)), shape)
    fields = {}
    (queries,) = fetch("token", "query")  # as text, since a double would round a long id
    if len(labels) == 0:
        for (line,) in source.rows(_FIRST_BLANK_LINE):
            raise source.error(f"line {line} is empty. Delete it, or write 0:0 for a row of zeros")
    for name, found in (("label", labels), ("qid", queries)):
        if 0 < len(found) < len(lines):
            raise source.error(f"{len(lines) - len(found)} of its {len(lines)} rows have no {name}")
    if len(labels) > 0:
        fields["label"] = labels
    if len(queries) > 0:
        fields["group"] = roles.run_lengths(queries)
    return Table(arrays.to_matrix(matrix), fields=fields)
