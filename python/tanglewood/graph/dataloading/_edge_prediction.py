"""Batches of edges: the pairs to score, and the neighbourhoods of their ends."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.transfer import moved
from tanglewood.graph._graph.ids import Device, id_tensor
from tanglewood.graph._graph.schema import Triple
from tanglewood.graph.base import EID, NID, DGLError
from tanglewood.graph.convert import heterograph
from tanglewood.graph.dataloading.base import FeatureNames, Sampler, set_edge_lazy_features
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.transforms import compact_graphs
from tanglewood.graph.utils import apply_each


class EdgePredictionSampler(Sampler):
    """Samples a batch of edges to score, with blocks that compute the nodes at their ends.

    Args:
        sampler: A sampler of nodes, such as `NeighborSampler`, whose `sample` takes the edges to
            exclude as its third argument.
        exclude: The edges to keep out of the blocks, so that a model cannot see its answers. None
            keeps all; "self" bars the batch's edges; "reverse_id" and "reverse_types" bar those and
            their reverses. It may also be a function of the batch's edge ids, or a fixed tensor of
            ids or a dict of those by type.
        reverse_eids: For "reverse_id", the id of each edge's reverse, with shape (edges,), or a
            dict of those by type.
        reverse_etypes: For "reverse_types", a dict from each edge type to that of its reverses,
            which have the same ids.
        negative_sampler: A function from the graph and the batch's edge ids to
            (sources, destinations), such as `negative_sampler.Uniform`.
        prefetch_labels: The edge features to fetch early for the pair graph, in a list or a dict of
            lists by type.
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
        self.reverse_eids = None if reverse_eids is None else _tensors(reverse_eids, "reverse_eids")
        self.reverse_etypes = reverse_etypes
        self.negative_sampler = negative_sampler
        self.prefetch_labels = prefetch_labels or []
        self.output_device = getattr(sampler, "output_device", None)

    def assign_lazy_features(self, result: tuple[Any, ...]) -> tuple[Any, ...]:
        """Return `result`, after asking the loader to fetch the pair graph's labels early.

        Args:
            result: A batch as `sample` gives it.
        """
        set_edge_lazy_features(result[1], self.prefetch_labels)
        return result

    def sample(self, g: DGLGraph, seed_edges: Any) -> tuple[Any, ...]:
        """Make the batch for some edges.

        Args:
            g: The graph to sample from.
            seed_edges: The ids of the batch's edges, or a dict of those by type.

        Returns:
            (input nodes, pair graph, blocks), or with a negative sampler (input nodes, pair graph,
            negative graph, blocks). The two graphs hold the edges to score, and their nodes are the
            last block's destinations.
        """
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
    """Return an `EdgePredictionSampler`, with which a `DataLoader` takes edge ids.

    Args:
        sampler: A sampler of nodes, such as `NeighborSampler`, whose `sample` takes the edges to
            exclude as its third argument.
        exclude: The edges to keep out of the blocks, so that a model cannot see its answers. None
            keeps all; "self" bars the batch's edges; "reverse_id" and "reverse_types" bar those and
            their reverses. It may also be a function of the batch's edge ids, or a fixed tensor of
            ids or a dict of those by type.
        reverse_eids: For "reverse_id", the id of each edge's reverse, with shape (edges,), or a
            dict of those by type.
        reverse_etypes: For "reverse_types", a dict from each edge type to that of its reverses,
            which have the same ids.
        negative_sampler: A function from the graph and the batch's edge ids to
            (sources, destinations), such as `negative_sampler.Uniform`.
        prefetch_labels: The edge features to fetch early for the pair graph, in a list or a dict of
            lists by type.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> neighbours = dgl.dataloading.NeighborSampler([5])
        >>> sampler = dgl.dataloading.as_edge_prediction_sampler(neighbours, exclude="self")
        >>> inputs, pairs, blocks = sampler.sample(dgl.graph(([0, 1], [1, 2])), torch.tensor([1]))
        >>> pairs.edata[dgl.EID], blocks[0].edata[dgl.EID]
        (tensor([1]), tensor([0]))
    """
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
    """Return the edge ids to keep out of a batch's blocks: a tensor, a dict by type, or None.

    Args:
        g: The graph to sample from.
        seed_edges: The ids of the batch's edges, or a dict of those by type.
        exclude: The edges to keep out of the blocks, so that a model cannot see its answers. None
            keeps all; "self" bars the batch's edges; "reverse_id" and "reverse_types" bar those and
            their reverses. It may also be a function of the batch's edge ids, or a fixed tensor of
            ids or a dict of those by type.
        reverse_eids: For "reverse_id", the id of each edge's reverse, with shape (edges,), or a
            dict of those by type.
        reverse_etypes: For "reverse_types", a dict from each edge type to that of its reverses,
            which have the same ids.
        output_device: Where to move the ids. By default they are not moved.
    """
    if exclude is None:
        return None
    if callable(exclude):
        found = exclude(seed_edges)
    elif not isinstance(exclude, str):
        found = apply_each(_tensors(exclude, "exclude"), moved, g.device, dtype=g.idtype)
    elif exclude == "self":
        found = seed_edges
    elif exclude == "reverse_id":
        found = _with_reverse_ids(g, seed_edges, reverse_eids)
    elif exclude == "reverse_types":
        found = _with_reverse_types(g, seed_edges, reverse_etypes)
    else:
        raise ValueError(f"exclude is 'self', 'reverse_id' or 'reverse_types', not {exclude!r}")
    return found if output_device is None else apply_each(found, moved, torch.device(output_device))


def _tensors(ids: Any, name: str) -> Any:
    if isinstance(ids, Mapping):
        return {key: _tensors(each, name) for key, each in ids.items()}
    return ids if isinstance(ids, Tensor) else id_tensor(ids, name)


def _seed_ids(g: DGLGraph, ids: Any) -> Tensor:
    """A tensor keeps its type and device, as it does with `exclude="self"`."""
    return (id_tensor if isinstance(ids, Tensor) else g._ids)(ids, "the seed edges")


def _by_triple(g: DGLGraph, values: Any) -> dict[Triple, Any]:
    typed = values if isinstance(values, Mapping) else {None: values}
    return {g.to_canonical_etype(etype): value for etype, value in typed.items()}


def _with_reverse_ids(g: DGLGraph, edges: Any, reverse_eids: Any) -> Any:
    if reverse_eids is None:
        raise DGLError("exclude='reverse_id' needs reverse_eids")
    reverses, found = _by_triple(g, _tensors(reverse_eids, "reverse_eids")), {}
    for etype, ids in _by_triple(g, edges).items():
        if etype not in reverses:
            raise DGLError(f"reverse_eids has no entry for the edge type {etype}")
        ids = _seed_ids(g, ids)
        theirs = reverses[etype][moved(ids, reverses[etype].device)]
        found[etype] = torch.cat([ids, moved(theirs, ids.device, dtype=ids.dtype)])
    return found if isinstance(edges, Mapping) else found.popitem()[1]


def _with_reverse_types(
    g: DGLGraph, edges: Any, reverse_etypes: Mapping[Any, Any] | None
) -> dict[Triple, Tensor]:
    if reverse_etypes is None:
        raise DGLError("exclude='reverse_types' needs reverse_etypes")
    seeds = {etype: _seed_ids(g, ids) for etype, ids in _by_triple(g, edges).items()}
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
