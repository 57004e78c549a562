"""Many graphs as one, side by side."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain, pairwise

import torch
from torch import Tensor

from tanglewood import _core
from tanglewood._sparse.relation import Relation, ends_of
from tanglewood.graph._errors import GraphIndexError
from tanglewood.graph._graph.batch_sizes import BatchSizes
from tanglewood.graph._graph.ids import arange_like
from tanglewood.graph._graph.schema import Schema, in_order
from tanglewood.graph._graph.structure import Structure
from tanglewood.graph.base import ALL, EID, NID, DGLError, is_all
from tanglewood.graph.frame import Frame, _concatenate, _select
from tanglewood.graph.heterograph import DGLGraph, make_graph

__all__ = ["batch", "slice_batch", "unbatch"]

Names = Sequence[str] | str | None

_NO_BLOCKS = "blocks cannot be batched: convert them with block_to_graph"


def batch(graphs: Iterable[DGLGraph], ndata: Names = ALL, edata: Names = ALL) -> DGLGraph:
    """Join graphs into one, side by side, so that a model runs on all of them at once.

    Args:
        graphs: Graphs with the same types, `idtype` and device. The types take their order from the
            first. A member that is a batch gives its own members.
        ndata: The names of the node features to join: by default all, and with None none.
        edata: The same for edges.

    Returns:
        One graph, with the members' nodes and edges in turn. It remembers their sizes, for readout
        and `unbatch`.

    Example:
        >>> import tanglewood.graph as dgl
        >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0], [2]))])
        >>> g.batch_num_nodes(), g.edges()
        (tensor([2, 3]), (tensor([0, 2]), tensor([1, 4])))
    """
    members = list(graphs)
    if not members:
        raise DGLError("there are no graphs to batch")
    structures = _alike(members)
    first = structures[0]
    columns = zip(*[structure.relations for structure in structures])
    relations = [_core.graph.batch(list(parts)) for parts in columns]
    node_frames = list(zip(*[g._node_frames for g in members]))
    edge_frames = list(zip(*[g._edge_frames for g in members]))
    nodes = [_concatenate(frames, _names(ndata)) for frames in node_frames]
    edges = [_concatenate(frames, _names(edata)) for frames in edge_frames]
    structure = Structure(
        first.schema, [frame.num_rows for frame in nodes], relations, first.id_prototype
    )
    joined = make_graph(structure, nodes, edges)
    joined._node_splits = _splits(node_frames, [g._node_splits for g in members])
    joined._edge_splits = _splits(edge_frames, [g._edge_splits for g in members])
    return joined


def _alike(members: list[DGLGraph]) -> list[Structure]:
    """The members' structures. A member whose types are in another order is replaced."""
    try:
        structures = [g._graph for g in members]
    except AttributeError:
        raise DGLError("batch takes a list of graphs") from None
    schema, prototype = structures[0].schema, structures[0].id_prototype
    if schema.is_block:
        raise DGLError(_NO_BLOCKS)
    for other in structures:
        if other.id_prototype is not prototype:
            raise DGLError(
                f"cannot batch a graph with {prototype.dtype} ids on {prototype.device} "
                f"and one with {other.id_prototype.dtype} ids on {other.id_prototype.device}"
            )
        kinds = other.schema
        if kinds is not schema and (kinds.ntypes, kinds.links) != (schema.ntypes, schema.links):
            members[:] = [_reordered(g, schema) for g in members]
            return _alike(members)
    return structures


def _reordered(g: DGLGraph, schema: Schema) -> DGLGraph:
    own = g._graph.schema
    if own is schema:
        return g
    if (sorted(own.ntypes), sorted(own.triples)) != (sorted(schema.ntypes), sorted(schema.triples)):
        raise DGLError(f"cannot batch the types {schema.triples} and {own.triples}")
    if own.is_block:
        raise DGLError(_NO_BLOCKS)
    ntypes = [own.ntypes.index(name) for name in schema.ntypes]
    etypes = [g.get_etype_id(triple) for triple in schema.triples]
    nodes, edges = [g._node_frames[i] for i in ntypes], [g._edge_frames[i] for i in etypes]
    relations = [g._graph.relations[i] for i in etypes]
    structure = g._graph.replace(schema, [frame.num_rows for frame in nodes], relations)
    other = make_graph(structure, nodes, edges)
    other._node_splits = g._node_splits and [g._node_splits[i] for i in ntypes]
    other._edge_splits = g._edge_splits and [g._edge_splits[i] for i in etypes]
    return other


def _names(chosen: Names) -> Sequence[str] | None:
    if isinstance(chosen, str) and not is_all(chosen):
        raise DGLError(f"features to batch are named in a list, not as {chosen!r}")
    return None if is_all(chosen) else [] if chosen is None else in_order(chosen)


