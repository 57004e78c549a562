"""Making the structure of a graph from its edges."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from tanglewood._sparse.relation import Relation
from tanglewood._sparse.transfer import moved
from tanglewood.graph._errors import GraphValueError
from tanglewood.graph._graph.edge_lists import networkx_ends, numbered_digraph, read_edges
from tanglewood.graph._graph.ids import Device
from tanglewood.graph._graph.schema import HOMOGENEOUS, Schema, Triple, block_schema, sorted_schema
from tanglewood.graph._graph.structure import Structure, id_prototype, node_count
from tanglewood.graph.base import DGLError


def homogeneous(
    data: Any,
    num_nodes: int | None = None,
    idtype: torch.dtype | None = None,
    device: Device | None = None,
) -> Structure:
    return _assemble(HOMOGENEOUS, [data], [num_nodes], idtype, device)


def heterogeneous(
    data_dict: Mapping[Triple, Any],
    num_nodes_dict: Mapping[str, int] | None = None,
    idtype: torch.dtype | None = None,
    device: Device | None = None,
) -> Structure:
    _check_triples(data_dict)
    counts = {} if num_nodes_dict is None else dict(num_nodes_dict)
    ntypes = {*counts, *(ntype for src, _, dst in data_dict for ntype in (src, dst))}
    schema = sorted_schema(ntypes, data_dict)
    edges = [data_dict[triple] for triple in schema.triples]
    return _assemble(schema, edges, [counts.get(name) for name in schema.ntypes], idtype, device)


def block(
    data_dict: Any,
    num_src_nodes: int | Mapping[str, int] | None,
    num_dst_nodes: int | Mapping[str, int] | None,
    idtype: torch.dtype | None = None,
    device: Device | None = None,
) -> Structure:
    edges = data_dict if isinstance(data_dict, Mapping) else {("_N", "_E", "_N"): data_dict}
    _check_triples(edges)
    sides = []
    for end, given in ((0, num_src_nodes), (2, num_dst_nodes)):
        counts = {} if given is None else given if isinstance(given, Mapping) else {"_N": given}
        sides.append({t: counts.get(t) for t in sorted({*counts, *(key[end] for key in edges)})})
    schema = block_schema(sides[0], sides[1], sorted(edges))
    sizes = [*sides[0].values(), *sides[1].values()]
    return _assemble(schema, [edges[triple] for triple in schema.triples], sizes, idtype, device)


def from_any(data: Any) -> Structure:
    """From edges, a SciPy matrix or a NetworkX graph; or with no nodes, from None."""
    if not hasattr(data, "is_directed"):
        return homogeneous(([], []) if data is None else data)
    numbered = numbered_digraph(data)
    return homogeneous(networkx_ends(numbered.edges()), len(numbered))


def _check_triples(edges: Mapping[Any, Any]) -> None:
    for key in edges:
        if not isinstance(key, tuple) or len(key) != 3:
            raise GraphValueError(
                f"a relation is (source type, name, destination type), not {key!r}"
            )
    if not edges:
        raise DGLError("a graph needs at least one relation, even if that has no edges")


def _assemble(
    schema: Schema,
    data: Sequence[Any],
    given: Sequence[int | None],
    idtype: torch.dtype | None,
    device: Device | None,
) -> Structure:
    lists = [read_edges(each, idtype) for each in data]
    if idtype is None and len({each.src.dtype for each in lists if each.typed}) > 1:
        raise DGLError("the relations have ids of different types: pass idtype")
    first = next((each.src for each in lists if each.typed), lists[0].src)
    prototype = id_prototype(idtype or first.dtype, first.device if device is None else device)
    counts = [0 if count is None else node_count(count) for count in given]
    relations = []
    for each, ends in zip(lists, schema.ends):
        bounds = [None if given[ntype] is None else counts[ntype] for ntype in ends]
        ids = moved(each.src, prototype.device), moved(each.dst, prototype.device)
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
    return Structure(schema, counts, sized, prototype, created=(lists[0].layout,))
