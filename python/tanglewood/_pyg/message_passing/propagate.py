"""Stands in for `propagate` and `edge_updater`."""

from typing import Any

from tanglewood._pyg.message_passing import messages, recorded
from tanglewood._pyg.message_passing.arguments import AtEnd, Names, by_name, collect
from tanglewood._pyg.message_passing.checks import is_large_index, is_ordinary, reducer_of, unsorted
from tanglewood._pyg.message_passing.structure import relation_for


def propagate(names: Names, layer: Any, /, edge_index: Any, *args: Any, **kwargs: Any) -> Any:
    if not is_large_index(edge_index, 2) or not is_ordinary(layer):
        return NotImplemented
    reducer, given = reducer_of(layer), by_name(names, args, kwargs)
    if reducer is None or given is None:
        return NotImplemented
    found = collect(layer, ("message", "update"), edge_index, given, names)
    if found is None or any(isinstance(x, AtEnd) for x in found.by_method["update"].values()):
        return NotImplemented
    sent, index = found.by_method["message"], found.dst
    plan = messages.plan_for(layer, sent, reducer, index)
    each = recorded.work_per_edge(layer, sent, index) if plan is None else plan.work_per_edge
    work = each * index.shape[0]
    relation = relation_for(edge_index, layer.flow, found.num_src, found.num_dst, work)
    if relation is None:
        return unsorted() if work else NotImplemented
    if plan is None:
        out = recorded.on_nodes(layer, sent, reducer, relation, index)
    else:
        out = plan.run(relation)
    return layer.update(out, **found.by_method["update"])


def edge_updater(names: Names, layer: Any, /, edge_index: Any, *args: Any, **kwargs: Any) -> Any:
    if not is_large_index(edge_index, 2) or not is_ordinary(layer):
        return NotImplemented
    if (given := by_name(names, args, kwargs)) is None:
        return NotImplemented
    if names is None:  # PyG's general method ignores it
        given["size"] = None
    if (found := collect(layer, ("edge_update",), edge_index, given, names)) is None:
        return NotImplemented
    read, index = found.by_method["edge_update"], found.dst
    work = recorded.work_per_edge(layer, read, index) * index.shape[0]
    relation = relation_for(edge_index, layer.flow, found.num_src, found.num_dst, work)
    if relation is None:
        return NotImplemented
    return recorded.on_edges(layer.edge_update, read, relation, index)