def _splits(
    by_type: Sequence[Sequence[Frame]], own: list[list[BatchSizes] | None]
) -> list[BatchSizes]:
    if not any(own):
        return [BatchSizes([frame.num_rows for frame in frames]) for frames in by_type]
    return [
        BatchSizes([*chain(*(s[i].sizes if s else [f.num_rows] for f, s in zip(frames, own)))])
        for i, frames in enumerate(by_type)
    ]


def unbatch(g: DGLGraph, node_split: object = None, edge_split: object = None) -> list[DGLGraph]:
    """Return the members of a batch as a list of graphs, with their rows of its features.

    Args:
        g: The batch.
        node_split: The number of nodes in each member, or a dict of those by type, in place of the
            batch's own.
        edge_split: The same for edges.

    Example:
        >>> import tanglewood.graph as dgl
        >>> g = dgl.batch([dgl.graph(([0], [1])), dgl.graph(([0], [2]))])
        >>> [member.num_nodes() for member in dgl.unbatch(g)]
        [2, 3]
    """
    if node_split is not None or edge_split is not None:
        g = g._shallow_copy()
        if node_split is not None:
            g.set_batch_num_nodes(node_split)
        if edge_split is not None:
            g.set_batch_num_edges(edge_split)
    return _members(g, 0, g.batch_size, store_ids=False)


def slice_batch(g: DGLGraph, gid: int, store_ids: bool = False) -> DGLGraph:
    """Return one member of a batch, with its rows of the features.

    Args:
        g: The batch.
        gid: The member's position. A negative one counts from the end.
        store_ids: Whether to keep its ids in the batch in the features `NID` and `EID`.
    """
    if not -g.batch_size <= gid < g.batch_size:
        raise GraphIndexError(f"there is no graph {gid} in a batch of {g.batch_size}")
    first = int(gid) % g.batch_size
    return _members(g, first, first + 1, store_ids)[0]


def _members(g: DGLGraph, first: int, stop: int, store_ids: bool) -> list[DGLGraph]:
    """The members from `first` to `stop`, at the cost of those alone."""
    structure = g._graph

    def ids(start: int, end: int) -> Tensor:
        return arange_like(end - start, structure.id_prototype) + start

    def cut(frame: Frame, split: BatchSizes, id_field: str) -> tuple[list[int], list[Frame]]:
        offsets = split.offsets()
        if len(split.sizes) != g.batch_size or offsets[-1] != frame.num_rows:
            raise DGLError(
                f"the counts {list(split.sizes)} do not cut {frame.num_rows} rows "
                f"into {g.batch_size} graphs"
            )
        bounds = offsets[first : stop + 1]
        parts = [Frame(None, end - start) for start, end in pairwise(bounds)]
        for name, value in frame.items():
            for part, rows in zip(parts, _runs(value, bounds)):
                part[name] = rows
        for part, run in zip(parts, pairwise(bounds)) if store_ids else ():
            part[id_field] = ids(*run)
        return bounds, parts

    starts, nodes = zip(*(cut(f, g._node_sizes(i), NID) for i, f in enumerate(g._node_frames)))
    runs, edges = zip(*(cut(f, g._edge_sizes(i), EID) for i, f in enumerate(g._edge_frames)))
    ends = []
    for relation, run in zip(structure.relations, runs):
        if run[-1] - run[0] < relation.num_edges:
            relation = _core.graph.select_edges(relation, ids(run[0], run[-1]))
        ends.append(ends_of(relation, structure.id_prototype))
    members = []
    for i in range(stop - first):
        counts, relations = [parts[i].num_rows for parts in nodes], []
        for both, run, types in zip(ends, runs, structure.schema.ends):
            own = slice(run[i] - run[0], run[i + 1] - run[0])
            src, dst = (end[own] - starts[t][i] for end, t in zip(both, types))
            relations.append(Relation(src, dst, *(counts[t] for t in types)))
        member = structure.replace(node_counts=counts, relations=relations)
        members.append(make_graph(member, [p[i] for p in nodes], [p[i] for p in edges]))
    return members


def _runs(value: Tensor, bounds: Sequence[int]) -> list[Tensor]:
    """The rows between each bound and the next."""
    if value.layout != torch.strided:
        rows = (torch.arange(b - a, device=value.device) + a for a, b in pairwise(bounds))
        return [_select(value, own) for own in rows]
    if value.grad_fn is None or len(bounds) <= 2:
        return [value[start:end] for start, end in pairwise(bounds)]
    # Each slice's gradient would be as large as the batch. A split cannot be written to.
    sizes = [end - start for start, end in pairwise(bounds)]
    return [part.clone() for part in value[bounds[0] : bounds[-1]].split(sizes)]
