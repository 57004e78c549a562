"""A graph as a pytree node, so that `torch.export`, `make_fx` and `torch.func` take it as an input.

Every size is the first dimension of some leaf, and so can be dynamic. The leaves are, in order:

- for each node type, an empty tensor of shape (nodes, 0), with the graph's id type;
- for each relation, its sources and its destinations;
- in a batch, for each type, the two ends of its segments and a tensor of shape (members, 0);
- the features, and then the attributes that the user has set on the graph.
"""

from __future__ import annotations

import json
import sys
import traceback
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling
from torch.fx import _pytree as fx_pytree
from torch.utils import _pytree as pytree

from tanglewood._sparse.ops.degrees import degrees
from tanglewood._sparse.relation import Relation, TracedRelation, restored, stored_tensors
from tanglewood._sparse.tracing import is_concrete, untraced
from tanglewood._sparse.transfer import read
from tanglewood.graph._graph.batch_sizes import BatchSizes, TracedBatchSizes
from tanglewood.graph._graph.schema import schema_of
from tanglewood.graph._graph.structure import Structure, id_prototype
from tanglewood.graph.base import DGLError
from tanglewood.graph.frame import Frame, _Column
from tanglewood.graph.heterograph import DGLBlock, DGLGraph

Context = tuple[Any, ...]
"""What no leaf holds, in plain tuples, which Dynamo can read and JSON can store."""

_OWN = ("_graph", "_node_frames", "_edge_frames", "_node_splits", "_edge_splits")


class _TracedStructure(Structure):
    """It keeps the leaves that it was made of, since tracers expect to get the same ones back."""

    __slots__ = ("leaves",)
    leaves: list[Any]


def _flatten(g: DGLGraph) -> tuple[list[Any], Context]:
    if "_leaves" in g.__dict__:
        return list(g._leaves), g._context
    if not is_dynamo_compiling() and _in_old_strict_export():
        raise DGLError(
            f"a strict export of torch {torch.__version__} would fix the sizes of a graph that is "
            "an argument: pass strict=False, or upgrade torch"
        )
    structure, schema = g._graph, g._graph.schema
    leaves: list[Any] = [_size(structure, i, n) for i, n in enumerate(structure.node_counts)]
    for relation in structure.relations:
        leaves += stored_tensors(relation)
    for sizes in (*(g._node_splits or ()), *(g._edge_splits or ())):
        segments = sizes.segments_on(g.device)
        leaves += segments.tensors
        leaves.append(_size(structure, len(leaves), segments.num_dst))
    frames = g._node_frames + g._edge_frames
    leaves += [frame[name] for frame in frames for name in frame]
    attributes = tuple([name for name in g.__dict__ if name not in _OWN])
    leaves += [getattr(g, name) for name in attributes]
    return leaves, (
        (schema.ntypes, schema.links, schema.first_dst),
        "int32" if g.idtype == torch.int32 else "int64",
        (bool(g._node_splits), bool(g._edge_splits)),
        tuple([tuple(frame) for frame in frames]),
        tuple([tuple(frame._initializers.items()) for frame in frames]),
        attributes,
    )


def _in_old_strict_export() -> bool:
    """The older tracer reads sizes from the example itself, and not from its leaves."""
    if "torch.export._trace" not in sys.modules:
        return False
    config = sys.modules.get("torch._export.config")
    if getattr(config, "use_new_tracer_experimental", torch.__version__ >= "2.16"):
        return False
    frames = traceback.walk_stack(None)
    return any(frame.f_code.co_name == "_export_to_torch_ir" for frame, _ in frames)


def _size(structure: Structure, position: int, count: int) -> Tensor:
    if isinstance(structure, _TracedStructure):
        leaf: Tensor = structure.leaves[position]
        return leaf
    prototype = structure.id_prototype
    if not is_concrete(prototype):
        return prototype.new_empty((count, 0))
    with untraced():  # always the same tensor, since export can name a leaf by its identity
        return structure.cached(("size", position, count), lambda: prototype.new_empty((count, 0)))


