"""Opens DGL's own pickles of graphs, from its version 0.5 on, where `dgl` is our alias.

They name some of its private classes, for which this module stands in.
"""

from __future__ import annotations

import struct
import sys
from typing import Any

import torch

from tanglewood._sparse.relation import Relation
from tanglewood.graph import frame
from tanglewood.graph._graph.batch_sizes import batch_sizes_of
from tanglewood.graph._graph.edge_lists import read_edges
from tanglewood.graph._graph.schema import schema_of
from tanglewood.graph._graph.structure import Structure, id_prototype, node_count
from tanglewood.graph.base import DGLError

# What DGL keeps beside a user's own attributes.
_INTERNAL = frozenset(
    """
    _batch_num_edges _batch_num_nodes _canonical_etypes _dsttypes_invmap _edge_frames
    _etype2canonical _etypes _etypes_invmap _graph _is_unibipartite _node_frames _ntypes
    _srctypes_invmap
    """.split()  # noqa: SIM905
)
_COO, _CSR = 1, 2


class _Stored:
    """Holds the state of one of DGL's objects, until the graph or the frame around it is made."""

    def __setstate__(self, state: Any) -> None:
        self.state = state


HeteroGraphIndex = HeteroPickleStates = _Stored


def _new_object(kind: Any) -> Any:
    return kind.__new__(kind)


def restore_graph(g: Any, state: Any) -> None:
    stored = getattr(state["_graph"].state, "state", None) if isinstance(state, dict) else None
    if stored is None or not isinstance(stored[0], int):
        raise DGLError(
            "this graph was pickled by DGL 0.4 or earlier: open it in DGL, and use save_graphs"
        )
    version, header, arrays = stored
    sources, targets = state["_srctypes_invmap"], state["_dsttypes_invmap"]
    links = tuple((sources[u], name, targets[v]) for u, name, v in state["_canonical_etypes"])
    first_dst = min(targets.values()) if type(g).__name__ == "DGLBlock" else 0
    schema = schema_of(tuple(state["_ntypes"]), links, first_dst)
    counts, layouts = _read_header(bytes(header), version, len(links))
    sizes = [2 if layout == "coo" else 3 for layout in layouts]
    if len(counts) != len(schema.ntypes) or sum(sizes) != len(arrays):
        raise DGLError("a pickled graph is damaged: its parts do not fit together")
    relations, rest = [], iter(arrays)
    for (src, dst), layout, size in zip(schema.ends, layouts, sizes):
        edges = read_edges((layout, [next(rest) for _ in range(size)]), None)
        relations.append(Relation(edges.src, edges.dst, counts[src], counts[dst]))
    prototype = id_prototype(arrays[0].dtype, arrays[0].device)
    structure = Structure(schema, counts, relations, prototype, created=(layouts[0],))

    frames = [*state["_node_frames"], *state["_edge_frames"]]
    if [each.num_rows for each in frames] != [*counts, *(each.num_edges for each in relations)]:
        raise DGLError("a pickled graph is damaged: its features have the wrong number of rows")
    vars(g).update({name: value for name, value in state.items() if name not in _INTERNAL})
    g._start(structure, frames[: len(counts)], frames[len(counts) :])
    if state.get("_batch_num_nodes") and not first_dst:
        g._node_splits = batch_sizes_of(state["_batch_num_nodes"], g.get_ntype_id, g.ntypes)
    if state.get("_batch_num_edges") and not first_dst:
        g._edge_splits = batch_sizes_of(state["_batch_num_edges"], g.get_etype_id, g.etypes)


def _read_header(header: bytes, version: int, relations: int) -> tuple[list[int], list[str]]:
    """The number of nodes of each type, and the sparse format of each relation."""
    at = 0

    def take(form: str) -> tuple[int, ...]:
        nonlocal at
        values = struct.unpack_from(f"<{form}", header, at)
        at += struct.calcsize(f"<{form}")
        return values

    try:
        take("32x")  # the schema, as in a graph file: the pickle has the types by name too
        for _ in range(3):
            take(f"{take('40xQ')[0]}x")
        counts = [node_count(count) for count in take(f"{take('xQ')[0]}q")]
        take("x" if version > 1 else "")  # whether it was pinned
        layouts = []
        for _ in range(relations):
            layouts.append({_COO: "coo", _CSR: "csr"}[take("i")[0]])
            take("xx" if layouts[-1] == "coo" else "x")  # whether it is sorted
    except (struct.error, KeyError):
        raise DGLError("a pickled graph is damaged: its header cannot be read") from None
    return counts, layouts


def _scheme(shape: Any, dtype: str) -> frame.Scheme:
    return frame.Scheme(tuple(shape), getattr(torch, dtype))


vars(frame)["Column"] = _Stored
frame.Scheme._reconstruct_scheme = staticmethod(_scheme)  # type: ignore[attr-defined]
for _name in "_ffi.object", "heterograph_index":
    sys.modules[f"tanglewood.graph.{_name}"] = sys.modules[__name__]
