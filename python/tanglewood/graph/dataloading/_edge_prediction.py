"""Batches of edges: the pairs to score, and the neighbourhoods of their ends."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.transfer import moved
from tanglewood.graph._graph.ids import Device
from tanglewood.graph._graph.schema import Triple
from tanglewood.graph.base import EID, NID, DGLError
from tanglewood.graph.convert import heterograph
from tanglewood.graph.dataloading.base import FeatureNames, Sampler, set_edge_lazy_features
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.transforms import compact_graphs
from tanglewood.graph.utils import apply_each


class EdgePredictionSampler(Sampler):
    """Gives (input nodes, pair graph, blocks), and a negative graph before the blocks if asked.

    The pair graphs hold the batch's edges among the last block's destinations. `exclude` keeps
    edges out of the blocks, so that a model cannot see its answers:

    - `"self"`: the batch's edges;
    - `"reverse_id"`: those and their reverses, where edge i's is `reverse_eids[i]`;
    - `"reverse_types"`: those and the same ids in the types that `reverse_etypes` maps theirs to;
    - a function of the batch's edge ids, or fixed edge ids.
    """

    def __init__(
        self,
        sampler: Any,
        exclude: Any = None,
        reverse_eids: Any = None,
        reverse_etypes: Mapping[Any, Any] | None = None,
        negative_sampler: Callable[[DGLGraph, Any], Any] | None = None,
        prefetch_labels: FeatureNames = None,
    ) -> None:
        try:
            inspect.signature(sampler.sample).bind("graph", "seeds", "excluded")
        except TypeError:
            name = type(sampler).__name__
            raise TypeError(f"{name}.sample needs a third argument: the edges to exclude") from None
        self.sampler = sampler
        self.exclude = exclude
        self.reverse_eids = reverse_eids
        self.reverse_etypes = reverse_etypes
        self.negative_sampler = negative_sampler
        self.prefetch_labels = prefetch_labels or []
        self.output_device = getattr(sampler, "output_device", None)

    def assign_lazy_features(self, result: tuple[Any, ...]) -> tuple[Any, ...]:
        """Ask for the pair graph's labels to be prefetched."""
        set_edge_lazy_features(result[1], self.prefetch_labels)
        return result

    def sample(self, g: DGLGraph, seed_edges: Any) -> tuple[Any, ...]:
        if isinstance(seed_edges, Mapping):
            seed_edges = _by_triple(g, seed_edges)
        positive = g.edge_subgraph(seed_edges, relabel_nodes=False)
        whole = [positive]
        if self.negative_sampler is not None:
            whole.append(_graph_of_pairs(g, self.negative_sampler(g, seed_edges)))
        pairs = compact_graphs(whole)
        for compact, frame in zip(pairs[0]._edge_frames, positive._edge_frames):
            compact[EID] = frame[EID]

        excluded = find_exclude_eids(
            g, seed_edges, self.exclude, self.reverse_eids, self.reverse_etypes
        )
        input_nodes, _, blocks = self.sampler.sample(g, pairs[0].ndata[NID], excluded)
        if self.output_device is not None:
            pairs = [graph.to(self.output_device) for graph in pairs]
        return self.assign_lazy_features((input_nodes, *pairs, blocks))


def as_edge_prediction_sampler(
    sampler: Any,
    exclude: Any = None,
    reverse_eids: Any = None,
    reverse_etypes: Mapping[Any, Any] | None = None,
    negative_sampler: Callable[[DGLGraph, Any], Any] | None = None,
    prefetch_labels: FeatureNames = None,
) -> EdgePredictionSampler:
    """Make a sampler of nodes into one of edges; see `EdgePredictionSampler`."""
    return EdgePredictionSampler(
        sampler, exclude, reverse_eids, reverse_etypes, negative_sampler, prefetch_labels
    )


def find_exclude_eids(
    g: DGLGraph,
    seed_edges: Any,
    exclude: Any,
    reverse_eids: Any = None,
    reverse_etypes: Mapping[Any, Any] | None = None,
    output_device: Device | None = None,
) -> Any:
    """The edges that `exclude` bars for a batch; see `EdgePredictionSampler`."""
    if exclude is None:
        return None
    if callable(exclude):
        found = exclude(seed_edges)
    elif not isinstance(exclude, str):
        found = apply_each(exclude, moved, g.device, dtype=g.idtype)
    elif exclude == "self":
        found = seed_edges
    elif exclude == "reverse_id":
        found = _with_reverse_ids(g, seed_edges, reverse_eids)
    elif exclude == "reverse_types":
        found = _with_reverse_types(g, seed_edges, reverse_etypes)
    else:
        raise ValueError(f"exclude is 'self', 'reverse_id' or 'reverse_types', not {exclude!r}")
    return found if output_device is None else apply_each(found, moved, torch.device(output_device))


def _by_triple(g: DGLGraph, values: Any) -> dict[Triple, Any]:
    typed = values if isinstance(values, Mapping) else {None: values}
    return {g.to_canonical_etype(etype): value for etype, value in typed.items()}


def _with_reverse_ids(g: DGLGraph, edges: Any, reverse_eids: Any) -> Any:
    if reverse_eids is None:
        raise DGLError("exclude='reverse_id' needs reverse_eids")
    reverses, found = _by_triple(g, reverse_eids), {}
    for etype, ids in _by_triple(g, edges).items():
        if etype not in reverses:
            raise DGLError(f"reverse_eids has no entry for the edge type {etype}")
        theirs = reverses[etype][moved(ids, reverses[etype].device)]
        found[etype] = torch.cat([ids, moved(theirs, ids.device, dtype=ids.dtype)])
    return found if isinstance(edges, Mapping) else found.popitem()[1]


def _with_reverse_types(
    g: DGLGraph, edges: Any, reverse_etypes: Mapping[Any, Any] | None
) -> dict[Triple, Tensor]:
    if reverse_etypes is None:
        raise DGLError("exclude='reverse_types' needs reverse_etypes")
    seeds = _by_triple(g, edges)
    found = dict(seeds)
    for etype, reverse in _by_triple(g, reverse_etypes).items():
        if etype in seeds:
            other, ids = g.to_canonical_etype(reverse), seeds[etype]
            found[other] = torch.cat([found[other], ids]) if other in found else ids
    return found


def _graph_of_pairs(g: DGLGraph, pairs: Any) -> DGLGraph:
    typed = _by_triple(g, pairs)
    none = torch.empty(0, dtype=g.idtype, device=g.device)
    edges = {etype: typed.get(etype, (none, none)) for etype in g.canonical_etypes}
    counts = {ntype: g.num_nodes(ntype) for ntype in g.ntypes}
    return heterograph(edges, counts, idtype=g.idtype, device=g.device)