def _unflatten(children: Iterable[Any], context: Context) -> DGLGraph:
    leaves, first_dst = list(children), context[0][2]
    g = object.__new__(DGLBlock if first_dst else DGLGraph)
    of_structure = leaves[: _structure_leaves(context)]
    if not all(isinstance(leaf, Tensor) for leaf in of_structure):
        # torch maps trees to trees of anything. Such a graph can only be flattened again.
        g.__dict__.update(_leaves=leaves, _context=context)
    elif all(is_concrete(leaf) for leaf in of_structure):
        with untraced():
            _assemble(g, leaves, context, True)
    else:
        _assemble(g, leaves, context, False)
    return g


def _assemble(g: DGLGraph, leaves: list[Any], context: Context, concrete: bool) -> None:
    types, idtype, batched, names, initializers, attributes = context
    schema, dtype, first = schema_of(*types), getattr(torch, idtype), leaves[0]
    rest = leaves[::-1]

    def relation(src: Tensor, dst: Tensor, num_src: int, num_dst: int) -> Relation:
        return (restored if concrete else TracedRelation)(src, dst, num_src, num_dst)

    def batch_sizes() -> BatchSizes:
        rows, members, size = rest.pop(), rest.pop(), rest.pop()
        segments = relation(rows, members, rows.shape[0], size.shape[0])
        if not concrete:
            return TracedBatchSizes(segments)
        sizes = BatchSizes(read(degrees(segments, "dst", torch.int32)))
        sizes._segments[first.device] = segments
        return sizes

    counts = [rest.pop().shape[0] for _ in schema.ntypes]
    relations = [relation(rest.pop(), rest.pop(), counts[u], counts[v]) for u, v in schema.ends]
    if concrete:
        g._graph = Structure(schema, counts, relations, id_prototype(dtype, first.device))
    else:
        # The first leaf serves as the prototype: `make_fx` is not yet ready to record a new one.
        traced = g._graph = _TracedStructure(schema, counts, relations, first)
        traced.leaves = leaves
    g._node_splits = [batch_sizes() for _ in counts] if batched[0] else None
    g._edge_splits = [batch_sizes() for _ in relations] if batched[1] else None
    frames = [Frame(None, rows) for rows in (*counts, *[r.num_edges for r in relations])]
    for frame, own, makers in zip(frames, names, initializers):
        frame._columns = {name: _Column(rest.pop()) for name in own}
        frame._initializers = dict(makers)
    g._node_frames, g._edge_frames = frames[: len(counts)], frames[len(counts) :]
    for name in attributes:
        setattr(g, name, rest.pop())
    if concrete:  # export takes its inputs apart and together again, and expects the same leaves
        for i, leaf in enumerate(leaves[: _structure_leaves(context)]):
            if leaf.dim() == 2 and leaf.dtype == dtype:
                g._graph._cache["size", i, leaf.shape[0]] = leaf


def _structure_leaves(context: Context) -> int:
    (ntypes, links, _), (nodes_batched, edges_batched) = context[0], context[2]
    return len(ntypes) * (4 if nodes_batched else 1) + len(links) * (5 if edges_batched else 2)


def _flatten_with_keys(g: DGLGraph) -> tuple[list[tuple[Any, Any]], Context]:
    leaves, context = _flatten(g)
    return [(pytree.SequenceKey(i), leaf) for i, leaf in enumerate(leaves)], context


def _flatten_like(g: DGLGraph, traced: Any) -> list[Any]:
    leaves, context = _flatten(g)
    if context != traced.context:
        raise DGLError(
            "the graph must have the types, features and batching that the program was traced "
            f"with: {traced.context}, not {context}"
        )
    return leaves


def _dump(context: Context) -> str:
    if any(context[4]):
        raise DGLError("a program cannot be saved if its input graph has feature initializers")
    return json.dumps(context)


def _load(text: str) -> Context:
    def tuples(value: Any) -> Any:
        return tuple(map(tuples, value)) if isinstance(value, list) else value

    return tuple(tuples(json.loads(text)))


for _kind in DGLGraph, DGLBlock:
    pytree.register_pytree_node(
        _kind,
        _flatten,
        _unflatten,
        serialized_type_name=f"tanglewood.graph.{_kind.__name__}",
        to_dumpable_context=_dump,
        from_dumpable_context=_load,
        flatten_with_keys_fn=_flatten_with_keys,
    )
    fx_pytree.register_pytree_flatten_spec(_kind, _flatten_like)
