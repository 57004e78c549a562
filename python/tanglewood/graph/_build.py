"""Making graphs from edges."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from tanglewood.graph._bridge import Relation
from tanglewood.graph._edge_lists import read_edges
from tanglewood.graph._ids import Device
from tanglewood.graph._schema import HOMOGENEOUS, Schema, Triple, block_schema, sorted_schema
from tanglewood.graph._structure import Structure, id_model, node_count
from tanglewood.graph._transfer import moved
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph, make_graph


def graph(
    data: Any,
    *,
    num_nodes: int | None = None,
    idtype: torch.dtype | None = None,
    device: Device | None = None,
    row_sorted: bool = False,
    col_sorted: bool = False,
) -> DGLGraph:
    """A graph with one type of node and of edge. An edge's id is its place in `data`.

    `data` is `(sources, destinations)`, `("csr", (offsets, destinations, edge_ids))` or the same
    with "csc". The order of the edges is found out, so `row_sorted` and `col_sorted` do nothing.

    >>> g = graph(([0, 1, 2], [1, 2, 0]), num_nodes=4)
    """
    return _assemble(HOMOGENEOUS, [data], [num_nodes], idtype, device)


def heterograph(
    data_dict: Mapping[Triple, Any],
    num_nodes_dict: Mapping[str, int] | None = None,
    idtype: torch.dtype | None = None,
    device: Device | None = None,
) -> DGLGraph:
    """A graph with edges, as `graph` takes them, for each (source type, name, destination type).

    >>> g = heterograph({("user", "plays", "game"): ([0, 1], [0, 0])})
    """
    _check_triples(data_dict)
    counts = num_nodes_dict or {}
    ntypes = {*counts, *(ntype for src, _, dst in data_dict for ntype in (src, dst))}
    schema = sorted_schema(ntypes, data_dict)
    edges = [data_dict[triple] for triple in schema.triples]
    return _assemble(schema, edges, [counts.get(name) for name in schema.ntypes], idtype, device)


def create_block(
    data_dict: Any,
    num_src_nodes: int | Mapping[str, int] | None = None,
    num_dst_nodes: int | Mapping[str, int] | None = None,
    idtype: torch.dtype | None = None,
    device: Device | None = None,
    node_count_check: bool = True,
) -> DGLGraph:
    """A block from edges, or from a dict of them by type. Ids are always checked."""
    edges = data_dict if isinstance(data_dict, Mapping) else {("_N", "_E", "_N"): data_dict}
    _check_triples(edges)
    sides = []
    for end, given in ((0, num_src_nodes), (2, num_dst_nodes)):
        counts = {} if given is None else given if isinstance(given, Mapping) else {"_N": given}
        sides.append({t: counts.get(t) for t in sorted({*counts, *(key[end] for key in edges)})})
    schema = block_schema(sides[0], sides[1], sorted(edges))
    sizes = [*sides[0].values(), *sides[1].values()]
    return _assemble(schema, [edges[triple] for triple in schema.triples], sizes, idtype, device)


def _check_triples(edges: Mapping[Any, Any]) -> None:
    for key in edges:
        if not isinstance(key, tuple) or len(key) != 3:
            raise DGLError(f"a relation is (source type, name, destination type), not {key!r}")
    if not edges:
        raise DGLError("a graph needs at least one relation, even if that has no edges")


def _assemble(
    schema: Schema,
    data: Sequence[Any],
    given: Sequence[int | None],
    idtype: torch.dtype | None,
    device: Device | None,
) -> DGLGraph:
    lists = [read_edges(each) for each in data]
    if idtype is None and len({each.src.dtype for each in lists if each.typed}) > 1:
        raise DGLError("the relations have ids of different types: pass idtype")
    first = next((each.src for each in lists if each.typed), lists[0].src)
    model = id_model(idtype or first.dtype, first.device if device is None else device)
    counts = [0 if count is None else node_count(count) for count in given]
    relations = []
    for each, ends in zip(lists, schema.ends):
        bounds = [None if given[ntype] is None else counts[ntype] for ntype in ends]
        ids = moved(each.src, model.device), moved(each.dst, model.device)
        relations.append(Relation(*ids, *bounds))
        found = relations[-1].num_src, relations[-1].num_dst
        end = int(each.layout == "csc")
        if each.layout != "coo" and bounds[end] not in (None, each.shape[end]):
            raise DGLError(f"the matrix has {each.shape[end]} nodes, not {bounds[end]}")
        for ntype, *needed in zip(ends, found, each.shape):
            if given[ntype] is not None and max(needed) > counts[ntype]:
                raise DGLError(f"the matrix has {max(needed)} nodes, not {counts[ntype]}")
            counts[ntype] = max(counts[ntype], *needed)
    sized = [r.resized(counts[src], counts[dst]) for r, (src, dst) in zip(relations, schema.ends)]
    return make_graph(Structure(schema, counts, sized, model, created=(lists[0].layout,)))
