"""Neighbour sampling over several hops. PyG's loaders keep their graphs on the host."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from tanglewood._pyg.registry import unwrapped
from tanglewood._sparse.ops.operands import kernels
from tanglewood._sparse.relation import GraphError

EdgeType: TypeAlias = tuple[str, str, str]
Tensors: TypeAlias = Mapping[str, Tensor]
Counts: TypeAlias = dict[str, list[int]]

_ONLY_TYPE = "node", "to", "node"


def hetero_neighbor_sample(
    node_types: Sequence[str],
    edge_types: Sequence[EdgeType],
    rowptrs: Tensors,
    cols: Tensors,
    seeds: Tensors,
    fanouts: Mapping[str, Sequence[int]],
    node_times: Tensors | None,
    edge_times: Tensors | None,
    seed_times: Tensors | None,
    weights: Tensors | None,
    csc: bool,
    replace: bool,
    directed: bool,
    disjoint: bool,
    temporal_strategy: str,
    return_edge_id: bool,
) -> tuple[Tensors, Tensors, Tensors, Tensors | None, Counts, Counts]:
    """An edge type's key is its three names, joined by "__"."""
    _check_options(directed, temporal_strategy, node_times, edge_times)
    numbers = {name: number for number, name in enumerate(node_types)}
    keys = [key_of(edge_type) for edge_type in edge_types]
    node_times, edge_times, weights = node_times or {}, edge_times or {}, weights or {}

    def edges_of(key: str, source: str, destination: str) -> Any:
        own, other = (destination, source) if csc else (source, destination)
        return (
            _entry(numbers, own, "node_types"),
            _entry(numbers, other, "node_types"),
            _integers(_entry(rowptrs, key, "rowptr"), "rowptr"),
            _integers(_entry(cols, key, "col"), "col"),
            _entry(fanouts, key, "num_neighbors"),
            _integers(edge_times.get(key), "edge_time"),
            _integers(node_times.get(other), "node_time"),
            _weights(weights.get(key)),
        )

    def seeds_of(name: str, ids: Tensor) -> Any:
        nodes, times = _integers(ids, "seed"), _integers((seed_times or {}).get(name), "seed_time")
        if times is None and name in node_times:
            times = _integers(node_times[name].index_select(0, ids), "node_time")
        return _entry(numbers, name, "node_types"), nodes, times

    nodes, edges = kernels.sample_hops(
        len(node_types),
        [edges_of(key, ends[0], ends[2]) for key, ends in zip(keys, edge_types)],
        [seeds_of(name, ids) for name, ids in seeds.items()],
        int(torch.randint(2**63 - 1, (), device="cpu")),  # each worker of a loader has its own seed
        replace,
        disjoint,
        temporal_strategy == "last",
    )
    dtype = next((ids.dtype for ids in seeds.values()), torch.int64)

    def tensors(names: Sequence[str], arrays: Sequence[Any]) -> Tensors:
        return {name: torch.from_numpy(array).to(dtype) for name, array in zip(names, arrays)}

    rows, neighbors, edge_ids = (tensors(keys, [each[i] for each in edges]) for i in range(3))
    return (
        neighbors if csc else rows,
        rows if csc else neighbors,
        tensors(node_types, [np.stack([of, ids], 1) if disjoint else ids for ids, of, _ in nodes]),
        edge_ids if return_edge_id else None,
        {name: each[-1] for name, each in zip(node_types, nodes)},
        {key: each[-1] for key, each in zip(keys, edges)},
    )


def neighbor_sample(
    rowptr: Tensor,
    col: Tensor,
    seed: Tensor,
    fanouts: Sequence[int],
    node_time: Tensor | None,
    edge_time: Tensor | None,
    seed_time: Tensor | None,
    weight: Tensor | None,
    *options: Any,
) -> tuple[Any, ...]:
    """The options are those of `hetero_neighbor_sample`, from `csc` on."""
    node, edge = _ONLY_TYPE[0], key_of(_ONLY_TYPE)
    given = {edge: rowptr}, {edge: col}, {node: seed}, {edge: fanouts}
    optional = (node, node_time), (edge, edge_time), (node, seed_time), (edge, weight)
    extras: Any = [None if values is None else {key: values} for key, values in optional]
    sample = hetero_neighbor_sample([node], [_ONLY_TYPE], *given, *extras, *options)
    return tuple(None if part is None else next(iter(part.values())) for part in sample)


def subgraph(
    rowptr: Tensor, col: Tensor, nodes: Tensor, return_edge_id: bool
) -> tuple[Tensor, Tensor, Tensor | None]:
    csr = _integers(rowptr, "rowptr"), _integers(col, "col")
    every_edge, seeds = (0, 0, *csr, [-1], None, None, None), (0, _integers(nodes, "nodes"), None)
    _, (edges,) = kernels.sample_hops(1, [every_edge], [seeds], 0, False, False, False)
    inside = edges[1] < len(nodes)  # the seeds are numbered first
    rows, cols, ids = (torch.from_numpy(each[inside]).to(col.dtype) for each in edges[:3])
    offsets = torch.searchsorted(rows, torch.arange(len(nodes) + 1, device="cpu"))
    return offsets.to(rowptr.dtype), cols, ids if return_edge_id else None


def key_of(edge_type: EdgeType) -> str:
    return "__".join(edge_type)


def _check_options(
    directed: bool, temporal_strategy: str, node_times: Any, edge_times: Any
) -> None:
    if not directed:
        raise GraphError("directed=False, which asks for induced subgraphs, is not supported")
    if temporal_strategy not in ("uniform", "last"):
        raise GraphError(f"temporal_strategy is 'uniform' or 'last', not {temporal_strategy!r}")
    if node_times and edge_times:
        raise GraphError("give node_time or edge_time, not both")


def _entry(values: Mapping[str, Any], key: str, name: str) -> Any:
    if key not in values:
        raise GraphError(f"{name} lacks the type {key!r}")
    return values[key]


def _integers(values: Tensor | None, name: str) -> Any:
    if values is None:
        return None
    if values.dtype not in (torch.int32, torch.int64):
        raise GraphError(f"{name} must be int32 or int64, not {values.dtype}")
    return _vector(values, name)


def _weights(values: Tensor | None) -> Any:
    if values is None:
        return None
    return _vector(values if values.dtype == torch.float64 else values.float(), "edge_weight")


def _vector(values: Tensor, name: str) -> Any:
    if not values.is_cpu or values.dim() != 1:
        raise GraphError(
            f"{name} must be a vector on the CPU, not of shape {tuple(values.shape)} "
            f"on {values.device}"
        )
    return unwrapped(values).detach().contiguous().numpy()
