"""What a sampler is, and how it asks for features to be fetched ahead of their use."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from tanglewood.graph._graph.ids import Device
from tanglewood.graph._graph.prefetch import current_request, fetch_lazily
from tanglewood.graph.frame import LazyFeature

if TYPE_CHECKING:
    from tanglewood.graph.heterograph import DGLGraph

FeatureNames = Iterable[str] | Mapping[Any, Iterable[str]] | None
Blocks = tuple[Any, Any, list["DGLGraph"]]


class Sampler:
    """The base class of what a `DataLoader` calls for each batch. A subclass defines `sample`."""

    _batches_loaded = 0

    def sample(self, g: DGLGraph, indices: Any) -> Any:
        """Return the batch for some indices: graphs and tensors, in any nest of lists and dicts.

        Args:
            g: The graph to sample from.
            indices: The batch's share of the loader's indices: a tensor, or a dict of them by type.
        """
        raise NotImplementedError(f"{type(self).__name__} must define sample(g, indices)")


class BlockSampler(Sampler):
    """The base class of samplers that give a block a layer. A subclass defines `sample_blocks`.

    Args:
        prefetch_node_feats: The node features to fetch early for the first block's sources, in a
            list or a dict of lists by type.
        prefetch_labels: The same for the last block's destinations.
        prefetch_edge_feats: The same for every block's edges.
        output_device: Where `sample_blocks` should put the blocks.
    """

    def __init__(
        self,
        prefetch_node_feats: FeatureNames = None,
        prefetch_labels: FeatureNames = None,
        prefetch_edge_feats: FeatureNames = None,
        output_device: Device | None = None,
    ) -> None:
        self.prefetch_node_feats = prefetch_node_feats or []
        self.prefetch_labels = prefetch_labels or []
        self.prefetch_edge_feats = prefetch_edge_feats or []
        self.output_device = output_device

    def sample_blocks(self, g: DGLGraph, seed_nodes: Any, exclude_eids: Any = None) -> Blocks:
        """Return (input nodes, output nodes, blocks), with the input layer's block first.

        Args:
            g: The graph to sample from.
            seed_nodes: The ids of the nodes whose outputs are wanted, or a dict of those by type.
            exclude_eids: The ids of edges to keep out of the blocks, or a dict of those by type.
        """
        raise NotImplementedError(f"{type(self).__name__} must define sample_blocks")

    def assign_lazy_features(self, result: Blocks) -> Blocks:
        """Return `result`, after asking the loader to fetch the named features early.

        Args:
            result: What `sample_blocks` returned.
        """
        if blocks := result[2]:
            set_src_lazy_features(blocks[0], self.prefetch_node_feats)
            set_dst_lazy_features(blocks[-1], self.prefetch_labels)
        for block in blocks:
            set_edge_lazy_features(block, self.prefetch_edge_feats)
        return result

    def sample(self, g: DGLGraph, seed_nodes: Any, exclude_eids: Any = None) -> Blocks:
        """Call `sample_blocks`, and ask for the features to prefetch.

        Args:
            g: The graph to sample from.
            seed_nodes: The ids of the nodes whose outputs are wanted, or a dict of those by type.
            exclude_eids: The ids of edges to keep out of the blocks, or a dict of those by type.

        Returns:
            (input nodes, output nodes, blocks). The nodes are the ids in `g` of the first block's
            sources and of the last block's destinations.
        """
        result = self.sample_blocks(g, seed_nodes, exclude_eids=exclude_eids)
        return self.assign_lazy_features(result)


def set_node_lazy_features(g: DGLGraph, feature_names: FeatureNames) -> None:
    """Have the running `DataLoader` fetch node features for a subgraph. Outside one, do nothing.

    Args:
        g: A subgraph that a sampler has made, whose `NID` holds ids of the loader's graph.
        feature_names: The names, in a list or a dict of lists by type.
    """
    _want(g, False, feature_names, g.get_ntype_id)


def set_src_lazy_features(g: DGLGraph, feature_names: FeatureNames) -> None:
    """As `set_node_lazy_features`, for the sources of a block.

    Args:
        g: A block that a sampler has made, whose `NID` holds ids of the loader's graph.
        feature_names: The names, in a list or a dict of lists by type.
    """
    _want(g, False, feature_names, g.get_ntype_id_from_src)


def set_dst_lazy_features(g: DGLGraph, feature_names: FeatureNames) -> None:
    """As `set_node_lazy_features`, for the destinations of a block.

    Args:
        g: A block that a sampler has made, whose `NID` holds ids of the loader's graph.
        feature_names: The names, in a list or a dict of lists by type.
    """
    _want(g, False, feature_names, g.get_ntype_id_from_dst)


def set_edge_lazy_features(g: DGLGraph, feature_names: FeatureNames) -> None:
    """Have the running `DataLoader` fetch edge features for a subgraph. Outside one, do nothing.

    Args:
        g: A subgraph or block that a sampler has made, whose `EID` holds ids of the loader's graph.
        feature_names: The names, in a list or a dict of lists by type.
    """
    _want(g, True, feature_names, g.get_etype_id)


def _want(g: DGLGraph, edges: bool, feature_names: FeatureNames, type_id: Any) -> None:
    if current_request.get():
        for key, names in _by_type(feature_names):
            for name in names:
                fetch_lazily(g, edges, type_id(key), name, LazyFeature())


def _by_type(names: FeatureNames) -> Iterable[tuple[Any, Iterable[str]]]:
    if isinstance(names, Mapping):
        return names.items()
    return [(None, names)] if names else []
