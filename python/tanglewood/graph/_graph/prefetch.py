"""How a sampler asks the loader that runs it for features."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

from tanglewood.graph._graph.ids import check_range
from tanglewood.graph.base import NID, DGLError
from tanglewood.graph.frame import LazyFeature, _Column

if TYPE_CHECKING:
    from tanglewood.graph._graph.methods.base import GraphBase


class Request(NamedTuple):
    """The graph that a loader is sampling, and the features that its sampler wants early."""

    graph: GraphBase
    wanted: list[_Column]
    number: int  # of the batch, among all that loaders have asked of the sampler


current_request: ContextVar[Request | None] = ContextVar("request", default=None)


def fetch_lazily(g: GraphBase, edges: bool, type_id: int, name: str, lazy: LazyFeature) -> None:
    """Give one type of `g` its rows of a feature of the loader's graph, still to be gathered."""
    part, source = (g._edge_frames if edges else g._node_frames)[type_id], lazy.name or name
    if (request := current_request.get()) is None:
        if lazy.id_ is not None or source not in part:
            raise DGLError(f"only a sampler that a DataLoader runs can fetch {source!r} lazily")
        part._columns[name] = part._columns[source]  # which the subgraph has inherited
        return
    if edges:
        whole = request.graph._edge_frames[request.graph.get_etype_id(g.canonical_etypes[type_id])]
    else:
        whole = request.graph._node_frames[request.graph.get_ntype_id(g.ntypes[type_id])]
    if source not in whole:
        raise DGLError(f"there is no feature {source!r} to prefetch, only {list(whole)}")
    if lazy.id_ is None and NID not in part:
        raise DGLError(f"features are fetched by the ids in {NID!r}, which this subgraph lacks")
    rows = part[NID] if lazy.id_ is None else lazy.id_
    if len(rows) != part.num_rows:
        raise DGLError(f"feature {name!r} needs {part.num_rows} rows, but has {len(rows)} ids")
    if lazy.id_ is not None or not part._columns[NID].deferred:  # the sampler's own
        check_range(rows, whole.num_rows, f"the ids of {name!r}")
    part._columns[name] = whole._columns[source].selected(rows)
    request.wanted.append(part._columns[name])
