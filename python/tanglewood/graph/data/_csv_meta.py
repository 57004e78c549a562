"""The file meta.yaml, which says what a folder's CSV files hold."""

import codecs
import warnings
from collections import Counter
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any

from tanglewood._atomic import FilePath
from tanglewood.graph.base import DGLError
from tanglewood.graph.data._raw import need, read_text


@dataclass
class MetaGraph:
    file_name: str
    graph_id_field: str = "graph_id"


@dataclass
class MetaNode(MetaGraph):
    ntype: str = "_V"
    node_id_field: str = "node_id"


@dataclass
class MetaEdge(MetaGraph):
    etype: list[str] = field(default_factory=lambda: ["_V", "_E", "_V"])
    src_id_field: str = "src_id"
    dst_id_field: str = "dst_id"


@dataclass
class MetaYaml:
    dataset_name: str
    node_data: list[MetaNode]
    edge_data: list[MetaEdge]
    graph_data: MetaGraph | None = None
    version: str = "1.0.0"
    separator: str = ","
    decimal: str | None = None
    encoding: str | None = None


def load_yaml_with_sanity_check(yaml_file: FilePath) -> MetaYaml:
    yaml = need("yaml", "pyyaml")
    # Every value is a name, even 2024 or "no".
    resolvers = {
        first: [pair for pair in pairs if pair[0].endswith((":null", ":merge"))]
        for first, pairs in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }
    loader = type("Loader", (yaml.SafeLoader,), {"yaml_implicit_resolvers": resolvers})
    try:
        return _checked(yaml.load(read_text(Path(yaml_file)), loader))
    except (yaml.YAMLError, ValueError, LookupError) as error:
        raise DGLError(f"cannot read {yaml_file}: {error}") from error


def _checked(stored: Any) -> MetaYaml:
    meta: MetaYaml = _entry(MetaYaml, stored, "the file")
    meta.node_data = [_entry(MetaNode, x, "node_data") for x in meta.node_data if x is not None]
    meta.edge_data = [_entry(MetaEdge, x, "edge_data") for x in meta.edge_data if x is not None]
    if meta.graph_data is not None:
        meta.graph_data = _entry(MetaGraph, meta.graph_data, "graph_data")
    if meta.version != "1.0.0":
        raise ValueError(f"its version must be 1.0.0, not {meta.version}")
    if meta.decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {meta.decimal!r}")
    codecs.lookup(meta.encoding or "utf-8")
    ntypes, etypes = [x.ntype for x in meta.node_data], [x.etype for x in meta.edge_data]
    for etype in etypes:
        if len(etype) != 3 or not all(isinstance(name, str) for name in etype):
            raise ValueError(f"an etype must be [source type, name, destination type], not {etype}")
    for kind, count in Counter([*ntypes, *map(tuple, etypes)]).items():
        if count > 1:
            raise ValueError(f"the type {kind!r} has more than one file")
    return meta


def _entry(kind: Any, stored: Any, where: str) -> Any:
    if not isinstance(stored, dict):
        raise ValueError(f"{where} must hold keys and values, not {stored!r}")
    known = {own.name: own for own in fields(kind)}
    if unknown := [key for key in stored if key not in known]:
        warnings.warn(f"meta.yaml: {unknown} is ignored; {where} takes {list(known)}", stacklevel=2)
    given = {key: value for key, value in stored.items() if key in known and value is not None}
    for name, own in known.items():
        expected = list if name in ("node_data", "edge_data", "etype") else str
        if name not in given and own.default is own.default_factory is MISSING:
            raise ValueError(f"{where} lacks {name}")
        if name in given and name != "graph_data" and not isinstance(given[name], expected):
            what = "a list" if expected is list else "text"
            raise ValueError(f"{name} must be {what}, not {given[name]!r}")
    return kind(**given)
