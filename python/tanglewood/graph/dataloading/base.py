"""What a sampler is, and how it asks for features to be fetched ahead of their use."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from tanglewood.graph._graph.ids import Device
from tanglewood.graph.base import NID, DGLError
from tanglewood.graph.frame import Frame, _Column

if TYPE_CHECKING:
    from tanglewood.graph.heterograph import DGLGraph

FeatureNames = Iterable[str] | Mapping[Any, Iterable[str]] | None
Blocks = tuple[Any, Any, list["DGLGraph"]]


class _Request(NamedTuple):
    """The graph that a loader is sampling, and the features that its sampler wants early."""

    graph: DGLGraph
    wanted: list[_Column]


_request: ContextVar[_Request | None] = ContextVar("request", default=None)


class Sampler:
    """Turns the indices of a batch into the batch. A subclass defines `sample`."""

    def sample(self, g: DGLGraph, indices: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define sample(g, indices)")


class BlockSampler(Sampler):
    """A sampler of one block for each layer of a model. A subclass defines `sample_blocks`.

    The `prefetch` arguments name features, in a list or in a list for each type: those of the
    first block's sources, of the last block's destinations, and of every block's edges.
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
        """Return the input nodes, the output nodes and the blocks, the input layer's first."""
        raise NotImplementedError(f"{type(self).__name__} must define sample_blocks")

    def assign_lazy_features(self, result: Blocks) -> Blocks:
        """Ask for the features that were named to be prefetched."""
        if blocks := result[2]:
            set_src_lazy_features(blocks[0], self.prefetch_node_feats)
            set_dst_lazy_features(blocks[-1], self.prefetch_labels)
        for block in blocks:
            set_edge_lazy_features(block, self.prefetch_edge_feats)
        return result

    def sample(self, g: DGLGraph, seed_nodes: Any, exclude_eids: Any = None) -> Blocks:
        result = self.sample_blocks(g, seed_nodes, exclude_eids=exclude_eids)
        return self.assign_lazy_features(result)


def set_node_lazy_features(g: DGLGraph, feature_names: FeatureNames) -> None:
    """Have the loader fetch these node features from its graph, by the ids in `NID`."""
    _want_of_nodes(g, feature_names, g.get_ntype_id)


def set_src_lazy_features(g: DGLGraph, feature_names: FeatureNames) -> None:
    """As `set_node_lazy_features`, for a block's sources."""
    _want_of_nodes(g, feature_names, g.get_ntype_id_from_src)


def set_dst_lazy_features(g: DGLGraph, feature_names: FeatureNames) -> None:
    """As `set_node_lazy_features`, for a block's destinations."""
    _want_of_nodes(g, feature_names, g.get_ntype_id_from_dst)


def set_edge_lazy_features(g: DGLGraph, feature_names: FeatureNames) -> None:
    """Have the loader fetch these edge features from its graph, by the ids in `EID`."""
    if request := _request.get():
        for etype, names in _by_type(feature_names):
            whole = request.graph._edge_frames[request.graph.get_etype_id(etype)]
            request.wanted.extend(_fetched(g._edge_frames[g.get_etype_id(etype)], whole, names))


def _want_of_nodes(g: DGLGraph, feature_names: FeatureNames, type_id: Any) -> None:
    if request := _request.get():
        for ntype, names in _by_type(feature_names):
            part = type_id(ntype)
            whole = request.graph._node_frames[request.graph.get_ntype_id(g.ntypes[part])]
            request.wanted.extend(_fetched(g._node_frames[part], whole, names))


def _by_type(names: FeatureNames) -> Iterable[tuple[Any, Iterable[str]]]:
    if isinstance(names, Mapping):
        return names.items()
    return [(None, names)] if names else []


def _fetched(part: Frame, whole: Frame, names: Iterable[str]) -> list[_Column]:
    """Give `part` its rows of the named features of `whole`, still to be gathered."""
    if NID not in part:
        raise DGLError(f"features are fetched by the ids in {NID!r}, which this subgraph lacks")
    rows = whole.subframe(part[NID])._columns
    columns = []
    for name in names:
        if name not in rows:
            raise DGLError(f"there is no feature {name!r} to prefetch, only {list(rows)}")
        part._columns[name] = rows[name]
        columns.append(rows[name])
    return columns
